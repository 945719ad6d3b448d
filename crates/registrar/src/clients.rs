//! Telling each operator's namespace where the platform is, and which CAs vouch for it.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use knockon_kube::access::{self, CONNECTION};
use serde_json::{Value, json};

use crate::{
    certificates::Authorities,
    objects::{Objects, Place, metadata},
    plan::Plan,
};

#[derive(Default)]
pub(crate) struct Publisher {
    /// The namespaces whose failure has been logged.
    failing: BTreeSet<String>,
}

impl Publisher {
    /// A namespace that is missing, full or being deleted is only its own operators' trouble.
    pub async fn publish(
        &mut self,
        objects: &Objects,
        plan: &Plan,
        authorities: &Authorities,
        owner: &Value,
    ) -> Result<()> {
        let mut data = json!({"nats-url": plan.nats_url, "indexer-url": plan.indexer_url});
        for server in ["nats", "indexer"] {
            if plan.certificates.contains_key(server) {
                let ca = authorities.of(server).context("a CA is not known yet")?;
                data[format!("{server}-ca")] = ca.into();
            }
        }
        let metadata = metadata(CONNECTION, owner);
        let object =
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data});
        let place = |namespace: &str| Place::new("", "configmaps", namespace, CONNECTION);
        objects.ensure(&place(&plan.namespace), &object).await?;

        let accounts = access::declared_accounts(&objects.0).await;
        let accounts = accounts.context("cannot list OperatorInputs")?;
        let mut namespaces: BTreeSet<_> = accounts.into_iter().map(|it| it.namespace).collect();
        namespaces.remove(&plan.namespace);
        let failed_before = std::mem::take(&mut self.failing);
        for namespace in namespaces {
            if let Err(error) = objects.ensure(&place(&namespace), &object).await {
                if !failed_before.contains(&namespace) {
                    tracing::warn!("{error:#}");
                }
                self.failing.insert(namespace);
            }
        }
        Ok(())
    }
}
