//! Gathering an operator's input, through reads that the run records.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use knockon_sdk::{Objects, Run, host};
use kube::{ResourceExt, core::DynamicObject};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::{
    clusters::Clusters,
    declaration::{Declaration, Named, Resource},
    wiring::selector,
};

/// The kinds behind the plurals, which are asked for once.
#[derive(Default)]
pub(crate) struct KindNames(Mutex<BTreeMap<Resource, String>>);

struct Selection<'a> {
    run: &'a Run,
    declaration: &'a Declaration,
    clusters: &'a Clusters,
    /// Each object, and the cluster that it came from.
    found: BTreeMap<Named, (&'a str, Value)>,
}

/// Every object that the declaration selects, whole and each once.
pub(crate) async fn select(
    run: &Run,
    declaration: &Declaration,
    clusters: &Clusters,
    kinds: &KindNames,
) -> Result<BTreeMap<Named, Value>> {
    let mut selection = Selection {
        run,
        declaration,
        clusters,
        found: BTreeMap::new(),
    };
    selection.gather().await?;
    // A type without objects may be on its way to another CRD.
    let in_use = |resource: &Resource| selection.found.keys().any(|it| it.resource == *resource);
    kinds.0.lock().retain(|resource, _| in_use(resource));
    let mut objects = BTreeMap::new();
    for (name, (cluster, mut object)) in selection.found {
        object["kind"] = json!(kinds.of(run, cluster, &name.resource).await?);
        objects.insert(name, object);
    }
    Ok(objects)
}

pub(crate) fn objects(
    run: &Run,
    cluster: &str,
    resource: &Resource,
    namespace: &str,
) -> Objects<DynamicObject> {
    run.namespace(namespace)
        .objects(&resource.kind(cluster, namespace))
}

impl<'a> Selection<'a> {
    async fn gather(&mut self) -> Result<()> {
        let inputs = &self.declaration.inputs;
        for object in &inputs.exact {
            self.get(object).await?;
        }
        for reference in &inputs.references {
            let referrer = self.found.get(&reference.referrer);
            let targets = referrer.map(|(_, referrer)| reference.targets(referrer));
            for target in targets.unwrap_or_default() {
                if !inputs.exact.contains(&target) {
                    self.get(&target).await?;
                }
            }
        }
        for prefix in &inputs.generated {
            for cluster in self.declaration.homes_of_generated(prefix, self.clusters) {
                let all = objects(self.run, cluster, &prefix.resource, &prefix.namespace);
                self.keep(
                    cluster,
                    &prefix.resource,
                    host::generated(&all, &prefix.name).await?,
                );
            }
        }
        for entry in &inputs.labelled {
            let cluster = self.clusters.of_inputs();
            let all = objects(self.run, cluster, &entry.resource, &entry.namespace);
            self.keep(cluster, &entry.resource, all.list(&selector(entry)).await?);
        }
        Ok(())
    }

    async fn get(&mut self, object: &Named) -> Result<()> {
        for cluster in self.declaration.homes_of(object, self.clusters) {
            let all = objects(self.run, cluster, &object.resource, &object.namespace);
            self.keep(cluster, &object.resource, all.get(&object.name).await?);
        }
        Ok(())
    }

    fn keep(
        &mut self,
        cluster: &'a str,
        resource: &Resource,
        objects: impl IntoIterator<Item = DynamicObject>,
    ) {
        for object in objects {
            let name = Named {
                resource: resource.clone(),
                namespace: object.namespace().unwrap_or_default(),
                name: object.name_any(),
            };
            // A namesake in another cluster must not pass for an exact object that is absent.
            let is_namesake = self.declaration.inputs.exact.contains(&name)
                && self.declaration.homes_of(&name, self.clusters).first() != Some(&cluster);
            if !is_namesake {
                self.found
                    .entry(name)
                    .or_insert_with(|| (cluster, json!(object)));
            }
        }
    }
}

impl KindNames {
    async fn of(&self, run: &Run, cluster: &str, resource: &Resource) -> Result<String> {
        if let Some(known) = self.0.lock().get(resource) {
            return Ok(known.clone());
        }
        let name = host::discover_name(run, &resource.kind(cluster, "")).await?;
        let name = name.with_context(|| format!("discovery does not list {resource}"))?;
        self.0.lock().insert(resource.clone(), name.clone());
        Ok(name)
    }
}
