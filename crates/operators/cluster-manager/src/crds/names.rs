//! The names of the hub's CRDs.

/// Deleted one at a time and in this order, because the hub must release their finalizers.
pub const ORDERED: [&str; 4] = [
    "managedclusteraddons.addon.open-cluster-management.io",
    "manifestworks.work.open-cluster-management.io",
    "managedclusters.cluster.open-cluster-management.io",
    "manifestworkreplicasets.work.open-cluster-management.io",
];
pub const UNORDERED: [&str; 8] = [
    "addondeploymentconfigs.addon.open-cluster-management.io",
    "addonplacementscores.cluster.open-cluster-management.io",
    "addontemplates.addon.open-cluster-management.io",
    "clustermanagementaddons.addon.open-cluster-management.io",
    "managedclustersetbindings.cluster.open-cluster-management.io",
    "managedclustersets.cluster.open-cluster-management.io",
    "placementdecisions.cluster.open-cluster-management.io",
    "placements.cluster.open-cluster-management.io",
];
/// Shared with other projects, so never deleted.
pub const CLUSTER_PROFILES: &str = "clusterprofiles.multicluster.x-k8s.io";
pub fn all() -> impl Iterator<Item = &'static str> {
    ORDERED
        .into_iter()
        .chain(UNORDERED)
        .chain([CLUSTER_PROFILES])
}
