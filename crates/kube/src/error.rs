//! Why a request did not succeed.

use std::time::Duration;

use http::{StatusCode, header::RETRY_AFTER, response::Parts};
use kube::core::{Status, response::StatusDetails};
use tokio::time::error::Elapsed;

/// A cluster that no flag names.
#[derive(Clone, Debug, thiserror::Error)]
#[error("the cluster {0:?} is unknown; name it with --cluster {0}=KUBECONFIG")]
pub struct UnknownCluster(pub(crate) String);

/// Why there is no way to a cluster.
#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    /// Two flags name one cluster.
    #[error("--cluster names {0:?} twice")]
    Repeated(String),
    /// A kubeconfig is missing or unusable.
    #[error("cannot use {0}")]
    Kubeconfig(String, #[source] Box<dyn std::error::Error + Send + Sync>),
}

/// A request that did not succeed.
#[derive(Debug, thiserror::Error)]
pub enum ApiError {
    /// The API server answered with an error.
    #[error("{} ({})", .0.message, .0.code)]
    Status(Box<Status>),
    /// No answer arrived.
    #[error(transparent)]
    Transport(Box<kube::Error>),
    /// The connection is open, but nothing comes over it.
    #[error("the API server does not answer")]
    Silent(#[from] Elapsed),
    /// There is nowhere to send the request.
    #[error(transparent)]
    UnknownCluster(#[from] UnknownCluster),
    /// The answer is not what the API promises. The parser's message could quote a Secret.
    #[error("the API server's answer is malformed")]
    Malformed,
    /// The resource is served, but not in the version that was asked for.
    #[error("{resource} is not served in version {version}, only in {}", .served.join(", "))]
    OtherVersions {
        /// The plural.
        resource: String,
        /// The version that was asked for.
        version: String,
        /// The versions that have the resource.
        served: Vec<String>,
    },
    /// A kind, a singular or a short name stands where the plural belongs.
    #[error("{given:?} is not the resource's plural; use {plural:?}")]
    NotPlural {
        /// The name that was asked for.
        given: String,
        /// What discovery calls that resource.
        plural: String,
    },
    /// Whether the type is served is unknown.
    #[error("discovery does not answer")]
    Discovery(#[source] Box<Self>),
    /// A 404 that proves no absence, such as a gateway's.
    #[error("the answer is 404, although discovery lists the resource")]
    StrayNotFound,
    /// A watch was accepted, and then closed.
    #[error("the watch ends as soon as it is opened")]
    WatchEnded,
    /// An authorizer failed, so an access review has no verdict.
    #[error("the access review has no verdict: {0}")]
    NoVerdict(String),
}

impl ApiError {
    /// What an answer that is no success says.
    pub fn refusal(head: &Parts, json: &[u8]) -> Self {
        let mut status = serde_json::from_slice::<Status>(json).unwrap_or_default();
        status.code = head.status.as_u16();
        if status.message.is_empty() {
            status.message = head.status.canonical_reason().unwrap_or_default().into();
        }
        let advice = head.headers.get(RETRY_AFTER);
        if let Some(seconds) = advice.and_then(|it| it.to_str().ok()?.parse::<u32>().ok()) {
            // In a Status, 0 stands for no advice.
            status
                .details
                .get_or_insert_with(no_details)
                .retry_after_seconds = seconds.max(1);
        }
        Self::Status(status.boxed())
    }

    /// Reduces a refusal to its reason and the fields at fault. Validation and admission messages can
    /// quote what was sent.
    pub fn redact(&mut self) {
        if let Self::Status(status) = self {
            let causes = status.details.iter().flat_map(|details| &details.causes);
            let fields = causes.map(|cause| cause.field.as_str());
            let code = StatusCode::from_u16(status.code).ok();
            let reason = match status.reason.as_str() {
                "" => code
                    .and_then(|it| it.canonical_reason())
                    .unwrap_or("Refused"),
                reason => reason,
            };
            let parts = [reason].into_iter().chain(fields);
            let parts: Vec<_> = parts.filter(|it| !it.is_empty()).collect();
            status.message = format!(
                "{}; details of a sensitive type are withheld",
                parts.join(" ")
            );
            for cause in status
                .details
                .iter_mut()
                .flat_map(|details| &mut details.causes)
            {
                cause.message.clear();
            }
        }
    }

    /// Keeps only the fault from the refusal of a patch, which first quotes the whole patched object.
    pub(crate) fn without_patch(mut self) -> Self {
        if let Self::Status(status) = &mut self
            && let Some((_, quoted)) = status.message.split_once("patch: Invalid value: \"")
            && let Some(fault) = after_quotation(quoted).and_then(|it| it.strip_prefix(": "))
        {
            status.message = fault.into();
        }
        self
    }

    /// How long the API server asks to be left alone.
    pub(crate) fn retry_after(&self) -> Option<Duration> {
        match self {
            Self::Status(status) => {
                let seconds = status.details.as_ref()?.retry_after_seconds;
                (seconds > 0).then(|| Duration::from_secs(seconds.into()))
            }
            Self::Discovery(cause) => cause.retry_after(),
            _ => None,
        }
    }

    /// The HTTP status, if the API server answered with an error.
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Status(status) => Some(status.code),
            _ => None,
        }
    }

    /// Whether the API server itself says that a named object does not exist. The 404 of a gateway,
    /// or of a path that is not served, names none.
    pub fn is_object_not_found(&self) -> bool {
        matches!(self, Self::Status(status) if status.code == 404
            && status.reason == "NotFound"
            && status.details.as_ref().is_some_and(|it| !it.name.is_empty()))
    }
}

/// What follows the first quotation mark that is not escaped.
fn after_quotation(text: &str) -> Option<&str> {
    let mut characters = text.chars();
    loop {
        match characters.next()? {
            '\\' => _ = characters.next(),
            '"' => return Some(characters.as_str()),
            _ => {}
        }
    }
}

fn no_details() -> StatusDetails {
    StatusDetails {
        name: String::new(),
        group: String::new(),
        kind: String::new(),
        uid: String::new(),
        causes: Vec::new(),
        retry_after_seconds: 0,
    }
}

impl From<kube::Error> for ApiError {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => Self::Status(status),
            other => Self::Transport(Box::new(other)),
        }
    }
}

impl From<serde_json::Error> for ApiError {
    fn from(_: serde_json::Error) -> Self {
        Self::Malformed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_status_that_names_an_object_says_that_it_is_absent() {
        let answer = http::Response::builder().status(404).body(()).unwrap();
        let head = answer.into_parts().0;
        let says = |body: &str| ApiError::refusal(&head, body.as_bytes()).is_object_not_found();
        assert!(says(r#"{"reason": "NotFound", "details": {"name": "a"}}"#));
        for body in [
            r#"{"kind": "Status", "reason": "NotFound", "details": {}}"#,
            r#"{"message": "no route"}"#,
            "<html>Not Found</html>",
            "404 page not found",
        ] {
            assert!(!says(body), "{body}");
        }
    }
}
