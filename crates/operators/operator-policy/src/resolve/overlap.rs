//! Two enforced policies for one Subscription would undo each other's work.

use kube::ResourceExt;
use kube::core::{Expression, Selector};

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
    (CLUSTER_LABELS.into_iter().zip(cluster(policy)))
        .filter(|(_, value)| !value.is_empty())
        .map(|(key, value)| Expression::Equal(key.into(), value.into()))
        .collect()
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
            && (other.status.as_ref())
                .is_some_and(|s| s.resolved_subscription_label == operator_key)
    };
    let mut set: Vec<_> = all.iter().filter(overlaps).map(id).collect();
    if !set.is_empty() {
        set.push(id(policy));
        set.sort();
    }
    set
}
