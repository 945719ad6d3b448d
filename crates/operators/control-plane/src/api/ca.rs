//! The plane's certificate authorities.

use crate::path::Path;

/// The plane's certificate authorities.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Ca {
    Public,
    Internal,
    Libvirt,
    Ovn,
}

impl Ca {
    pub const ALL: [Self; 4] = [Self::Public, Self::Internal, Self::Libvirt, Self::Ovn];

    pub fn name(self) -> &'static str {
        match self {
            Self::Public => "public",
            Self::Internal => "internal",
            Self::Libvirt => "libvirt",
            Self::Ovn => "ovn",
        }
    }

    /// Where its settings are in the plane.
    pub fn settings(self) -> Path {
        match self {
            Self::Public => "spec.tls.ingress".into(),
            ca => Path::from("spec.tls.podLevel").key(ca.name()),
        }
    }
}
