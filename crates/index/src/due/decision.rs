//! Whether one primary is due: the rule that the rest of the crate makes incremental.

use std::collections::BTreeMap;

use knockon_core::{
    Cause, Declaration, Digest, ObjectName, Outcome, Query, Read, Receipt, RunCounters, Stage,
    Time, TypeKey, Uid,
};

use super::{
    last_run::LastRun,
    pacing,
    readers::{Entry, Readers},
    rollout::{Rank, Rollout},
    triggers::Triggers,
};
use crate::store::Stores;

/// The digest of a query outside the declaration, so that declaring it wakes the primary.
pub(crate) const UNDECLARED: Digest = Digest(0);

pub(crate) enum Decision {
    Idle,
    /// Due at a time, which may have passed.
    Due(Time, RunTerms),
    /// The record has outlived its primary, and may go at this time.
    Obsolete(Time),
}

impl Decision {
    /// Whether the changes that have reached the primary can still be the cause of a run.
    pub fn may_be_for_a_change(&self, last: Option<&LastRun>, stores: &Stores) -> bool {
        let is_undecided = || last.is_some_and(|it| it.pending_barriers(stores).next().is_some());
        match self {
            Self::Obsolete(_) => false,
            Self::Idle => is_undecided(),
            // A claim counts as due when it lapses, so this holds for as long as a run lasts.
            Self::Due(_, it) => {
                matches!(it.cause, Cause::New | Cause::Changed { .. } | Cause::Lapsed)
                    || is_undecided()
            }
        }
    }

    /// A record is kept until its claim, if it is one, has lapsed.
    pub fn obsolete(last: &LastRun) -> Self {
        Self::Obsolete(last.claim.as_deref().map_or(Time(0), |it| it.lapses_at))
    }
}

/// The terms on which a primary runs.
pub(crate) struct RunTerms {
    pub uid: Uid,
    pub stage: Stage,
    pub cause: Cause,
    pub counters: RunCounters,
    /// The sequence number of the last trigger, which this run answers.
    pub trigger_seen: u64,
}

/// What deciding needs to know of one operator.
pub(crate) struct Decider<'a> {
    pub declaration: &'a Declaration,
    pub readers: &'a BTreeMap<TypeKey, Readers>,
    pub stores: &'a Stores,
    pub rollout: &'a Rollout,
    pub triggers: &'a Triggers,
}

