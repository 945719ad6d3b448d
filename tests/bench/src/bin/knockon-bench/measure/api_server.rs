//! The API server's CPU time for a change that wakes nobody.
//!
//! Handling a write costs it many times what all the watches do, and varies by more than they differ.
//! So these changes go straight into etcd, as another API server's would, and it only serves them.
//!
//! A shared machine's speed also drifts by more than that. etcd does the same work whoever watches,
//! so its CPU time in the same moment serves as the yardstick.

use anyhow::{Result, ensure};
use knockon_sandbox::wait_for;

use crate::{
    bench::Bench,
    changes,
    etcd::Entry,
    figures::Samples,
    usage::exact_cpu,
    workload::{self, Input, Kind, UNREAD},
};

const SLICES_PER_SECOND: usize = 4;

/// Two stored revisions of each object that no App reads.
pub struct UnreadChanges {
    entries: Vec<(Kind, Entry)>,
}

/// What one change costs the API server.
pub struct Cost {
    pub millis: f64,
    /// As a multiple of what it costs etcd.
    pub relative: f64,
}

impl UnreadChanges {
    pub async fn prepare(bench: &Bench) -> Result<Self> {
        let mut entries = Vec::new();
        for input in workload::shuffled(UNREAD, Input::Unread).take(4 * UNREAD) {
            bench.change(input).await?;
            entries.push((input.kind(), bench.etcd.get(input.etcd_key()).await?));
        }
        Ok(Self { entries })
    }

    /// It is the median of short slices, because one of the API server's rare garbage collections
    /// outweighs everything that is being compared. It fails unless `watchers` were sent each change.
    pub async fn cost(&self, bench: &Bench, watchers: usize) -> Result<Cost> {
        let (rate, [_, api_server, etcd]) = (bench.options.rate.get(), bench.cluster.processes());
        let cpu = || anyhow::Ok((exact_cpu(api_server.pid())?, exact_cpu(etcd.pid())?));
        let per_slice = rate.div_ceil(SLICES_PER_SECOND);
        let mut entries = self.entries.iter().cycle();
        let (mut millis, mut relative) = (Samples::default(), Samples::default());
        let slices = bench.options.changes(2).div_ceil(per_slice);
        let changed = entries.clone().take(slices * per_slice);
        let config_maps = changed.filter(|(kind, _)| *kind == Kind::ConfigMap).count();
        let expected = bench.api.config_map_events().await? + (config_maps * watchers) as f64;
        bench.api.collect_garbage().await?;
        for _ in 0..slices {
            let before = cpu()?;
            let slice = entries.by_ref().take(per_slice);
            changes::paced(slice, rate, async |(_, entry)| bench.etcd.put(entry).await).await?;
            let after = cpu()?;
            let spent = after.0 - before.0;
            millis.0.push(spent * 1e3 / per_slice as f64);
            relative.0.push(spent / (after.1 - before.1));
        }
        wait_for("the watchers to be sent every change", || async {
            let sent = bench.api.config_map_events().await?;
            ensure!(sent >= expected, "{sent} events, not {expected}");
            Ok(())
        })
        .await?;
        Ok(Cost {
            millis: millis.percentile(50),
            relative: relative.percentile(50),
        })
    }
}
