//! The entries of a declaration.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use knockon_sdk::Kind;
use serde_json::Value;
use serde_json_path::JsonPath;

/// A type, as the protocol names it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Resource {
    pub group: String,
    pub plural: String,
    pub version: String,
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

/// One object or, in a list of generated names, the objects of one `generateName`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Named {
    pub resource: Resource,
    /// Empty if the type is cluster-scoped.
    pub namespace: String,
    pub name: String,
}

impl fmt::Display for Named {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.namespace {
            "" => write!(f, "{} {}", self.resource, self.name),
            namespace => write!(f, "{} {namespace}/{}", self.resource, self.name),
        }
    }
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
