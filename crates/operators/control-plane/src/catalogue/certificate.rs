//! Certificates that do not belong to an endpoint.

use serde::Serialize;
use serde_json::Value;

use crate::api::ca::Ca;
use crate::draft::Draft;
use crate::path::Path;

/// In the order in which upstream lists them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(crate) enum Usage {
    #[serde(rename = "key encipherment")]
    KeyEncipherment,
    #[serde(rename = "data encipherment")]
    DataEncipherment,
    #[serde(rename = "digital signature")]
    DigitalSignature,
    #[serde(rename = "server auth")]
    Server,
    #[serde(rename = "client auth")]
    Client,
    #[serde(rename = "content commitment")]
    ContentCommitment,
}

/// A certificate of a child. It exists with pod-level TLS only, unless it says otherwise.
///
/// In names, `{child}` is the child's name. For a group's certificate, `{key}` is the group's
/// map key and `{service}` is its Service.
#[derive(Clone, Debug)]
pub(crate) struct Leaf {
    pub name: &'static str,
    pub ca: Ca,
    pub usages: &'static [Usage],
    /// Each gives two DNS names in the plane's namespace.
    pub hosts: &'static [&'static str],
    pub more_names: fn(&Draft) -> Vec<String>,
    pub organization: bool,
    pub common_name: Option<&'static str>,
    /// Where the name of its Secret goes.
    pub to: Vec<Path>,
    /// Values that the child gets along with it.
    pub sets: Vec<(Path, Value)>,
    pub applies: fn(&Draft) -> bool,
    pub always: bool,
}

impl Leaf {
    pub fn new(name: &'static str, ca: Ca, usages: &'static [Usage]) -> Self {
        Self {
            name,
            ca,
            usages,
            hosts: &[],
            more_names: |_| Vec::new(),
            organization: false,
            common_name: None,
            to: Vec::new(),
            sets: Vec::new(),
            applies: |_| true,
            always: false,
        }
    }

    pub fn hosts(self, hosts: &'static [&'static str]) -> Self {
        Self { hosts, ..self }
    }

    pub fn more_names(self, more_names: fn(&Draft) -> Vec<String>) -> Self {
        Self { more_names, ..self }
    }

    /// Its subject has the organization `<namespace>.cluster.local`.
    pub fn organization(self) -> Self {
        Self {
            organization: true,
            ..self
        }
    }

    pub fn common_name(self, name: &'static str) -> Self {
        Self {
            common_name: Some(name),
            ..self
        }
    }

    pub fn to(mut self, path: &str) -> Self {
        self.to.push(path.into());
        self
    }

    pub fn sets(mut self, path: &str, value: impl Into<Value>) -> Self {
        self.sets.push((path.into(), value.into()));
        self
    }

    pub fn only_if(self, applies: fn(&Draft) -> bool) -> Self {
        Self { applies, ..self }
    }

    pub fn even_without_pod_level_tls(self) -> Self {
        Self {
            always: true,
            ..self
        }
    }
}
