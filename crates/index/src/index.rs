//! The entry point: records in, tasks out.

use std::{cell::LazyCell, collections::BTreeMap, sync::Arc};

use knockon_core::{
    Change, Checkpoint, Delta, ObjectName, Record, Revision, RunKey, Stage, SyncState, Time,
    TypeKey, View, Written,
};

use crate::{
    Repairs, RunRecorder, Wake, Writer,
    fights::Bouts,
    operator::Operator,
    recorder::Provenance,
    rollout::Rank,
    store::Stores,
    verdict::{LastRun, RunTerms, Verdict},
    writers::{Marks, Writers},
};

/// Everything that the STATE stream says, with the maps that make judging incremental.
#[derive(Default)]
pub struct Index {
    pub(crate) stores: Stores,
    pub(crate) operators: BTreeMap<Arc<str>, Operator>,
    pub(crate) writers: Writers,
    pub(crate) bouts: Bouts,
    applied: u64,
    /// The last record which showed that the declarations held were those published.
    declarations_verified: u64,
    replayed: bool,
}

/// What the indexer should do on the bus. Any task may be lost or repeated.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Task {
    /// Put the primary on the work queue.
    Offer(RunKey),
    /// Remove the primary's record, if it still has this sequence number.
    Discard(RunKey, u64),
}

/// The result of [`Index::advance`].
#[derive(Debug, Default)]
pub struct Step {
    /// What to do now.
    pub tasks: Vec<Task>,
    /// When to advance again if no record arrives first.
    pub alarm: Option<Time>,
}

impl Index {
    /// Applies the record with this stream sequence number, unless a later one has been applied.
    pub fn apply(&mut self, sequence: u64, record: Record, now: Time) {
        if sequence <= self.applied {
            return;
        }
        self.applied = sequence;
        let summarized = match &record {
            Record::Delta(type_key, it) if it.progress.is_some() => Some(type_key),
            Record::Checkpoint(type_key, it) if it.state != SyncState::Listing => Some(type_key),
            _ => None,
        };
        let summarizes_declarations = summarized == Some(&TypeKey::declarations());
        match record {
            Record::Delta(type_key, delta) => self.apply_delta(&type_key, &delta, now),
            Record::Checkpoint(type_key, checkpoint) => {
                self.apply_checkpoint(&type_key, checkpoint, now);
            }
            Record::Claim(key, claim) => {
                self.learn(&key, &claim.writes, now);
                let operator = self.operators.entry(key.operator).or_default();
                operator.claimed(sequence, &key.primary, claim, now);
            }
            Record::Receipt(key, receipt) => {
                self.learn(&key, &receipt.writes, now);
                let operator = self.operators.entry(key.operator).or_default();
                operator.ended(&self.stores, sequence, &key.primary, receipt);
            }
        }
        if summarizes_declarations && self.stores.of(&TypeKey::declarations()).agrees() {
            self.declarations_verified = sequence;
        }
    }

    fn learn(&mut self, run: &RunKey, writes: &[Written], now: Time) {
        for contested in self.writers.learn(run, writes) {
            self.bouts.open(contested, now);
        }
    }

    fn apply_delta(&mut self, type_key: &TypeKey, delta: &Delta, now: Time) {
        let store = self.stores.by_type.entry(type_key.clone()).or_default();
        let old = store.apply_delta(delta);
        let new = delta.object.as_deref();
        let versions = [old.as_deref(), new];
        // Most changes wake nobody.
        let wake = LazyCell::new(|| Arc::new(Wake::new(type_key, delta, old.as_deref(), now)));
        if self.bouts.follows(type_key, &delta.name) {
            self.bouts.changed(&wake.change, versions, now);
        }
        for operator in self.operators.values_mut() {
            operator.object_changed(type_key, &delta.name, versions, || &wake);
            operator.type_advanced(type_key, store.position());
        }
        if *type_key == TypeKey::declarations() {
            let operator = self.operators.entry(delta.name.name.clone()).or_default();
            operator.declare(&self.stores, new);
        }
    }

    fn apply_checkpoint(&mut self, type_key: &TypeKey, checkpoint: Checkpoint, now: Time) {
        let retired = checkpoint.state == SyncState::Retired;
        if retired {
            self.empty(type_key, now);
        }
        let store = self.stores.by_type.entry(type_key.clone()).or_default();
        let base_digest = store.base_digest();
        store.apply_checkpoint(checkpoint, now);
        for operator in self.operators.values_mut() {
            if retired || store.base_digest() != base_digest {
                operator.type_disturbed(type_key);
            }
            operator.type_advanced(type_key, store.position());
        }
        if retired {
            self.stores.by_type.remove(type_key);
        }
    }

    /// The watcher purges a retired type's objects without a delta for each.
    fn empty(&mut self, type_key: &TypeKey, now: Time) {
        let objects = self.stores.of(type_key).objects();
        let names: Vec<ObjectName> = objects.map(|object| object.name.clone()).collect();
        for name in names {
            let gone = Delta {
                name,
                ..Delta::default()
            };
            self.apply_delta(type_key, &gone, now);
        }
    }

