//! Why something that the plane asks for cannot be done. The text goes into a condition.

use kube::ResourceExt;
use kube::api::DynamicObject;

use crate::kinds::Kind;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Problem {
    #[error("{0}")]
    Invalid(String),
    #[error("{place}: {cause}")]
    Malformed { place: String, cause: String },
    #[error("{kind} {name} does not exist")]
    Missing { kind: &'static str, name: String },
    #[error(
        "{kind} {name} needs the image {field}, which OpenStackVersion {version} does not have"
    )]
    MissingImage {
        kind: &'static str,
        name: String,
        field: &'static str,
        version: String,
    },
    #[error("{kind} {name} belongs to {holder}")]
    Taken {
        kind: &'static str,
        name: String,
        holder: String,
    },
    #[error("{kind} {name} {fault}")]
    Unusable {
        kind: &'static str,
        name: String,
        fault: String,
    },
    #[error("the kind {} of {} is not installed", .0.name, .0.api_version)]
    NotInstalled(Kind),
    /// The API server or the index refused a request, which is worth repeating.
    #[error("{0}")]
    Request(String),
    /// An object changed between a read and a write. The next run sees the change.
    #[error("{0}")]
    Conflict(String),
}

impl Problem {
    /// Says which object a malformed field is in.
    pub fn within(self, object: &DynamicObject) -> Self {
        let Self::Malformed { place, cause } = self else {
            return self;
        };
        let kind = object.types.as_ref().map_or("object", |types| &types.kind);
        Self::Malformed {
            place: format!("{kind} {}: {place}", object.name_any()),
            cause,
        }
    }
}
