//! Feature gates: which are on, and which arguments they become.

use crate::api::{ClusterManagerSpec, FeatureGate, GateMode};

/// Each known gate, and whether it is on by default.
type Known = &'static [(&'static str, bool)];

pub const CLUSTER_PROFILE: &str = "ClusterProfile";
pub const CLUSTER_IMPORTER: &str = "ClusterImporter";
pub const NETWORK_POLICIES: &str = "NetworkPolicies";
pub const WORK_REPLICA_SET: &str = "ManifestWorkReplicaSet";
pub const CLEAN_UP_WORK: &str = "CleanUpCompletedManifestWork";
pub const CLOUD_EVENTS: &str = "CloudEventsDrivers";
pub const ADDON_MANAGEMENT: &str = "AddonManagement";
pub const DEBUG_SERVER: &str = "PlacementDebugServer";

const REGISTRATION: Known = &[
    ("DefaultClusterSet", true),
    ("ResourceCleanup", true),
    ("ManagedClusterAutoApproval", false),
    ("V1beta1CSRAPICompatibility", false),
    (CLUSTER_PROFILE, false),
    (CLUSTER_IMPORTER, false),
    (NETWORK_POLICIES, false),
];
const WORK: Known = &[
    (WORK_REPLICA_SET, false),
    (CLEAN_UP_WORK, false),
    (CLOUD_EVENTS, false),
    ("NilExecutorValidating", false),
];
const ADDON_MANAGER: Known = &[(ADDON_MANAGEMENT, true)];
const PLACEMENT: Known = &[(DEBUG_SERVER, false), ("SIGPlacementDecision", false)];

/// The four lists of a ClusterManager.
#[derive(Clone, Copy)]
pub struct Gates<'a> {
    pub registration: List<'a>,
    pub work: List<'a>,
    pub addon_manager: List<'a>,
    pub placement: List<'a>,
}

#[derive(Clone, Copy)]
pub struct List<'a> {
    name: &'static str,
    known: Known,
    entries: &'a [FeatureGate],
}

impl<'a> Gates<'a> {
    pub fn of(spec: &'a ClusterManagerSpec) -> Self {
        let list = |name, known, entries| List {
            name,
            known,
            entries,
        };
        Self {
            registration: list(
                "registration",
                REGISTRATION,
                &spec.registration_configuration.feature_gates,
            ),
            work: list("work", WORK, &spec.work_configuration.feature_gates),
            addon_manager: list(
                "addOnManager",
                ADDON_MANAGER,
                &spec.add_on_manager_configuration.feature_gates,
            ),
            placement: list(
                "placement",
                PLACEMENT,
                &spec.placement_configuration.feature_gates,
            ),
        }
    }

    /// One phrase for each list that names unknown gates.
    pub fn unknown(&self) -> Vec<String> {
        let lists = [
            self.registration,
            self.work,
            self.addon_manager,
            self.placement,
        ];
        let describe = |list: List| {
            let names = list.entries.iter().map(|entry| entry.feature.as_str());
            let unknown: Vec<_> = names.filter(|name| list.default(name).is_none()).collect();
            (!unknown.is_empty()).then(|| format!("{}: {}", list.name, unknown.join(", ")))
        };
        lists.into_iter().filter_map(describe).collect()
    }
}

impl List<'_> {
    fn default(&self, gate: &str) -> Option<bool> {
        let known = self.known.iter().find(|(name, _)| *name == gate);
        known.map(|(_, on)| *on)
    }

    pub fn is_on(&self, gate: &str) -> bool {
        match self.entries.iter().find(|entry| entry.feature == gate) {
            Some(entry) => entry.mode == GateMode::Enable,
            None => self.default(gate) == Some(true),
        }
    }

    /// One argument for each entry that differs from its default. `NetworkPolicies` is the
    /// operator's own gate, which the hub's programs would refuse.
    pub fn arguments(&self) -> Vec<String> {
        let argument = |FeatureGate { feature, mode }: &FeatureGate| {
            let on = *mode == GateMode::Enable;
            (self.default(feature)? != on && feature != NETWORK_POLICIES)
                .then(|| format!("--feature-gates={feature}={on}"))
        };
        self.entries.iter().filter_map(argument).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_first_entry_decides_and_only_changes_become_arguments() {
        let spec = serde_json::from_value(json!({"registrationConfiguration": {"featureGates": [
            {"feature": "ClusterProfile", "mode": "Enable"},
            {"feature": "ClusterProfile", "mode": "Disable"},
            {"feature": "ResourceCleanup", "mode": "Enable"},
            {"feature": "NetworkPolicies", "mode": "Enable"},
            {"feature": "AddonManagement"},
            {"feature": "DefaultClusterSet"},
        ]}}))
        .unwrap();
        let gates = Gates::of(&spec);
        assert!(gates.registration.is_on(CLUSTER_PROFILE));
        assert!(gates.addon_manager.is_on(ADDON_MANAGEMENT));
        assert_eq!(
            gates.registration.arguments(),
            [
                "--feature-gates=ClusterProfile=true",
                "--feature-gates=DefaultClusterSet=false"
            ]
        );
        assert_eq!(gates.unknown(), ["registration: AddonManagement"]);
    }
}
