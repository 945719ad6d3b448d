//! The question `history`, which is a POST to `knockonquestions/history`, and its answer.

use k8s_openapi::jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{ObjectRef, Primary, Run};

/// Asks for a [`History`].
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct HistoryQuestion {
    /// A primary, or anything that runs have written. It need not exist any more.
    pub object: ObjectRef,
    /// Only runs that ended at or after this time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub since: Option<Timestamp>,
    /// Only so many, and never more than [`History::MAX_ENTRIES`]. Runs that found nothing to do are
    /// left out first, and then the oldest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limit: Option<usize>,
    /// Whether to fill in [`History::cascade`].
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cascade: bool,
    /// Whether [`History::entries`] also has the runs that changes to the object woke.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub woken: bool,
}

/// The answer to `history`.
#[derive(Debug, Serialize, Deserialize)]
pub struct History {
    /// The indexer's time.
    pub now: Timestamp,
    /// The object asked about.
    pub object: ObjectRef,
    /// The runs that had it as their primary or wrote it, oldest first.
    pub entries: Vec<Entry>,
    /// The other runs that led to those or followed from them, by [`Entry::woken_by`], oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cascade: Vec<Entry>,
    /// Whether runs are being recorded. They are not if history is turned off, or NATS has no room.
    #[serde(default)]
    pub recording: bool,
    /// Whether there were too many runs to give all.
    pub truncated: bool,
    /// Whether something was left out because the caller may not list it.
    pub partial: bool,
}

impl History {
    /// How many runs each of its lists holds at most.
    pub const MAX_ENTRIES: usize = 1000;
}

/// One earlier run.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    /// Tells it from every other run, and has no further meaning.
    pub id: String,
    /// What ran.
    pub primary: Primary,
    /// How.
    #[serde(flatten)]
    pub run: Run,
    /// The same for all runs that one change woke, if the caller may see that change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub change: Option<String>,
    /// The run whose write woke it, if history has that run and the caller may list its primary.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub woken_by: Option<RunRef>,
}

/// Names an [`Entry`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RunRef {
    /// Its [`Entry::id`].
    pub id: String,
    /// What ran.
    pub primary: Primary,
}
