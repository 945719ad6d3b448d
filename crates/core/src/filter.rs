//! The part of a type that one input asks for.

use std::collections::BTreeSet;

use crate::{Digest, Object, ObjectName, Selector};

/// Admits the objects that pass all three parts. An empty part passes everything.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Filter {
    /// The namespaces admitted.
    pub namespaces: BTreeSet<String>,
    /// The names admitted.
    pub names: BTreeSet<String>,
    /// The labels admitted.
    pub selector: Selector,
}

impl Filter {
    /// Whether the object passes.
    pub fn admits(&self, object: &Object) -> bool {
        self.covers(&object.name) && (object.opaque || self.selector.matches(&object.labels))
    }

    /// Whether an object of this name passes, given the right labels.
    pub fn covers(&self, name: &ObjectName) -> bool {
        self.covers_namespace(&name.namespace)
            && (self.names.is_empty() || self.names.contains(&*name.name))
    }

    pub(crate) fn covers_namespace(&self, namespace: &str) -> bool {
        self.namespaces.is_empty() || self.namespaces.contains(namespace)
    }

    /// Equal for equal filters.
    pub fn digest(&self) -> Digest {
        self.selector
            .digest()
            .set(self.namespaces.iter().map(Digest::of))
            .set(self.names.iter().map(Digest::of))
    }
}
