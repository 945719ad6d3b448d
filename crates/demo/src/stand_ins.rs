//! The CRDs of other projects that each operator needs, for a cluster that has none of them.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use knockon_control_plane::catalogue::Catalogue;
use knockon_sandbox::crd::{
    Scope::{Cluster, Namespaced},
    StandIn,
};

/// Schemaless stand-ins for the CRDs that `operator` needs and does not ship.
pub fn stand_ins(operator: &str) -> Vec<CustomResourceDefinition> {
    let table: &[StandIn] = match operator {
        "cluster-manager" => CLUSTER_MANAGER,
        "control-plane" | "openstack-client" | "openstack-installer" => return control_plane(),
        "operator-policy" => OPERATOR_POLICY,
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

#[rustfmt::skip]
const CONTROL_PLANE: &[StandIn] = &[
    StandIn::new("backup.openstack.org", "v1beta1", "OpenStackBackupConfig", "openstackbackupconfigs", Namespaced),
    StandIn::new("cert-manager.io", "v1", "Certificate", "certificates", Namespaced),
    StandIn::new("cert-manager.io", "v1", "Issuer", "issuers", Namespaced),
    StandIn::new("dataplane.openstack.org", "v1beta1", "OpenStackDataPlaneDeployment", "openstackdataplanedeployments", Namespaced),
    StandIn::new("dataplane.openstack.org", "v1beta1", "OpenStackDataPlaneNodeSet", "openstackdataplanenodesets", Namespaced),
    StandIn::new("dataplane.openstack.org", "v1beta1", "OpenStackDataPlaneService", "openstackdataplaneservices", Namespaced),
    StandIn::new("keystone.openstack.org", "v1beta1", "KeystoneApplicationCredential", "keystoneapplicationcredentials", Namespaced),
    StandIn::new("route.openshift.io", "v1", "Route", "routes", Namespaced),
    StandIn::new("topology.openstack.org", "v1beta1", "Topology", "topologies", Namespaced),
];

/// The table above, and every kind of child in the catalogue.
fn control_plane() -> Vec<CustomResourceDefinition> {
    let catalogue = Catalogue::openstack();
    let children = catalogue.kinds().map(|kind| {
        let resource = kind.resource();
        StandIn::new(
            &resource.group,
            &resource.version,
            kind.name,
            kind.plural,
            Namespaced,
        )
        .crd()
    });
    CONTROL_PLANE
        .iter()
        .map(StandIn::crd)
        .chain(children)
        .collect()
}

const OLM: &str = "operators.coreos.com";

#[rustfmt::skip]
const OPERATOR_POLICY: &[StandIn] = &[
    StandIn::new(OLM, "v1alpha1", "CatalogSource", "catalogsources", Namespaced),
    StandIn::new(OLM, "v1alpha1", "ClusterServiceVersion", "clusterserviceversions", Namespaced),
    StandIn::new(OLM, "v1alpha1", "InstallPlan", "installplans", Namespaced),
    StandIn::new(OLM, "v1", "OperatorGroup", "operatorgroups", Namespaced),
    StandIn::new(OLM, "v1alpha1", "Subscription", "subscriptions", Namespaced),
    StandIn::new("packages.operators.coreos.com", "v1", "PackageManifest", "packagemanifests", Namespaced).without_status(),
    StandIn::new(OCM_CLUSTER, "v1alpha1", "ClusterClaim", "clusterclaims", Cluster).without_status(),
];
