//! Keeping the runs that matter apart from those that would push them out.

use std::{collections::HashMap, time::Duration};

use knockon_core::{Cause, Digest, Outcome, PastRun, Time};

/// A primary's share of the main lane, in units of about what a small run takes to store.
const BURST: u32 = 300;
/// How long it takes to earn one unit.
const REFILL: Duration = Duration::from_mins(2);
const WRITES_PER_UNIT: usize = 8;
const ERROR_BYTES_PER_UNIT: usize = 512;

/// A part of history with its own limit in bytes, at which it drops its oldest runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    /// The runs that mattered.
    Main,
    /// Idle runs, and those beyond a primary's share.
    Routine,
}

/// Chooses each run's lane, by a token bucket for each primary.
#[derive(Default)]
pub struct Sorter {
    /// When each bucket will be full again.
    full_at: HashMap<Digest, Time>,
    next_sweep: Time,
}

impl Sorter {
    /// The lane of a run that has just ended.
    pub fn sort(&mut self, run: &PastRun) -> Lane {
        if run.is_idle() {
            return Lane::Routine;
        }
        let now = run.ended_at;
        if self.next_sweep <= now {
            self.full_at.retain(|_, at| *at > now);
            self.next_sweep = now + REFILL;
        }
        let full_at = self.full_at.entry(bucket(run)).or_default();
        let later = now.max(*full_at) + REFILL * cost(run);
        if later.since(now) > REFILL * BURST {
            return Lane::Routine;
        }
        *full_at = later;
        Lane::Main
    }
}

/// Timers and retries have a bucket of their own, so that they leave room for the runs of changes.
fn bucket(run: &PastRun) -> Digest {
    Digest::of(&*run.key.operator)
        .text(&run.key.primary.namespace)
        .text(&run.key.primary.name)
        .number(matches!(run.cause, Cause::Timer | Cause::Retry).into())
}

fn cost(run: &PastRun) -> u32 {
    let error = match &run.outcome {
        Outcome::Succeeded => 0,
        Outcome::Conflicted(error) | Outcome::Failed(error) => error.len(),
    };
    let units = 1 + run.writes.len() / WRITES_PER_UNIT + error / ERROR_BYTES_PER_UNIT;
    u32::try_from(units).map_or(BURST, |it| it.min(BURST))
}
