//! One operator's primaries: their last runs, and which of them need judging.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

use knockon_core::{
    CLAIM_LENGTH, Cause, Claim, Coverage, Declaration, Invalid, Object, ObjectKey, ObjectName,
    Receipt, Revision, RunKey, Time, TypeKey, spec::Builds,
};

use crate::{
    Task, Wake,
    readers::{Primaries, Readers},
    rollout::{Rank, Rollout},
    schedule::Schedule,
    store::Stores,
    verdict::{Judge, LastRun, Verdict},
    wakes::Wakes,
};

/// Records can precede the declaration in a replay and outlive it, so it is optional.
#[derive(Default)]
pub(crate) struct Operator {
    pub declared: Option<Declared>,
    pub runs: BTreeMap<ObjectName, LastRun>,
    pub readers: BTreeMap<TypeKey, Readers>,
    /// Primaries whose verdict may have changed since they were last judged.
    pub dirty: Primaries,
    pub schedule: Schedule,
    pub wakes: Wakes,
    pub rollout: Rollout,
}

pub(crate) struct Declared {
    pub coverage: Coverage,
    pub declaration: Result<Declaration, Invalid>,
}

impl Operator {
    pub fn declaration(&self) -> Option<&Declaration> {
        self.declared.as_ref()?.declaration.as_ref().ok()
    }

    pub fn is_served_by(&self, stores: &Stores, type_key: &TypeKey) -> bool {
        self.declared
            .as_ref()
            .is_some_and(|it| stores.of(type_key).serves(&it.coverage))
    }

