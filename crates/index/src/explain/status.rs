//! What each primary last did and what it does now, for people who ask.

use knockon_core::{Cause, Change, Receipt, RunKey, Time};

use super::{Explainer, causes};
use crate::due::{decision::Decision, last_run::LastRun, rollout::Rank};

/// One primary.
#[derive(Debug)]
pub struct PrimaryStatus<'a> {
    /// What it does or waits for.
    pub phase: Phase,
    /// How many runs in a row have failed or never ended.
    pub failures: u32,
    /// Its last finished run.
    pub receipt: Option<&'a Receipt>,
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

pub(super) fn status<'a>(
    explainer: Explainer<'a>,
    key: &RunKey,
    now: Time,
) -> Option<PrimaryStatus<'a>> {
    let operator = explainer.state.operators.get(&key.operator)?;
    let (decider, never_ran) = (
        operator.decider(&explainer.state.stores)?,
        LastRun::default(),
    );
    let record = operator.runs.get(&key.primary);
    let last = record.unwrap_or(&never_ran);
    let (uid, _) = decider.identify(&key.primary, last)?;
    let object = operator
        .primary_type()
        .and_then(|it| explainer.state.stores.of(it).get(&key.primary));
    let phase = match decider.decision(&key.primary, last, Rank::Current) {
        _ if last.is_running(now) => Phase::Running,
        _ if !explainer.state.is_current() || !operator.can_decide(&explainer.state.stores) => {
            Phase::Blocked
        }
        _ if !operator.will_run(&explainer.state.stores, &key.primary) => Phase::Released,
        Decision::Obsolete(_) => return None,
        Decision::Idle => Phase::Idle,
        Decision::Due(at, mut terms) => {
            let provenance = causes::provenance(explainer, operator, key, &mut terms, now);
            Phase::Due {
                at,
                cause: terms.cause,
                change: causes::latest_change(explainer, &provenance.wakes),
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

        held_by: object
            .filter(|it| it.terminating)
            .map(|it| it.relations.finalizers()),
    })
}
