//! Where changes and runs come from. All of it only explains: no decision depends on it.

use std::fmt;

use crate::{Delta, Object, ObjectKey, RunKey, Time, TypeKey, Version};

/// A span of a sampled trace. Work that is not traced has none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Trace {
    /// The trace.
    pub id: TraceId,
    /// The span within it.
    pub span: [u8; 8],
    /// How many times the trace has passed from one run's write to another run.
    pub hops: u8,
}

/// A W3C trace ID, which is shown as 32 hexadecimal digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TraceId(pub [u8; 16]);

impl fmt::Display for TraceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", u128::from_be_bytes(self.0))
    }
}

/// What happened to an object.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Action {
    /// It differs from before, and nobody saw how: a list found it, for example.
    #[default]
    Changed,
    /// It was created.
    Created,
    /// It was updated, which includes being marked for deletion.
    Updated,
    /// It was deleted.
    Deleted,
}

impl Action {
    /// One lower-case word.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Changed => "changed",
            Self::Created => "created",
            Self::Updated => "updated",
            Self::Deleted => "deleted",
        }
    }
}

/// What the watcher knows of one watch event.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Origin {
    /// The kind of event.
    pub action: Action,
    /// See [`Change::managers`].
    pub managers: Vec<String>,
    /// When it arrived, by the watcher's clock.
    pub seen_at: Time,
    /// The watcher's span.
    pub trace: Option<Trace>,
}

/// One change to one object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    /// The object.
    pub key: ObjectKey,
    /// What happened to it.
    pub action: Action,
    /// The resource version of the change; empty if unknown.
    pub version: Version,
    /// The resource version before it; empty if there was none or it is unknown.
    pub previous: Version,
    /// The field managers that wrote last. `managedFields` counts in seconds, so there can be
    /// several; it says nothing of a deletion, so there can be none.
    pub managers: Vec<String>,
    /// The run that made the change, if one did and had reported it in time.
    pub writer: Option<RunKey>,
}

/// A change, on its way to the runs that it causes.
#[derive(Debug)]
pub struct Wake {
    /// What happened. Its writer is not filled in yet.
    pub change: Change,
    /// When the watcher saw it; `None` if it was not a watch event, and so was never sampled.
    pub seen_at: Option<Time>,
    /// When the index learnt of it.
    pub applied_at: Time,
    /// The watcher's span.
    pub trace: Option<Trace>,
}

impl Wake {
    /// The change from `old` that a delta brings.
    pub fn new(type_key: &TypeKey, delta: &Delta, old: Option<&Object>, now: Time) -> Self {
        let origin = delta.origin.as_ref();
        let (version, unwatched) = match &delta.object {
            Some(object) => (Some(&object.version), Action::Changed),
            None => (
                delta.progress.as_ref().map(|it| &it.version),
                Action::Deleted,
            ),
        };
        let change = Change {
            key: ObjectKey {
                type_key: type_key.clone(),
                name: delta.name.clone(),
            },
            action: origin.map_or(unwatched, |origin| origin.action),
            version: version.cloned().unwrap_or_default(),
            previous: old.map(|old| old.version.clone()).unwrap_or_default(),
            managers: origin.map(|it| it.managers.clone()).unwrap_or_default(),
            writer: None,
        };
        Self {
            change,
            seen_at: origin.map(|origin| origin.seen_at),
            applied_at: now,
            trace: origin.and_then(|origin| origin.trace),
        }
    }

    /// Stands in for a change that arrived before any receipt asked about the object.
    pub fn inferred(key: ObjectKey, held: Option<&Object>, now: Time) -> Self {
        let change = Change {
            key,
            action: held.map_or(Action::Deleted, |_| Action::Changed),
            version: held.map(|it| it.version.clone()).unwrap_or_default(),
            previous: Version::default(),
            managers: Vec::new(),
            writer: None,
        };
        Self {
            change,
            seen_at: None,
            applied_at: now,
            trace: None,
        }
    }
}

/// A write that changed an object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Written {
    /// The object.
    pub key: ObjectKey,
    /// What the run did to it.
    pub action: Action,
    /// The version written or, for a deletion, the version deleted.
    pub version: Version,
    /// Whether a change to this very object had woken the run.
    pub in_reply: bool,
    /// The span of the request.
    pub trace: Option<Trace>,
}
