//! What a client is made of.

use std::collections::BTreeMap;

use kube::api::DynamicObject;
use serde::Deserialize;
use serde_json::{Value, json};

use super::hash::{hash, omit_empty};
use crate::api::{Strings, strings};
use crate::builtin::{ACCOUNT, BINDING, POD, RBAC_GROUP, ROLE, tolerations};
use crate::kinds::Kind;

pub(super) const POD_LABEL: (&str, &str) = ("service", "openstackclient");
/// The hash of the spec that a pod was made from. The stored spec has admission's changes in it.
pub(super) const HASH_ANNOTATION: &str = "knockon.dev/pod-spec";
pub(super) const BUNDLE_KEY: &str = "tls-ca-bundle.pem";
const BUNDLE_PATH: &str = "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem";
const USER: u32 = 42401;

#[derive(Debug, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Spec {
    pub container_image: String,
    pub open_stack_config_map: String,
    pub open_stack_config_secret: String,
    pub ca_bundle_secret_name: String,
    node_selector: Strings,
    env: Vec<Variable>,
}

impl Default for Spec {
    fn default() -> Self {
        Self {
            container_image: String::new(),
            open_stack_config_map: CONFIG_MAP_NAME.into(),
            open_stack_config_secret: SECRET_NAME.into(),
            ca_bundle_secret_name: String::new(),
            node_selector: Strings::new(),
            env: Vec::new(),
        }
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Variable {
    name: String,
    value: String,
    value_from: BTreeMap<String, serde_json::Map<String, Value>>,
}

impl Variable {
    fn entry(&self) -> Value {
        let sources = self.value_from.iter().map(|(source, selector)| {
            let mut selector = omit_empty(selector.clone().into());
            // Go always writes a quantity, and as text.
            if source == "resourceFieldRef" && !selector["divisor"].is_string() {
                selector["divisor"] = json!(selector["divisor"].as_i64().unwrap_or(0).to_string());
            }
            (source.clone(), selector)
        });
        let sources: Value = sources.collect();
        omit_empty(json!({"name": self.name, "value": self.value, "valueFrom": sources}))
    }
}

/// What the pod mounts or must be told.
pub(super) struct Configuration<'a> {
    pub config_map: &'a DynamicObject,
    pub secret: &'a DynamicObject,
    /// The CA bundle, in base64.
    pub bundle: Option<&'a str>,
    /// Whether Prometheus uses TLS, if there is one.
    pub prometheus_tls: Option<bool>,
}

impl Configuration<'_> {
    /// Files mounted by `subPath` never change, so this makes a change to them a new pod.
    fn hash(&self, spec: &Spec) -> String {
        let of = |object: &DynamicObject, second: &str| {
            let content = json!({"data": object.data["data"], second: object.data[second]});
            hash(&omit_empty(content))
        };
        let mut parts = BTreeMap::new();
        // A ConfigMap and a Secret may share a name, and both must count.
        let mut add = |name: &str, part: String| {
            parts
                .entry(name.to_owned())
                .or_insert_with(String::new)
                .push_str(&part);
        };
        add(
            &spec.open_stack_config_map,
            of(self.config_map, "binaryData"),
        );
        add(&spec.open_stack_config_secret, of(self.secret, "type"));
        if let Some(bundle) = self.bundle {
            add(&spec.ca_bundle_secret_name, hash(&json!([bundle])));
        }
        if let Some(is_on) = self.prometheus_tls {
            add("PrometheusTls", is_on.to_string());
        }
        let entry = |(name, value)| json!({"name": name, "value": value});
        hash(&parts.into_iter().map(entry).collect())
    }
}

fn account_name(client: &str) -> String {
    format!("openstackclient-{client}")
}

/// OpenShift lets a pod choose its user only with this right.
pub(super) fn any_user() -> Value {
    json!({
        "apiGroups": ["security.openshift.io"],
        "resources": ["securitycontextconstraints"],
        "resourceNames": ["anyuid"],
        "verbs": ["use"],
    })
}

