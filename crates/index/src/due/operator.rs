//! One operator's primaries: their last runs, and which of them need evaluating.

use std::{collections::BTreeMap, sync::Arc};

use foldhash::HashMap;
use knockon_core::{
    CLAIM_LENGTH, Claim, Coverage, Declaration, Invalid, Object, ObjectName, Query, Receipt,
    Revision, RunKey, Stage, Time, Trigger, TypeKey, Wake, spec::Builds,
};

use super::{
    Task,
    decision::{Decider, Decision},
    last_run::{Held, LastRun},
    pauses::Pauses,
    previous::Previous,
    readers::{Primaries, Readers, Transition, relink},
    rollout::{Rank, Rollout},
    schedule::Schedule,
    triggers::Triggers,
};
use crate::store::{STALE_AFTER, Stores};

/// Records can precede the declaration in a replay and outlive it, so it is optional.
#[derive(Default)]
pub(crate) struct Operator {
    pub declared: Option<Declared>,
    pub runs: HashMap<ObjectName, LastRun>,
    pub readers: BTreeMap<TypeKey, Readers>,
    /// Primaries whose decision may have changed since they were last evaluated.
    pub dirty: Primaries,
    pub schedule: Schedule,
    pub rollout: Rollout,
    pub previous: Previous,
    pub pauses: Pauses,
    triggers: Triggers,
}

pub(crate) struct Declared {
    pub coverage: Coverage,
    pub declaration: Result<Declaration, Invalid>,
}

impl Operator {
    pub fn declaration(&self) -> Option<&Declaration> {
        self.declared.as_ref()?.declaration.as_ref().ok()
    }

    /// Whether it has neither a declaration nor a record.
    pub fn is_empty(&self) -> bool {
        self.declared.is_none() && self.runs.is_empty() && self.triggers.is_empty()
    }

    pub fn is_served_by(&self, stores: &Stores, type_key: &TypeKey) -> bool {
        self.declared
            .as_ref()
            .is_some_and(|it| stores.of(type_key).serves(&it.coverage))
    }

    /// Follows the operator's `OperatorInputs`, rebuilding the reference maps if its spec changed.
    /// Returns whether it did.
    pub fn declare(&mut self, stores: &Stores, object: Option<&Object>) -> bool {
        let coverage = object.map(Coverage::from);
        let builds = object.map(Builds::of).unwrap_or_default();
        let earlier = std::mem::replace(&mut self.rollout.builds, builds);
        if self.declared.as_ref().map(|declared| &declared.coverage) == coverage.as_ref() {
            if earlier != self.rollout.builds {
                self.mark_all_dirty(stores);
            }
            return false;
        }
        self.declared = object.map(|object| Declared {
            coverage: object.into(),
            declaration: Declaration::from_object(object),
        });
        self.readers = self
            .declaration()
            .into_iter()
            .flat_map(|declaration| &declaration.views)
            .map(|(type_key, view)| (type_key.clone(), Readers::new(view.clone())))
            .collect();
        for (name, run) in &self.runs {
            relink(
                &mut self.readers,
                stores,
                name,
                [None, run.receipt.as_deref()],
            );
        }
        self.schedule = Schedule::default();
        self.dirty.clear();
        self.mark_all_dirty(stores);
        true
    }

    pub fn set_replicas(&mut self, stores: &Stores, present: Vec<Revision>) {
        let before = self.audience();
        self.rollout.present = present;
        if self.audience() != before {
            self.mark_all_dirty(stores);
        }
    }

    pub fn rank(&self, revision: &Revision) -> Rank {
        self.declaration()
            .map_or(Rank::Other, |it| self.rollout.rank(&it.revision, revision))
    }

    /// Whether an undeclared revision must leave a primary to another that ran it last. Nothing
    /// says which of the two is the newer.
    pub fn must_yield(&self, primary: &ObjectName, revision: &Revision) -> bool {
        let author = self.runs.get(primary).and_then(LastRun::author);
        self.rank(revision) == Rank::Other
            && author.is_some_and(|(it, _)| it != revision && self.rollout.present.contains(it))
    }

