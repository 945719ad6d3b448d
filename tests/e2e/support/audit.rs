//! Who asked the API server for what, from its audit log.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::json;

use super::finished_lines;

/// Makes the API server log every request by a ServiceAccount. Returns the flags for that.
pub(super) fn api_server_flags(dir: &Path) -> Vec<String> {
    let policy = json!({
        "apiVersion": "audit.k8s.io/v1",
        "kind": "Policy",
        "omitStages": ["RequestReceived"],
        "rules": [{"level": "Metadata", "userGroups": ["system:serviceaccounts"]}],
    });
    let policy_file = dir.join("audit-policy.json");
    std::fs::write(&policy_file, policy.to_string()).unwrap();
    vec![
        format!("--audit-policy-file={}", policy_file.display()),
        format!("--audit-log-path={}", log_in(dir).display()),
        "--audit-log-maxsize=100000".into(),
    ]
}

fn log_in(dir: &Path) -> PathBuf {
    dir.join("audit.log")
}

/// The requests that services make from the moment this is created.
pub struct Audit {
    log: PathBuf,
    start: u64,
}

/// A request for a resource.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    /// `get`, `list`, `watch`, `create`, `update`, `patch`, `delete` or `deletecollection`; or `probe`
    /// for the list of one object with which the watcher looks for an etcd restore.
    pub verb: String,
    /// Such as `configmaps` or `targets/status`.
    pub resource: String,
    /// Empty if there is none.
    pub namespace: String,
    /// Empty if there is none.
    pub name: String,
    /// The HTTP status of the answer.
    pub code: u16,
}

impl Audit {
    pub(super) fn from_now(dir: &Path) -> Self {
        let log = log_in(dir);
        let start = log.metadata().unwrap().len();
        Self { log, start }
    }

    /// The requests of `service`: `watcher`, `indexer` or an operator's name.
    pub fn requests(&self, service: &str) -> Vec<Request> {
        let account = format!(":knockon-{service}");
        // The first line is partial if it was being written at the start.
        let lines = finished_lines(&self.log, self.start);
        let events = lines
            .lines()
            .filter(|line| line.starts_with(r#"{"kind":"Event""#));
        events
            .map(|line| serde_json::from_str::<Event>(line).unwrap())
            .filter(|event| event.user.username.ends_with(&account))
            // A watch is logged when it starts and again when it ends.
            .filter(|event| event.verb != "watch" || event.stage == "ResponseStarted")
            .filter_map(Event::into_request)
            .collect()
    }

    /// The requests of `service` that try to change something, Events and refused ones included.
    pub fn writes(&self, service: &str) -> Vec<Request> {
        let mut requests = self.requests(service);
        requests
            .retain(|request| !["get", "list", "probe", "watch"].contains(&request.verb.as_str()));
        // Reviews are questions, though they are sent as objects to create.
        requests.retain(|request| !request.resource.ends_with("reviews"));
        requests
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Event {
    stage: String,
    verb: String,
    #[serde(rename = "requestURI")]
    uri: String,
    user: User,
    object_ref: Option<ObjectRef>,
    response_status: Option<ResponseStatus>,
}

#[derive(Deserialize)]
struct User {
    username: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ObjectRef {
    resource: String,
    subresource: Option<String>,
    namespace: String,
    name: String,
}

#[derive(Deserialize)]
struct ResponseStatus {
    code: u16,
}

impl Event {
    fn into_request(self) -> Option<Request> {
        let object = self.object_ref?;
        let is_probe = self.uri.ends_with("?limit=1");
        Some(Request {
            verb: if is_probe { "probe".into() } else { self.verb },
            resource: match object.subresource {
                Some(subresource) => format!("{}/{subresource}", object.resource),
                None => object.resource,
            },
            namespace: object.namespace,
            name: object.name,
            code: self.response_status.map_or(0, |status| status.code),
        })
    }
}
