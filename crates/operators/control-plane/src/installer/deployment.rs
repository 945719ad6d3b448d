//! A service operator's Deployment.

use std::collections::BTreeMap;

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde::Deserialize;
use serde_json::{Value, json};

use super::names::pod_labels;
use super::settings::Variables;
use super::webhooks;
use crate::api::conditions::State;
use crate::api::{Strings, strings};
use crate::builtin::tolerations;
use crate::catalogue::ServiceOperator;
use crate::problem::Problem;

pub(super) const OPERATOR_LABEL: &str = "openstack.org/operator-name";
const HEALTH_PORT: u16 = 8081;

/// An entry of `spec.operatorOverrides`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Override {
    pub name: String,
    pub replicas: Option<i32>,
    controller_manager: Manager,
    tolerations: Vec<Value>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Manager {
    resources: Resources,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Resources {
    requests: BTreeMap<String, IntOrString>,
    limits: BTreeMap<String, IntOrString>,
}

impl Override {
    pub fn is_enabled(&self) -> bool {
        self.replicas != Some(0)
    }

    /// One with the key of an earlier one takes its place.
    fn tolerations(&self) -> Vec<Value> {
        let key = |toleration: &Value| toleration["key"].as_str().unwrap_or_default().to_owned();
        let mut all = tolerations();
        for own in &self.tolerations {
            match all.iter_mut().find(|earlier| key(earlier) == key(own)) {
                Some(earlier) => earlier.clone_from(own),
                None => all.push(own.clone()),
            }
        }
        // The list is stored whole, and without its empty fields.
        for fields in all.iter_mut().filter_map(Value::as_object_mut) {
            fields.retain(|_, value| value != "");
        }
        all
    }
}

/// An amount of zero leaves the default as it is.
fn amounts(cpu: &str, memory: &str, own: &BTreeMap<String, IntOrString>) -> Strings {
    let mut all = strings([("cpu", cpu), ("memory", memory)]);
    for (resource, amount) in own {
        let amount = match amount {
            IntOrString::Int(number) => number.to_string(),
            IntOrString::String(text) => text.clone(),
        };
        let mut digits = amount.chars().take_while(|it| !it.is_alphabetic());
        if digits.clone().next().is_none() || digits.any(|it| matches!(it, '1'..='9')) {
            all.insert(resource.clone(), amount);
        }
    }
    all
}

/// The name of the Deployment, and of its ServiceAccount.
pub(super) fn name(operator: &str) -> String {
    format!("{operator}-operator-controller-manager")
}

pub(super) fn environment(
    operator: &ServiceOperator,
    variables: &Variables,
    switches: &[&str],
) -> Vec<Value> {
    let entry =
        |name: &str, value: &dyn ToString| json!({"name": name, "value": value.to_string()});
    let lease = variables.lease.iter();
    let mut all: Vec<_> = lease.map(|(name, seconds)| entry(name, seconds)).collect();
    all.push(entry("ENABLE_WEBHOOKS", &!operator.admits.is_empty()));
    if operator.takes_images {
        all.extend(
            variables
                .service_images()
                .map(|(name, url)| entry(name, url)),
        );
    }
    all.push(entry("METRICS_CERTS", &false));
    all.extend(switches.iter().map(|name| entry(name, &true)));
    all
}

pub(super) fn render(
    operator: &ServiceOperator,
    image: &str,
    environment: &[Value],
    own: &Override,
) -> Result<Deployment, Problem> {
    let mut selector = pod_labels(operator.name);
    selector[OPERATOR_LABEL] = json!(operator.name);
    let mut labels = selector.clone();
    labels["app.kubernetes.io/name"] = json!(operator.name);

    let mut volumes = vec![json!({"name": "tmp", "emptyDir": {}})];
    let mut mounts = vec![json!({"name": "tmp", "mountPath": "/tmp"})];
    if !operator.admits.is_empty() {
        let secret = webhooks::secret_name(operator.name);
        let path = "/tmp/k8s-webhook-server/serving-certs";
        volumes
            .push(json!({"name": "cert", "secret": {"secretName": secret, "defaultMode": 0o644}}));
        mounts.push(json!({"name": "cert", "mountPath": path, "readOnly": true}));
    }
    let probe = |path: &str, delay: u32, period: u32| {
        let request = json!({"path": path, "port": HEALTH_PORT});
        json!({"httpGet": request, "initialDelaySeconds": delay, "periodSeconds": period})
    };
    let ([request, limit], resources) = (operator.memory, &own.controller_manager.resources);
    let manager = json!({
        "name": "manager",
        "image": image,
        "command": ["/manager"],
        "args": [
            "--leader-elect",
            format!("--health-probe-bind-address=:{HEALTH_PORT}"),
            "--metrics-bind-address=127.0.0.1:8080",
        ],
        "env": environment,
        "livenessProbe": probe("/healthz", 15, 20),
        "readinessProbe": probe("/readyz", 5, 10),
        "resources": {
            "requests": amounts("10m", request, &resources.requests),
            "limits": amounts("500m", limit, &resources.limits),
        },
        "securityContext": {
            "allowPrivilegeEscalation": false,
            "readOnlyRootFilesystem": true,
            "capabilities": {"drop": ["ALL"]},
        },
        "volumeMounts": mounts,
    });
    let pod = json!({
        "metadata": {
            "labels": selector,
            "annotations": {"kubectl.kubernetes.io/default-container": "manager"},
        },
        "spec": {
            "serviceAccountName": name(operator.name),
            "securityContext": {"runAsNonRoot": true},
            "terminationGracePeriodSeconds": 10,
            "tolerations": own.tolerations(),
            "containers": [manager],
            "volumes": volumes,
        },
    });
    let deployment = json!({
        "metadata": {"name": name(operator.name), "labels": labels},
        "spec": {
            "replicas": own.replicas.unwrap_or(1),
            "selector": {"matchLabels": selector},
            "template": pod,
        },
    });
    Deployment::deserialize(deployment).map_err(|cause| Problem::Malformed {
        place: format!("the override of {}", operator.name),
        cause: cause.to_string(),
    })
}

/// Done once its only pod is of its present spec, and ready.
pub(super) fn state(deployment: &Deployment) -> State {
    let status = deployment.status.as_ref();
    let Some(status) = status.filter(|it| it.observed_generation == deployment.metadata.generation)
    else {
        return State::Waiting;
    };
    let failure = status.conditions.iter().flatten().find(|it| {
        let condition = (it.type_.as_str(), it.status.as_str());
        matches!(
            condition,
            ("ReplicaFailure", "True") | ("Progressing", "False")
        )
    });
    match failure {
        Some(failure) => State::Error(failure.message.clone().unwrap_or_default()),
        None => State::done_if(
            status.ready_replicas.unwrap_or(0) > 0 && status.updated_replicas == status.replicas,
        ),
    }
}
