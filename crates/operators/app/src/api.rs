//! The custom resource.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A web application with a password and a DNS name.
#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "tutorial.knockon.dev",
    version = "v1",
    kind = "App",
    namespaced,
    status = "AppStatus",
    doc = "A web application with a password and a DNS name."
)]
#[serde(rename_all = "camelCase")]
pub struct AppSpec {
    /// The container image, which listens on port 8080.
    pub image: String,
    /// A ConfigMap whose keys become environment variables. Changing it rolls the pods.
    pub config_map_name: String,
}

/// How an App stands.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct AppStatus {
    /// Ready is true once the latest pods are available.
    #[serde(default)]
    pub conditions: Vec<Condition>,
}