    /// Says that every record stored so far has been applied. Nothing is judged before that.
    pub fn finish_replay(&mut self) -> Repairs {
        self.replayed = true;
        for store in self.stores.by_type.values_mut() {
            store.finish_replay();
        }
        Repairs(self.damaged().cloned().collect())
    }

    /// The sequence number of the last record applied.
    pub fn applied(&self) -> u64 {
        self.applied
    }

    /// Whether the replay is over and the declarations are synced. Nothing runs otherwise.
    pub fn is_current(&self) -> bool {
        self.replayed && self.stores.of(&TypeKey::declarations()).is_synced()
    }

    /// Whether it can tell how each operator stands, if only that its types are stale.
    pub fn knows_operators(&self) -> bool {
        self.replayed && self.stores.of(&TypeKey::declarations()).is_complete()
    }

    /// Stops relying on the types whose watcher has fallen silent, until their next checkpoint.
    pub fn expire(&mut self, now: Time) {
        for store in self.stores.by_type.values_mut() {
            store.expire(now);
        }
    }

    /// Tells it the revisions of each operator's connected replicas.
    pub fn attend(&mut self, mut present: impl FnMut(&str) -> Vec<Revision>) {
        for (name, operator) in &mut self.operators {
            operator.attend(&self.stores, present(name));
        }
    }

    /// The types whose objects differ from what their watcher says it published.
    pub(crate) fn damaged(&self) -> impl Iterator<Item = &TypeKey> {
        let stores = self.stores.by_type.iter();
        stores.filter_map(|(type_key, store)| store.is_damaged().then_some(type_key))
    }

    /// Judges the primaries that records or the passing of time have touched.
    pub fn advance(&mut self, now: Time) -> Step {
        let mut step = Step::default();
        if !self.is_current() {
            return step;
        }
        for (name, operator) in &mut self.operators {
            if operator.needs_advancing(now) {
                if !operator.can_judge(&self.stores) {
                    continue;
                }
                operator.advance(name, &self.stores, now, &mut step.tasks);
            }
            let alarm = operator.schedule.next_alarm();
            step.alarm = step.alarm.into_iter().chain(alarm).min();
        }
        self.operators
            .retain(|_, it| it.declared.is_some() || !it.runs.is_empty());
        step
    }

    /// Opens the recorder of a run by a replica of `revision`, if the primary is due for it. The run
    /// may start once the recorder's claim is stored, and the index has got to [`RunRecorder::starts_at`].
    pub fn admit(&self, key: &RunKey, revision: &Revision, now: Time) -> Option<RunRecorder> {
        let operator = self.operators.get(&key.operator)?;
        let rank = operator.rank(revision);
        let mut terms = self.terms(operator, key, rank, now)?;
        let last = operator.runs.get(&key.primary);
        if last.is_some_and(|last| self.may_lack_declaration_of(operator, last))
            || operator.must_yield(&key.primary, revision)
        {
            return None;
        }
        let provenance = Provenance::of(self, operator, key, &mut terms, now);
        let counters = &mut terms.counters;
        counters.by_other_revision = rank == Rank::Other;
        counters.streak = operator.streak_at(&key.primary, provenance.due_since) + 1;
        if terms.stage == Stage::Terminating {
            counters.terminating_since.get_or_insert(now);
        }
        Some(RunRecorder::open(
            key, revision, terms, provenance, last, now,
        ))
    }

    /// Whether a replica of `revision` has taken a wake-up that is meant for another.
    pub fn is_misdelivered(&self, key: &RunKey, revision: &Revision, now: Time) -> bool {
        self.operators.get(&key.operator).is_some_and(|operator| {
            let audience = operator.audience();
            let is_for_another = match audience {
                Rank::Current => operator.rank(revision) != Rank::Current,
                _ => operator.must_yield(&key.primary, revision),
            };
            is_for_another && self.terms(operator, key, audience, now).is_some()
        })
    }

    fn terms(&self, of: &Operator, key: &RunKey, rank: Rank, now: Time) -> Option<RunTerms> {
        if !self.is_current() || !of.can_judge(&self.stores) {
            return None;
        }
        match of.verdict(&self.stores, &key.primary, rank) {
            Verdict::Due(at, terms) if at <= now => Some(terms),
            _ => None,
        }
    }

    /// Whether the last run may have begun under a later declaration than the one held. A reader
    /// that lags can meet the run first, as STATE keeps only the declaration's last change.
    fn may_lack_declaration_of(&self, operator: &Operator, last: &LastRun) -> bool {
        last.sequence > self.declarations_verified
            && last.author().is_some_and(|(revision, counters)| {
                !counters.by_other_revision && operator.rank(revision) == Rank::Other
            })
    }

    /// The run that made a change, if it is among the last several thousand writes reported.
    pub fn writer_of(&self, change: &Change) -> Option<&Writer> {
        self.writers.of(Marks::of(change))
    }

    pub(crate) fn view(&self, operator: &str, type_key: &TypeKey) -> Option<&Arc<View>> {
        Some(&self.operators.get(operator)?.readers.get(type_key)?.view)
    }
}
