//! The aggregated API `explain.knockon.dev/v1alpha1`, which the indexer serves.
//!
//! Nothing in it can be listed or deleted, so garbage collectors and backup tools pass it by. Its
//! resources have the project's name in theirs, so that `kubectl get triggers` keeps its meaning.

mod answers;
pub mod front_proxy;
mod history;
mod pause;
mod primaries;
mod registration;
mod status;

use std::fmt;

use knockon_core::{ObjectKey, ObjectName, TypeKey, spec::LabelSelector};
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::{
    answers::*, history::*, pause::*, primaries::*, registration::ApiService, status::*,
};

/// The API group.
pub const GROUP: &str = "explain.knockon.dev";
/// Its one version.
pub const VERSION: &str = "v1alpha1";
/// Takes a POST to `status`, `primaries`, `why`, `impact`, `graph` or `history` below it.
pub const QUESTIONS: &str = "knockonquestions";
/// Takes a POST of a [`TriggerRequest`].
pub const TRIGGERS: &str = "knockontriggers";
/// Takes a POST of a [`PauseRequest`].
pub const PAUSES: &str = "knockonpauses";
/// Can be watched, and gives one [`Event`] a line.
pub const RUNS: &str = "knockonruns";
/// Is only ever named in RBAC, where it stands for all objects of a further cluster.
pub const CLUSTERS: &str = "clusters";

/// The path of a resource, or of the API itself if `resource` is empty.
pub fn path(resource: &str) -> String {
    let path = format!("/apis/{GROUP}/{VERSION}/{resource}");
    path.trim_end_matches('/').to_owned()
}

/// A type of object, at whichever version an operator reads it.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Type {
    /// Empty for the cluster that Knockon runs in.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub cluster: String,
    /// Empty for the core group.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub group: String,
    /// The lower-case plural.
    pub resource: String,
}

impl From<&TypeKey> for Type {
    fn from(key: &TypeKey) -> Self {
        Self {
            cluster: key.cluster.to_string(),
            group: key.group.to_string(),
            resource: key.resource.to_string(),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.resource)?;
        for (mark, part) in [('.', &self.group), ('@', &self.cluster)] {
            if !part.is_empty() {
                write!(f, "{mark}{part}")?;
            }
        }
        Ok(())
    }
}

/// Names an object, which need not exist.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ObjectRef {
    /// Its type.
    #[serde(flatten)]
    pub type_: Type,
    /// Empty for a cluster-scoped object.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    /// Its name.
    pub name: String,
}

impl ObjectRef {
    /// The object of this type and name.
    pub fn new(type_key: &TypeKey, name: &ObjectName) -> Self {
        Self {
            type_: type_key.into(),
            namespace: name.namespace.to_string(),
            name: name.name.to_string(),
        }
    }

    /// Its place within its type.
    pub fn place(&self) -> ObjectName {
        ObjectName::new(&self.namespace, &self.name)
    }
}

impl From<&ObjectKey> for ObjectRef {
    fn from(key: &ObjectKey) -> Self {
        Self::new(&key.type_key, &key.name)
    }
}

/// In the words of the API server's own errors.
impl fmt::Display for ObjectRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {:?}", self.type_, self.name)?;
        if !self.namespace.is_empty() {
            write!(f, " in the namespace {:?}", self.namespace)?;
        }
        Ok(())
    }
}

/// An object as one operator reconciles it. An operator with no primary type has its own
/// `OperatorInputs` here.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Primary {
    /// The name of the operator's `OperatorInputs`.
    pub operator: String,
    /// The object.
    #[serde(flatten)]
    pub object: ObjectRef,
}

/// Asks for a [`Status`].
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct StatusQuestion {
    /// Only this operator, and more of its failures.
    pub operator: Option<String>,
    /// Only the primaries of this namespace.
    pub namespace: Option<String>,
}

/// Asks for runs, and is answered with [`Triggered`].
#[derive(Debug, Serialize, Deserialize)]
pub struct TriggerRequest {
    /// The primary. With a selector its name is empty, and an empty namespace stands for all.
    #[serde(flatten)]
    pub object: ObjectRef,
    /// Every primary with these labels, in place of one by name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub selector: Option<LabelSelector>,
}

/// Asks for an [`Impact`].
#[derive(Debug, Serialize, Deserialize)]
pub struct ImpactQuestion {
    /// The object that would change.
    pub object: ObjectRef,
    /// What it would become, for its labels, owners and references.
    pub proposed: Option<Value>,
}
