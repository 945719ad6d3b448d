//! The answer to `status`.

use k8s_openapi::jiff::Timestamp;
use knockon_core::spec::InputStatus;
use serde::{Deserialize, Serialize};

use super::{ObjectRef, Pause, State, Type};

/// Every operator that the caller can see.
#[derive(Debug, Serialize, Deserialize)]
pub struct Status {
    /// The indexer's time.
    pub now: Timestamp,
    /// The operators, by name.
    pub operators: Vec<Operator>,
    /// The objects that operators keep overwriting.
    pub fights: Vec<Fight>,
    /// Whether something was left out.
    pub partial: bool,
}

/// One operator. Its counts cover the primaries that the caller may list.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Operator {
    /// The name of its `OperatorInputs`.
    pub name: String,
    /// The type that it reconciles, if it has one.
    pub primary_type: Option<Type>,
    /// Whether runs can start.
    pub ready: bool,
    /// How many replicas are connected to any indexer.
    pub replicas: usize,
    /// Present if the caller may list `OperatorInputs`.
    pub declaration: Option<Declaration>,
    /// How many primaries it has.
    pub primaries: usize,
    /// How many are running.
    pub running: usize,
    /// How many wait for a replica.
    pub backlog: usize,
    /// How many failed last time.
    pub failing: usize,
    /// The first of those.
    pub failures: Vec<Failure>,
    /// What is wrong apart from fights, gravest first.
    #[serde(default)]
    pub troubles: Vec<Troubled>,
    /// Its own pause first, and then those of its primaries.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pauses: Vec<Pause>,
}

/// Something that is wrong, as the Healthy condition and the metrics name it.
#[derive(Debug, Serialize, Deserialize)]
pub struct Trouble {
    /// Its kind.
    pub reason: String,
    /// What that means.
    pub message: String,
}

/// One of an operator's troubles.
#[derive(Debug, Serialize, Deserialize)]
pub struct Troubled {
    /// Which.
    #[serde(flatten)]
    pub trouble: Trouble,
    /// How many primaries have it; 0 if it is the whole operator's.
    pub primaries: usize,
    /// The first of them.
    pub first: Option<ObjectRef>,
}

/// What the status of an `OperatorInputs` says.
#[derive(Debug, Serialize, Deserialize)]
pub struct Declaration {
    /// The reason of its Ready condition.
    pub reason: String,
    /// That condition's message.
    pub message: String,
    /// Each declared type.
    pub inputs: Vec<InputStatus>,
}

/// A primary whose last run failed or never ended.
#[derive(Debug, Serialize, Deserialize)]
pub struct Failure {
    /// The primary.
    pub object: ObjectRef,
    /// How many runs in a row have failed.
    pub count: u32,
    /// What it does or waits for.
    pub state: State,
    /// The error, if the caller may list everything that the run read and wrote.
    pub error: Option<String>,
}

/// An object that primaries keep overwriting.
#[derive(Debug, Serialize, Deserialize)]
pub struct Fight {
    /// The object.
    pub object: ObjectRef,
    /// Who writes it.
    pub between: Vec<Writer>,
}

/// One side of a [`Fight`], or the run that made a change.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Writer {
    /// The operator.
    pub operator: String,
    /// Its primary, if the caller may list that.
    pub primary: Option<ObjectRef>,
}
