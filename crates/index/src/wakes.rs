//! The changes that have woken each primary since its last run began.

use std::{collections::BTreeMap, sync::Arc};

use knockon_core::{
    Action, Change, Delta, Object, ObjectKey, ObjectName, Time, Trace, TypeKey, Version,
};

/// How many of a primary's latest changes are remembered.
pub(crate) const REMEMBERED: usize = 8;

/// A change, on its way to the runs that it causes.
#[derive(Debug)]
pub struct Wake {
    /// What happened. Its writer is left to [`Index::writer_of`](crate::Index::writer_of).
    pub change: Change,
    /// When the watcher saw it; `None` if it was not a watch event, and so was never sampled.
    pub seen_at: Option<Time>,
    /// When this index learnt of it.
    pub applied_at: Time,
    /// The watcher's span.
    pub trace: Option<Trace>,
}

impl Wake {
    pub(crate) fn new(type_key: &TypeKey, delta: &Delta, old: Option<&Object>, now: Time) -> Self {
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
    pub(crate) fn inferred(key: ObjectKey, held: Option<&Object>, now: Time) -> Self {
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

/// Only primaries that are due or running have an entry.
#[derive(Default)]
pub(crate) struct Wakes(BTreeMap<ObjectName, Vec<Arc<Wake>>>);

impl Wakes {
    pub fn add(&mut self, primary: &ObjectName, wake: &Arc<Wake>) {
        let wakes = self.0.entry(primary.clone()).or_default();
        // One change can alter several of a primary's queries.
        if wakes.last().is_some_and(|last| Arc::ptr_eq(last, wake)) {
            return;
        }
        if wakes.len() == REMEMBERED {
            wakes.remove(0);
        }
        wakes.push(wake.clone());
    }

    /// Oldest first.
    pub fn of(&self, primary: &ObjectName) -> &[Arc<Wake>] {
        self.0.get(primary).map_or(&[], Vec::as_slice)
    }

    pub fn clear(&mut self, primary: &ObjectName) {
        self.0.remove(primary);
    }

    #[cfg(test)]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
