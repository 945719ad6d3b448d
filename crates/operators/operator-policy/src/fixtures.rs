//! Small builders for unit tests. The package is `quay`, in the namespace `ops`.

use kube::ResourceExt;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::api::OperatorPolicy;
use crate::evaluate::{Action, Outcome};
use crate::finding::Finding;
use crate::olm::Subscription;
use crate::resolve::{Defaults, Intent, Rendered};
use crate::template::{Answers, Lookup};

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

fn merge(base: &mut Value, changes: Value) {
    match (base, changes) {
        (Value::Object(base), Value::Object(changes)) => {
            for (key, change) in changes {
                merge(base.entry(key).or_insert(Value::Null), change);
            }
        }
        (base, change) => *base = change,
    }
}

/// Answers from a cluster with one ConfigMap, one Secret and one ClusterClaim.
pub fn answer(answers: &mut Answers, lookup: Lookup) {
    let found = match (lookup.kind.kind.as_str(), lookup.name.as_deref()) {
        ("ConfigMap", Some("config") | None) => Ok(vec![json!({"data": {"channel": "fast"}})]),
        ("Secret", Some("login")) => Ok(vec![json!({"data": {"password": "aHVudGVyMg=="}})]),
        ("ClusterClaim", Some("region")) => Ok(vec![json!({"spec": {"value": "north"}})]),
        ("Node", _) => Err("forbidden".into()),
        _ => Ok(Vec::new()),
    };
    answers.add(lookup, found);
}

pub fn rendered(policy: &OperatorPolicy) -> Rendered {
    let mut answers = Answers::default();
    loop {
        match Rendered::of(policy, &answers) {
            Ok(rendered) => return rendered,
            Err(lookup) => answer(&mut answers, *lookup),
        }
    }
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
