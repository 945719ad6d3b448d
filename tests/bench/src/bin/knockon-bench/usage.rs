//! What processes use, from Linux's `/proc`.

use std::{collections::BTreeMap, fs, time::Duration};

use anyhow::{Context, Result};
use tokio::time::sleep;

const MEMORY_INTERVAL: Duration = Duration::from_millis(500);
/// `USER_HZ`, which is part of the kernel's interface.
const TICKS_PER_SECOND: f64 = 100.0;

/// Processes, each with the part of its system that it belongs to.
pub type Parts = Vec<(&'static str, u32)>;

/// An amount for each part.
#[derive(Default)]
pub struct Amounts(pub BTreeMap<&'static str, f64>);

impl Amounts {
    fn of(parts: &Parts, amount: fn(u32) -> Result<f64>) -> Result<Self> {
        let mut amounts = Self::default();
        for (part, pid) in parts {
            let amount = amount(*pid).with_context(|| format!("cannot inspect the {part}"))?;
            *amounts.0.entry(part).or_default() += amount;
        }
        Ok(amounts)
    }

    pub fn total(&self) -> f64 {
        self.0.values().sum()
    }

    /// What has been added since `earlier`, times `scale`.
    pub fn since(mut self, earlier: &Self, scale: f64) -> Self {
        for (part, amount) in &mut self.0 {
            *amount = (*amount - earlier.0.get(part).unwrap_or(&0.0)) * scale;
        }
        self
    }
}

/// CPU seconds so far, in user space and in the kernel.
pub fn cpu(parts: &Parts) -> Result<Amounts> {
    Amounts::of(parts, |pid| {
        let stat = fs::read_to_string(format!("/proc/{pid}/stat"))?;
        let (_, after_name) = stat.rsplit_once(") ").context("no name")?;
        let ticks = after_name
            .split(' ')
            .skip(11)
            .take(2)
            .map(str::parse::<f64>);
        Ok(ticks.sum::<Result<f64, _>>()? / TICKS_PER_SECOND)
    })
}

/// Like [`cpu`], to the nanosecond, for a process whose threads do not end.
pub fn exact_cpu(pid: u32) -> Result<f64> {
    let threads = fs::read_dir(format!("/proc/{pid}/task"))?.map(|thread| {
        let stat = fs::read_to_string(thread?.path().join("schedstat"))?;
        Ok(stat.split(' ').next().context("empty")?.parse::<f64>()? / 1e9)
    });
    threads.sum()
}

/// Proportional set size in megabytes: a page that several processes share is counted once.
fn memory(parts: &Parts) -> Result<Amounts> {
    Amounts::of(parts, |pid| {
        let rollup = fs::read_to_string(format!("/proc/{pid}/smaps_rollup"))?;
        let line = rollup.lines().find_map(|line| line.strip_prefix("Pss:"));
        let kibibytes = line.context("no Pss")?.trim_end_matches("kB").trim();
        Ok(kibibytes.parse::<f64>()? * 1024.0 / 1e6)
    })
}

/// Awaits `work`, and returns the memory at the moment when its total was highest.
pub async fn peak_memory<T>(
    parts: &Parts,
    work: impl Future<Output = Result<T>>,
) -> Result<(T, Amounts)> {
    let mut peak = Amounts::default();
    let sampling = async {
        loop {
            // Walking the page tables takes milliseconds, which must not delay a write.
            let parts = parts.clone();
            let sample = tokio::task::spawn_blocking(move || memory(&parts)).await??;
            if sample.total() > peak.total() {
                peak = sample;
            }
            sleep(MEMORY_INTERVAL).await;
        }
    };
    let result = tokio::select! {
        result = work => result,
        failed = sampling => failed,
    };
    Ok((result?, peak))
}