    /// Follows the operator's `OperatorInputs`, rebuilding the reference maps if its spec changed.
    pub fn declare(&mut self, stores: &Stores, object: Option<&Object>) {
        let coverage = object.map(Coverage::from);
        let builds = object.map(Builds::of).unwrap_or_default();
        let earlier = std::mem::replace(&mut self.rollout.builds, builds);
        if self.declared.as_ref().map(|declared| &declared.coverage) == coverage.as_ref() {
            if earlier != self.rollout.builds {
                self.disturb_all(stores);
            }
            return;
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
        self.wakes = Wakes::default();
        self.dirty.clear();
        self.disturb_all(stores);
    }

    pub fn attend(&mut self, stores: &Stores, present: Vec<Revision>) {
        let before = self.audience();
        self.rollout.present = present;
        if self.audience() != before {
            self.disturb_all(stores);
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

    /// Whom offers are for. What no connected replica may run would only fill the window.
    pub fn audience(&self) -> Rank {
        match self.declaration() {
            Some(it) if self.rollout.has_only_others(&it.revision) => Rank::Other,
            _ => Rank::Current,
        }
    }

    fn disturb_all(&mut self, stores: &Stores) {
        self.dirty.extend(self.runs.keys().cloned());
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

    pub fn object_changed<'a>(
        &mut self,
        type_key: &TypeKey,
        name: &ObjectName,
        versions: [Option<&Object>; 2],
        wake: impl Fn() -> &'a Arc<Wake>,
    ) {
        if let Some(readers) = self.readers.get_mut(type_key) {
            let woken = |primary: &ObjectName| self.wakes.add(primary, wake());
            readers.change(name, versions, &mut self.dirty, woken);
        }
        if self.primary_type() != Some(type_key) {
            return;
        }
        let is_known = || self.runs.contains_key(name) || self.schedule.due_since(name).is_some();
        if versions[1].is_none() && !is_known() {
            // It came and went unjudged, as any number can while the operator is blocked.
            self.dirty.remove(name);
            self.wakes.clear(name);
        } else {
            self.dirty.insert(name.clone());
            // Once a primary has a receipt, its queries decide which of its changes matter.
            let receipt = self.runs.get(name).and_then(|run| run.receipt.as_deref());
            if receipt
                .zip(versions[1])
                .is_none_or(|(receipt, new)| receipt.uid != new.uid)
            {
                self.wakes.add(name, wake());
            }
        }
    }

    /// Whether this object could be why the index answers one of the receipt's queries differently.
    pub fn unsettles(&self, stores: &Stores, receipt: &Receipt, object: &ObjectKey) -> bool {
        let readers = self.readers.get(&object.type_key);
        let base = stores.of(&object.type_key).base_digest();
        receipt.reads.iter().any(|read| {
            read.type_key == object.type_key
                && read.query.concerns(&object.name)
                && readers
                    .and_then(|readers| readers.entry(&read.query))
                    .is_some_and(|entry| base + entry.sum != read.digest)
        })
    }

    pub fn type_advanced(&mut self, type_key: &TypeKey, position: u64) {
        if let Some(readers) = self.readers.get_mut(type_key) {
            readers.reach(position, &mut self.dirty);
        }
    }

    pub fn type_disturbed(&mut self, type_key: &TypeKey) {
        if let Some(readers) = self.readers.get_mut(type_key) {
            readers.disturb_all(&mut self.dirty);
        }
    }

    pub fn claimed(&mut self, sequence: u64, name: &ObjectName, claim: Claim, now: Time) {
        let held = &mut self.touch(sequence, name).claim;
        if held
            .replace(Box::new((claim, now + CLAIM_LENGTH)))
            .is_none()
        {
            self.wakes.clear(name);
        }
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
    }

    fn touch(&mut self, sequence: u64, name: &ObjectName) -> &mut LastRun {
        self.schedule.clear(name);
        self.dirty.insert(name.clone());
        let run = self.runs.entry(name.clone()).or_default();
        run.sequence = sequence;
        run
    }

    /// Whether verdicts can be reached: the declaration is valid and its types are synced, or there
    /// is none and every record is obsolete.
    pub fn can_judge(&self, stores: &Stores) -> bool {
        self.declared.is_none()
            || (self.declaration().is_some()
                && self
                    .readers
                    .keys()
                    .all(|type_key| self.is_served_by(stores, type_key)))
    }

    pub fn verdict(&self, stores: &Stores, name: &ObjectName, rank: Rank) -> Verdict {
        let never_ran = LastRun::default();
        let last = self.runs.get(name).unwrap_or(&never_ran);
        self.judge(stores)
            .map_or_else(|| last.obsolete(), |judge| judge.verdict(name, last, rank))
    }

    pub fn judge<'a>(&'a self, stores: &'a Stores) -> Option<Judge<'a>> {
        Some(Judge {
            declaration: self.declaration()?,
            readers: &self.readers,
            stores,
            rollout: &self.rollout,
        })
    }

    /// Whether there is anything to judge or offer. Whatever makes room for an offer also leaves a
    /// primary to be judged.
    pub fn needs_advancing(&self, now: Time) -> bool {
        !self.dirty.is_empty() || self.schedule.next_alarm().is_some_and(|at| at <= now)
    }

    /// Judges what needs it, and adds what follows to `tasks`.
    pub fn advance(
        &mut self,
        operator: &Arc<str>,
        stores: &Stores,
        now: Time,
        tasks: &mut Vec<Task>,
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
            let verdict = self.verdict(stores, &name, audience);
            if !self.may_be_woken(stores, &name, &verdict) {
                self.wakes.clear(&name);
            }
            match verdict {
                Verdict::Idle => self.schedule.clear(&name),
                Verdict::Due(at, _) | Verdict::Obsolete(at) if at > now => {
                    self.schedule.sleep(&name, at);
                }
                Verdict::Due(..) => self.schedule.queue(&name, now),
                Verdict::Obsolete(_) => {
                    let forgotten = self.forget(stores, &name);
                    tasks.extend(forgotten.map(|sequence| Task::Discard(key(name), sequence)));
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

    /// Whether the changes that have reached a primary can still be the cause of a run.
    fn may_be_woken(&self, stores: &Stores, name: &ObjectName, verdict: &Verdict) -> bool {
        let is_undecided = || {
            self.runs
                .get(name)
                .is_some_and(|run| run.pending_barriers(stores).next().is_some())
        };
        match verdict {
            Verdict::Obsolete(_) => false,
            Verdict::Idle => is_undecided(),
            // A claim counts as due when it lapses, so this holds for as long as a run lasts.
            Verdict::Due(_, it) => {
                matches!(it.cause, Cause::New | Cause::Changed { .. } | Cause::Lapsed)
                    || is_undecided()
            }
        }
    }

    fn await_barriers(&mut self, stores: &Stores, name: &ObjectName) {
        let pending = self.runs.get(name).into_iter();
        for barrier in pending.flat_map(|run| run.pending_barriers(stores)) {
            if let Some(readers) = self.readers.get_mut(&barrier.key.type_key) {
                readers.await_barrier(stores.of(&barrier.key.type_key), barrier, name);
            }
        }
    }

    fn forget(&mut self, stores: &Stores, name: &ObjectName) -> Option<u64> {
        self.schedule.clear(name);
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

/// Moves a primary from the queries of one receipt to those of the next. Queries in both keep their
/// entries, which would otherwise be evaluated again.
fn relink(
    readers: &mut BTreeMap<TypeKey, Readers>,
    stores: &Stores,
    primary: &ObjectName,
    receipts: [Option<&Receipt>; 2],
) {
    let [old, new] = receipts.map(|receipt| {
        let reads = receipt.into_iter().flat_map(|receipt| &receipt.reads);
        reads
            .map(|read| (&read.type_key, &read.query))
            .collect::<HashSet<_>>()
    });
    for (type_key, query) in old.difference(&new) {
        if let Some(readers) = readers.get_mut(type_key) {
            readers.remove(query, primary);
        }
    }
    for (type_key, query) in new.difference(&old) {
        if let Some(readers) = readers.get_mut(type_key) {
            readers.add(stores.of(type_key), query, primary);
        }
    }
}
