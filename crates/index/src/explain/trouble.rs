//! The one definition of trouble, which the status, the commands and the metrics all report.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
    time::Duration,
};

use knockon_core::{ObjectName, Outcome, Receipt, RunKey, Stage, Time, Wake};

use super::{Explainer, fights::FIGHT_OVER_AFTER};
use crate::due::{last_run::LastRun, operator::Operator};

/// A change that has waited this long for its run is late.
pub const LONGEST_WAIT: Duration = Duration::from_secs(10);
pub(crate) const LONGEST_CLEANUP: Duration = Duration::from_mins(5);
/// No cascade that settles needs this many runs of one primary.
pub(crate) const LONGEST_STREAK: u32 = 100;
const SHORTEST_REST: Duration = Duration::from_secs(1);

/// What can be wrong with an operator, gravest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Trouble {
    /// Its declaration has a fault.
    Invalid,
    /// Changes no longer reach the index.
    Stale,
    /// A type may not be listed or watched.
    Forbidden,
    /// A type cannot be followed for another reason.
    Failing,
    /// A type has yet to be listed.
    Syncing,
    /// Primaries wait, and no replica is connected.
    NoReplica,
    /// No connected replica has the declared revision.
    OtherRevision,
    /// A primary has waited long for a free replica, or a change for a slow run to end.
    Backlog,
    /// A primary's last run failed or never ended.
    RunsFailing,
    /// A primary has met several conflicts in a row.
    Conflicts,
    /// Primaries keep overwriting each other's changes.
    Fight,
    /// A primary runs and runs.
    Restless,
    /// A terminating primary has been with its operator for long.
    SlowCleanup,
}

/// An operator's troubles, each with the number of primaries that it affects, or 1 if it is the
/// whole operator's.
pub type Troubles = BTreeMap<Trouble, usize>;

impl Trouble {
    /// Every kind.
    pub const ALL: [Self; 13] = [
        Self::Invalid,
        Self::Stale,
        Self::Forbidden,
        Self::Failing,
        Self::Syncing,
        Self::NoReplica,
        Self::OtherRevision,
        Self::Backlog,
        Self::RunsFailing,
        Self::Conflicts,
        Self::Fight,
        Self::Restless,
        Self::SlowCleanup,
    ];

    /// Its name in conditions and metrics.
    pub fn reason(self) -> String {
        format!("{self:?}")
    }

    /// Whether it makes the operator's Ready condition false.
    pub fn stops_runs(self) -> bool {
        self <= Self::Syncing
    }

    /// What it means, in words that fit one primary or many and that name none.
    pub fn meaning(self) -> &'static str {
        match self {
            Self::Invalid => "The declaration is invalid",
            Self::Stale => "Changes no longer reach the index",
            Self::Forbidden => "An input may not be read",
            Self::Failing => "An input cannot be followed",
            Self::Syncing => "An input is being listed",
            Self::NoReplica => "Work is waiting, and no replica is connected",
            Self::OtherRevision => "No replica has the declared revision",
            Self::Backlog => {
                "Work has waited over 10s for a free replica, or for a slow run to end"
            }
            Self::RunsFailing => "Runs fail, or never end",
            Self::Conflicts => "Writes keep meeting conflicts",
            Self::Fight => "Operators keep overwriting each other's changes",
            Self::Restless => {
                "Runs follow each other without rest: they ask for it, or someone undoes their writes"
            }
            Self::SlowCleanup => "A cleanup has waited over 5m",
        }
    }
}

/// How many runs a primary has had without rest, if it rests until `time`.
pub(crate) fn streak_at(operator: &Operator, name: &ObjectName, time: Time) -> u32 {
    let Some(last) = operator.runs.get(name) else {
        return 0;
    };
    let has_rested = |it: &Receipt| time.since(it.ended_at) >= rest_after(operator, it, name);
    match last.author() {
        Some((_, counters)) if !last.current_receipt().is_some_and(has_rested) => {
            counters.streak.min(LONGEST_STREAK)
        }
        _ => 0,
    }
}

