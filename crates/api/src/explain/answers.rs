//! The answers about runs. `partial` always means that something was left out because the caller
//! may not list it.

use k8s_openapi::jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Fight, ObjectRef, Pause, Primary, Trouble, Type, Writer};

/// The answer to `why`.
#[derive(Debug, Serialize, Deserialize)]
pub struct Why {
    /// The indexer's time.
    pub now: Timestamp,
    /// One for each operator that reconciles the object.
    pub explanations: Vec<Explanation>,
}

/// What one primary last did, and what it does now.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Explanation {
    /// The primary.
    pub primary: Primary,
    /// What it does or waits for.
    pub state: State,
    /// How many replicas of its operator are connected.
    pub replicas: usize,
    /// How many runs in a row have failed.
    pub failures: u32,
    /// What is wrong with it or its operator, apart from fights.
    #[serde(default)]
    pub troubles: Vec<Trouble>,
    /// Its own pause and its operator's.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pauses: Vec<Pause>,
    /// The finalizers that hold it, if it is terminating.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub held_by: Option<Vec<String>>,
    /// Its last finished run, if the indexer knows it.
    pub last_run: Option<Run>,
    /// That run's queries.
    pub reads: Vec<Read>,
    /// The fights that it takes part in.
    pub fights: Vec<Fight>,
    /// Whether something was left out.
    pub partial: bool,
}

/// What a primary does or waits for.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind")]
pub enum State {
    /// Only a change will wake it.
    Idle,
    /// A run is under way.
    Running,
    /// It waits for a replica to take it.
    Due {
        /// Why it is due.
        cause: Cause,
    },
    /// It waits for a timer, a backoff or the rate limit.
    Scheduled {
        /// When it will be due.
        at: Timestamp,
        /// Why it will be.
        cause: Cause,
    },
    /// Its operator cannot run anything.
    Blocked {
        /// The message of the operator's Ready condition, if the caller may list that.
        message: Option<String>,
    },
    /// It or its operator is paused.
    Paused {
        /// Why it will run as soon as it is resumed, if it will.
        cause: Option<Cause>,
    },
    /// It is being deleted, and its operator has no more to do with it.
    Released,
}

/// A finished run.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Run {
    /// Why it ran.
    pub cause: Cause,
    /// How it ended.
    pub outcome: Outcome,
    /// Whether it failed and asked not to be retried.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub no_retry: bool,
    /// Whether the operator's predicates have kept this run, and every earlier one, from reconciling.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub passed: bool,
    /// Its error, if the caller may list everything that the run read and wrote.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// When it was claimed.
    pub started_at: Timestamp,
    /// When it ended.
    pub ended_at: Timestamp,
    /// What it wrote.
    pub writes: Vec<Write>,
    /// Its trace, in hexadecimal.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trace_id: Option<String>,
}

/// Why a primary runs.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind")]
pub enum Cause {
    /// It has not run before, and its creation was not seen.
    New,
    /// An object that it read was created, updated or deleted.
    Changed {
        /// The object.
        object: ObjectRef,
        /// What happened to it.
        action: Action,
        /// The run that did that, if one did.
        #[serde(skip_serializing_if = "Option::is_none")]
        writer: Option<Box<Writer>>,
        /// Otherwise the field managers that wrote last: several if within one second.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        managers: Vec<String>,
    },
    /// Something of a type that it read has changed, while no indexer was looking.
    TypeChanged {
        /// The type.
        #[serde(rename = "type")]
        type_: Type,
    },
    /// Something has changed that the caller may not list.
    Hidden,
    /// Someone asked for a run.
    Triggered {
        /// Their user name, or the operator's name if it asked itself.
        by: String,
        /// The reason that an operator gave.
        #[serde(default, skip_serializing_if = "String::is_empty")]
        reason: String,
    },
    /// The last run asked to be repeated.
    Timer,
    /// The last run failed.
    Retry,
    /// The last run never ended.
    Lapsed,
    /// The operator has a new revision.
    Revision,
}

/// How a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Outcome {
    /// It did its work.
    Succeeded,
    /// A write was refused because the object had changed.
    Conflicted,
    /// Anything else went wrong.
    Failed,
}

