//! The objects that `knockon manifests` prints, and putting them into a cluster.

use std::{collections::BTreeSet, process::Command};

use anyhow::{Context, Result, bail, ensure};
use k8s_openapi::{
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
    apimachinery::pkg::apis::meta::v1::Condition,
};
use knockon_core::spec::{OperatorInputsSpec, ServiceAccountName};
use knockon_sandbox::crd;
use kube::{
    Api, Client, ResourceExt,
    api::{ApiResource, DynamicObject, GroupVersionKind, Patch, PatchParams},
};
use serde_json::Value;

const DECLARATION: &str = "OperatorInputs";

/// One operator's objects, or the platform's.
#[derive(Default)]
pub struct Manifests {
    crds: Vec<CustomResourceDefinition>,
    declarations: Vec<DynamicObject>,
    access: Vec<Value>,
}

impl Manifests {
    /// Reads the output of a `knockon manifests` command.
    pub async fn printed_by(command: Command) -> Result<Self> {
        let output = tokio::process::Command::from(command)
            .kill_on_drop(true)
            .output()
            .await?;
        ensure!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr).trim()
        );
        Self::new(serde_saphyr::from_slice_multiple(&output.stdout)?)
    }

    /// Sorts `objects` by their use.
    pub fn new(objects: Vec<Value>) -> Result<Self> {
        let mut manifests = Self::default();
        for object in objects {
            match object["kind"].as_str() {
                Some("CustomResourceDefinition") => {
                    manifests.crds.push(serde_json::from_value(object)?);
                }
                Some(DECLARATION) => manifests.declarations.push(serde_json::from_value(object)?),
                _ => manifests.access.push(object),
            }
        }
        Ok(manifests)
    }

    /// The ServiceAccount, roles and bindings, which [`Manifests::install`] leaves out.
    pub fn access(&self) -> &[Value] {
        &self.access
    }

    pub(crate) fn crds(&self) -> &[CustomResourceDefinition] {
        &self.crds
    }

    /// The ServiceAccounts.
    pub fn accounts(&self) -> Result<Vec<ServiceAccountName>> {
        let accounts = self
            .access
            .iter()
            .filter(|it| it["kind"] == "ServiceAccount");
        accounts
            .map(|it| Ok(serde_json::from_value(it["metadata"].clone())?))
            .collect()
    }

    /// The values of the watcher's `--cluster-reader` that the declarations call for.
    pub fn cluster_readers(&self) -> Result<BTreeSet<String>> {
        let mut readers = BTreeSet::new();
        for declaration in &self.declarations {
            let spec: OperatorInputsSpec =
                serde_json::from_value(declaration.data["spec"].clone())?;
            let inputs = spec.primary.iter().chain(&spec.inputs);
            let further = inputs.filter(|input| !input.cluster.is_empty());
            readers.extend(further.map(|it| format!("{}={}", it.cluster, spec.service_account)));
        }
        Ok(readers)
    }

    /// Applies Knockon's own CRD and the declarations, and creates the other CRDs if they are missing.
    pub async fn install(&self, client: &Client) -> Result<()> {
        let params = PatchParams::apply("knockon").force();
        // An earlier release's would prune the status that the indexer writes.
        for own in self
            .crds
            .iter()
            .filter(|it| it.spec.names.kind == DECLARATION)
        {
            let crds = Api::<CustomResourceDefinition>::all(client.clone());
            let applied = crds
                .patch(&own.name_any(), &params, &Patch::Apply(own))
                .await;
            applied.with_context(|| format!("cannot apply the CRD of {DECLARATION}"))?;
        }
        crd::install_missing(client, &self.crds).await?;
        for declaration in &self.declarations {
            let name = declaration.name_any();
            let applied = declarations(client)
                .patch(&name, &params, &Patch::Apply(declaration))
                .await;
            applied.with_context(|| format!("cannot apply the {DECLARATION} {name}"))?;
        }
        Ok(())
    }

    /// Fails, saying why, unless every declaration is as ready as it can be in this cluster.
    pub async fn ensure_settled(&self, client: &Client) -> Result<()> {
        for name in self.declarations.iter().map(ResourceExt::name_any) {
            let live = declarations(client).get(&name).await?;
            self.judge(&live)
                .with_context(|| format!("the {DECLARATION} {name} is not ready"))?;
        }
        Ok(())
    }

    fn judge(&self, declaration: &DynamicObject) -> Result<()> {
        let conditions: Option<Vec<Condition>> =
            serde_json::from_value(declaration.data["status"]["conditions"].clone())?;
        let ready = conditions.into_iter().flatten().find(|condition| {
            condition.type_ == "Ready"
                && condition.observed_generation == declaration.metadata.generation
        });
        let ready = ready.context("it has no current status")?;
        // Someone else installs that CRD, perhaps much later.
        let awaits_foreign_crd =
            ready.reason == "PrimaryNotServed" && !self.ships_primary_of(declaration);
        if ready.status == "True" || awaits_foreign_crd {
            return Ok(());
        }
        bail!("{}: {}", ready.reason, ready.message)
    }

    fn ships_primary_of(&self, declaration: &DynamicObject) -> bool {
        let primary = &declaration.data["spec"]["primary"];
        self.crds.iter().any(|crd| {
            primary["group"] == crd.spec.group && primary["resource"] == crd.spec.names.plural
        })
    }
}

fn declarations(client: &Client) -> Api<DynamicObject> {
    let kind = GroupVersionKind::gvk("knockon.dev", "v1alpha1", DECLARATION);
    Api::all_with(
        client.clone(),
        &ApiResource::from_gvk_with_plural(&kind, "operatorinputs"),
    )
}

#[cfg(test)]
mod tests {
    use knockon_sandbox::crd::{Scope, StandIn};
    use serde_json::json;

    use super::*;

    fn is_settled(primary: &str, observed: i64, status: &str, reason: &str) -> bool {
        let shipped = StandIn::new("a.test", "v1", "Own", "owns", Scope::Cluster).crd();
        let manifests = Manifests {
            crds: vec![shipped],
            ..Manifests::default()
        };
        let declaration = json!({
            "metadata": {"name": "a", "generation": 2},
            "spec": {"primary": {"group": "a.test", "resource": primary}},
            "status": {"conditions": [{
                "type": "Ready", "status": status, "reason": reason, "message": "",
                "observedGeneration": observed, "lastTransitionTime": "2026-01-01T00:00:00Z",
            }]},
        });
        manifests
            .judge(&serde_json::from_value(declaration).unwrap())
            .is_ok()
    }

    #[test]
    fn only_the_current_generation_counts() {
        assert!(is_settled("owns", 2, "True", "Synced"));
        assert!(!is_settled("owns", 1, "True", "Synced"));
    }

    #[test]
    fn an_unserved_primary_is_settled_only_if_its_crd_is_someone_elses() {
        assert!(is_settled("foreigners", 2, "False", "PrimaryNotServed"));
        assert!(!is_settled("owns", 2, "False", "PrimaryNotServed"));
        assert!(!is_settled("foreigners", 2, "False", "Invalid"));
    }
}
