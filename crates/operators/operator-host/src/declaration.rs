//! What an operator reads and may write.

mod document;
mod entries;
#[cfg(test)]
pub(crate) mod tests;

use std::collections::BTreeMap;

use anyhow::{Result, ensure};

pub(crate) use self::entries::{Inputs, Labelled, Named, Outputs, Resource};
use crate::clusters::{ClusterType, Clusters};

/// The validated answers to `input-resources` and `output-resources`. Every exact and generated-name
/// output, and every referrer, is among its inputs.
#[derive(Debug)]
pub(crate) struct Declaration {
    pub inputs: Inputs,
    pub outputs: BTreeMap<ClusterType, Outputs>,
}

impl Declaration {
    pub fn parse(inputs: &[u8], outputs: &[u8]) -> Result<Self> {
        let (mut inputs, outputs) = (document::inputs(inputs)?, document::outputs(outputs)?);
        let referrers = inputs.references.iter().map(|it| it.referrer.clone());
        inputs.exact.extend(referrers);
        for allowed in outputs.values() {
            inputs.exact.extend(allowed.exact.iter().cloned());
            inputs.generated.extend(allowed.generated.iter().cloned());
        }
        let declaration = Self { inputs, outputs };
        let mut versions = BTreeMap::new();
        for resource in declaration.resources() {
            let type_ = (&resource.group, &resource.plural);
            let first = versions.entry(type_).or_insert(&resource.version);
            ensure!(
                **first == resource.version,
                "{resource} is declared in two versions, {first} and {}",
                resource.version
            );
        }
        Ok(declaration)
    }

    pub fn resources(&self) -> impl Iterator<Item = &Resource> {
        let inputs = &self.inputs;
        inputs
            .exact
            .iter()
            .chain(&inputs.generated)
            .map(|it| &it.resource)
            .chain(inputs.labelled.iter().map(|it| &it.resource))
            .chain(inputs.references.iter().map(|it| &it.resource))
    }

    /// The clusters to read an object in: those that it is written to, or else that of the inputs.
    /// The operator is shown the first one's.
    pub fn homes_of<'a>(&self, object: &Named, clusters: &'a Clusters) -> Vec<&'a str> {
        self.homes(clusters, |allowed| allowed.exact.contains(object))
    }

    /// The same for the objects of a `generateName`.
    pub fn homes_of_generated<'a>(&self, prefix: &Named, clusters: &'a Clusters) -> Vec<&'a str> {
        self.homes(clusters, |allowed| allowed.generated.contains(prefix))
    }

    fn homes<'a>(&self, clusters: &'a Clusters, lists: impl Fn(&Outputs) -> bool) -> Vec<&'a str> {
        let written = self.outputs.iter().filter(|(_, allowed)| lists(allowed));
        let mut homes = clusters.of_each(written.map(|(cluster_type, _)| *cluster_type));
        if homes.is_empty() {
            homes.push(clusters.of_inputs());
        }
        homes
    }
}