/// A run that has undone someone's change may be in a fight with a slow controller.
fn rest_after(operator: &Operator, receipt: &Receipt, name: &ObjectName) -> Duration {
    let mut replies = receipt.writes.iter().filter(|it| it.in_reply);
    if replies.any(|it| Some(&it.key.type_key) != operator.primary_type() || it.key.name != *name) {
        FIGHT_OVER_AFTER
    } else {
        SHORTEST_REST
    }
}

pub(super) fn of_all(explainer: Explainer<'_>, now: Time) -> BTreeMap<Arc<str>, Troubles> {
    let fights = explainer.fights(now);
    let mut all = BTreeMap::new();
    for (name, operator) in explainer
        .state
        .operators
        .iter()
        .filter(|it| it.1.declared.is_some())
    {
        let mut troubles: Troubles = explainer
            .operator_trouble(name)
            .map(|it| (it, 1))
            .into_iter()
            .collect();
        let unsettled = operator
            .runs
            .iter()
            .filter(|(_, last)| !has_ended_well(last));
        let suspects = unsettled
            .map(|(primary, _)| primary)
            .chain(operator.schedule.due());
        for primary in suspects.collect::<HashSet<_>>() {
            let key = RunKey {
                operator: name.clone(),
                primary: primary.clone(),
            };
            for trouble in of_primary(explainer, operator, &key, now) {
                *troubles.entry(trouble).or_default() += 1;
            }
        }
        let writers = fights.iter().flat_map(|fight| &fight.writers);
        let fighting = writers.filter(|writer| writer.operator == *name).count();
        troubles.extend((fighting > 0).then_some((Trouble::Fight, fighting)));
        all.insert(name.clone(), troubles);
    }
    all
}

/// If so, [`of_primary`] finds no trouble unless the primary is due. That spares it most primaries.
fn has_ended_well(last: &LastRun) -> bool {
    last.current_receipt()
        .is_some_and(|Receipt { counters, .. }| {
            counters.failures == 0
                && counters.streak < LONGEST_STREAK
                && counters.terminating_since.is_none()
        })
}

pub(super) fn of_primary(
    explainer: Explainer<'_>,
    operator: &Operator,
    key: &RunKey,
    now: Time,
) -> impl Iterator<Item = Trouble> + use<> {
    let name = &key.primary;
    let last = operator.runs.get(name);
    let is_late = |since: Time| now.since(since) >= LONGEST_WAIT;
    let is_kept_waiting = |wake: &Arc<Wake>| {
        let writer = explainer.writer_of(&wake.change).map(|it| &it.run.primary);
        is_late(wake.applied_at) && writer != Some(name)
    };
    let waits = if last.is_some_and(|last| last.is_running(now)) {
        explainer.history.wakes.of(key).iter().any(is_kept_waiting)
    } else {
        operator.schedule.due_since(name).is_some_and(is_late)
    };
    let waiting = match operator.rollout.present[..] {
        [] => Trouble::NoReplica,
        _ => Trouble::Backlog,
    };

    let failures = last.map_or(0, |last| last.failures(now));
    // A run that never ended adds to the count, and leaves the receipt of the run before it.
    let receipt = last.and_then(|last| last.receipt.as_deref());
    let conflicted = receipt.is_some_and(|it| {
        matches!(it.outcome, Outcome::Conflicted(_)) && it.counters.failures == failures
    });
    let cleanup = last.and_then(|last| last.author()?.1.terminating_since);
    let slow_cleanup = cleanup.is_some_and(|since| now.since(since) >= LONGEST_CLEANUP)
        && receipt.is_none_or(|it| it.stage != Stage::Gone);
    let troubles = [
        (waiting, waits),
        (Trouble::RunsFailing, failures > 0 && !conflicted),
        // One conflict only means that the run's view was a moment old.
        (Trouble::Conflicts, failures > 1 && conflicted),
        (
            Trouble::Restless,
            streak_at(operator, name, now) >= LONGEST_STREAK,
        ),
        (Trouble::SlowCleanup, slow_cleanup),
    ];
    // A record can outlast the operator's part in its primary, and a paused one is meant to wait.
    let stores = &explainer.state.stores;
    let matters = troubles.iter().any(|it| it.1)
        && operator.will_run(stores, name)
        && !operator.is_paused(stores, name);
    troubles
        .into_iter()
        .filter_map(move |(trouble, holds)| (holds && matters).then_some(trouble))
}
