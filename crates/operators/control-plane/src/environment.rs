//! What the process reads at its start.

use crate::api::Strings;
use crate::catalogue::Catalogue;
use crate::release::Release;
use crate::trust::TrustedCertificate;

/// What the process reads once, at its start.
#[derive(Clone)]
pub(crate) struct Environment {
    pub catalogue: Catalogue,
    pub release: Release,
    pub system_trust: Vec<TrustedCertificate>,
}

pub(crate) fn variables() -> Strings {
    std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
        .collect()
}
