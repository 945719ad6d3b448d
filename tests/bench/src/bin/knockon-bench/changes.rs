//! Making changes at a steady rate, and finding them in the journal.

use std::{collections::HashMap, time::Duration};

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use knockon_bench::journal::Entry;
use tokio::time::{Instant, sleep_until};

use crate::workload::{Input, Kind};

/// Enough that one slow answer delays no later write. A saturated server lowers the rate.
const WRITES_AT_ONCE: usize = 64;

/// One write.
pub struct Change {
    pub input: Input,
    pub checksum: String,
    /// When it started.
    pub at: u64,
    /// When it was answered.
    pub answered_at: u64,
}

/// Calls `change` for each input, `rate` times a second.
pub async fn paced<In, Out>(
    inputs: impl Iterator<Item = In>,
    rate: usize,
    change: impl AsyncFn(In) -> Result<Out>,
) -> Result<Vec<Out>> {
    let start = Instant::now();
    let due = stream::iter(inputs.enumerate()).then(async |(count, input)| {
        sleep_until(start + Duration::from_secs_f64(count as f64 / rate as f64)).await;
        input
    });
    let writes = due.map(|input| change(input));
    writes.buffer_unordered(WRITES_AT_ONCE).try_collect().await
}

/// The rate at which `changes` were really made.
pub fn rate_of(changes: &[Change]) -> f64 {
    let starts = || changes.iter().map(|change| change.at);
    let span = starts().max().unwrap_or(0) - starts().min().unwrap_or(0);
    changes.len().saturating_sub(1) as f64 * 1e6 / span as f64
}

/// When a reconcile first held each content.
#[derive(Default)]
pub struct Sightings(HashMap<(Input, String), u64>);

impl Sightings {
    pub fn add(&mut self, entry: &Entry) {
        for (kind, held) in Kind::BOTH
            .into_iter()
            .zip([&entry.config_map, &entry.secret])
        {
            let key = (Input::Read(kind, entry.primary), held.checksum.clone());
            self.0.entry(key).or_insert(held.at);
        }
    }

    /// For each change, the milliseconds until a reconcile held it or a later change to the same
    /// object. `None` while one has not been seen.
    pub fn latencies(&self, changes: &[Change]) -> Option<Vec<(Kind, f64)>> {
        let mut newest_first: Vec<_> = changes.iter().collect();
        newest_first.sort_by_key(|change| std::cmp::Reverse(change.at));
        let mut later = HashMap::new();
        let latencies = newest_first.into_iter().map(|change| {
            let own = self.0.get(&(change.input, change.checksum.clone()));
            let seen_at = *own.or(later.get(&change.input))?;
            later.insert(change.input, seen_at);
            let micros = seen_at.saturating_sub(change.at);
            Some((change.input.kind(), micros as f64 / 1e3))
        });
        latencies.collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_counts_as_seen_only_through_itself_or_a_later_one() {
        let change = |checksum: &str, at| Change {
            input: Input::Read(Kind::ConfigMap, 7),
            checksum: checksum.into(),
            at,
            answered_at: at,
        };
        let mut sightings = Sightings::default();
        sightings.add(&"1 app-7 5000 b 6000 s".parse().unwrap());
        sightings.add(&"1 app-7 8000 b 9000 t".parse().unwrap());

        let overtaken = [change("a", 1000), change("b", 2000)];
        let expected = [(Kind::ConfigMap, 3.0), (Kind::ConfigMap, 4.0)];
        assert_eq!(sightings.latencies(&overtaken).unwrap(), expected);
        let missed = [change("b", 2000), change("c", 3000)];
        assert_eq!(sightings.latencies(&missed), None);
    }
}
