//! Letting an operator's own predicates judge a change to its primary, and pass over it.
//!
//! A run has a gate only if a pass would leave the primary at rest. So a pass cannot repeat itself,
//! and a primary that keeps changing cannot starve the other reasons to run.

use std::sync::Arc;

use knockon_core::{
    Body, Cause, Digest, Object, Query, Read, Receipt, RunCounters, Time, TypeKey, View,
};

use super::{RunRecorder, expected};
use crate::due::State;

/// All that a run is for, when that is something which the operator may ignore.
pub struct Gate {
    /// The replica's revision has not seen the primary.
    pub unseen: bool,
    /// The primary differs from what the last run read, or that is unknown.
    pub changed: bool,
    /// The primary as the last run read it or, if it is new, as it was claimed. It is always whole.
    pub previous: Option<Arc<Object>>,
    /// The receipt that a pass keeps; `None` if no run has reconciled the primary.
    kept: Option<Receipt>,
}

impl Gate {
    /// Whether every earlier run has passed.
    pub fn never_reconciled(&self) -> bool {
        self.kept.is_none()
    }
}

impl RunRecorder {
    /// Allows the run to pass, if it is for nothing that must be reconciled. Call it before the index
    /// has applied the claim.
    pub fn open_gate(&mut self, index: &State) {
        self.gate = self.find_gate(index, self.started_at).map(Box::new);
    }

    /// What [`open_gate`](Self::open_gate) found.
    pub fn gate(&self) -> Option<&Gate> {
        self.gate.as_deref()
    }

    fn find_gate(&self, index: &State, now: Time) -> Option<Gate> {
        let (name, terms) = (&self.key.primary, &self.terms);
        let operator = index.operators.get(&self.key.operator)?;
        let (decider, of) = (operator.decider(&index.stores)?, operator.primary_type()?);
        let (store, view) = (index.stores.of(of), index.view(&self.key.operator, of)?);
        let is_shown =
            |it: &Object| matches!(it.body, Body::Full(_)) && !store.checkpoint().sensitive;
        let last = operator.runs.get(name).and_then(|it| it.current_receipt());
        let Some(receipt) = last.filter(|it| it.uid == terms.uid) else {
            let is_owed = terms.counters.has_reconciled || terms.trigger_seen != 0;
            let is_new = terms.cause == Cause::New;
            return (!is_owed).then(|| Gate {
                unseen: true,
                changed: !is_new,
                // It may have gone by the time that the run reads it.
                previous: store.get(name).filter(|it| is_new && is_shown(it)).cloned(),
                kept: None,
            });
        };
        let is_triggered = decider.triggers.pending(name, receipt).is_some();
        if is_triggered || receipt.timer.is_some_and(|at| at <= now) {
            return None;
        }

        let get = Query::Get(name.clone());
        let is_primary = |read: &Read| read.type_key == *of && read.query == get;
        let own = receipt.reads.iter().find(|it| is_primary(it))?;
        let previous = operator.previous.of(name).filter(|it| is_shown(it));
        let gate = Gate {
            unseen: decider
                .revision(receipt, operator.rank(&self.revision))
                .is_some(),
            changed: decider.digest_now(own) != own.digest,
            previous: previous.cloned(),
            kept: terms.counters.has_reconciled.then(|| receipt.clone()),
        };
        let versions = [previous, store.get(name)].map(|it| it.map(Arc::as_ref));
        let rests = |read: &Read| {
            is_primary(read) || decider.digest_now(read) == after(read, of, view, versions)
        };
        let is_enough = (gate.unseen || gate.changed) && receipt.reads.iter().all(rests);
        (is_enough || gate.never_reconciled()).then_some(gate)
    }

    /// The last receipt, with the primary as this run read it.
    pub(super) fn kept_receipt(&self, index: &State, gate: Gate) -> Option<Receipt> {
        let mut kept = gate.kept?;
        self.note_primary_in(&mut kept, index, gate.previous.as_deref());
        let types = kept.reads.iter().map(|it| &it.type_key);
        Some(Receipt {
            barriers: self.barriers.for_receipt(index, &self.key.operator, types),
            counters: RunCounters {
                streak: kept.counters.streak,
                ..self.terms.counters
            },
            stage: self.terms.stage,
            revision: self.revision.clone(),
            passed: true,
            ..kept
        })
    }

    /// If the run did not read the primary, or the declaration has gone, the digests stay as they
    /// are, and the primary due.
    fn note_primary_in(&self, kept: &mut Receipt, index: &State, previous: Option<&Object>) {
        let get = Query::Get(self.key.primary.clone());
        let operator = index.operators.get(&self.key.operator);
        if let Some(of) = operator.and_then(|it| it.primary_type())
            && let Some(view) = index.view(&self.key.operator, of)
            && let Some(Some(result)) = self.reads.get(of).and_then(|it| it.get(&get))
        {
            for read in &mut kept.reads {
                read.digest = if read.type_key == *of && read.query == get {
                    expected::digest(&get, Some(result))
                } else {
                    after(read, of, view, [previous, result.object()])
                };
            }
        }
    }
}

/// A read's digest with the primary's change put in, as a list of its own type may hold it. That
/// takes the earlier version.
fn after(read: &Read, of: &TypeKey, view: &View, [old, new]: [Option<&Object>; 2]) -> Digest {
    if read.type_key != *of || old.is_none() {
        return read.digest;
    }
    read.digest + view.difference(&read.query, [old, new])
}
