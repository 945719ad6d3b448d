//! Errors. None of them quotes a sensitive object, because they end up in logs, Events and receipts.

use knockon_kube::ApiError;
use kube::core::Status;

/// Any error. Returning one fails the run, which is retried with backoff.
pub type Failure = Box<dyn std::error::Error + Send + Sync>;

/// What a reconcile returns.
pub type Result<T = (), E = Failure> = std::result::Result<T, E>;

/// An error that no retry can mend, such as an invalid spec. The run fails as usual, but the primary
/// runs again only for a change, a trigger, a requeue or the resync.
///
/// ```
/// use knockon_sdk::{NoRetry, Result};
///
/// fn port(text: &str) -> Result<u16> {
///     Ok(text.parse().map_err(NoRetry::new)?)
/// }
/// ```
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct NoRetry(#[source] Failure);

impl NoRetry {
    /// Marks an error or a message. The mark also counts as the source of another error.
    pub fn new(error: impl Into<Failure>) -> Self {
        Self(error.into())
    }

    pub(crate) fn is_in(error: &(dyn std::error::Error + 'static)) -> bool {
        std::iter::successors(Some(error), |it| it.source())
            .any(<dyn std::error::Error>::is::<Self>)
    }
}

/// Why a read or a write did not happen.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The request is wrong in itself, or lies outside the operator's declaration.
    #[error("{0}")]
    Invalid(String),
    /// An object does not fit the Rust type asked for.
    #[error("cannot parse {object}: {reason}")]
    #[non_exhaustive]
    Parse {
        /// Its kind and name.
        object: String,
        /// The field at fault.
        reason: String,
        /// The parser's error, unless the kind is sensitive.
        source: Option<Failure>,
    },
    /// The object appeared, changed or went since it was read, and the primary runs again on fresh
    /// state; or the name of an object to create is taken.
    #[error("cannot {action}: {reason}")]
    #[non_exhaustive]
    Conflict {
        /// What was tried.
        action: String,
        /// What the API server said.
        reason: String,
        /// The [`ApiError`], unless the run saw the conflict before it sent anything.
        source: Option<Failure>,
    },
    /// The object is someone else's. [`adopt`](crate::Objects::adopt) takes it over on purpose.
    #[error("{object} {reason}, so it is left alone")]
    #[non_exhaustive]
    Foreign {
        /// Its kind and name.
        object: String,
        /// How that is known.
        reason: String,
    },
    /// The API server refused or did not answer.
    #[error("cannot {action}: {reason}")]
    #[non_exhaustive]
    Api {
        /// What was tried.
        action: String,
        /// The HTTP status, if there was an answer.
        code: Option<u16>,
        /// What went wrong.
        reason: String,
        /// The paths of the fields that the API server blames, such as `spec.replicas`.
        fields: Vec<String>,
        /// The [`ApiError`].
        source: Failure,
    },
    /// The run is over, or has lost its claim.
    #[error("the run has ended")]
    Ended,
    /// The operator is no longer served.
    #[error("the operator has stopped")]
    Stopped,
}

impl Error {
    /// The HTTP status that the API server refused with; 409 for any conflict or foreign object.
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Api { code, .. } => *code,
            Self::Conflict { .. } | Self::Foreign { .. } => Some(409),
            _ => None,
        }
    }

    /// Kubernetes' reason for the refusal, such as `AlreadyExists`, `Forbidden` or `Invalid`. It is
    /// `Conflict` for a conflict that the run saw before it sent anything.
    pub fn reason(&self) -> Option<&str> {
        match self {
            Self::Conflict { source: None, .. } => Some("Conflict"),
            _ => Some(self.status()?.reason.as_str()).filter(|reason| !reason.is_empty()),
        }
    }

    /// The API server's refusal. For a write of a sensitive kind, its messages are withheld.
    pub fn status(&self) -> Option<&Status> {
        match std::error::Error::source(self)?.downcast_ref()? {
            ApiError::Status(status) => Some(status),
            _ => None,
        }
    }

    pub(crate) fn api(action: String, error: ApiError) -> Self {
        let details = match &error {
            ApiError::Status(status) => status.details.as_ref(),
            _ => None,
        };
        let causes = details.into_iter().flat_map(|details| &details.causes);
        Self::Api {
            action,
            code: error.code(),
            fields: causes.map(|cause| cause.field.clone()).collect(),
            reason: knockon_core::describe(&error),
            source: error.into(),
        }
    }
}

impl From<knockon_client::Error> for Error {
    fn from(error: knockon_client::Error) -> Self {
        match error {
            knockon_client::Error::Ended => Self::Ended,
            other => Self::Invalid(other.to_string()),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn invalid() -> ApiError {
        let details = json!({"causes": [{"field": "data.key", "message": "hunter2 is too short"}]});
        let status =
            json!({"code": 422, "reason": "Invalid", "message": "bad hunter2", "details": details});
        ApiError::Status(serde_json::from_value(status).unwrap())
    }

    #[test]
    fn a_refusal_has_its_code_and_reason_and_is_described_once() {
        let error = Error::api("create Secret a".into(), invalid());
        assert_eq!((error.code(), error.reason()), (Some(422), Some("Invalid")));
        assert_eq!(
            knockon_core::describe(&error),
            "cannot create Secret a: bad hunter2 (422)"
        );
        assert_eq!(Error::api("get".into(), ApiError::Malformed).reason(), None);
    }

    #[test]
    fn redaction_covers_the_source() {
        let mut refusal = invalid();
        refusal.redact();
        let error = Error::api("create Secret a".into(), refusal);
        assert_eq!(error.reason(), Some("Invalid"));
        assert!(error.to_string().contains("data.key"));
        assert!(!format!("{error:?}").contains("hunter2"));
    }
}
