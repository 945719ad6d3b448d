//! Small builders for unit tests. The package is `quay`, in the namespace `ops`.

use std::net::IpAddr;

use kube::ResourceExt;
use kube::core::SelectorExt;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::api::OperatorPolicy;
use crate::compare::merge;
use crate::evaluate::{Action, Outcome};
use crate::finding::Finding;
use crate::olm::Subscription;
use crate::resolve::{Defaults, Intent, Rendered};
use crate::template::{Cluster, Lookup};

/// The password in the Secret `login`.
pub const SECRET: &str = "hunter2";

pub fn from<T: DeserializeOwned>(json: Value) -> T {
    serde_json::from_value(json).unwrap()
}

pub fn object<K: DeserializeOwned + ResourceExt>(name: &str, mut json: Value) -> K {
    json["metadata"]["name"] = name.into();
    json["metadata"]["namespace"] = "ops".into();
    from(json)
}

/// An enforced musthave policy that needs no defaults, with `changes` merged into its spec.
pub fn policy(changes: Value) -> OperatorPolicy {
    let mut spec = json!({
        "remediationAction": "enforce",
        "complianceType": "musthave",
        "upgradeApproval": "None",
        "subscription": {"name": "quay", "namespace": "ops", "channel": "stable", "source": "hub", "sourceNamespace": "olm"},
    });
    merge(&mut spec, changes);
    from(
        json!({"metadata": {"name": "install", "namespace": "policies", "uid": "u", "generation": 1}, "spec": spec}),
    )
}

/// A cluster with the ConfigMap `config` and the Secret `login` in every namespace, a ClusterClaim,
/// and three nodes. Pods are forbidden.
pub struct FakeCluster;

impl Cluster for FakeCluster {
    fn read(&mut self, lookup: &Lookup) -> Result<Vec<Value>, String> {
        let config = json!({"channel": "fast", "blank": "", "lines": "a\nb\n"});
        Ok(match (lookup.kind.kind.as_str(), lookup.name.as_deref()) {
            ("ConfigMap", Some("config") | None) => {
                vec![json!({"metadata": {"name": "config"}, "data": config})]
            }
            ("Secret", Some("login")) => vec![json!({"data": {"password": "aHVudGVyMg=="}})],
            ("ClusterClaim", Some("region")) => vec![json!({"spec": {"value": "north"}})],
            ("Node", _) => ["infra worker", "infra storage", "master"]
                .map(node)
                .into_iter()
                .filter(|node| {
                    lookup
                        .selector
                        .matches(&from(node["metadata"]["labels"].clone()))
                })
                .collect(),
            ("Pod", _) => return Err("forbidden".into()),
            _ => Vec::new(),
        })
    }

    fn resolve(&mut self, _: &str) -> Result<Vec<IpAddr>, String> {
        Ok(vec![[127, 0, 0, 2].into(), [127, 0, 0, 1].into()])
    }
}

fn node(roles: &str) -> Value {
    let labels = roles
        .split(' ')
        .map(|role| (format!("node-role.kubernetes.io/{role}"), ""));
    json!({"metadata": {"name": roles, "labels": labels.collect::<Value>()}})
}

pub fn rendered(policy: &OperatorPolicy) -> Rendered {
    Rendered::of(policy, &mut FakeCluster, &[])
}

pub fn intent(changes: Value) -> Intent {
    let policy = policy(changes);
    let rendered = rendered(&policy);
    let intent = rendered
        .request()
        .unwrap()
        .resolve(&policy, Defaults::default())
        .unwrap();
    Intent {
        group: rendered.group("ops").unwrap(),
        ..intent
    }
}

pub fn failing(reason: &str, message: &str) -> Subscription {
    let failure =
        json!({"type": "ResolutionFailed", "status": "True", "reason": reason, "message": message});
    object("quay", json!({"status": {"conditions": [failure]}}))
}

/// The condition's status and reason.
pub fn verdict(finding: &Finding) -> String {
    let status = finding
        .holds
        .map_or("Unknown", |holds| if holds { "True" } else { "False" });
    format!("{status} {}", finding.reason)
}

/// The verdict and the action.
pub fn summary<K>(outcome: &Outcome<K>) -> String {
    let action = match outcome.action {
        None => "",
        Some(Action::Create(_)) => ", create",
        Some(Action::Update(..)) => ", update",
        Some(Action::Delete(_)) => ", delete",
    };
    format!("{}{action}", verdict(&outcome.finding))
}

/// Each entry's name and compliance.
pub fn entries(finding: &Finding) -> Vec<String> {
    let entries = finding.entries.iter().map(|entry| &entry.0);
    entries
        .map(|entry| format!("{} {}", entry.object.metadata.name, entry.compliant))
        .collect()
}