/// What was done to an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Action {
    /// It differs, and nobody saw how.
    Changed,
    /// It did not exist before.
    Created,
    /// It has a new version.
    Updated,
    /// It was deleted.
    Deleted,
}

/// One of a run's writes.
#[derive(Debug, Serialize, Deserialize)]
pub struct Write {
    /// The object written.
    pub object: ObjectRef,
    /// How.
    pub action: Action,
}

/// One of a run's queries, and its result now.
#[derive(Debug, Serialize, Deserialize)]
pub struct Read {
    /// The type asked about.
    #[serde(rename = "type")]
    pub type_: Type,
    /// The question.
    pub query: Query,
    /// Whether the operator's declaration covers it.
    pub declared: bool,
    /// How many objects answer it.
    pub count: usize,
    /// The first of them.
    pub found: Vec<ObjectRef>,
    /// Set if what it does not find may exist all the same.
    #[serde(rename = "doubt", skip_serializing_if = "Option::is_none")]
    pub caveat: Option<Caveat>,
}

/// Why finding nothing does not mean that there is nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Caveat {
    /// The object exists, without the declared labels.
    FilteredOut,
    /// The index holds only objects with the declared labels.
    MaybeFilteredOut,
    /// The index does not follow the type at the moment.
    NotSynced,
}

/// What a run can ask about a type.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind")]
pub enum Query {
    /// One object.
    Get {
        /// Empty for a cluster-scoped object.
        namespace: String,
        /// Its name.
        name: String,
    },
    /// The objects with matching labels.
    List {
        /// Empty for all.
        namespace: String,
        /// Empty for all.
        selector: String,
    },
    /// The objects that have a value in a field index.
    Indexed {
        /// Empty for all.
        namespace: String,
        /// The index's JSONPath.
        path: String,
        /// The value, as text.
        value: String,
    },
    /// The objects that name the primary, or that it owns.
    Referrers,
    /// Whether the API server knows the type.
    Served,
    /// More than a receipt can hold, so that every change to the type counts.
    Everything,
}

/// The answer to `impact`.
#[derive(Debug, Serialize, Deserialize)]
pub struct Impact {
    /// The object that would change.
    pub object: ObjectRef,
    /// Whether the change would create it.
    pub absent: bool,
    /// Whether labels, owners or references that it does not have now could wake further primaries.
    pub open: bool,
    /// The primaries that would run.
    pub wakes: Vec<Wake>,
    /// Whether something was left out.
    pub partial: bool,
}

/// A primary that a change would wake.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Wake {
    /// The primary.
    pub primary: Primary,
    /// The query that finds the object; none if the object is the primary.
    pub query: Option<Query>,
    /// Whether the operator ignores changes to the object's status and annotations.
    pub spec_only: bool,
    /// Whether the run would wait until the primary is resumed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub paused: bool,
}

/// The answer to `graph`.
#[derive(Debug, Serialize, Deserialize)]
pub struct Graph {
    /// The object asked about.
    pub root: ObjectRef,
    /// What it depends on, what that depends on in turn, and what depends on it.
    pub edges: Vec<Edge>,
    /// Whether there were too many edges to give all.
    pub truncated: bool,
    /// Whether something was left out.
    pub partial: bool,
}

/// An object that a primary's last run read or wrote.
#[derive(Debug, Serialize, Deserialize)]
pub struct Edge {
    /// The primary.
    pub from: Primary,
    /// The object.
    pub to: ObjectRef,
    /// The query that finds it; none if it was only written.
    pub query: Option<Query>,
    /// What the run did to it.
    pub wrote: Option<Action>,
    /// Whether it was looked for and does not exist.
    pub absent: bool,
}

/// The answer to `trigger`.
#[derive(Debug, Serialize, Deserialize)]
pub struct Triggered {
    /// The primaries that will run.
    pub primaries: Vec<Primary>,
    /// Those of them that wait until they are resumed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub paused: Vec<Primary>,
}

/// One line of a watch.
#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "type")]
pub enum Event {
    /// A run has ended.
    Run {
        /// What ran.
        primary: Primary,
        /// How.
        #[serde(flatten)]
        run: Box<Run>,
    },
    /// The reader was too slow, and runs were dropped.
    Gap,
    /// The watch is still open.
    Heartbeat,
}
