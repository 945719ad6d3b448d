//! What makes the API server pass the commands' requests to the indexer.

use k8s_openapi::ByteString;
use serde_json::{Value, json};

use super::{GROUP, PAUSES, QUESTIONS, RUNS, TRIGGERS, VERSION};
use crate::plan::PLANS;

const RBAC: &str = "rbac.authorization.k8s.io";
const ROLE: &str = "knockon-explain";
const PAUSE_ROLE: &str = "knockon-pause";

/// The Service in front of the indexers' `--api-address`.
#[derive(Debug)]
pub struct ApiService<'a> {
    /// The namespace of the Service and of the indexers' ServiceAccount.
    pub namespace: &'a str,
    /// The Service's name.
    pub name: &'a str,
    /// The Service's port.
    pub port: u16,
    /// The PEM of the CA behind the indexers' certificate, unless something else injects it.
    pub ca: Option<&'a str>,
}

impl ApiService<'_> {
    /// The `APIService`.
    pub fn registration(&self) -> Value {
        let mut spec = json!({
            "group": GROUP,
            "version": VERSION,
            "groupPriorityMinimum": 100,
            "versionPriority": 100,
            "service": {"namespace": self.namespace, "name": self.name, "port": self.port},
        });
        if let Some(ca) = self.ca {
            spec["caBundle"] = json!(ByteString(ca.into()));
        }
        json!({
            "apiVersion": "apiregistration.k8s.io/v1",
            "kind": "APIService",
            "metadata": {"name": format!("{VERSION}.{GROUP}")},
            "spec": spec,
        })
    }

    /// Lets `groups` ask, and whoever has the role `view` in the whole cluster. A pause stops an
    /// operator from enforcing anything, so it takes `edit`. Also lets the indexer learn how to
    /// recognise the API server.
    pub fn roles(&self, groups: &[String]) -> Vec<Value> {
        let api_version = format!("{RBAC}/v1");
        let mut roles = vec![
            json!({
                "apiVersion": api_version,
                "kind": "ClusterRole",
                "metadata": {"name": ROLE, "labels": {format!("{RBAC}/aggregate-to-view"): "true"}},
                "rules": [
                    {"apiGroups": [GROUP], "resources": [PLANS, QUESTIONS, TRIGGERS], "verbs": ["create"]},
                    {"apiGroups": [GROUP], "resources": [RUNS], "verbs": ["watch"]},
                ],
            }),
            json!({
                "apiVersion": api_version,
                "kind": "ClusterRole",
                "metadata": {"name": PAUSE_ROLE, "labels": {format!("{RBAC}/aggregate-to-edit"): "true"}},
                "rules": [{"apiGroups": [GROUP], "resources": [PAUSES], "verbs": ["create"]}],
            }),
            json!({
                "apiVersion": api_version,
                "kind": "RoleBinding",
                "metadata": {"namespace": "kube-system", "name": "knockon-indexer-authentication-reader"},
                "roleRef": {"apiGroup": RBAC, "kind": "Role", "name": "extension-apiserver-authentication-reader"},
                "subjects": [{"kind": "ServiceAccount", "namespace": self.namespace, "name": "knockon-indexer"}],
            }),
        ];
        if !groups.is_empty() {
            let subject = |name| json!({"apiGroup": RBAC, "kind": "Group", "name": name});
            roles.push(json!({
                "apiVersion": api_version,
                "kind": "ClusterRoleBinding",
                "metadata": {"name": ROLE},
                "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": ROLE},
                "subjects": groups.iter().map(subject).collect::<Vec<_>>(),
            }));
        }
        roles
    }
}
