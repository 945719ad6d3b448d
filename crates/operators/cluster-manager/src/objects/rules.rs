//! What each of the hub's programs may do. The order of rules and of verbs is Open Cluster
//! Management's, so that neither operator sees a difference in the other's roles.

use k8s_openapi::api::rbac::v1::PolicyRule;
use knockon_sdk::rbac::Rule;

pub fn expand(table: &[Rule]) -> Vec<PolicyRule> {
    table.iter().copied().map(PolicyRule::from).collect()
}

pub const CORE: &[&str] = &[""];
pub const CLUSTER: &[&str] = &["cluster.open-cluster-management.io"];
pub const WORK: &[&str] = &["work.open-cluster-management.io"];
pub const ADDON: &[&str] = &["addon.open-cluster-management.io"];
pub const REGISTER: &[&str] = &["register.open-cluster-management.io"];
pub const CERTIFICATES: &[&str] = &["certificates.k8s.io"];
pub const COORDINATION: &[&str] = &["coordination.k8s.io"];
const AUTHORIZATION: &[&str] = &["authorization.k8s.io"];
const AUTHENTICATION: &[&str] = &["authentication.k8s.io"];
pub const RBAC: &[&str] = &["rbac.authorization.k8s.io"];
pub const EVENTS: &[&str] = &["", "events.k8s.io"];
const FLOW_CONTROL: &[&str] = &["flowcontrol.apiserver.k8s.io"];

#[rustfmt::skip]
pub const REGISTRATION_CONTROLLER: &[Rule] = &[
    Rule::new(CERTIFICATES, "certificatesigningrequests", "create get list watch"),
    Rule::new(CERTIFICATES, "certificatesigningrequests/status certificatesigningrequests/approval", "update"),
    Rule::new(CORE, "namespaces serviceaccounts configmaps", "get list watch create delete update"),
    Rule::new(CORE, "serviceaccounts/token", "create").only(&["agent-registration-bootstrap"]),
    Rule::new(CORE, "pods", "get"),
    Rule::new(EVENTS, "events", "create patch update"),
    Rule::new(&["apps"], "replicasets", "get"),
    Rule::new(AUTHORIZATION, "subjectaccessreviews", "create"),
    Rule::new(RBAC, "clusterrolebindings rolebindings", "get list watch create update patch delete"),
    Rule::new(RBAC, "clusterroles roles", "get list watch create update patch delete"),
    Rule::new(COORDINATION, "leases", "get list watch create delete update patch"),
    Rule::new(CLUSTER, "managedclusters", "get list watch update patch"),
    Rule::new(CLUSTER, "managedclusters/status", "update patch"),
    Rule::new(WORK, "manifestworks", "get list watch create update delete deletecollection patch execute-as"),
    Rule::new(WORK, "manifestworks/status", "patch update"),
    Rule::new(WORK, "manifestworkreplicasets", "get list watch update delete deletecollection patch"),
    Rule::new(WORK, "manifestworkreplicasets/status", "update patch"),
    Rule::new(WORK, "manifestworkreplicasets/finalizers", "update"),
    Rule::new(CERTIFICATES, "signers", "approve").only(&["kubernetes.io/kube-apiserver-client"]),
    Rule::new(CLUSTER, "managedclustersets", "get list watch create update patch delete"),
    Rule::new(CLUSTER, "managedclustersets/status", "update patch"),
    Rule::new(CLUSTER, "managedclustersetbindings", "get list watch"),
    Rule::new(CLUSTER, "managedclustersetbindings/status", "update patch"),
    Rule::new(AUTHENTICATION, "tokenreviews", "create"),
    Rule::new(AUTHORIZATION, "subjectaccessreviews", "create"),
    Rule::new(ADDON, "managedclusteraddons", "get list watch delete"),
    Rule::new(ADDON, "managedclusteraddons/status", "patch update"),
    Rule::new(REGISTER, "managedclusters/clientcertificates", "renew"),
    Rule::new(REGISTER, "managedclusters/accept", "update"),
];

#[rustfmt::skip]
pub const CLUSTER_PROFILES: &[Rule] = &[
    Rule::new(&["multicluster.x-k8s.io"], "clusterprofiles", "get list watch create update patch delete"),
    Rule::new(&["multicluster.x-k8s.io"], "clusterprofiles/status", "update patch"),
];

#[rustfmt::skip]
pub const GRPC_SIGNER: &[Rule] = &[
    Rule::new(CERTIFICATES, "signers", "approve sign").only(&["open-cluster-management.io/grpc"]),
];

#[rustfmt::skip]
pub const REGISTRATION_WEBHOOK: &[Rule] = &[
    Rule::new(CORE, "configmaps", "get list watch"),
    Rule::new(CORE, "namespaces", "get"),
    Rule::new(AUTHORIZATION, "subjectaccessreviews", "create"),
    Rule::new(FLOW_CONTROL, "prioritylevelconfigurations flowschemas", "get list watch"),
];

