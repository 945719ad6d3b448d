//! How soon a primary may run again.

use std::time::Duration;

use knockon_core::{Digest, ObjectName, RunCounters, Time};

const FIRST_BACKOFF: Duration = Duration::from_millis(250);
const LONGEST_BACKOFF: Duration = Duration::from_mins(5);

/// A rested primary may run this many times in a row, and then once per interval.
pub(crate) const BURST: u32 = 50;
pub(crate) const INTERVAL: Duration = Duration::from_millis(250);

/// The delay after `setbacks` in a row; none after none.
pub(crate) fn backoff(setbacks: u32) -> Duration {
    setbacks.checked_sub(1).map_or(Duration::ZERO, |doublings| {
        FIRST_BACKOFF
            .saturating_mul(2_u32.saturating_pow(doublings))
            .min(LONGEST_BACKOFF)
    })
}

/// The delay after a lapsed claim. Runs that die with one process lapse together, so their delays
/// differ, or the one that kills it would take the others down every time.
pub(crate) fn after_lapse(primary: &ObjectName, earlier_failures: u32) -> Duration {
    let name = Digest::of(&*primary.namespace).text(&primary.name);
    let share = name.number(earlier_failures.into()).0.to_le_bytes()[0];
    let backoff = backoff(earlier_failures.saturating_mul(2));
    backoff / 2 + backoff * share.into() / 512
}

/// When the rate limit next allows a run.
pub(crate) fn allowed_at(counters: RunCounters) -> Time {
    counters.rested_at.before(INTERVAL * (BURST - 1))
}

/// Charges one run to the rate limit.
pub(crate) fn charge(counters: RunCounters, now: Time) -> RunCounters {
    RunCounters {
        rested_at: counters.rested_at.max(now) + INTERVAL,
        ..counters
    }
}
