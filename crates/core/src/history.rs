//! What history keeps of a run. It only explains: no decision depends on it.

use crate::{Cause, Change, ObjectKey, Outcome, RunKey, Time, Trace, TypeKey, Written};

/// A run that has ended. It holds names and versions, and no object's body.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PastRun {
    /// What ran.
    pub key: RunKey,
    /// The object that stood for the primary. A declaration can change or go.
    pub subject: ObjectKey,
    /// Why it ran.
    pub cause: Cause,
    /// The latest of the changes that it ran for, if there was one and it is known.
    pub change: Option<Box<Change>>,
    /// How it ended.
    pub outcome: Outcome,
    /// It failed, and asked not to be retried.
    pub no_retry: bool,
    /// When it was claimed.
    pub started_at: Time,
    /// When it ended.
    pub ended_at: Time,
    /// Its trace, if it was sampled.
    pub trace: Option<Trace>,
    /// What it changed, in order.
    pub writes: Vec<Written>,
    /// If it has an error, which can quote what it read: each type read, and where. An empty
    /// namespace stands for all.
    pub read_from: Vec<(TypeKey, String)>,
}

impl PastRun {
    /// Whether it found nothing to do, and neither began nor ended anything by that.
    pub fn is_idle(&self) -> bool {
        self.outcome == Outcome::Succeeded
            && self.writes.is_empty()
            && matches!(
                self.cause,
                Cause::Timer | Cause::Revision | Cause::Changed { .. }
            )
    }
}
