//! What the chart asks the registrar to keep.

use std::{collections::BTreeMap, path::Path};

use anyhow::Result;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use serde::Deserialize;
use serde_json::Value;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Plan {
    /// The platform's.
    pub namespace: String,
    pub nats_url: String,
    /// The StatefulSet of NATS, if the chart runs several servers.
    pub nats_cluster: Option<String>,
    pub indexer_url: String,
    /// By server: `nats`, `indexer` or `webhook`.
    pub certificates: BTreeMap<String, Certificate>,
    /// The CAs of the certificates that others make, in place of their `ca.crt`; empty for that.
    pub ca_bundle: String,
    /// Whether to register the explain API.
    pub api: bool,
    pub crds: Vec<CustomResourceDefinition>,
    /// Webhook configurations, less their CAs. Each is named as its operator's ClusterRole.
    pub webhooks: Vec<Value>,
}

#[derive(Deserialize)]
pub(crate) struct Certificate {
    pub secret: String,
    /// The names to issue it for; `None` if someone else makes it.
    pub hosts: Option<Vec<String>>,
}

impl Plan {
    pub fn read(file: &Path) -> Result<Self> {
        Ok(serde_json::from_slice(&std::fs::read(file)?)?)
    }
}