impl Decider<'_> {
    /// The decision for a replica of this rank.
    pub fn decision(&self, name: &ObjectName, last: &LastRun, rank: Rank) -> Decision {
        match self.reason(name, last, rank) {
            Decision::Due(_, it) if rank == Rank::Other && self.is_reserved(last, &it.uid) => {
                Decision::Idle
            }
            decision => decision,
        }
    }

    /// Whether only the declared revision may run the primary: either it ran the primary last, or
    /// it is connected and there is no record, so that it may have run it before the bus was wiped.
    fn is_reserved(&self, last: &LastRun, uid: &Uid) -> bool {
        let declared = &self.declaration.revision;
        match last.author().filter(|_| last.uid() == Some(uid)) {
            Some((revision, _)) => self.rollout.rank(declared, revision) != Rank::Other,
            None => self.rollout.has_declared(declared),
        }
    }

    fn reason(&self, name: &ObjectName, last: &LastRun, rank: Rank) -> Decision {
        let Some((uid, stage)) = self.identify(name, last) else {
            return Decision::obsolete(last);
        };
        let same_primary = last.uid() == Some(&uid);
        let due = |at: Time, cause, counters| {
            let terms = RunTerms {
                uid: uid.clone(),
                stage,
                cause,
                counters,
                trigger_seen: self.triggers.sequence(name).unwrap_or(0),
            };
            Decision::Due(at.max(pacing::allowed_at(counters)), terms)
        };
        let has_let_go = stage == Stage::Terminating && self.has_let_go(name, last, same_primary);
        if has_let_go && !self.awaits_timer(last) {
            return Decision::Idle;
        }
        if let Some(held) = &last.claim {
            let mut counters = Some(held.claim.counters)
                .filter(|_| same_primary)
                .unwrap_or_default();
            let at = held.lapses_at + pacing::after_lapse(name, counters.failures);
            counters.failures = counters.failures.saturating_add(1);
            return due(at, Cause::Lapsed, counters);
        }
        let Some(receipt) = last.receipt.as_deref().filter(|_| same_primary) else {
            return due(Time(0), Cause::New, RunCounters::default());
        };
        if stage == Stage::Gone && receipt.stage != Stage::Gone {
            return due(Time(0), self.deletion_of(name), receipt.counters);
        }
        if stage == Stage::Gone && receipt.timer.is_none() {
            return Decision::obsolete(last);
        }
        let outdated = self
            .change(receipt, last)
            .or_else(|| self.revision(receipt, rank));
        let outdated = outdated
            .filter(|_| !has_let_go)
            .map(|cause| (Time(0), cause));
        let triggered = self
            .triggers
            .pending(name, receipt)
            .map(|it| (Time(0), Cause::Triggered(it.into())));
        let reasons = [outdated, triggered, timer(receipt)];
        match reasons.into_iter().flatten().min_by_key(|(at, _)| *at) {
            Some((at, cause)) => due(at, cause, receipt.counters),
            None => Decision::Idle,
        }
    }

    /// The primary that this key stands for, if there is one to run.
    pub fn identify(&self, name: &ObjectName, last: &LastRun) -> Option<(Uid, Stage)> {
        let Some(primary) = &self.declaration.primary else {
            return (*name == ObjectName::default()).then(|| ("".into(), Stage::Live));
        };
        let object = self.stores.of(&primary.type_key).get(name);
        match object.filter(|object| primary.filter.admits(object)) {
            Some(object) if object.terminating => Some((object.uid.clone(), Stage::Terminating)),
            Some(object) => Some((object.uid.clone(), Stage::Live)),
            None if primary.run_after_deletion => Some((last.uid()?.clone(), Stage::Gone)),
            None => None,
        }
    }

    /// Whether changes no longer wake a terminating primary. An operator that has no finalizer is
    /// told of the deletion mark once, or it would restore each child that the deletion removes.
    pub fn has_let_go(&self, name: &ObjectName, last: &LastRun, same_primary: bool) -> bool {
        let primary = self.declaration.primary.as_ref();
        let Some(primary) = primary.filter(|it| !it.run_while_terminating) else {
            return false;
        };
        match &primary.finalizer {
            Some(finalizer) => self
                .stores
                .of(&primary.type_key)
                .get(name)
                .is_some_and(|object| !object.holds(finalizer)),
            None => last.current_receipt().is_some_and(|receipt| {
                same_primary
                    && receipt.stage == Stage::Terminating
                    && receipt.outcome == Outcome::Succeeded
            }),
        }
    }

    /// Whether an operator that has no finalizer has asked to see the primary again.
    pub fn awaits_timer(&self, last: &LastRun) -> bool {
        self.declaration
            .primary
            .iter()
            .all(|primary| primary.finalizer.is_none())
            && last.current_receipt().is_some_and(|it| it.timer.is_some())
    }

    fn deletion_of(&self, name: &ObjectName) -> Cause {
        let primary = self.declaration.primary.as_ref();
        primary.map_or(Cause::New, |primary| Cause::Changed {
            type_key: primary.type_key.clone(),
            name: Some(name.clone()),
        })
    }

    /// The first query whose answer has changed, among those that wait for no barrier.
    fn change(&self, receipt: &Receipt, last: &LastRun) -> Option<Cause> {
        let pending: Vec<_> = last.pending_barriers(self.stores).collect();
        let is_ahead = |read: &Read| {
            pending
                .iter()
                .any(|it| it.concerns(&read.type_key, &read.query))
        };
        receipt.reads.iter().find_map(|read| {
            (self.digest_now(read) != read.digest && !is_ahead(read)).then(|| Cause::Changed {
                type_key: read.type_key.clone(),
                name: match &read.query {
                    Query::Get(name) => Some(name.clone()),
                    _ => self.entry(read).and_then(Entry::last_changed).cloned(),
                },
            })
        })
    }

    fn entry(&self, read: &Read) -> Option<&Entry> {
        self.readers.get(&read.type_key)?.entry(&read.query)
    }

    /// What the index would answer to a query of a stored receipt.
    pub fn digest_now(&self, read: &Read) -> Digest {
        let base = || self.stores.of(&read.type_key).base_digest();
        self.entry(read).map_or(UNDECLARED, |it| base() + it.sum)
    }

    pub fn revision(&self, receipt: &Receipt, rank: Rank) -> Option<Cause> {
        let author = self
            .rollout
            .rank(&self.declaration.revision, &receipt.revision);
        (rank == Rank::Current && author != Rank::Current).then_some(Cause::Revision)
    }
}

fn timer(receipt: &Receipt) -> Option<(Time, Cause)> {
    let cause = if receipt.outcome == Outcome::Succeeded || receipt.no_retry {
        Cause::Timer
    } else {
        Cause::Retry
    };
    Some((receipt.timer?, cause))
}
