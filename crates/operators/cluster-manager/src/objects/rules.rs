//! What each of the hub's programs may do. The order of rules and of verbs is Open Cluster
//! Management's, so that neither operator sees a difference in the other's roles.

use k8s_openapi::api::rbac::v1::PolicyRule;

/// API groups, then resources and verbs, each separated by spaces.
#[derive(Clone, Copy)]
pub struct Rule<'a> {
    groups: &'a [&'a str],
    resources: &'a str,
    verbs: &'a str,
    names: &'a [&'a str],
}

pub const fn rule<'a>(groups: &'a [&'a str], resources: &'a str, verbs: &'a str) -> Rule<'a> {
    Rule {
        groups,
        resources,
        verbs,
        names: &[],
    }
}

impl<'a> Rule<'a> {
    /// Limits the rule to the objects with these names.
    pub const fn only(self, names: &'a [&'a str]) -> Self {
        Self { names, ..self }
    }
}

impl From<Rule<'_>> for PolicyRule {
    fn from(rule: Rule) -> Self {
        let words = |text: &str| text.split(' ').map(String::from).collect();
        let owned = |texts: &[&str]| texts.iter().copied().map(String::from).collect();
        Self {
            api_groups: Some(owned(rule.groups)),
            resources: Some(words(rule.resources)),
            verbs: words(rule.verbs),
            resource_names: (!rule.names.is_empty()).then(|| owned(rule.names)),
            non_resource_urls: None,
        }
    }
}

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
    rule(CERTIFICATES, "certificatesigningrequests", "create get list watch"),
    rule(CERTIFICATES, "certificatesigningrequests/status certificatesigningrequests/approval", "update"),
    rule(CORE, "namespaces serviceaccounts configmaps", "get list watch create delete update"),
    rule(CORE, "serviceaccounts/token", "create").only(&["agent-registration-bootstrap"]),
    rule(CORE, "pods", "get"),
    rule(EVENTS, "events", "create patch update"),
    rule(&["apps"], "replicasets", "get"),
    rule(AUTHORIZATION, "subjectaccessreviews", "create"),
    rule(RBAC, "clusterrolebindings rolebindings", "get list watch create update patch delete"),
    rule(RBAC, "clusterroles roles", "get list watch create update patch delete"),
    rule(COORDINATION, "leases", "get list watch create delete update patch"),
    rule(CLUSTER, "managedclusters", "get list watch update patch"),
    rule(CLUSTER, "managedclusters/status", "update patch"),
    rule(WORK, "manifestworks", "get list watch create update delete deletecollection patch execute-as"),
    rule(WORK, "manifestworks/status", "patch update"),
    rule(WORK, "manifestworkreplicasets", "get list watch update delete deletecollection patch"),
    rule(WORK, "manifestworkreplicasets/status", "update patch"),
    rule(WORK, "manifestworkreplicasets/finalizers", "update"),
    rule(CERTIFICATES, "signers", "approve").only(&["kubernetes.io/kube-apiserver-client"]),
    rule(CLUSTER, "managedclustersets", "get list watch create update patch delete"),
    rule(CLUSTER, "managedclustersets/status", "update patch"),
    rule(CLUSTER, "managedclustersetbindings", "get list watch"),
    rule(CLUSTER, "managedclustersetbindings/status", "update patch"),
    rule(AUTHENTICATION, "tokenreviews", "create"),
    rule(AUTHORIZATION, "subjectaccessreviews", "create"),
    rule(ADDON, "managedclusteraddons", "get list watch delete"),
    rule(ADDON, "managedclusteraddons/status", "patch update"),
    rule(REGISTER, "managedclusters/clientcertificates", "renew"),
    rule(REGISTER, "managedclusters/accept", "update"),
];

#[rustfmt::skip]
pub const CLUSTER_PROFILES: &[Rule] = &[
    rule(&["multicluster.x-k8s.io"], "clusterprofiles", "get list watch create update patch delete"),
    rule(&["multicluster.x-k8s.io"], "clusterprofiles/status", "update patch"),
];

#[rustfmt::skip]
pub const GRPC_SIGNER: &[Rule] = &[
    rule(CERTIFICATES, "signers", "approve sign").only(&["open-cluster-management.io/grpc"]),
];

#[rustfmt::skip]
pub const REGISTRATION_WEBHOOK: &[Rule] = &[
    rule(CORE, "configmaps", "get list watch"),
    rule(CORE, "namespaces", "get"),
    rule(AUTHORIZATION, "subjectaccessreviews", "create"),
    rule(FLOW_CONTROL, "prioritylevelconfigurations flowschemas", "get list watch"),
];

