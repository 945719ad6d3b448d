//! Which primaries are due, and in which order they are offered.

pub(crate) mod builds;
pub(crate) mod decision;
pub(crate) mod last_run;
pub(crate) mod operator;
pub(crate) mod pacing;
pub(crate) mod pauses;
pub(crate) mod previous;
pub(crate) mod readers;
pub(crate) mod repairs;
pub(crate) mod rollout;
pub(crate) mod schedule;
pub(crate) mod triggers;

use std::{collections::BTreeMap, sync::Arc};

use knockon_core::{
    Declaration, Object, ObjectName, Query, Revision, RunKey, Stage, Time, TypeKey, View,
};

use self::{
    decision::{Decision, RunTerms},
    last_run::LastRun,
    operator::Operator,
    rollout::Rank,
};
use crate::store::Stores;

/// The part of an [`Index`](crate::Index) that decisions depend on.
#[derive(Default)]
pub struct State {
    pub(crate) stores: Stores,
    pub(crate) operators: BTreeMap<Arc<str>, Operator>,
    pub(crate) applied: u64,
    pub(crate) replayed: bool,
    /// The types whose watcher repeats a checkpoint that has not arrived, and when it last did.
    pub(crate) lack_checkpoint: BTreeMap<TypeKey, Time>,
}

/// What the indexer should do on the bus. Any task may be lost or repeated.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Task {
    /// Have the primary handed to a replica.
    Offer(RunKey),
    /// Remove the primary's record, if it still has this sequence number.
    Discard(RunKey, u64),
    /// The same for its trigger.
    DiscardTrigger(RunKey, u64),
}

impl State {
    /// The sequence number of the last record applied.
    pub fn applied(&self) -> u64 {
        self.applied
    }

    /// Whether the replay is over and the declarations are synced. Nothing runs otherwise.
    pub fn is_current(&self) -> bool {
        self.replayed && self.stores.of(&TypeKey::declarations()).is_synced()
    }

    /// Whether it has all declarations, although they may be stale.
    pub fn knows_operators(&self) -> bool {
        self.replayed && self.stores.of(&TypeKey::declarations()).is_complete()
    }

    /// The name of each operator that has a valid declaration.
    pub fn operators(&self) -> impl Iterator<Item = &Arc<str>> {
        let operators = self.operators.iter();
        operators.filter_map(|(name, operator)| operator.declaration().map(|_| name))
    }

    /// An operator's primaries, sorted.
    pub fn primaries(&self, operator: &str) -> impl Iterator<Item = ObjectName> {
        let primary = self.declaration(operator).map(|it| it.primary.as_ref());
        let singleton = matches!(primary, Some(None)).then(ObjectName::default);
        let objects = primary.flatten().into_iter().flat_map(|primary| {
            let objects = self.stores.of(&primary.type_key).objects();
            objects.filter(|object| primary.filter.admits(object))
        });
        objects.map(|object| object.name.clone()).chain(singleton)
    }

    /// An operator's declaration, if it has a valid one.
    pub fn declaration(&self, operator: &str) -> Option<&Declaration> {
        self.operators.get(operator)?.declaration()
    }

    /// Whether the index is up to date on one of an operator's types.
    pub fn is_synced(&self, operator: &str, type_key: &TypeKey) -> bool {
        self.operators
            .get(operator)
            .is_some_and(|it| it.is_served_by(&self.stores, type_key))
    }

    /// Whether the key stands for a primary that a trigger can make run; `None` if the index does not
    /// find one and is not up to date.
    pub fn has_primary(&self, key: &RunKey) -> Option<bool> {
        let operator = self.operators.get(&key.operator);
        let found = operator.is_some_and(|it| it.will_run(&self.stores, &key.primary));
        let is_synced = operator
            .and_then(Operator::primary_type)
            .is_none_or(|it| self.is_synced(&key.operator, it));
        (found || (self.is_current() && is_synced)).then_some(found)
    }

    /// Answers a query outside any run; `None` unless it is declared and its type is synced.
    pub fn look(&self, operator: &str, of: &TypeKey, query: &Query) -> Option<Vec<Arc<Object>>> {
        let view = self.view(operator, of).filter(|it| it.permits(query))?;
        let store = self.stores.of(of);
        let is_withheld = store.checkpoint().sensitive && view.selects_by_body(query);
        (self.is_current() && self.is_synced(operator, of) && !is_withheld)
            .then(|| store.select(view, query))
    }

    /// How often a primary has been offered since it became due.
    pub fn times_offered(&self, key: &RunKey) -> u32 {
        let operator = self.operators.get(&key.operator);
        operator.map_or(0, |it| it.schedule.times_offered(&key.primary))
    }

    /// Whether the primary's record is a claim. For a primary that is due, that claim has lapsed.
    pub fn is_claimed(&self, key: &RunKey) -> bool {
        let operator = self.operators.get(&key.operator);
        let last = operator.and_then(|it| it.runs.get(&key.primary));
        last.is_some_and(|it| it.claim.is_some())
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

    /// The terms of a run by a replica of `revision`, if the primary is due for it.
    pub(crate) fn terms_for(
        &self,
        key: &RunKey,
        revision: &Revision,
        now: Time,
    ) -> Option<RunTerms> {
        let operator = self.operators.get(&key.operator)?;
        let rank = operator.rank(revision);
        let mut terms = self.terms(operator, key, rank, now)?;
        let last = operator.runs.get(&key.primary);
        if last.is_some_and(|last| self.may_lack_declaration_of(operator, last))
            || operator.must_yield(&key.primary, revision)
        {
            return None;
        }
        terms.counters.by_other_revision = rank == Rank::Other;
        if terms.stage == Stage::Terminating {
            terms.counters.terminating_since.get_or_insert(now);
        }
        Some(terms)
    }

    fn terms(&self, of: &Operator, key: &RunKey, rank: Rank, now: Time) -> Option<RunTerms> {
        if !self.is_current() || !of.can_decide(&self.stores) {
            return None;
        }
        match of.decision(&self.stores, &key.primary, rank) {
            Decision::Due(at, terms) if at <= now && !of.is_paused(&self.stores, &key.primary) => {
                Some(terms)
            }
            _ => None,
        }
    }

    /// Whether the last run may have begun under a later declaration than the one held. A reader
    /// that lags can meet the run first, as STATE keeps only the declaration's last change.
    fn may_lack_declaration_of(&self, operator: &Operator, last: &LastRun) -> bool {
        last.sequence > self.stores.of(&TypeKey::declarations()).agreed_at()
            && last.author().is_some_and(|(revision, counters)| {
                !counters.by_other_revision && operator.rank(revision) == Rank::Other
            })
    }

    /// The types whose objects differ from what their watcher says it published.
    pub(crate) fn damaged(&self) -> impl Iterator<Item = &TypeKey> {
        let stores = self.stores.by_type.iter();
        stores.filter_map(|(type_key, store)| store.is_damaged().then_some(type_key))
    }

    pub(crate) fn view(&self, operator: &str, type_key: &TypeKey) -> Option<&Arc<View>> {
        Some(&self.operators.get(operator)?.readers.get(type_key)?.view)
    }
}
