//! Runs three systems in turn on one sandbox, checks their results and reports what they cost.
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
mod figures;
mod fleet;
mod measure;
mod platform;
mod report;
mod stand_in;
mod usage;
mod workload;

use std::{fs, num::NonZeroUsize, ops::Range, path::PathBuf};

use anyhow::{Context, Result, ensure};
use clap::{Parser, ValueEnum};
use serde::Serialize;

use crate::{bench::Bench, figures::Figures, fleet::System, report::Report};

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
        default_value = "knockon,controller-runtime,kube-rs"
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

    /// How often each measurement is made
    #[arg(long, default_value = "3")]
    repeats: NonZeroUsize,

    /// Where report.json and memory.svg go
    #[arg(long, default_value = "target/bench")]
    #[serde(skip)]
    output: PathBuf,
}

#[derive(Clone, Copy, PartialEq, ValueEnum, Serialize)]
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
    /// Runs and lists after every process of the fleet has restarted; measured once
    Restart,
    /// From killing a replica until its work runs again
    Failover,
    /// One change that wakes every primary, and its messages on the bare bus
    FanOut,
    /// Four replicas against one
    ScaleOut,
    /// Ten times the objects, from a stand-in for the API server; measured once
    Tenfold,
}

impl Options {
    fn wants(&self, measurement: Measurement) -> bool {
        self.measure.contains(&measurement)
    }

    /// Empty unless the measurement is wanted.
    fn repeats_of(&self, measurement: Measurement) -> Range<usize> {
        0..self.repeats.get() * usize::from(self.wants(measurement))
    }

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
    let bench = Bench::start(options.clone()).await?;
    let mut figures = Figures::default();
    let measured = Box::pin(measure::all(&bench, &mut figures)).await;

    let report = Report::new(&options, figures)?;
    println!("{report}");
    measured.context("the figures above are incomplete")?;
    let output = &options.output;
    let json = serde_json::to_string_pretty(&report)? + "\n";
    fs::create_dir_all(output)
        .and_then(|()| fs::write(output.join("report.json"), json))
        .and_then(|()| {
            fs::write(
                output.join("memory.svg"),
                chart::draw(&report.memory_curves),
            )
        })
        .with_context(|| format!("cannot write in {}", output.display()))?;
    println!("Wrote {}", output.join("report.json").display());
    Ok(())
}
