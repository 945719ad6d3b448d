//! The entry point: records in, tasks out.

use std::{cell::LazyCell, ops::Deref, sync::Arc};

use knockon_core::{
    Checkpoint, Delta, Ending, Heartbeat, ObjectName, Pause, Receipt, Record, Revision, RunKey,
    SyncState, Time, TypeKey, Wake,
};

use crate::{
    due::{State, Task, readers::Transition, repairs::Repairs},
    explain::{Explainer, History, causes, trouble},
    run::RunRecorder,
    store::STALE_AFTER,
};

/// Everything that the STATE stream says. It dereferences to the [`State`] that decides, and also
/// keeps the history that only explains.
#[derive(Default)]
pub struct Index {
    state: State,
    history: History,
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
        if sequence <= self.state.applied {
            return;
        }
        self.state.applied = sequence;
        let summarized = match &record {
            Record::Delta(type_key, it) if it.progress.is_some() => Some(type_key),
            Record::Checkpoint(type_key, it) if it.state != SyncState::Listing => Some(type_key),
            _ => None,
        };
        let summarized = summarized.cloned();
        match record {
            Record::Delta(type_key, delta) => self.apply_delta(&type_key, &delta, now),
            Record::Checkpoint(type_key, checkpoint) => {
                self.apply_checkpoint(sequence, &type_key, checkpoint, now);
            }
            Record::Heartbeat(heartbeat) => self.apply_heartbeat(heartbeat, now),
            Record::Claim(key, claim) => {
                self.history.learn(&key, &claim.writes, now);
                let operator = self
                    .state
                    .operators
                    .entry(key.operator.clone())
                    .or_default();
                let take_wakes = || self.history.wakes.take(&key.operator, &key.primary);
                operator.claimed(sequence, &key.primary, claim, now, take_wakes);
            }
            Record::Released(key) => self.apply_release(sequence, &key, None, now),
            Record::Receipt(key, receipt) => self.apply_receipt(sequence, &key, receipt, now),
            Record::Trigger(key, trigger) => {
                let operator = self.state.operators.entry(key.operator).or_default();
                operator.triggered(sequence, key.primary, trigger);
            }
        }
        if let Some(store) = summarized.and_then(|it| self.state.stores.by_type.get_mut(&it)) {
            store.summarized_at(sequence);
        }
    }

    fn apply_receipt(&mut self, sequence: u64, key: &RunKey, receipt: Receipt, now: Time) {
        let operator = self
            .state
            .operators
            .entry(key.operator.clone())
            .or_default();
        if operator.is_restored_by(&key.primary, &receipt) {
            return self.apply_release(sequence, key, Some(receipt), now);
        }
        if !receipt.passed {
            self.history.learn(key, &receipt.writes, now);
        }
        operator.ended(&self.state.stores, sequence, &key.primary, receipt);
    }

    fn apply_release(&mut self, sequence: u64, key: &RunKey, restored: Option<Receipt>, now: Time) {
        let operator = self
            .state
            .operators
            .entry(key.operator.clone())
            .or_default();
        let earlier = operator.released(&self.state.stores, sequence, &key.primary, restored, now);
        let later = self.history.wakes.take(&key.operator, &key.primary);
        for wake in earlier.iter().chain(&later) {
            self.history.wakes.add(&key.operator, &key.primary, wake);
        }
    }

    fn apply_delta(&mut self, type_key: &TypeKey, delta: &Delta, now: Time) {
        let State {
            stores,
            operators,
            applied,
            ..
        } = &mut self.state;
        let History { wakes, fights, .. } = &mut self.history;
        let store = stores.by_type.entry(type_key.clone()).or_default();
        let old = store.apply_delta(delta);
        let position = store.position();
        let new = delta.object.as_deref();
        let versions = [old.as_deref(), new];
        // Most changes wake nobody.
        let wake = LazyCell::new(|| Arc::new(Wake::new(type_key, delta, old.as_deref(), now)));
        if fights.follows(type_key, &delta.name) {
            fights.changed(&wake.change, versions, now);
        }
        let transition = Transition::new(&delta.name, versions);
        for (name, operator) in &mut *operators {
            let woken = |primary: &ObjectName| wakes.add(name, primary, &wake);
            if operator.object_changed(type_key, &transition, woken) {
                wakes.take(name, &delta.name);
            }
            if let Some(old) = &old {
                operator.object_replaced(stores, type_key, old);
            }
            operator.type_advanced(type_key, position);
        }
        if *type_key == TypeKey::declarations() {
            let name = &delta.name.name;
            let operator = operators.entry(name.clone()).or_default();
            if operator.declare(stores, new) {
                wakes.clear_operator(name);
            }
            operator.set_pauses(stores, *applied, new.map(Pause::all_of).unwrap_or_default());
        }
    }

    fn apply_heartbeat(&mut self, heartbeat: Heartbeat, now: Time) {
        for (type_key, sequence) in heartbeat.checkpoints {
            match self.state.stores.by_type.get_mut(&type_key) {
                Some(store) if store.checkpoint_sequence() == sequence => {
                    store.repeat_checkpoint(now);
                }
                // Another watcher has taken the type.
                Some(store) if store.checkpoint_sequence() > sequence => {}
                _ => _ = self.state.lack_checkpoint.insert(type_key, now),
            }
        }
    }

    fn apply_checkpoint(
        &mut self,
        sequence: u64,
        type_key: &TypeKey,
        checkpoint: Checkpoint,
        now: Time,
    ) {
        self.state.lack_checkpoint.remove(type_key);
        let retired = checkpoint.state == SyncState::Retired;
        if retired {
            self.empty(type_key, now);
        }
        let store = self
            .state
            .stores
            .by_type
            .entry(type_key.clone())
            .or_default();
        let base_digest = store.base_digest();
        store.apply_checkpoint(sequence, checkpoint, now);
        for operator in self.state.operators.values_mut() {
            if retired || store.base_digest() != base_digest {
                operator.type_reset(type_key);
            }
            operator.type_advanced(type_key, store.position());
        }
        if retired {
            self.state.stores.by_type.remove(type_key);
        }
    }

    /// The watcher purges a retired type's objects without a delta for each.
    fn empty(&mut self, type_key: &TypeKey, now: Time) {
        let objects = self.state.stores.of(type_key).objects();
        let names: Vec<ObjectName> = objects.map(|object| object.name.clone()).collect();
        for name in names {
            let gone = Delta {
                name,
                ..Delta::default()
            };
            self.apply_delta(type_key, &gone, now);
        }
    }

    /// Says that every record stored so far has been applied. Nothing is evaluated before that.
    pub fn finish_replay(&mut self) -> Repairs {
        self.state.replayed = true;
        for store in self.state.stores.by_type.values_mut() {
            store.finish_replay();
        }
        Repairs(self.damaged().cloned().collect())
    }

    /// Stops relying on the types whose watcher has fallen silent, until their next checkpoint.
    pub fn expire(&mut self, now: Time) {
        for store in self.state.stores.by_type.values_mut() {
            store.expire(now);
        }
        self.state
            .lack_checkpoint
            .retain(|_, at| now.since(*at) < STALE_AFTER);
    }

    /// Tells it the revisions of each operator's connected replicas.
    pub fn set_replicas(&mut self, mut present: impl FnMut(&str) -> Vec<Revision>) {
        for (name, operator) in &mut self.state.operators {
            operator.set_replicas(&self.state.stores, present(name));
        }
    }

    /// Evaluates the primaries that records or the passing of time have touched.
    pub fn advance(&mut self, now: Time) -> Step {
        let mut step = Step::default();
        if !self.is_current() {
            return step;
        }
        let State {
            stores, operators, ..
        } = &mut self.state;
        for (name, operator) in &mut *operators {
            if operator.needs_advancing(now) {
                if !operator.can_decide(stores) {
                    continue;
                }
                let settled = |primary: &ObjectName| _ = self.history.wakes.take(name, primary);
                operator.advance(name, stores, now, &mut step.tasks, settled);
            }
            let alarm = operator.schedule.next_alarm();
            step.alarm = step.alarm.into_iter().chain(alarm).min();
        }
        operators.retain(|_, it| !it.is_empty());
        step
    }

    /// Says that an offer has gone to a replica, which should claim the primary at once.
    pub fn handed_out(&mut self, key: &RunKey, now: Time) {
        if let Some(operator) = self.state.operators.get_mut(&key.operator) {
            operator.schedule.handed_out(&key.primary, now);
        }
    }

    /// Opens the recorder of a run by a replica of `revision`, if the primary is due for it. The run
    /// may start once its claim is stored and the index has reached [`RunRecorder::starts_at`].
    pub fn admit(&self, key: &RunKey, revision: &Revision, now: Time) -> Option<RunRecorder> {
        let mut terms = self.terms_for(key, revision, now)?;
        let operator = self.operators.get(&key.operator)?;
        let provenance = causes::provenance(self.explain(), operator, key, &mut terms, now);
        terms.counters.streak =
            trouble::streak_at(operator, &key.primary, provenance.due_since) + 1;
        let last = operator.runs.get(&key.primary);
        Some(RunRecorder::open(
            key, revision, terms, provenance, last, now,
        ))
    }

    /// A run's receipt. If `fits` refuses it, it becomes coarser, which can only add runs.
    pub fn close(
        &self,
        recorder: RunRecorder,
        ending: Ending,
        now: Time,
        fits: impl Fn(&Receipt) -> bool,
    ) -> Receipt {
        // The writer is looked up this late because it may have reported only during the run.
        let change = causes::latest_change(self.explain(), recorder.wakes());
        recorder.close(self, ending, change, now, fits)
    }

    /// Answers people's questions.
    pub fn explain(&self) -> Explainer<'_> {
        Explainer {
            state: &self.state,
            history: &self.history,
        }
    }
}

impl Deref for Index {
    type Target = State;

    fn deref(&self) -> &State {
        &self.state
    }
}
