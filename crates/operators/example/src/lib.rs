//! The example operator: Configs give Targets their values.
//!
//! ```text
//! Config ──spec.targetNames──▶ Target ──spec.secretName──▶ Secret
//! ```

use k8s_openapi::api::core::v1::Secret;
use knockon_sdk::{Input, Operator, Result, Run};
use kube::{CustomResource, CustomResourceExt, ResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The operator's declaration.
pub fn operator() -> Operator {
    Operator::named("example", env!("CARGO_PKG_VERSION"), Input::<Target>::all())
        .crd(Target::crd())
        .crd(Config::crd())
        .reads(Input::<Config>::all().naming_primaries_at("$.spec.targetNames[*]"))
        .reads(Input::<Secret>::all())
        .previewable()
        .reconcile(reconcile)
}

async fn reconcile(target: Target, run: Run) -> Result {
    let configs = run.referrers::<Config>().await?;
    let secret = match &target.spec.secret_name {
        Some(name) => run.get::<Secret>(name).await?,
        None => None,
    };
    let status = status(&target, &configs, secret);
    Ok(run.set_status(&target, status).await?)
}

/// `configs` come sorted by name. They include any that the Target merely owns.
fn status(target: &Target, configs: &[Config], secret: Option<Secret>) -> TargetStatus {
    let names_target = |config: &&Config| config.spec.target_names.contains(&target.name_any());
    let first = configs.iter().find(names_target);
    TargetStatus {
        value: first
            .map_or("default", |config| &config.spec.value)
            .to_owned(),
        secret_keys: secret.map(|secret| secret.data.unwrap_or_default().into_keys().collect()),
    }
}

/// A value for some Targets.
#[derive(CustomResource, Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "example.knockon.dev",
    version = "v1",
    kind = "Config",
    namespaced
)]
#[kube(doc = "A value for some Targets.")]
#[kube(printcolumn = r#"{"name":"Targets","type":"string","jsonPath":".spec.targetNames"}"#)]
#[kube(printcolumn = r#"{"name":"Value","type":"string","jsonPath":".spec.value"}"#)]
#[serde(default, rename_all = "camelCase")]
struct ConfigSpec {
    /// The Targets in this namespace that take the value.
    target_names: Vec<String>,
    /// The value.
    value: String,
}

/// What a Target asks for.
#[derive(CustomResource, Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "example.knockon.dev",
    version = "v1",
    kind = "Target",
    namespaced
)]
#[kube(status = "TargetStatus", doc = "Takes its value from a Config.")]
#[kube(printcolumn = r#"{"name":"Value","type":"string","jsonPath":".status.value"}"#)]
#[kube(printcolumn = r#"{"name":"Secret keys","type":"string","jsonPath":".status.secretKeys"}"#)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("default" = {}))]
struct TargetSpec {
    /// A Secret in this namespace, whose key names the status then lists.
    secret_name: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct TargetStatus {
    /// The value of the first Config by name that names this Target, or else "default".
    value: String,
    /// The key names of the Secret, sorted; absent if there is no such Secret.
    secret_keys: Option<Vec<String>>,
}