    /// The rank of the replicas that offers are for. Offers that no connected replica may take would
    /// only fill the window.
    pub fn audience(&self) -> Rank {
        match self.declaration() {
            Some(it) if self.rollout.has_only_others(&it.revision) => Rank::Other,
            _ => Rank::Current,
        }
    }

    pub(super) fn mark_all_dirty(&mut self, stores: &Stores) {
        self.dirty
            .extend(self.runs.keys().chain(self.triggers.primaries()).cloned());
        match self.primary_type().cloned() {
            Some(type_key) => {
                let primaries = stores.of(&type_key).objects();
                self.dirty
                    .extend(primaries.map(|object| object.name.clone()));
            }
            None => {
                self.dirty.insert(ObjectName::default());
            }
        }
    }

    pub fn primary_type(&self) -> Option<&TypeKey> {
        Some(&self.declaration()?.primary.as_ref()?.type_key)
    }

    /// Follows one object's change, and passes each primary that it wakes to `woken`. Returns whether
    /// the object was a primary that has gone before it was ever due.
    pub fn object_changed(
        &mut self,
        type_key: &TypeKey,
        transition: &Transition<'_>,
        mut woken: impl FnMut(&ObjectName),
    ) -> bool {
        let (name, [_, new]) = (transition.name, transition.states);
        if let Some(readers) = self.readers.get_mut(type_key) {
            readers.change(transition, &mut self.dirty, &mut woken);
        }
        if self.primary_type() != Some(type_key) {
            return false;
        }
        let is_known = || {
            self.runs.contains_key(name)
                || self.triggers.sequence(name).is_some()
                || self.schedule.due_since(name).is_some()
        };
        if new.is_none() && !is_known() {
            // Any number can come and go while the operator is blocked.
            self.dirty.remove(name);
            return true;
        }
        self.dirty.insert(name.clone());
        // Once a primary has a receipt, its queries decide which of its changes matter.
        let receipt = self.runs.get(name).and_then(|run| run.receipt.as_deref());
        if receipt
            .zip(new)
            .is_none_or(|(receipt, new)| receipt.uid != new.uid)
        {
            woken(name);
        }
        false
    }

    /// Keeps a version of a primary that has been replaced, if the last run may have read it.
    pub fn object_replaced(&mut self, stores: &Stores, type_key: &TypeKey, old: &Arc<Object>) {
        if self.primary_type() != Some(type_key) {
            return;
        }
        if let Some(last) = self.runs.get(&old.name) {
            self.previous.keep(old);
            if last.claim.is_none() {
                self.narrow_previous(stores, &old.name);
            }
        }
    }

    fn narrow_previous(&mut self, stores: &Stores, name: &ObjectName) {
        if self.previous.of(name).is_none() {
            return;
        }
        let get = Query::Get(name.clone());
        let receipt = self.runs.get(name).and_then(LastRun::current_receipt);
        let mut reads = receipt.into_iter().flat_map(|it| &it.reads);
        let read = reads.find(|it| it.query == get && Some(&it.type_key) == self.primary_type());
        let view = read.and_then(|it| Some((it, &self.readers.get(&it.type_key)?.view)));
        self.previous.narrow(name, |object| {
            view.is_some_and(|(read, view)| {
                stores.of(&read.type_key).base_digest() + view.stamp(&get, object) == read.digest
            })
        });
    }

    pub fn type_advanced(&mut self, type_key: &TypeKey, position: u64) {
        if let Some(readers) = self.readers.get_mut(type_key) {
            readers.reach(position, &mut self.dirty);
        }
    }

    pub fn type_reset(&mut self, type_key: &TypeKey) {
        if let Some(readers) = self.readers.get_mut(type_key) {
            readers.mark_all_dirty(&mut self.dirty);
        }
    }

