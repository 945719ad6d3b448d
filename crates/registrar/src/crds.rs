//! The operators' CRDs. Nothing ever deletes one, since that would delete every object of its kind.

use anyhow::Result;
use kube::ResourceExt;
use serde_json::json;

use crate::{
    objects::{Objects, Place},
    plan::Plan,
};

const LABEL: &str = "app.kubernetes.io/name";
const OURS: &str = "knockon";

/// Installs each that is missing. With `upgrade`, it also replaces those that nobody else installed.
pub(crate) async fn install(objects: &Objects, plan: &Plan, upgrade: bool) -> Result<()> {
    for crd in &plan.crds {
        let place = Place::new(
            "apiextensions.k8s.io",
            "customresourcedefinitions",
            "",
            &crd.name_any(),
        );
        let live = objects.get(&place).await?;
        if live.is_some() && !upgrade {
            continue;
        }
        if live
            .as_ref()
            .is_some_and(|it| it["metadata"]["labels"][LABEL] != OURS)
        {
            tracing::info!("{place} is someone else's, and is left as it is");
            continue;
        }
        let mut crd = crd.clone();
        crd.labels_mut().insert(LABEL.into(), OURS.into());
        objects.replace(&place, live.as_ref(), json!(crd)).await?;
    }
    Ok(())
}
