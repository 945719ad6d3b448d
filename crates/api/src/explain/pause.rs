//! Pausing and resuming.

use k8s_openapi::jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::ObjectRef;

/// Asks to pause or resume, and is answered with [`PauseChanges`]. It needs an operator, an object,
/// or both.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct PauseRequest {
    /// Alone, the whole operator. With an object, the only operator to pause it for.
    pub operator: Option<String>,
    /// The primary.
    pub object: Option<ObjectRef>,
    /// Whether to end the pause.
    pub resume: bool,
    /// Why to pause: one line of at most [`Pause::MAX_REASON_BYTES`].
    pub reason: String,
}

/// Why no run starts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pause {
    /// The primary; none if the whole operator is paused.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub object: Option<ObjectRef>,
    /// The user who paused it.
    pub by: String,
    /// Why, in their words.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
    /// When, unless someone has stored a pause by hand without saying.
    pub since: Option<Timestamp>,
}

impl Pause {
    /// The longest reason.
    pub const MAX_REASON_BYTES: usize = 256;
}

/// The answer to a [`PauseRequest`].
#[derive(Debug, Serialize, Deserialize)]
pub struct PauseChanges {
    /// The indexer's time.
    pub now: Timestamp,
    /// One for each operator concerned.
    pub changes: Vec<PauseChange>,
}

/// What a [`PauseRequest`] did to one operator.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PauseChange {
    /// The operator.
    pub operator: String,
    /// The primary; none for the whole operator.
    pub object: Option<ObjectRef>,
    /// False if it was paused already, or there was no pause to end.
    pub changed: bool,
    /// The pauses that hold now: a primary's own and its operator's, or for a whole operator all
    /// that the caller may see.
    pub pauses: Vec<Pause>,
    /// How many runs are under way. A pause lets them finish.
    pub running: usize,
    /// The change is stored, but has not come back to the indexer through the watcher and the bus.
    pub pending: bool,
}
