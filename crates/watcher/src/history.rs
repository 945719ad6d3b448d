//! Sizes history to a small part of the storage that STATE leaves free.

use std::{convert::Infallible, time::Duration};

use knockon_bus::{
    Bus,
    history::{self, Bounds},
};
use knockon_core::describe;
use tokio::time::{Instant, sleep};

use crate::budget::StorageBudget;

const MIB: u64 = 1 << 20;
/// History gets at most the free storage divided by this.
const SHARE: u64 = 16;
const LOOK_INTERVAL: Duration = Duration::from_millis(500);
/// Streams that were deleted are noticed within this time.
const CHECK_INTERVAL: Duration = Duration::from_secs(3);

/// The flags that bound history.
#[derive(Clone, Debug, clap::Args)]
#[group(id = "history")]
pub(crate) struct Options {
    /// How much of NATS's storage `knockon history` may take; 0 turns it off and deletes it
    #[arg(long, env = "KNOCKON_HISTORY_MIB", value_name = "N", default_value = "32", value_parser = clap::value_parser!(u64).range(..=1024))]
    history_mib: u64,

    /// How long `knockon history` remembers a run
    #[arg(long, env = "KNOCKON_HISTORY_AGE", value_name = "DURATION", default_value = "7d", value_parser = parse_age)]
    history_age: Duration,
}

fn parse_age(text: &str) -> Result<Duration, String> {
    let age = humantime::parse_duration(text).map_err(|error| error.to_string())?;
    let allowed = Duration::from_secs(1)..=Duration::from_hours(24 * 3650);
    let is_allowed = allowed.contains(&age);
    is_allowed
        .then_some(age)
        .ok_or("use from 1s to 3650d".into())
}

/// A power of two where storage is short, so that the streams are seldom resized.
fn allowance(wanted: u64, free: u64) -> u64 {
    let affordable = (free / SHARE).checked_ilog2().map_or(0, |log| 1 << log);
    if affordable < MIB {
        0
    } else {
        wanted.min(affordable)
    }
}

/// Keeps history's streams at the size that they may have.
pub(crate) async fn keep(bus: &Bus, budget: &StorageBudget, options: &Options) -> Infallible {
    // NATS may come back wiped, and runs go unrecorded until the streams are there again. So a lost
    // connection leaves no check to wait for its timeout or its interval.
    let mut losses = bus.losses();
    loop {
        tokio::select! {
            never = check_regularly(bus, budget, options) => match never {},
            Ok(()) = losses.changed() => {}
        }
    }
}

async fn check_regularly(bus: &Bus, budget: &StorageBudget, options: &Options) -> Infallible {
    let wanted = options.history_mib * MIB;
    let (mut last_bytes, mut last_error, mut next_check) = (wanted, None, Instant::now());
    loop {
        budget.measured().await;
        if let Some(bytes) = budget.free_on_disk().map(|free| allowance(wanted, free))
            && (bytes != last_bytes || next_check <= Instant::now())
        {
            if bytes < last_bytes {
                let mib = bytes / MIB;
                tracing::warn!(mib, "history shrinks, to leave NATS's storage to STATE");
            }
            let age = options.history_age;
            let resized = history::resize(bus, Bounds { bytes, age }).await;
            let error = resized.err().map(|it| describe(&it));
            if error.is_some() && error != last_error {
                tracing::warn!(error, "history may not be recorded");
            }
            (last_bytes, last_error, next_check) = (bytes, error, Instant::now() + CHECK_INTERVAL);
        }
        sleep(LOOK_INTERVAL).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn history_shrinks_to_nothing_as_storage_runs_out() {
        let free = [u64::MAX / MIB, 1024, 768, 100, 16, 15, 0];
        let allowed = free.map(|it| allowance(48 * MIB, it * MIB) / MIB);
        assert_eq!(allowed, [48, 48, 32, 4, 1, 0, 0]);
        assert_eq!(allowance(0, u64::MAX), 0);
    }
}
