//! What each primary last did and what it does now, for people who ask.

use std::sync::Arc;

use knockon_core::{
    Cause, Change, Object, ObjectName, Read, Receipt, RunKey, Stage, Time, TypeKey,
};

use crate::{
    Index,
    operator::Operator,
    recorder::Provenance,
    rollout::Rank,
    store::Stores,
    verdict::{LastRun, Verdict},
};

/// One primary.
#[derive(Debug)]
pub struct PrimaryStatus<'a> {
    /// What it does or waits for.
    pub phase: Phase,
    /// How many runs in a row have failed or never ended.
    pub failures: u32,
    /// Its last finished run.
    pub receipt: Option<&'a Receipt>,
    /// The sequence number of its claim or receipt; 0 if it has none.
    pub sequence: u64,
    /// The finalizers that hold it, if it is terminating.
    pub held_by: Option<&'a [String]>,
}

/// Why an operator finds no object of some name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Absence {
    /// There is none.
    Absent,
    /// There is one, without the declared labels.
    FilteredOut,
    /// There is none with the declared labels, and the index holds no others.
    AbsentOrFilteredOut,
    /// The type is not synced.
    Unknown,
}

/// What a primary does or waits for.
#[derive(Debug, PartialEq, Eq)]
pub enum Phase {
    /// Only a change will wake it.
    Idle,
    /// A claim is in force.
    Running,
    /// It may run from a time on, which may have passed.
    Due {
        /// That time.
        at: Time,
        /// Why it will run.
        cause: Cause,
        /// The latest change behind that, if it is known.
        change: Option<Box<Change>>,
    },
    /// Its operator's types are not all synced.
    Blocked,
    /// It is terminating, and its operator has let go.
    Released,
}

/// As much of a [`PrimaryStatus`] as is cheap to tell of every primary.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PrimarySummary {
    /// A claim is in force.
    pub running: bool,
    /// It waits for a replica.
    pub due: bool,
}

impl LastRun {
    pub(crate) fn is_running(&self, now: Time) -> bool {
        self.claim.as_deref().is_some_and(|(_, lapse)| now < *lapse)
    }

    pub(crate) fn failures(&self, now: Time) -> u32 {
        match (self.claim.as_deref(), &self.receipt) {
            (Some((claim, lapse)), _) => claim
                .counters
                .failures
                .saturating_add((*lapse <= now).into()),
            (None, receipt) => receipt.as_ref().map_or(0, |it| it.counters.failures),
        }
    }
}

impl Operator {
    /// Whether this name stands for a primary that a change can still wake.
    pub(crate) fn can_wake(&self, stores: &Stores, name: &ObjectName) -> bool {
        let never_ran = LastRun::default();
        let last = self.runs.get(name).unwrap_or(&never_ran);
        self.judge(stores).is_some_and(|judge| {
            judge.identify(name, last).is_some_and(|(uid, stage)| {
                stage != Stage::Terminating
                    || !judge.has_let_go(name, last, last.uid() == Some(&uid))
            })
        })
    }

    /// Whether it stands for a primary that may run again, for a change or on a timer.
    pub(crate) fn will_run(&self, stores: &Stores, name: &ObjectName) -> bool {
        self.can_wake(stores, name)
            || matches!(self.verdict(stores, name, Rank::Current), Verdict::Due(..))
    }
}

impl Index {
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

    /// One of [`Index::primaries`].
    pub fn glance(&self, key: &RunKey, now: Time) -> PrimarySummary {
        let operator = self.operators.get(&key.operator);
        let last = operator.and_then(|it| it.runs.get(&key.primary));
        PrimarySummary {
            running: last.is_some_and(|last| last.is_running(now)),
            due: operator.is_some_and(|it| it.schedule.due_since(&key.primary).is_some()),
        }
    }

    /// `None` unless the key stands for a primary.
    pub fn standing(&self, key: &RunKey, now: Time) -> Option<PrimaryStatus<'_>> {
        let operator = self.operators.get(&key.operator)?;
        let (judge, never_ran) = (operator.judge(&self.stores)?, LastRun::default());
        let record = operator.runs.get(&key.primary);
        let last = record.unwrap_or(&never_ran);
        let (uid, _) = judge.identify(&key.primary, last)?;
        let object = operator
            .primary_type()
            .and_then(|it| self.stores.of(it).get(&key.primary));
        let phase = match judge.verdict(&key.primary, last, Rank::Current) {
            _ if last.is_running(now) => Phase::Running,
            _ if !self.is_current() || !operator.can_judge(&self.stores) => Phase::Blocked,
            _ if !operator.will_run(&self.stores, &key.primary) => Phase::Released,
            Verdict::Obsolete(_) => return None,
            Verdict::Idle => Phase::Idle,
            Verdict::Due(at, mut terms) => {
                let provenance = Provenance::of(self, operator, key, &mut terms, now);
                Phase::Due {
                    at,
                    cause: terms.cause,
                    change: provenance.change(self),
                }
            }
        };
        let own = record.filter(|record| record.uid() == Some(&uid));
        Some(PrimaryStatus {
            phase,
            failures: own.map_or(0, |own| own.failures(now)),
            receipt: own
                .and_then(|own| own.receipt.as_deref())
                .filter(|it| it.uid == uid),
            sequence: last.sequence,
            held_by: object.filter(|it| it.terminating).map(|it| &*it.finalizers),
        })
    }

    /// Whether the index can speak for one of an operator's types.
    pub fn is_synced(&self, operator: &str, type_key: &TypeKey) -> bool {
        self.operators
            .get(operator)
            .is_some_and(|it| it.is_served_by(&self.stores, type_key))
    }

    /// What it means that an operator does not find this name.
    pub fn absence(&self, operator: &str, type_key: &TypeKey, name: &ObjectName) -> Absence {
        let mut filters = self
            .view(operator, type_key)
            .into_iter()
            .flat_map(|it| &it.filters);
        if !self.is_synced(operator, type_key) {
            Absence::Unknown
        } else if self.stores.of(type_key).get(name).is_some() {
            Absence::FilteredOut
        } else if filters.any(|it| it.selector.is_empty() && it.covers(name)) {
            Absence::Absent
        } else {
            Absence::AbsentOrFilteredOut
        }
    }

    /// What one of an operator's queries finds now; `None` if it is outside the declaration.
    pub fn found_by(&self, operator: &str, read: &Read) -> Option<Vec<Arc<Object>>> {
        let view = self.view(operator, &read.type_key)?;
        let store = self.stores.of(&read.type_key);
        view.permits(&read.query)
            .then(|| store.select(view, &read.query))
    }
}
