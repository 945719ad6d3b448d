//! Two enforced policies for one Subscription would undo each other's work.

use kube::ResourceExt;
use kube::core::{Expression, Selector};

use super::intent::Intent;
use crate::api::OperatorPolicy;

const CLUSTER_LABELS: [&str; 2] = [
    "policy.open-cluster-management.io/cluster-name",
    "policy.open-cluster-management.io/cluster-namespace",
];

fn cluster(policy: &OperatorPolicy) -> [&str; 2] {
    CLUSTER_LABELS.map(|key| policy.labels().get(key).map_or("", String::as_str))
}

/// Selects every policy that `policy` could overlap with.
pub fn candidates(policy: &OperatorPolicy) -> Selector {
    // A selector cannot say "absent or empty", so such a label narrows nothing.
    CLUSTER_LABELS
        .into_iter()
        .zip(cluster(policy))
        .filter(|(_, value)| !value.is_empty())
        .map(|(key, value)| Expression::Equal(key.into(), value.into()))
        .collect()
}

/// Whether an enforced `musthave` may want what `intent` would remove. One that has not been
/// evaluated yet is judged by its spec, where a template or a default could mean anything.
pub fn is_contested(policy: &OperatorPolicy, intent: &Intent, all: &[OperatorPolicy]) -> bool {
    let may_name = |other: &OperatorPolicy, field: &str, value: &str| {
        let written = other
            .spec
            .subscription
            .get(field)
            .and_then(|text| text.as_str());
        written.is_none_or(|text| text.is_empty() || text == value || text.contains("{{"))
    };
    let wants_it = |other: &OperatorPolicy| match &other.status {
        Some(status) if other.is_evaluated() => {
            status.resolved_subscription_label == intent.operator_key()
        }
        _ => {
            may_name(other, "name", &intent.package)
                && may_name(other, "namespace", &intent.namespace)
        }
    };
    all.iter().any(|other| {
        other.is_enforced()
            && other.is_musthave()
            && cluster(other) == cluster(policy)
            && wants_it(other)
    })
}

/// The policies that overlap on `operator_key`, `policy` included, or none.
pub fn find(policy: &OperatorPolicy, operator_key: &str, all: &[OperatorPolicy]) -> Vec<String> {
    let id = |policy: &OperatorPolicy| {
        format!(
            "{}.{}",
            policy.name_any(),
            policy.namespace().unwrap_or_default()
        )
    };
    let overlaps = |other: &&OperatorPolicy| {
        policy.is_enforced()
            && other.is_enforced()
            && id(other) != id(policy)
            && cluster(other) == cluster(policy)
            && other
                .status
                .as_ref()
                .is_some_and(|s| s.resolved_subscription_label == operator_key)
    };
    let mut set: Vec<_> = all.iter().filter(overlaps).map(id).collect();
    if !set.is_empty() {
        set.push(id(policy));
        set.sort();
    }
    set
}
