//! The parts of an `OperatorInputs` that deciding needs. `knockon-api` makes the resource of them.

use std::{collections::BTreeMap, fmt};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What one operator reconciles and reads. Knockon watches these types on its behalf.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OperatorInputsSpec {
    /// The identity that the operator runs as.
    pub service_account: ServiceAccountName,
    /// The operator's version and settings. A new value runs every primary once more.
    #[serde(default)]
    pub revision: String,
    /// The objects to reconcile. Without it, the operator has one singleton run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub primary: Option<Input>,
    /// The operator's finalizer. A terminating primary runs only while it holds it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub finalizer: Option<String>,
    /// Run a primary once more after it has gone.
    #[serde(default, skip_serializing_if = "is_default")]
    pub run_after_deletion: bool,
    /// Run a terminating primary like a live one, whichever finalizers it holds.
    #[serde(default, skip_serializing_if = "is_default")]
    pub run_while_terminating: bool,
    /// Runs have no effect outside Kubernetes, so `knockon plan` may ask the replicas for dry runs.
    #[serde(default, skip_serializing_if = "is_default")]
    pub previewable: bool,
    /// The objects that runs may read. A type may appear more than once.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub inputs: Vec<Input>,
}

/// Names a ServiceAccount.
#[derive(
    Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub struct ServiceAccountName {
    /// Its namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
}

impl fmt::Display for ServiceAccountName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

/// Some or all objects of one type.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Input {
    /// A cluster that the watcher has been given; empty for the one that Knockon runs in.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cluster: String,
    /// The API group; empty for the core group.
    #[serde(default, skip_serializing_if = "is_default")]
    pub group: String,
    /// The API version, such as v1.
    pub version: String,
    /// The lower-case plural, such as configmaps.
    pub resource: String,
    /// Only objects in these namespaces.
    #[serde(default, skip_serializing_if = "is_default")]
    pub namespaces: Vec<String>,
    /// Only objects of these names.
    #[serde(default, skip_serializing_if = "is_default")]
    pub names: Vec<String>,
    /// Only objects with these labels.
    #[serde(default, skip_serializing_if = "is_default")]
    pub label_selector: Option<LabelSelector>,
    /// Where these objects name primaries. Owner references always count.
    #[serde(default, skip_serializing_if = "is_default")]
    pub references: Vec<Reference>,
    /// JSONPaths by whose values runs can look these objects up.
    #[serde(default, skip_serializing_if = "is_default")]
    pub indexes: Vec<String>,
    /// Which changes wake a reader.
    #[serde(default, skip_serializing_if = "is_default")]
    pub wake_on: WakeOn,
    /// Keep metadata.managedFields.
    #[serde(default, skip_serializing_if = "is_default")]
    pub managed_fields: bool,
    /// The operator needs only metadata from the bus, and reads any body from the API server.
    #[serde(default, skip_serializing_if = "is_default")]
    pub metadata_only: bool,
    /// Keep bodies and annotations of this type off the bus, for every operator.
    #[serde(default, skip_serializing_if = "is_default")]
    pub sensitive: bool,
}

/// Requirements on labels, as anywhere in Kubernetes. All must hold.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LabelSelector {
    /// Labels that must have exactly these values.
    #[serde(default, skip_serializing_if = "is_default")]
    pub match_labels: BTreeMap<String, String>,
    /// Further requirements.
    #[serde(default, skip_serializing_if = "is_default")]
    pub match_expressions: Vec<LabelSelectorRequirement>,
}

/// A test of one label.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LabelSelectorRequirement {
    /// The label's key.
    pub key: String,
    /// In, NotIn, Exists or DoesNotExist.
    pub operator: String,
    /// The values, for In and NotIn.
    #[serde(default, skip_serializing_if = "is_default")]
    pub values: Vec<String>,
}

/// JSONPath expressions (RFC 9535) that find the names of primaries in an object.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Reference {
    /// Selects items, to which the other paths are then relative. By default, the whole object.
    #[serde(default, skip_serializing_if = "is_default")]
    pub each: Option<String>,
    /// Selects the names.
    pub name: String,
    /// Selects their namespace. By default, or if it finds nothing, the object's own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub namespace: Option<String>,
}

/// Which changes to an object wake its readers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum WakeOn {
    /// Every new resource version.
    #[default]
    AnyChange,
    /// A new generation or UID, the deletion mark and, except in the primary itself, a change of
    /// labels, owners or references.
    Generation,
}

/// Which builds of one revision are wanted. A new build runs every primary once more.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Builds {
    /// The revision that they belong to.
    pub revision: String,
    /// The newest, at most one for each architecture.
    pub current: Vec<String>,
    /// Those that a newer one has replaced in the last few minutes, or that still run.
    pub replaced: Vec<String>,
}

impl Builds {
    /// Those in the status of a published `OperatorInputs`.
    pub fn of(object: &crate::Object) -> Self {
        #[derive(Default, Deserialize)]
        struct Status {
            builds: Builds,
        }

        object.status::<Status>().builds
    }
}

/// The state of one declared type.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct InputStatus {
    /// Empty for the cluster that Knockon runs in.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cluster: String,
    /// The API group.
    #[serde(default, skip_serializing_if = "is_default")]
    pub group: String,
    /// The API version.
    pub version: String,
    /// The lower-case plural.
    pub resource: String,
    /// Whether it can be read.
    pub state: InputState,
    /// Why it is forbidden, failing or stale.
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: String,
}

/// Whether a type can be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum InputState {
    /// It is being listed or verified.
    Pending,
    /// The index follows it.
    Synced,
    /// The API server does not know it. It reads as empty.
    NotServed,
    /// The operator's ServiceAccount, or the watcher, may not list or watch it.
    Forbidden,
    /// Listing it fails for another reason.
    Failing,
    /// Its changes no longer reach the index.
    Stale,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