#[rustfmt::skip]
pub const WORK_CONTROLLER: &[Rule] = &[
    rule(CORE, "configmaps", "get list watch"),
    rule(CORE, "pods", "get"),
    rule(AUTHORIZATION, "subjectaccessreviews", "create"),
    rule(COORDINATION, "leases", "create get list update watch patch"),
    rule(EVENTS, "events", "create patch update"),
    rule(WORK, "manifestworks", "get list watch create update delete deletecollection patch execute-as"),
    rule(WORK, "manifestworkreplicasets", "get list watch update patch"),
    rule(WORK, "manifestworkreplicasets/status", "patch update"),
    rule(WORK, "manifestworkreplicasets/finalizers", "update"),
    rule(CLUSTER, "placements placementdecisions", "get list watch"),
    rule(&["config.openshift.io"], "infrastructures", "get"),
    rule(&["apps"], "replicasets", "get"),
];

#[rustfmt::skip]
pub const WORK_WEBHOOK: &[Rule] = &[
    rule(CORE, "configmaps", "get list watch"),
    rule(AUTHORIZATION, "subjectaccessreviews", "create"),
    rule(FLOW_CONTROL, "prioritylevelconfigurations flowschemas", "get list watch"),
];

#[rustfmt::skip]
pub const WORK_EXECUTOR: &[Rule] = &[
    rule(WORK, "manifestworks", "execute-as").only(&["system:serviceaccount::klusterlet-work-sa"]),
];

#[rustfmt::skip]
pub const PLACEMENT_CONTROLLER: &[Rule] = &[
    rule(CORE, "configmaps", "get list watch create delete update"),
    rule(CORE, "pods", "get"),
    rule(&["apps"], "replicasets", "get"),
    rule(AUTHENTICATION, "tokenreviews", "create"),
    rule(AUTHORIZATION, "subjectaccessreviews", "create"),
    rule(EVENTS, "events", "create patch update"),
    rule(COORDINATION, "leases", "create get list update watch patch"),
    rule(CLUSTER, "managedclusters managedclustersets managedclustersetbindings", "get list watch"),
    rule(CLUSTER, "addonplacementscores", "get list watch"),
    rule(CLUSTER, "placements", "get list watch"),
    rule(CLUSTER, "placementdecisions", "get list watch create update patch delete"),
    rule(CLUSTER, "placements/status placementdecisions/status", "update patch"),
    rule(CLUSTER, "placements/finalizers", "update"),
    rule(&["config.openshift.io"], "infrastructures", "get"),
];

#[rustfmt::skip]
pub const ADDON_MANAGER: &[Rule] = &[
    rule(CORE, "configmaps events", "get list watch create update delete deletecollection patch"),
    rule(CORE, "pods", "get"),
    rule(&["apps"], "replicasets", "get"),
    rule(COORDINATION, "leases", "get list watch create update patch"),
    rule(AUTHORIZATION, "subjectaccessreviews", "get create"),
    rule(CLUSTER, "managedclusters placements placementdecisions", "get list watch"),
    rule(ADDON, "managedclusteraddons/finalizers", "update"),
    rule(ADDON, "clustermanagementaddons/finalizers", "update"),
    rule(ADDON, "clustermanagementaddons/status", "update patch"),
    rule(ADDON, "clustermanagementaddons", "patch get list watch"),
    rule(ADDON, "managedclusteraddons", "get list watch create update delete"),
    rule(ADDON, "managedclusteraddons/status", "update patch"),
    rule(ADDON, "addontemplates addondeploymentconfigs", "get list watch"),
    rule(WORK, "manifestworks", "get list watch create update delete patch"),
    rule(CERTIFICATES, "certificatesigningrequests", "create get list watch"),
    rule(CERTIFICATES, "certificatesigningrequests/approval certificatesigningrequests/status", "update"),
    rule(CERTIFICATES, "signers", "approve sign"),
    rule(RBAC, "rolebindings roles", "get list watch create update delete"),
    rule(CORE, "serviceaccounts", "get list watch create update delete"),
    rule(CORE, "serviceaccounts/token", "create"),
    rule(CORE, "serviceaccounts/token", "subscribe"),
];

#[rustfmt::skip]
pub const GRPC_SERVER: &[Rule] = &[
    rule(CORE, "configmaps", "get list watch"),
    rule(CORE, "pods", "get"),
    rule(EVENTS, "events", "get create patch update"),
    rule(AUTHORIZATION, "subjectaccessreviews", "create"),
    rule(CERTIFICATES, "certificatesigningrequests", "get list watch create"),
    rule(COORDINATION, "leases", "get list watch create update patch"),
    rule(ADDON, "managedclusteraddons", "get list watch"),
    rule(ADDON, "managedclusteraddons/status", "patch update"),
    rule(CLUSTER, "managedclusters", "get list watch create update patch"),
    rule(CLUSTER, "managedclusters/status", "update patch"),
    rule(CLUSTER, "managedclustersets/join", "create"),
    rule(WORK, "manifestworks", "get list watch patch"),
    rule(WORK, "manifestworks/status", "patch update"),
    rule(AUTHENTICATION, "tokenreviews", "create"),
    rule(CORE, "serviceaccounts/token", "create"),
];
