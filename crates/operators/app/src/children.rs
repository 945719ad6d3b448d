//! What an App's objects should be, and what they say of it. No I/O but for the password's randomness.

use k8s_openapi::{
    ByteString,
    api::{
        apps::v1::Deployment,
        core::v1::{ConfigMap, Secret, Service},
    },
    apimachinery::pkg::apis::meta::v1::Condition,
};
use knockon_sdk::{Result, conditions};
use kube::ResourceExt;
use serde_json::{from_value, json};
use sha2::{Digest, Sha256};

use crate::api::App;

pub(crate) fn password(name: &str) -> Result<Secret> {
    let mut random = [0; 24];
    getrandom::fill(&mut random)?;
    let password = ByteString(random.into());
    Ok(from_value(
        json!({"metadata": {"name": name}, "stringData": {"PASSWORD": password}}),
    )?)
}

pub(crate) fn service(name: &str) -> Result<Service> {
    let spec = json!({"selector": {"app": name}, "ports": [{"port": 80, "targetPort": 8080}]});
    Ok(from_value(
        json!({"metadata": {"name": name}, "spec": spec}),
    )?)
}

pub(crate) fn deployment(app: &App, config: &ConfigMap) -> Result<Deployment> {
    let (name, labels) = (app.name_any(), json!({"app": app.name_any()}));
    // A pod reads its environment once, so new settings need a new pod template.
    let checksum = ByteString(Sha256::digest(json!(config.data).to_string()).to_vec());
    let container = json!({
        "name": "app",
        "image": app.spec.image,
        "ports": [{"containerPort": 8080}],
        "envFrom": [{"configMapRef": {"name": config.name_any()}}, {"secretRef": {"name": name}}],
        "resources": {"requests": {"cpu": "0.1", "memory": "0.125Gi"}},
    });
    let template = json!({
        "metadata": {"labels": labels, "annotations": {"tutorial.knockon.dev/config": checksum}},
        "spec": {"containers": [container]},
    });
    let spec = json!({"selector": {"matchLabels": labels}, "template": template});
    Ok(from_value(
        json!({"metadata": {"name": name}, "spec": spec}),
    )?)
}

pub(crate) fn readiness(deployment: &Deployment) -> Condition {
    let status = deployment.status.clone().unwrap_or_default();
    let has_rolled_out = status.observed_generation == deployment.metadata.generation
        && status.updated_replicas == status.replicas
        && status.available_replicas > Some(0);
    if has_rolled_out {
        conditions::new("Ready", true, "Available", "The latest pods are available")
    } else {
        conditions::new("Ready", false, "RollingOut", "Waiting for the latest pods")
    }
}
