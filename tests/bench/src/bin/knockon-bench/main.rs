//! Runs four systems in turn on one sandbox, checks their results and reports what they cost.
//!
//! `docs/performance.md` describes the method. `just bench` builds the programs and calls this.
#![allow(
    clippy::cast_precision_loss,
    reason = "counts and microseconds stay far below 2^52"
)]

mod api;
mod bare_bus;
mod bench;
mod changes;
mod chart;
mod etcd;
mod figures;
mod fleet;
mod measure;
mod platform;
mod report;
mod results;
mod stand_in;
mod usage;
mod workload;

use std::{num::NonZeroUsize, path::PathBuf};

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum};
use serde::Serialize;

use crate::{bench::Bench, fleet::System, results::Results};

/// Measures Knockon against controller-runtime and kube-rs
#[derive(Clone, Parser, Serialize)]
pub struct Options {
    /// What to measure, separated by commas [default: everything]
    #[arg(long, value_delimiter = ',')]
    measure: Vec<Measurement>,

    /// The systems to run, separated by commas
    #[arg(
        long,
        value_delimiter = ',',
        default_value = "knockon,controller-runtime,knockon-go,kube-rs"
    )]
    systems: Vec<System>,

    /// How many there are of each: ConfigMaps, Secrets and primaries
    #[arg(long, default_value = "10000")]
    objects: NonZeroUsize,

    /// How many operators share the primaries
    #[arg(long, default_value = "10")]
    operators: NonZeroUsize,

    /// Changes a second
    #[arg(long, default_value = "300")]
    rate: NonZeroUsize,

    /// How long a phase of changes lasts; the minor ones are shorter in proportion
    #[arg(long, default_value = "10")]
    seconds: NonZeroUsize,

    /// How many turns each system has at each measurement
    #[arg(long, default_value = "3")]
    repeats: NonZeroUsize,

    /// Where report.json, report.txt and memory.svg go; they are written after each measurement
    #[arg(long, default_value = "target/bench")]
    #[serde(skip)]
    output: PathBuf,

    /// Keep the figures that are there already, except those that are measured again
    #[arg(long)]
    keep: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum, Serialize)]
#[serde(rename_all = "kebab-case")]
enum Measurement {
    /// Memory with fewer operators; measured once
    Growth,
    /// What the watches cost the API server
    ApiServer,
    /// From a write to its reconcile, with one change at a time
    Latency,
    /// Memory, CPU and latency at the full rate
    Load,
    /// Runs and lists after every process but NATS has restarted; measured once
    Restart,
    /// The same load on the highly available shape, against peers with a warm standby
    HighAvailability,
    /// From killing a replica until its work runs again
    Failover,
    /// One change that wakes every primary, and its messages on the bare bus
    FanOut,
    /// Four replicas against one
    ScaleOut,
    /// Ten times the objects, from a stand-in for the API server
    Tenfold,
    /// Memory and CPU under the churn of twice as many Pods, which mostly wakes nobody
    Realistic,
    /// What ten times as many declarations cost at rest, and a watcher's restart; measured once
    Idle,
    /// A hundred times as many objects in all, from the stand-in; measured once
    Million,
}

impl Options {
    /// How many changes make up `1 / divisor` of the longest phase.
    fn changes(&self, divisor: usize) -> usize {
        (self.rate.get() * self.seconds.get()).div_ceil(divisor)
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let mut options = Options::parse();
    if options.measure.is_empty() {
        options.measure = Measurement::value_variants().to_vec();
    }
    ensure!(
        options
            .objects
            .get()
            .is_multiple_of(options.operators.get()),
        "--objects must be a multiple of --operators"
    );
    let mut results = Results::open(options.clone())?;
    let bench = Bench::start(options).await?;
    Box::pin(measure::all(&bench, &mut results)).await?;
    results.finish()
}
