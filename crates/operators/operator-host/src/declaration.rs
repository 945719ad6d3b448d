//! What an operator reads and may write.

mod document;
#[cfg(test)]
pub(crate) mod tests;

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use anyhow::{Result, ensure};
use knockon_sdk::Kind;
use serde_json::Value;
use serde_json_path::JsonPath;

use crate::clusters::{ClusterType, Clusters};

/// A type, as the protocol names it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Resource {
    pub group: String,
    pub plural: String,
    pub version: String,
}

/// One object or, in a list of generated names, the objects of one `generateName`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Named {
    pub resource: Resource,
    /// Empty if the type is cluster-scoped.
    pub namespace: String,
    pub name: String,
}

/// The objects that have all of some labels.
#[derive(Debug)]
pub(crate) struct Labelled {
    pub resource: Resource,
    /// Empty for every namespace.
    pub namespace: String,
    pub labels: BTreeMap<String, String>,
}

/// The objects that another one names.
#[derive(Debug)]
pub(crate) struct Reference {
    pub referrer: Named,
    pub resource: Resource,
    pub namespace: String,
    pub path: JsonPath,
}

#[derive(Debug, Default)]
pub(crate) struct Inputs {
    pub exact: BTreeSet<Named>,
    pub generated: BTreeSet<Named>,
    pub labelled: Vec<Labelled>,
    pub references: Vec<Reference>,
}

/// The allow-list of one cluster type.
#[derive(Debug, Default)]
pub(crate) struct Outputs {
    pub exact: BTreeSet<Named>,
    pub generated: BTreeSet<Named>,
    pub eventing_namespaces: BTreeSet<String>,
}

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

impl Reference {
    /// The objects that `referrer` names. Whatever is unset or not a name selects nothing.
    pub fn targets(&self, referrer: &Value) -> BTreeSet<Named> {
        let found = self.path.query(referrer).into_iter();
        let values = found.flat_map(|it| it.as_array().map_or(std::slice::from_ref(it), |all| all));
        values
            .filter_map(Value::as_str)
            .filter(|name| !name.is_empty())
            .map(|name| Named {
                resource: self.resource.clone(),
                namespace: self.namespace.clone(),
                name: name.to_owned(),
            })
            .collect()
    }
}

impl Resource {
    pub fn new(group: &str, version: &str, plural: &str) -> Self {
        Self {
            group: group.to_owned(),
            plural: plural.to_owned(),
            version: version.to_owned(),
        }
    }

    pub fn api_version(&self) -> String {
        match &*self.group {
            "" => self.version.clone(),
            group => format!("{group}/{}", self.version),
        }
    }

    pub fn is(&self, group: &str, plural: &str) -> bool {
        self.group == group && self.plural == plural
    }

    pub fn is_events(&self) -> bool {
        self.is("", "events") || self.is("events.k8s.io", "events")
    }

    /// The type for use in `namespace`, or without one if that is empty. The protocol gives no kind,
    /// and the CRD may not exist yet, so the plural stands in for it.
    pub fn kind(&self, cluster: &str, namespace: &str) -> Kind {
        let new = match namespace {
            "" => Kind::cluster_scoped,
            _ => Kind::namespaced,
        };
        new(&self.api_version(), &self.to_string(), &self.plural).on_cluster(cluster)
    }
}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.group {
            "" => f.write_str(&self.plural),
            group => write!(f, "{}.{group}", self.plural),
        }
    }
}

impl fmt::Display for Named {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.namespace {
            "" => write!(f, "{} {}", self.resource, self.name),
            namespace => write!(f, "{} {namespace}/{}", self.resource, self.name),
        }
    }
}
