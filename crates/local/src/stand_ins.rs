//! The CRDs of other projects that each operator needs, for a cluster that has none of them.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use knockon_sandbox::crd::{
    Scope::{Cluster, Namespaced},
    StandIn,
};

/// Schemaless stand-ins for the CRDs that `operator` needs and does not ship.
pub fn stand_ins(operator: &str) -> Vec<CustomResourceDefinition> {
    let table: &[StandIn] = match operator {
        "cluster-manager" => CLUSTER_MANAGER,
        _ => &[],
    };
    table.iter().map(StandIn::crd).collect()
}

const OCM_ADDON: &str = "addon.open-cluster-management.io";
const OCM_CLUSTER: &str = "cluster.open-cluster-management.io";
const OCM_WORK: &str = "work.open-cluster-management.io";

#[rustfmt::skip]
const CLUSTER_MANAGER: &[StandIn] = &[
    StandIn::new(OCM_ADDON, "v1alpha1", "AddOnDeploymentConfig", "addondeploymentconfigs", Namespaced).without_status(),
    StandIn::new(OCM_ADDON, "v1alpha1", "AddOnTemplate", "addontemplates", Cluster).without_status(),
    StandIn::new(OCM_ADDON, "v1alpha1", "ClusterManagementAddOn", "clustermanagementaddons", Cluster),
    StandIn::new(OCM_ADDON, "v1alpha1", "ManagedClusterAddOn", "managedclusteraddons", Namespaced),
    StandIn::new(OCM_CLUSTER, "v1alpha1", "AddOnPlacementScore", "addonplacementscores", Namespaced),
    StandIn::new(OCM_CLUSTER, "v1", "ManagedCluster", "managedclusters", Cluster),
    StandIn::new(OCM_CLUSTER, "v1beta2", "ManagedClusterSet", "managedclustersets", Cluster),
    StandIn::new(OCM_CLUSTER, "v1beta2", "ManagedClusterSetBinding", "managedclustersetbindings", Namespaced),
    StandIn::new(OCM_CLUSTER, "v1beta1", "Placement", "placements", Namespaced),
    StandIn::new(OCM_CLUSTER, "v1beta1", "PlacementDecision", "placementdecisions", Namespaced),
    StandIn::new(OCM_WORK, "v1", "ManifestWork", "manifestworks", Namespaced),
    StandIn::new(OCM_WORK, "v1alpha1", "ManifestWorkReplicaSet", "manifestworkreplicasets", Namespaced),
];
