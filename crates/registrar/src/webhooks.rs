//! The operators' admission webhooks.

use anyhow::{Context, Result};
use k8s_openapi::ByteString;
use knockon_core::Digest;
use serde_json::{Value, json};

use crate::{
    certificates::Authorities,
    objects::{Objects, Place, metadata},
    plan::Plan,
};

fn name_of(configuration: &Value) -> &str {
    configuration["metadata"]["name"]
        .as_str()
        .unwrap_or_default()
}

fn place_of(configuration: &Value) -> Place {
    let kind = configuration["kind"].as_str().unwrap_or_default();
    let resource = format!("{}s", kind.to_lowercase());
    Place::new(
        "admissionregistration.k8s.io",
        &resource,
        "",
        name_of(configuration),
    )
}

/// Each belongs to its operator's ClusterRole, and so goes when the operator is disabled.
pub(crate) async fn register(
    objects: &Objects,
    plan: &Plan,
    authorities: &Authorities,
) -> Result<()> {
    for planned in &plan.webhooks {
        let ca = authorities
            .of("webhook")
            .context("the webhooks' CA is not known yet")?;
        let name = name_of(planned);
        let mut metadata = metadata(name, &objects.owner(name).await?);
        // Without it, a field that has left the plan would pass for a default.
        let digest = format!("{:016x}", Digest::of(planned.to_string()).0);
        metadata["annotations"] = json!({"knockon.dev/checksum": digest});
        let mut webhooks = planned["webhooks"].as_array().cloned().unwrap_or_default();
        let clients = webhooks
            .iter_mut()
            .filter_map(|it| it.get_mut("clientConfig")?.as_object_mut());
        for client in clients {
            client.insert("caBundle".into(), json!(ByteString(ca.into())));
        }
        let configuration = json!({
            "apiVersion": planned["apiVersion"],
            "kind": planned["kind"],
            "metadata": metadata,
            "webhooks": webhooks,
        });
        objects.ensure(&place_of(planned), &configuration).await?;
    }
    Ok(())
}

pub(crate) async fn withdraw(objects: &Objects, plan: &Plan) -> Result<()> {
    for configuration in &plan.webhooks {
        objects.delete(&place_of(configuration)).await?;
    }
    Ok(())
}
