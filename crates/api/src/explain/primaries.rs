//! The question `primaries`, and its answer.

use k8s_openapi::jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Outcome, Primary, State};

/// Asks for one page of [`Primaries`].
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct PrimariesQuestion {
    /// Only this operator's.
    pub operator: Option<String>,
    /// Only those with this text in `NAMESPACE/NAME`, in any letter case.
    pub search: String,
    /// Only those in this condition.
    pub only: Option<Only>,
    /// How many to skip. Past the end, it gives the first page.
    pub offset: usize,
    /// How many to give, and never more than [`Primaries::MAX_PAGE`].
    pub limit: Option<usize>,
}

/// The primaries behind one of the counts of an [`Operator`](super::Operator).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Only {
    /// A run is under way.
    Running,
    /// They wait for a replica.
    Due,
    /// They failed last time.
    Failing,
}

/// The answer to `primaries`.
#[derive(Debug, Serialize, Deserialize)]
pub struct Primaries {
    /// The indexer's time.
    pub now: Timestamp,
    /// How many match.
    pub total: usize,
    /// How many were skipped.
    pub offset: usize,
    /// By operator, namespace and name.
    pub primaries: Vec<Listed>,
    /// Whether something was left out because the caller may not list it.
    pub partial: bool,
}

impl Primaries {
    /// How many one answer holds at most.
    pub const MAX_PAGE: usize = 200;
}

/// One primary in a list.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Listed {
    /// Which.
    pub primary: Primary,
    /// What it does or waits for.
    pub state: State,
    /// How many runs in a row have failed.
    pub failures: u32,
    /// Its last finished run, if the indexer knows it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_run: Option<Ending>,
}

/// The end of a run.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Ending {
    /// How it ended.
    pub outcome: Outcome,
    /// When.
    pub ended_at: Timestamp,
}
