//! What a recorder knows of the changes behind its run, and of those that the run makes.

use std::sync::Arc;

use knockon_core::{
    Action, Cause, Change, ObjectKey, RunKey, Time, Trace, TypeKey, Write, Written,
};

use super::RunRecorder;
use crate::{Index, Wake, operator::Operator, verdict::RunTerms, writers::made};

/// How many of a run's latest writes its receipt names.
const WRITES_IN_RECEIPT: usize = 256;
/// And its claim, which is repeated.
const WRITES_IN_CLAIM: usize = 16;

pub(crate) struct Provenance {
    /// Oldest first.
    pub wakes: Vec<Arc<Wake>>,
    pub due_since: Time,
    pub last_trace: Option<Trace>,
    pub trace: Option<Trace>,
    pub writes: Vec<Written>,
}

impl Provenance {
    /// Picks out the changes that make the primary due, and names the latest in its cause.
    pub fn of(
        index: &Index,
        operator: &Operator,
        key: &RunKey,
        terms: &mut RunTerms,
        now: Time,
    ) -> Self {
        let last = operator.runs.get(&key.primary);
        let receipt = last.and_then(|run| run.receipt.as_deref());
        let mut wakes = operator.wakes.of(&key.primary).to_vec();
        if let (Cause::Changed { type_key, name }, Some(receipt)) = (&mut terms.cause, receipt) {
            wakes.retain(|wake| operator.unsettles(&index.stores, receipt, &wake.change.key));
            // The echo of its own write is a cause only if nothing else is.
            let is_foreign =
                |wake: &Arc<Wake>| !receipt.writes.iter().any(|w| made(w, &wake.change));
            if wakes.iter().any(is_foreign) {
                wakes.retain(is_foreign);
            }
            if let Some(wake) = wakes.last() {
                let key = wake.change.key.clone();
                (*type_key, *name) = (key.type_key, Some(key.name));
            } else if let Some(name) = name.clone() {
                let held = index.stores.of(type_key).get(&name).map(|it| &**it);
                let type_key = type_key.clone();
                wakes.push(Wake::inferred(ObjectKey { type_key, name }, held, now).into());
            }
        } else if terms.cause != Cause::New {
            wakes.clear();
        }
        Self {
            wakes,
            due_since: operator.schedule.due_since(&key.primary).unwrap_or(now),
            last_trace: receipt.and_then(|receipt| receipt.trace),
            trace: None,
            writes: Vec::new(),
        }
    }

    pub fn latest_writes(&self) -> Vec<Written> {
        self.writes[self.writes.len().saturating_sub(WRITES_IN_CLAIM)..].to_vec()
    }

    /// The latest change. Its writer is looked up last thing, when it is likeliest to be known.
    pub fn change(&self, index: &Index) -> Option<Box<Change>> {
        let change = &self.wakes.last()?.change;
        Some(Box::new(Change {
            writer: index.writer_of(change).map(|it| (*it.run).clone()),
            ..change.clone()
        }))
    }
}

impl RunRecorder {
    /// The latest few of the changes that the run is for, oldest first. There are none for a timer,
    /// for example.
    pub fn wakes(&self) -> &[Arc<Wake>] {
        &self.provenance.wakes
    }

    /// Since when the run could have started.
    pub fn due_since(&self) -> Time {
        self.provenance.due_since
    }

    /// The trace of the run before this one.
    pub fn last_trace(&self) -> Option<Trace> {
        self.provenance.last_trace
    }

    /// Sets the trace that the receipt will name.
    pub fn set_trace(&mut self, trace: Option<Trace>) {
        self.provenance.trace = trace;
    }

    pub(super) fn note_write(&mut self, type_key: &TypeKey, write: &Write, trace: Option<Trace>) {
        let (action, name, version) = match write {
            Write::Created(object) => (Action::Created, &object.name, &object.version),
            Write::Updated { object, based_on } => {
                let results = self
                    .reads
                    .get(type_key)
                    .into_iter()
                    .flat_map(|it| it.values());
                let was_read = results.flatten().any(|result| result.holds(object));
                // A write that changes nothing is answered with the version before it.
                if was_read || based_on.as_ref() == Some(&object.version) {
                    return;
                }
                (Action::Updated, &object.name, &object.version)
            }
            Write::Deleted(name, version) | Write::Removed(name, version) => {
                (Action::Deleted, name, version)
            }
            Write::Conflicted(..) => return,
        };
        let key = ObjectKey {
            type_key: type_key.clone(),
            name: name.clone(),
        };
        let Provenance { wakes, writes, .. } = &mut self.provenance;
        if writes.len() == WRITES_IN_RECEIPT {
            writes.remove(0);
        }
        writes.push(Written {
            in_reply: wakes.iter().any(|wake| wake.change.key == key),
            key,
            action,
            version: version.clone(),
            trace,
        });
    }
}