    /// Unless it is a renewal, the claim takes over the changes that have woken the primary.
    pub fn claimed(
        &mut self,
        sequence: u64,
        name: &ObjectName,
        claim: Claim,
        now: Time,
        take_wakes: impl FnOnce() -> Vec<Arc<Wake>>,
    ) {
        let (due_since, lapses_at) = (self.schedule.due_since(name), now + CLAIM_LENGTH);
        if let Some(held) = &mut self.touch(sequence, name).claim {
            (held.claim, held.lapses_at) = (claim, lapses_at);
            return;
        }
        let held = Held {
            claim,
            lapses_at,
            due_since,
            wakes: take_wakes(),
            previous: self.previous.take(name),
        };
        self.runs.entry(name.clone()).or_default().claim = Some(Box::new(held));
    }

    /// The primary is as if it had never been claimed, and has the receipt `restored` or none.
    /// Returns the changes that the claim had taken over.
    pub fn released(
        &mut self,
        stores: &Stores,
        sequence: u64,
        name: &ObjectName,
        restored: Option<Receipt>,
        now: Time,
    ) -> Vec<Arc<Wake>> {
        let held = self.runs.get_mut(name).and_then(|run| run.claim.take());
        // The release may have replaced the claim before that was delivered.
        let (due_since, wakes, previous) = match held {
            Some(held) => (held.due_since, held.wakes, held.previous),
            None => (self.schedule.due_since(name), Vec::new(), None),
        };
        if let Some(receipt) = restored {
            if let Some(previous) = &previous {
                self.previous.keep(previous);
            }
            self.ended(stores, sequence, name, receipt);
        } else {
            self.forget(stores, name);
            self.touch(sequence, name);
        }
        self.schedule.put_back(name, due_since.unwrap_or(now), now);
        wakes
    }

    /// Whether storing this receipt releases a claim, rather than ends a run.
    pub fn is_restored_by(&self, name: &ObjectName, receipt: &Receipt) -> bool {
        self.runs.get(name).and_then(|run| run.receipt.as_deref()) == Some(receipt)
    }

    pub fn ended(&mut self, stores: &Stores, sequence: u64, name: &ObjectName, mut new: Receipt) {
        for read in &mut new.reads {
            if let Some(readers) = self.readers.get(&read.type_key) {
                readers.share(&mut read.query);
            }
        }
        let old = self.runs.get(name).and_then(|run| run.receipt.as_deref());
        relink(&mut self.readers, stores, name, [old, Some(&new)]);
        let run = self.touch(sequence, name);
        (run.claim, run.receipt) = (None, Some(Box::new(new)));
        self.narrow_previous(stores, name);
    }

    pub fn triggered(&mut self, sequence: u64, name: ObjectName, trigger: Trigger) {
        self.dirty.insert(name.clone());
        self.triggers.insert(name, sequence, trigger);
    }

    fn touch(&mut self, sequence: u64, name: &ObjectName) -> &mut LastRun {
        self.schedule.clear(name);
        self.dirty.insert(name.clone());
        let run = self.runs.entry(name.clone()).or_default();
        run.sequence = sequence;
        run
    }

    /// Whether decisions can be reached: the declaration is valid and its types are synced, or there
    /// is none and every record is obsolete.
    pub fn can_decide(&self, stores: &Stores) -> bool {
        self.declared.is_none()
            || (self.declaration().is_some()
                && self
                    .readers
                    .keys()
                    .all(|type_key| self.is_served_by(stores, type_key)))
    }

    pub fn decision(&self, stores: &Stores, name: &ObjectName, rank: Rank) -> Decision {
        let never_ran = LastRun::default();
        let last = self.runs.get(name).unwrap_or(&never_ran);
        self.decider(stores).map_or_else(
            || Decision::obsolete(last),
            |decider| decider.decision(name, last, rank),
        )
    }

    pub fn decider<'a>(&'a self, stores: &'a Stores) -> Option<Decider<'a>> {
        Some(Decider {
            declaration: self.declaration()?,
            readers: &self.readers,
            stores,
            rollout: &self.rollout,
            triggers: &self.triggers,
        })
    }

