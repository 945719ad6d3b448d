//! What the index tells people: commands, statuses and metrics. No decision depends on it.

pub(crate) mod causes;
pub(crate) mod fights;
mod impact;
mod report;
mod status;
pub(crate) mod trouble;
pub(crate) mod wakes;
pub(crate) mod writers;

use std::{collections::BTreeMap, sync::Arc};

use knockon_core::{
    Change, Object, ObjectKey, ObjectName, Read, RunKey, Selector, Time, TypeKey, Written,
};

pub use self::{
    fights::Fight,
    impact::Impact,
    report::{Readiness, Report},
    status::{Absence, Phase, PrimaryStatus, PrimarySummary},
    trouble::{LONGEST_WAIT, Trouble, Troubles},
    writers::Writer,
};
use self::{
    fights::FightDetector,
    wakes::Wakes,
    writers::{WriteKeys, Writers},
};
use crate::due::last_run::LastRun;
use crate::due::{State, readers::Readers, rollout::Rank};

/// What explaining needs to remember beyond the last record of each subject.
#[derive(Default)]
pub(crate) struct History {
    pub wakes: Wakes,
    pub fights: FightDetector,
    writers: Writers,
}

impl History {
    /// Notes the writes that a claim or receipt reports.
    pub fn learn(&mut self, run: &RunKey, writes: &[Written], now: Time) {
        for contested in self.writers.learn(run, writes) {
            self.fights.open(contested, now);
        }
    }
}

/// Counts of one operator's primaries.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Workload {
    /// Those that have a claim or a receipt.
    pub primaries: usize,
    /// Those that may run now and have not been claimed.
    pub due: usize,
    /// Since when the longest of those has waited.
    pub oldest_due: Option<Time>,
    /// The distinct queries in their receipts.
    pub queries: usize,
}

/// Answers questions about an [`Index`](crate::Index), which it borrows.
#[derive(Clone, Copy)]
pub struct Explainer<'a> {
    pub(crate) state: &'a State,
    pub(crate) history: &'a History,
}

impl<'a> Explainer<'a> {
    /// Why no change of a declaration reaches the index, unless they do or are being listed.
    pub fn outage(self) -> Option<String> {
        report::outage(self)
    }

    /// Every declaration's state; none until the index knows them.
    pub fn reports(self) -> impl Iterator<Item = Report> {
        self.state
            .operators
            .keys()
            .filter_map(move |name| self.report(name))
    }

    /// One declaration's state, if it exists and the index knows them all.
    pub fn report(self, operator: &str) -> Option<Report> {
        report::report(self, operator)
    }

    /// Whether one of [`State::primaries`] is running or due.
    pub fn summary(self, key: &RunKey, now: Time) -> PrimarySummary {
        let operator = self.state.operators.get(&key.operator);
        let last = operator.and_then(|it| it.runs.get(&key.primary));
        PrimarySummary {
            running: last.is_some_and(|last| last.is_running(now)),
            due: operator.is_some_and(|it| it.schedule.due_since(&key.primary).is_some()),
        }
    }

    /// `None` unless the key stands for a primary.
    pub fn status(self, key: &RunKey, now: Time) -> Option<PrimaryStatus<'a>> {
        status::status(self, key, now)
    }

    /// What it means that an operator does not find this name.
    pub fn absence(self, operator: &str, type_key: &TypeKey, name: &ObjectName) -> Absence {
        let mut filters = self
            .state
            .view(operator, type_key)
            .into_iter()
            .flat_map(|it| &it.filters);
        if !self.state.is_synced(operator, type_key) {
            Absence::Unknown
        } else if self.state.stores.of(type_key).get(name).is_some() {
            Absence::FilteredOut
        } else if filters.any(|it| it.selector.is_empty() && it.covers(name)) {
            Absence::Absent
        } else {
            Absence::AbsentOrFilteredOut
        }
    }

    /// Whether the index holds the object, and its labels match or are unknown.
    pub fn may_match(self, key: &ObjectKey, selector: &Selector) -> bool {
        let object = self.state.stores.of(&key.type_key).get(&key.name);
        object.is_some_and(|it| it.opaque || selector.matches(&it.labels))
    }

    /// What one of an operator's queries finds now; `None` if it is outside the declaration.
    pub fn found_by(self, operator: &str, read: &Read) -> Option<Vec<Arc<Object>>> {
        let view = self.state.view(operator, &read.type_key)?;
        let store = self.state.stores.of(&read.type_key);
        view.permits(&read.query)
            .then(|| store.select(view, &read.query))
    }

    /// The impact of a change that makes an object like `proposed`. Without that, it keeps its
    /// labels, owners and references, or is created with none.
    pub fn impact(self, name: &str, key: &ObjectKey, proposed: Option<&Object>) -> Impact {
        impact::impact(self, name, key, proposed)
    }

    /// The run that made a change, if it is among the last several thousand writes reported.
    pub fn writer_of(self, change: &Change) -> Option<&'a Writer> {
        self.history.writers.of(WriteKeys::of(change))
    }

    /// The fights under way, sorted by object.
    pub fn fights(self, now: Time) -> Vec<Fight> {
        self.history.fights.fights(&self.history.writers, now)
    }

    /// Each declared operator's troubles. It visits every primary.
    pub fn troubles(self, now: Time) -> BTreeMap<Arc<str>, Troubles> {
        trouble::of_all(self, now)
    }

    /// What holds up all of an operator's primaries.
    pub fn operator_trouble(self, name: &str) -> Option<Trouble> {
        let operator = self.state.operators.get(name)?;
        let others_only = operator.audience() == Rank::Other && operator.own_pause().is_none();
        self.report(name)?
            .trouble()
            .or(others_only.then_some(Trouble::OtherRevision))
    }

    /// What is wrong with one primary, apart from its operator's trouble and from fights.
    pub fn primary_troubles(self, key: &RunKey, now: Time) -> Vec<Trouble> {
        let operator = self.state.operators.get(&key.operator).into_iter();
        operator
            .flat_map(|it| trouble::of_primary(self, it, key, now))
            .collect()
    }

    /// A trouble of this operator in words.
    pub fn describe(self, name: &str, trouble: Trouble) -> String {
        let particular = || match trouble {
            Trouble::OtherRevision => {
                let operator = self.state.operators.get(name)?;
                Some(operator.rollout.mismatch(&operator.declaration()?.revision))
            }
            _ if trouble.stops_runs() => Some(self.report(name)?.message()),
            _ => None,
        };
        particular().unwrap_or_else(|| trouble.meaning().to_owned())
    }

    /// Each declared operator's workload. It visits every primary.
    pub fn workloads(self) -> impl Iterator<Item = (&'a Arc<str>, Workload)> {
        let declared = self
            .state
            .operators
            .iter()
            .filter(|it| it.1.declared.is_some());
        declared.map(|(name, operator)| {
            let workload = Workload {
                primaries: operator.runs.values().filter_map(LastRun::uid).count(),
                due: operator.schedule.waits().count(),
                oldest_due: operator.schedule.waits().min(),
                queries: operator.readers.values().map(Readers::count).sum(),
            };
            (name, workload)
        })
    }

    /// How many objects of each type the index holds.
    pub fn sizes(self) -> impl Iterator<Item = (&'a TypeKey, u64)> {
        let stores = self.state.stores.by_type.iter();
        stores.map(|(type_key, store)| (type_key, store.count()))
    }
}
