//! Which ClusterServiceVersions of an InstallPlan a policy vouches for.

use std::collections::BTreeSet;

use kube::ResourceExt;

use super::subscription::MANAGED;
use crate::api::{OperatorPolicy, UpgradeApproval};
use crate::finding::topic;
use crate::names;
use crate::olm::{BundleProperties, InstallPlan, Subscription};
use crate::resolve::{Allowed, Request};

/// The Subscription's next ClusterServiceVersion, if an enforced musthave policy accepts it.
pub fn accepted<'a>(
    allowed: &Allowed,
    approval: UpgradeApproval,
    subscription: &'a Subscription,
) -> Option<&'a str> {
    let status = &subscription.status;
    let may_proceed = status.installed_csv.is_empty() || approval == UpgradeApproval::Automatic;
    (may_proceed && allowed.allows(&status.current_csv)).then_some(&status.current_csv)
}

/// The namespace and name of the policy that manages a Subscription.
pub fn manager(subscription: &Subscription) -> Option<(&str, &str)> {
    // A namespace has no dots, but a name can.
    let manager = subscription.annotations().get(MANAGED)?.split_once('.');
    manager.filter(|(namespace, _)| names::is_label(namespace))
}

/// Whether a peer can vouch for anything, as far as can be told without rendering it.
pub fn may_vouch(peer: &OperatorPolicy) -> bool {
    let validity = peer
        .status
        .as_ref()
        .and_then(|status| status.condition(topic::VALID));
    peer.is_enforced()
        && peer.is_musthave()
        && peer.is_evaluated()
        && validity.is_none_or(|valid| valid.status != "False")
}

pub fn accepted_by_peer<'a>(
    peer: &OperatorPolicy,
    request: &Request,
    subscription: &'a Subscription,
) -> Option<&'a str> {
    // The mark stays behind when a policy is edited to manage another Subscription.
    let still_manages = request.package == subscription.name_any()
        && (request.namespace.is_none() || request.namespace == subscription.metadata.namespace);
    accepted(&request.allowed, peer.spec.upgrade_approval, subscription).filter(|_| still_manages)
}

/// The plan's ClusterServiceVersions that are neither accepted nor needed by one that is.
pub fn uncovered<'a>(plan: &'a InstallPlan, accepted: &[&str]) -> Vec<&'a str> {
    let bundles: Vec<_> = plan
        .status
        .bundle_lookups
        .iter()
        .map(|bundle| {
            (
                bundle.identifier.as_str(),
                BundleProperties::parse(&bundle.properties),
            )
        })
        .collect();
    let mut covered = BTreeSet::new();
    let mut pending = accepted.to_vec();
    while let Some(csv) = pending.pop() {
        if !covered.insert(csv) {
            continue;
        }
        let own = bundles.iter().filter(|(name, _)| *name == csv);
        for package in own.flat_map(|(_, properties)| properties.required_packages()) {
            let providers = bundles
                .iter()
                .filter(|(_, properties)| properties.provides(package));
            pending.extend(providers.map(|(name, _)| *name));
        }
    }
    let names = plan
        .spec
        .cluster_service_version_names
        .iter()
        .map(String::as_str);
    names.filter(|name| !covered.contains(name)).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::fixtures::{from, object, policy, rendered};

    fn bundle(csv: &str, package: &str, needs: &[&str]) -> Value {
        let property = |type_, name: &str| json!({"type": type_, "value": {"packageName": name}});
        let mut properties = vec![
            json!({"type": "olm.maxOpenShiftVersion", "value": "4.20"}),
            property("olm.package", package),
        ];
        properties.extend(
            needs
                .iter()
                .map(|name| property("olm.package.required", name)),
        );
        json!({"identifier": csv, "properties": json!({"properties": properties}).to_string()})
    }

    #[test]
    fn dependencies_are_followed_through_cycles_and_never_guessed_from_names() {
        let plan = object(
            "plan",
            json!({
                "spec": {"clusterServiceVersionNames": ["a.v1", "x.v1", "y.v1", "d.v1", "e.v1"]},
                "status": {"bundleLookups": [
                    bundle("a.v1", "a", &["b", "installed"]),
                    bundle("x.v1", "b", &["c", "d"]),
                    bundle("y.v1", "c", &["a"]),
                    {"identifier": "d.v1", "properties": "not JSON"},
                    bundle("e.v1", "e", &["a"]),
                ]},
            }),
        );
        assert_eq!(uncovered(&plan, &["a.v1"]), ["d.v1", "e.v1"]);
        assert_eq!(uncovered(&plan, &["e.v1", "d.v1"]), [""; 0]);
        assert_eq!(uncovered(&plan, &[]).len(), 5);
    }

    #[test]
    fn a_peer_vouches_only_for_what_it_would_approve_itself() {
        let vouches = |spec, installed| {
            let mut peer = policy(spec);
            assert!(!may_vouch(&peer), "it has not been evaluated");
            peer.status = from(json!({"observedGeneration": 1}));
            let subscription = object(
                "quay",
                json!({"status": {"currentCSV": "v2", "installedCSV": installed}}),
            );
            may_vouch(&peer)
                && accepted_by_peer(&peer, &rendered(&peer).request().unwrap(), &subscription)
                    == Some("v2")
        };
        assert!(vouches(json!({}), ""));
        assert!(vouches(
            json!({"upgradeApproval": "Automatic", "versions": ["{{ `v1, v2` }}"]}),
            "v1"
        ));
        assert!(vouches(
            json!({"versions": ["v1"], "subscription": {"startingCSV": "{{ `v2` }}"}}),
            ""
        ));
        assert!(!vouches(json!({}), "v1"));
        assert!(!vouches(json!({"versions": ["v1"]}), ""));
        assert!(!vouches(json!({"remediationAction": "inform"}), ""));
        assert!(!vouches(json!({"complianceType": "mustnothave"}), ""));
        assert!(!vouches(json!({"subscription": {"name": "other"}}), ""));
        assert!(!vouches(
            json!({"subscription": {"namespace": "other"}}),
            ""
        ));

        let mut invalid = policy(json!({}));
        invalid.status = from(
            json!({"observedGeneration": 1, "conditions": [{"type": "ValidPolicySpec", "status": "False",
            "reason": "InvalidPolicySpec", "message": "", "lastTransitionTime": "2030-01-01T00:00:00Z"}]}),
        );
        assert!(!may_vouch(&invalid));
    }

    #[test]
    fn a_managers_name_may_hold_dots() {
        let subscription = object(
            "quay",
            json!({"metadata": {"annotations": {MANAGED: "team.a.b"}}}),
        );
        assert_eq!(manager(&subscription), Some(("team", "a.b")));
    }
}