    /// Whether this name stands for a primary that a change can still wake.
    pub fn can_wake(&self, stores: &Stores, name: &ObjectName) -> bool {
        let never_ran = LastRun::default();
        let last = self.runs.get(name).unwrap_or(&never_ran);
        self.decider(stores).is_some_and(|decider| {
            decider.identify(name, last).is_some_and(|(uid, stage)| {
                stage != Stage::Terminating
                    || !decider.has_let_go(name, last, last.uid() == Some(&uid))
            })
        })
    }

    /// Whether it stands for a primary that may run again, for a change or on a timer.
    pub fn will_run(&self, stores: &Stores, name: &ObjectName) -> bool {
        self.can_wake(stores, name)
            || matches!(
                self.decision(stores, name, Rank::Current),
                Decision::Due(..)
            )
    }

    /// Whether there is anything to evaluate or offer. Whatever makes room for an offer also leaves a
    /// primary to be evaluated.
    pub fn needs_advancing(&self, now: Time) -> bool {
        !self.dirty.is_empty() || self.schedule.next_alarm().is_some_and(|at| at <= now)
    }

    /// Evaluates the dirty primaries, and adds what follows to `tasks`. Those that no change so far
    /// can make run are passed to `settled`.
    pub fn advance(
        &mut self,
        operator: &Arc<str>,
        stores: &Stores,
        now: Time,
        tasks: &mut Vec<Task>,
        mut settled: impl FnMut(&ObjectName),
    ) {
        let key = |primary| RunKey {
            operator: operator.clone(),
            primary,
        };
        let mut dirty = std::mem::take(&mut self.dirty);
        dirty.extend(self.schedule.wake(now));
        let audience = self.audience();
        for name in dirty {
            self.await_barriers(stores, &name);
            let decision = self.decision(stores, &name, audience);
            if !decision.may_be_for_a_change(self.runs.get(&name), stores) {
                self.previous.take(&name);
                settled(&name);
            }
            match decision {
                Decision::Idle => self.schedule.clear(&name),
                Decision::Due(..) if self.is_paused(stores, &name) => self.schedule.clear(&name),
                Decision::Due(at, _) | Decision::Obsolete(at) if at > now => {
                    self.schedule.sleep(&name, at);
                }
                Decision::Due(..) => self.schedule.queue(&name, now),
                Decision::Obsolete(_) => {
                    let forgotten = self.forget(stores, &name);
                    tasks.extend(
                        forgotten.map(|sequence| Task::Discard(key(name.clone()), sequence)),
                    );
                    let forgotten = self.forget_trigger(stores, &name, now);
                    tasks.extend(
                        forgotten.map(|sequence| Task::DiscardTrigger(key(name), sequence)),
                    );
                }
            }
        }
        tasks.extend(
            self.schedule
                .offer(now)
                .into_iter()
                .map(key)
                .map(Task::Offer),
        );
    }

    fn await_barriers(&mut self, stores: &Stores, name: &ObjectName) {
        let pending = self.runs.get(name).into_iter();
        for barrier in pending.flat_map(|run| run.pending_barriers(stores)) {
            if let Some(readers) = self.readers.get_mut(&barrier.key.type_key) {
                readers.await_barrier(stores.of(&barrier.key.type_key), barrier, name);
            }
        }
    }

    /// Forgets the trigger of a primary that has gone. An index that lags can meet a trigger before
    /// its primary, so the absence counts only once a later summary has confirmed it.
    fn forget_trigger(&mut self, stores: &Stores, name: &ObjectName, now: Time) -> Option<u64> {
        let sequence = self.triggers.sequence(name)?;
        let is_confirmed = |of: &TypeKey| stores.of(of).agreed_at() > sequence;
        if is_confirmed(&TypeKey::declarations()) && self.primary_type().is_none_or(is_confirmed) {
            self.triggers.remove(name);
            return Some(sequence);
        }
        self.schedule.sleep(name, now + STALE_AFTER);
        None
    }

    fn forget(&mut self, stores: &Stores, name: &ObjectName) -> Option<u64> {
        self.schedule.clear(name);
        self.previous.take(name);
        let run = self.runs.remove(name)?;
        relink(
            &mut self.readers,
            stores,
            name,
            [run.receipt.as_deref(), None],
        );
        Some(run.sequence)
    }
}
