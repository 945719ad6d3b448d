//! What an edit would make the operators write: the answer of `knockon plan` and of a trial run.

mod diff;
pub mod mask;
mod text;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::text::{Line, Tone};
use crate::explain::{ObjectRef, Primary, Type};

/// The resource of the explain API that takes a POST of a [`PlanRequest`].
pub const PLANS: &str = "knockonplans";
/// Below it, this takes a POST of anything, and answers with [`Terms`].
pub const TERMS: &str = "terms";

/// What a caller must know before it sends an edit.
#[derive(Debug, Serialize, Deserialize)]
pub struct Terms {
    /// The types whose objects must be [masked](mask), besides those that always are.
    pub sensitive: Vec<Type>,
}

/// Asks for a [`Plan`].
#[derive(Debug, Serialize, Deserialize)]
pub struct PlanRequest {
    /// They are made together, before any operator runs.
    pub edits: Vec<Edit>,
}

/// A change that has passed a dry run with the caller's rights.
#[derive(Debug, Serialize, Deserialize)]
pub struct Edit {
    /// The object.
    pub object: ObjectRef,
    /// The API version of `result`, without its group.
    pub version: String,
    /// What happens to it.
    pub action: Action,
    /// What the dry run returned or, for a deletion, the object's metadata.
    pub result: Value,
    /// Whether `result` is masked against the stored object.
    pub masked: bool,
}

/// What happens to an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Action {
    /// It is created.
    Create,
    /// It is changed.
    Update,
    /// It is marked for deletion, and something still holds it.
    Mark,
    /// It goes.
    Delete,
}

/// An edit and all that follows from it.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    /// What the manifests themselves change.
    pub edits: Vec<Change>,
    /// Each primary that would run, in the order of their first runs.
    pub runs: Vec<Runs>,
    /// What Kubernetes would delete with its owner, its namespace or its CRD, and no run would
    /// write afterwards.
    pub collected: Vec<Change>,
    /// The objects that would stay marked for deletion.
    pub held: Vec<Held>,
    /// The limit that cut the plan short, if one did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limit: Option<String>,
    /// Whether something is left out because the caller may not get it.
    pub partial: bool,
    /// Whether the cascade was followed in full until it rests, and all of it is shown.
    pub complete: bool,
}

/// All runs of one primary.
#[derive(Debug, Serialize, Deserialize)]
pub struct Runs {
    /// The primary.
    pub primary: Primary,
    /// The object whose change first wakes it, if the caller may get it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<ObjectRef>,
    /// How the last run ends.
    #[serde(flatten)]
    pub outcome: Outcome,
    /// What they write, in order. Successive writes to one object are one change.
    pub changes: Vec<Change>,
    /// Why the real runs may write something else.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub caveats: Vec<Caveat>,
}

/// How a primary's part in a plan ends.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "outcome", rename_all = "camelCase")]
pub enum Outcome {
    /// Its last run succeeds.
    Succeeded,
    /// Its last run fails.
    Failed {
        /// Absent unless the caller may get all that the run read and wrote.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        error: Option<String>,
    },
    /// It would run, and the plan stops here.
    WouldRun {
        /// Why the run is not previewed, or not shown.
        reason: String,
    },
}

/// An object that a run did not see as it will be.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Caveat {
    /// The object.
    pub object: ObjectRef,
    /// In what way.
    pub reason: String,
}

/// An object that waits for finalizers, or for what it holds.
#[derive(Debug, Serialize, Deserialize)]
pub struct Held {
    /// The object.
    pub object: ObjectRef,
    /// Those that it still has.
    pub finalizers: Vec<String>,
}

/// The change of one object.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Change {
    /// The object.
    pub object: ObjectRef,
    /// What happens to it.
    pub action: Action,
    /// The object as it was, without `managedFields` and what the API server generates.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub before: Option<Value>,
    /// The same for what it becomes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after: Option<Value>,
    /// Why the API server has not checked the write as it stands, if it has not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unchecked: Option<String>,
}

impl Change {
    /// The change from one state to another, which must already be masked. It is `None` if they
    /// differ only in the API server's bookkeeping.
    pub fn between(
        object: ObjectRef,
        states: [Option<Value>; 2],
        unchecked: Option<String>,
    ) -> Option<Self> {
        let [before, after] = states.map(|it| it.map(without_bookkeeping));
        let is_marked = |it: &Value| it["metadata"]["deletionTimestamp"].is_string();
        let action = match (&before, &after) {
            _ if before == after => return None,
            (None, _) => Action::Create,
            (_, None) => Action::Delete,
            (Some(old), Some(new)) if is_marked(new) && !is_marked(old) => Action::Mark,
            _ => Action::Update,
        };
        Some(Self {
            object,
            action,
            before,
            after,
            unchecked,
        })
    }
}

/// Leaves out what differs from one dry run to the next, or repeats the rest.
pub fn without_bookkeeping(mut object: Value) -> Value {
    if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
        for field in [
            "creationTimestamp",
            "generation",
            "managedFields",
            "resourceVersion",
            "uid",
        ] {
            metadata.remove(field);
        }
        if let Some(Value::Object(annotations)) = metadata.get_mut("annotations") {
            annotations.remove(LAST_APPLIED);
        }
        metadata.retain(|_, value| value.as_object().is_none_or(|it| !it.is_empty()));
    }
    object
}

/// The annotation in which `kubectl apply` keeps a copy of the manifest.
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

impl Plan {
    /// Works out [`complete`](Self::complete) from the rest.
    #[must_use]
    pub fn finish(mut self) -> Self {
        let is_exact = |it: &Runs| it.outcome == Outcome::Succeeded && it.caveats.is_empty();
        self.complete = self.limit.is_none() && !self.partial && self.runs.iter().all(is_exact);
        self
    }

    /// Every change, whoever makes it.
    pub fn changes(&self) -> impl Iterator<Item = &Change> {
        let written = self.runs.iter().flat_map(|it| &it.changes);
        self.edits.iter().chain(written).chain(&self.collected)
    }
}