#[rustfmt::skip]
pub const WORK_CONTROLLER: &[Rule] = &[
    Rule::new(CORE, "configmaps", "get list watch"),
    Rule::new(CORE, "pods", "get"),
    Rule::new(AUTHORIZATION, "subjectaccessreviews", "create"),
    Rule::new(COORDINATION, "leases", "create get list update watch patch"),
    Rule::new(EVENTS, "events", "create patch update"),
    Rule::new(WORK, "manifestworks", "get list watch create update delete deletecollection patch execute-as"),
    Rule::new(WORK, "manifestworkreplicasets", "get list watch update patch"),
    Rule::new(WORK, "manifestworkreplicasets/status", "patch update"),
    Rule::new(WORK, "manifestworkreplicasets/finalizers", "update"),
    Rule::new(CLUSTER, "placements placementdecisions", "get list watch"),
    Rule::new(&["config.openshift.io"], "infrastructures", "get"),
    Rule::new(&["apps"], "replicasets", "get"),
];

#[rustfmt::skip]
pub const WORK_WEBHOOK: &[Rule] = &[
    Rule::new(CORE, "configmaps", "get list watch"),
    Rule::new(AUTHORIZATION, "subjectaccessreviews", "create"),
    Rule::new(FLOW_CONTROL, "prioritylevelconfigurations flowschemas", "get list watch"),
];

#[rustfmt::skip]
pub const WORK_EXECUTOR: &[Rule] = &[
    Rule::new(WORK, "manifestworks", "execute-as").only(&["system:serviceaccount::klusterlet-work-sa"]),
];

#[rustfmt::skip]
pub const PLACEMENT_CONTROLLER: &[Rule] = &[
    Rule::new(CORE, "configmaps", "get list watch create delete update"),
    Rule::new(CORE, "pods", "get"),
    Rule::new(&["apps"], "replicasets", "get"),
    Rule::new(AUTHENTICATION, "tokenreviews", "create"),
    Rule::new(AUTHORIZATION, "subjectaccessreviews", "create"),
    Rule::new(EVENTS, "events", "create patch update"),
    Rule::new(COORDINATION, "leases", "create get list update watch patch"),
    Rule::new(CLUSTER, "managedclusters managedclustersets managedclustersetbindings", "get list watch"),
    Rule::new(CLUSTER, "addonplacementscores", "get list watch"),
    Rule::new(CLUSTER, "placements", "get list watch"),
    Rule::new(CLUSTER, "placementdecisions", "get list watch create update patch delete"),
    Rule::new(CLUSTER, "placements/status placementdecisions/status", "update patch"),
    Rule::new(CLUSTER, "placements/finalizers", "update"),
    Rule::new(&["config.openshift.io"], "infrastructures", "get"),
];

#[rustfmt::skip]
pub const ADDON_MANAGER: &[Rule] = &[
    Rule::new(CORE, "configmaps events", "get list watch create update delete deletecollection patch"),
    Rule::new(CORE, "pods", "get"),
    Rule::new(&["apps"], "replicasets", "get"),
    Rule::new(COORDINATION, "leases", "get list watch create update patch"),
    Rule::new(AUTHORIZATION, "subjectaccessreviews", "get create"),
    Rule::new(CLUSTER, "managedclusters placements placementdecisions", "get list watch"),
    Rule::new(ADDON, "managedclusteraddons/finalizers", "update"),
    Rule::new(ADDON, "clustermanagementaddons/finalizers", "update"),
    Rule::new(ADDON, "clustermanagementaddons/status", "update patch"),
    Rule::new(ADDON, "clustermanagementaddons", "patch get list watch"),
    Rule::new(ADDON, "managedclusteraddons", "get list watch create update delete"),
    Rule::new(ADDON, "managedclusteraddons/status", "update patch"),
    Rule::new(ADDON, "addontemplates addondeploymentconfigs", "get list watch"),
    Rule::new(WORK, "manifestworks", "get list watch create update delete patch"),
    Rule::new(CERTIFICATES, "certificatesigningrequests", "create get list watch"),
    Rule::new(CERTIFICATES, "certificatesigningrequests/approval certificatesigningrequests/status", "update"),
    Rule::new(CERTIFICATES, "signers", "approve sign"),
    Rule::new(RBAC, "rolebindings roles", "get list watch create update delete"),
    Rule::new(CORE, "serviceaccounts", "get list watch create update delete"),
    Rule::new(CORE, "serviceaccounts/token", "create"),
    Rule::new(CORE, "serviceaccounts/token", "subscribe"),
];

#[rustfmt::skip]
pub const GRPC_SERVER: &[Rule] = &[
    Rule::new(CORE, "configmaps", "get list watch"),
    Rule::new(CORE, "pods", "get"),
    Rule::new(EVENTS, "events", "get create patch update"),
    Rule::new(AUTHORIZATION, "subjectaccessreviews", "create"),
    Rule::new(CERTIFICATES, "certificatesigningrequests", "get list watch create"),
    Rule::new(COORDINATION, "leases", "get list watch create update patch"),
    Rule::new(ADDON, "managedclusteraddons", "get list watch"),
    Rule::new(ADDON, "managedclusteraddons/status", "patch update"),
    Rule::new(CLUSTER, "managedclusters", "get list watch create update patch"),
    Rule::new(CLUSTER, "managedclusters/status", "update patch"),
    Rule::new(CLUSTER, "managedclustersets/join", "create"),
    Rule::new(WORK, "manifestworks", "get list watch patch"),
    Rule::new(WORK, "manifestworks/status", "patch update"),
    Rule::new(AUTHENTICATION, "tokenreviews", "create"),
    Rule::new(CORE, "serviceaccounts/token", "create"),
];
