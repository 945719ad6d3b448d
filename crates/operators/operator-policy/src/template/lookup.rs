//! The reads that templates ask for.

use std::fmt;
use std::net::IpAddr;

use knockon_sdk::selector;
use kube::core::{GroupVersionKind, Selector};
use serde_json::Value;

use crate::names;

/// All that a template can learn from outside. An error says why a request is not allowed.
pub trait Cluster {
    /// Finds at most one object if the lookup has a name.
    fn read(&mut self, lookup: &Lookup) -> Result<Vec<Value>, String>;

    /// The addresses of a host name.
    fn resolve(&mut self, host: &str) -> Result<Vec<IpAddr>, String>;
}

/// One object, or without a name a list.
#[derive(Clone, Debug, PartialEq)]
pub struct Lookup {
    pub kind: GroupVersionKind,
    /// Empty for a cluster-scoped kind, and for a list over all namespaces.
    pub namespace: String,
    pub name: Option<String>,
    pub selector: Selector,
    /// The metadata of a list's objects is enough.
    pub metadata_only: bool,
}

impl Lookup {
    /// Checks every part, since each can end up in the path of a request.
    pub(super) fn new(
        [api_version, kind, namespace, name]: [&str; 4],
        selectors: &[&str],
    ) -> Result<Self, String> {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        if !(group.is_empty() || names::is_subdomain(group)) || !names::is_label(version) {
            return Err(format!("{api_version:?} is not an API version"));
        }
        if !names::is_label(&kind.to_ascii_lowercase()) {
            return Err(format!("{kind:?} is not a kind"));
        }
        if !namespace.is_empty() && !names::is_label(namespace) {
            return Err(format!("{namespace:?} is not a namespace name"));
        }
        if matches!(name, "." | "..") || name.contains(['/', '%', '?', '#']) || name.len() > 253 {
            return Err(format!("{name:?} is not an object name"));
        }
        Ok(Self {
            kind: GroupVersionKind::gvk(group, version, kind),
            namespace: namespace.to_owned(),
            name: (!name.is_empty()).then(|| name.to_owned()),
            selector: all_of(selectors)?,
            metadata_only: false,
        })
    }

    pub fn is_secret(&self) -> bool {
        self.kind.group.is_empty() && self.kind.kind == "Secret"
    }
}

impl fmt::Display for Lookup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.name {
            Some(name) => write!(f, "the {} {name}", self.kind.kind)?,
            None => write!(f, "the {} list", self.kind.kind)?,
        }
        if !self.namespace.is_empty() {
            write!(f, " in the namespace {}", self.namespace)?;
        }
        Ok(())
    }
}

/// One selector from a function's arguments. An empty argument selects everything.
fn all_of(selectors: &[&str]) -> Result<Selector, String> {
    let mut selectors = selectors.to_vec();
    selectors.retain(|text| !text.trim().is_empty());
    selector::parse(&selectors.join(",")).map_err(|error| error.to_string())
}

pub const CLUSTER_CLAIM_API: &str = "cluster.open-cluster-management.io/v1alpha1";
