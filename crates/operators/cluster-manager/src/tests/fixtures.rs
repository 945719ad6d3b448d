//! A hub's names, specs and CRDs. The end-to-end tests use this file too.

use std::{collections::BTreeSet, path::Path};

use serde_json::{Value, json};

pub const OPERATOR: &str = "cluster-manager";
pub const NAME: &str = "cluster-manager";
pub const NAMESPACE: &str = "open-cluster-management-hub";
pub const OPERATOR_NAMESPACE: &str = "open-cluster-management";
pub const PULL_SECRET: &str = "open-cluster-management-image-pull-credentials";
pub const CREATED_BY: &str = "open-cluster-management.io/created-by-clustermanager";
pub const CRD_VERSION: &str = "operator.open-cluster-management.io/version";
pub const CRD: &str = "CustomResourceDefinition";
pub const VALIDATING: &str = "ValidatingWebhookConfiguration";
pub const MUTATING: &str = "MutatingWebhookConfiguration";
pub const WORK_VALIDATOR: &str = "manifestworkvalidators.admission.work.open-cluster-management.io";
pub const CONVERTED: [&str; 2] = [
    "clustermanagementaddons.addon.open-cluster-management.io",
    "managedclusteraddons.addon.open-cluster-management.io",
];

/// The kinds that a hub is made of, in an order in which they can be created.
pub const KINDS: [&str; 13] = [
    "Namespace",
    CRD,
    "ServiceAccount",
    "ClusterRole",
    "ClusterRoleBinding",
    "RoleBinding",
    "ConfigMap",
    "Secret",
    "Service",
    "NetworkPolicy",
    "Deployment",
    VALIDATING,
    MUTATING,
];

pub fn api_version(kind: &str) -> &'static str {
    match kind {
        "ClusterManager" => "operator.open-cluster-management.io/v1",
        "ManagedCluster" => "cluster.open-cluster-management.io/v1",
        "ManifestWork" => "work.open-cluster-management.io/v1",
        "ClusterRole" | "ClusterRoleBinding" | "RoleBinding" => "rbac.authorization.k8s.io/v1",
        "NetworkPolicy" => "networking.k8s.io/v1",
        "Deployment" => "apps/v1",
        CRD => "apiextensions.k8s.io/v1",
        VALIDATING | MUTATING => "admissionregistration.k8s.io/v1",
        _ => "v1",
    }
}

pub fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap()
}

/// `Kind/name` of each.
pub fn ids(objects: &[Value]) -> BTreeSet<String> {
    let id = |object: &Value| format!("{}/{}", object["kind"].as_str().unwrap(), name(object));
    objects.iter().map(id).collect()
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub fn gates(mode: &str, features: &[&str]) -> Value {
    let gates: Vec<_> = features
        .iter()
        .map(|feature| json!({"feature": feature, "mode": mode}))
        .collect();
    json!({"featureGates": gates})
}

/// A spec with every optional component on.
pub fn everything() -> Value {
    let mut registration = gates(
        "Enable",
        &["ClusterProfile", "ClusterImporter", "NetworkPolicies"],
    );
    registration["registrationDrivers"] = json!([{"authType": "csr"}, {"authType": "grpc"}]);
    json!({
        "registrationConfiguration": registration,
        "workConfiguration": gates("Enable", &["ManifestWorkReplicaSet"]),
        "placementConfiguration": gates("Enable", &["PlacementDebugServer"]),
    })
}

pub fn stand_ins() -> Vec<Value> {
    let all = knockon_demo::stand_ins(OPERATOR);
    all.iter().map(|crd| json!(crd)).collect()
}

/// Writes a directory for `--hub-crds`, with OCM's placeholders and as Windows saves files.
pub fn write_crds(parent: &Path) -> String {
    let dir = parent.join("hub crds");
    std::fs::create_dir(&dir).unwrap();
    let mut crds = stand_ins();
    let mut profiles = crds[0].clone();
    profiles["metadata"] = json!({
        "name": "clusterprofiles.multicluster.x-k8s.io",
        "annotations": {"api-approved.kubernetes.io": "unapproved"},
    });
    profiles["spec"]["group"] = json!("multicluster.x-k8s.io");
    profiles["spec"]["names"] = json!({"kind": "ClusterProfile", "plural": "clusterprofiles"});
    crds.push(profiles);
    for mut crd in crds {
        crd["spec"]["preserveUnknownFields"] = json!(false);
        crd["spec"]["versions"][0]["deprecated"] = json!(false);
        if CONVERTED.contains(&name(&crd)) {
            let service = json!({"namespace": "unset", "name": "cluster-manager-addon-webhook", "path": "/convert"});
            let client = json!({"service": service, "caBundle": "none"});
            let webhook = json!({"conversionReviewVersions": ["v1"], "clientConfig": client});
            crd["spec"]["conversion"] = json!({"strategy": "Webhook", "webhook": webhook});
        }
        let text = format!("\u{feff}# A stand-in\n---\n{crd:#}\n---\n")
            .replace('\n', "\r\n")
            .replace(r#""unset""#, "{{ .ClusterManagerNamespace }}")
            .replace(r#""none""#, "{{ .AddonAPIServiceCABundle }}");
        std::fs::write(dir.join(format!("{}.yaml", name(&crd))), text).unwrap();
    }
    format!("--hub-crds={}", dir.display())
}

pub const WORKS: &str = "manifestworks.work.open-cluster-management.io";
pub const CLUSTERS: &str = "managedclusters.cluster.open-cluster-management.io";
pub const CLUSTER_NAME: &str = "open-cluster-management.io/cluster-name";
pub const ACCEPTED: &str = "HubAcceptedManagedCluster";
pub const PREFIX: &str = "open-cluster-management:managedcluster";
pub const WORK_CERTIFICATE: &str = "work-webhook-serving-cert";
pub const WORK_HOST: &str = "cluster-manager-work-webhook.open-cluster-management-hub.svc";