/// The pod's ServiceAccount, with its Role and RoleBinding.
pub(super) fn access(namespace: &str, client: &str) -> [(Kind, DynamicObject); 3] {
    let account = account_name(client);
    let role = format!("{account}-role");
    let binding = json!({
        "roleRef": {"apiGroup": RBAC_GROUP, "kind": ROLE.name, "name": role},
        "subjects": [{"kind": ACCOUNT.name, "name": account, "namespace": namespace}],
    });
    [
        (ACCOUNT, ACCOUNT.object(&account, json!({}))),
        (ROLE, ROLE.object(&role, json!({"rules": [any_user()]}))),
        (
            BINDING,
            BINDING.object(&format!("{account}-rolebinding"), binding),
        ),
    ]
}

pub(super) fn pod(
    namespace: &str,
    client: &str,
    spec: &Spec,
    configuration: &Configuration,
) -> DynamicObject {
    let mount = |volume: &str, directory: &str, file: &str| {
        let path = format!("/home/cloud-admin/{directory}{file}");
        json!({"name": volume, "mountPath": path, "subPath": file})
    };
    let mut mounts = vec![
        mount(CONFIG_MAP_NAME, ".config/openstack/", "clouds.yaml"),
        mount(SECRET_NAME, ".config/openstack/", "secure.yaml"),
        mount(SECRET_NAME, "", "cloudrc"),
    ];
    let mut volumes = vec![
        json!({"name": CONFIG_MAP_NAME, "configMap": {"name": spec.open_stack_config_map}}),
        json!({"name": SECRET_NAME, "secret": {"secretName": spec.open_stack_config_secret}}),
    ];
    if configuration.bundle.is_some() {
        let (name, secret) = ("combined-ca-bundle", &spec.ca_bundle_secret_name);
        volumes.push(json!({"name": name, "secret": {"secretName": secret, "defaultMode": 0o444}}));
        mounts.push(
            json!({"name": name, "readOnly": true, "mountPath": BUNDLE_PATH, "subPath": BUNDLE_KEY}),
        );
    }
    let pod_spec = omit_empty(json!({
        "serviceAccountName": account_name(client),
        "terminationGracePeriodSeconds": 0,
        "nodeSelector": spec.node_selector,
        "tolerations": tolerations(),
        "volumes": volumes,
        "containers": [{
            "name": "openstackclient",
            "image": spec.container_image,
            "imagePullPolicy": "IfNotPresent",
            "command": ["/bin/sleep"],
            "args": ["infinity"],
            "env": environment(namespace, spec, configuration),
            "resources": {},
            "volumeMounts": mounts,
            "securityContext": {
                "runAsUser": USER,
                "runAsGroup": USER,
                "runAsNonRoot": true,
                "allowPrivilegeEscalation": false,
                "capabilities": {"drop": ["ALL"]},
            },
        }],
    }));
    let mut pod = POD.object(client, json!({"spec": pod_spec}));
    pod.metadata.labels = Some(strings([POD_LABEL]));
    pod.metadata.annotations = Some(strings([(HASH_ANNOTATION, &hash(&pod_spec))]));
    pod
}

/// In order of name. The user's variables win.
fn environment(namespace: &str, spec: &Spec, configuration: &Configuration) -> Vec<Value> {
    let prometheus = format!("{METRIC_STORAGE_NAME}-prometheus.{namespace}.svc");
    let config_hash = configuration.hash(spec);
    let mut own = vec![
        ("OS_CLOUD", "default"),
        ("CONFIG_HASH", &config_hash),
        ("PROMETHEUS_HOST", &prometheus),
        ("PROMETHEUS_PORT", "9090"),
    ];
    if configuration.prometheus_tls == Some(true) {
        own.push(("PROMETHEUS_CA_CERT", BUNDLE_PATH));
    }
    let mut all = BTreeMap::new();
    for (name, value) in own {
        all.insert(name, json!({"name": name, "value": value}));
    }
    all.extend(spec.env.iter().map(|it| (it.name.as_str(), it.entry())));
    all.into_values().collect()
}

/// What Keystone's operator calls the two objects that it writes for clients.
pub(crate) const CONFIG_MAP_NAME: &str = "openstack-config";
pub(crate) const SECRET_NAME: &str = "openstack-config-secret";
pub(crate) const METRIC_STORAGE_NAME: &str = "metric-storage";
