//! Kubernetes' own resource types that the client and the installer write.

use crate::kinds::Kind;

pub(crate) const RBAC_GROUP: &str = "rbac.authorization.k8s.io";
const RBAC: &str = "rbac.authorization.k8s.io/v1";
const ADMISSION: &str = "admissionregistration.k8s.io/v1";

pub(crate) const POD: Kind = Kind::new("v1", "Pod", "pods");
pub(crate) const ACCOUNT: Kind = Kind::new("v1", "ServiceAccount", "serviceaccounts");
pub(crate) const ROLE: Kind = Kind::new(RBAC, "Role", "roles");
pub(crate) const BINDING: Kind = Kind::new(RBAC, "RoleBinding", "rolebindings");
pub(crate) const CLUSTER_ROLE: Kind = Kind::new(RBAC, "ClusterRole", "clusterroles");
pub(crate) const CLUSTER_BINDING: Kind =
    Kind::new(RBAC, "ClusterRoleBinding", "clusterrolebindings");
pub(crate) const CRD: Kind = Kind::new(
    "apiextensions.k8s.io/v1",
    "CustomResourceDefinition",
    "customresourcedefinitions",
);
pub(crate) const MUTATING: Kind = Kind::new(
    ADMISSION,
    "MutatingWebhookConfiguration",
    "mutatingwebhookconfigurations",
);
pub(crate) const VALIDATING: Kind = Kind::new(
    ADMISSION,
    "ValidatingWebhookConfiguration",
    "validatingwebhookconfigurations",
);

pub(crate) const CLUSTER_SCOPED: [Kind; 5] =
    [CLUSTER_ROLE, CLUSTER_BINDING, CRD, MUTATING, VALIDATING];

/// Lets a pod leave a lost node after two minutes, where Kubernetes' default is five.
pub(crate) fn tolerations() -> Vec<serde_json::Value> {
    let toleration = |taint| {
        serde_json::json!({
            "key": format!("node.kubernetes.io/{taint}"),
            "operator": "Exists",
            "effect": "NoExecute",
            "tolerationSeconds": 120,
        })
    };
    ["not-ready", "unreachable"].map(toleration).into()
}
