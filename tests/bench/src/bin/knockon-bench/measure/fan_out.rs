//! Throughput when one change wakes every primary.

use std::{collections::HashSet, time::Duration};

use anyhow::{Context, Result};
use knockon_bench::{FAN_OUT, journal};
use tokio::time::sleep;

use super::Turn;
use crate::{
    Measurement, bare_bus,
    bench::Bench,
    figures::Figures,
    fleet::{Fleet, System},
    workload::Input,
};

const SLOW: (&str, &str) = ("BENCH_WORK_MILLIS", "50");
/// Four replicas need about 1.6 ms for each primary, so the backlog outlasts this much of a window.
const WINDOW_PER_PRIMARY: Duration = Duration::from_micros(300);

pub(super) async fn measure(bench: &Bench, turn: &Turn, figures: &mut Figures) -> Result<()> {
    bench.need_inputs().await?;
    let primaries = bench.objects();
    let mut add = |name, sample| figures.add(System::Knockon, name, sample);
    let mut fleet = Fleet::start(bench, System::Knockon).await?;
    fleet.add(FAN_OUT, &[]).await?;
    fleet.until_each(0..primaries, |_| true).await?;

    if turn.wants(Measurement::FanOut) {
        bench.say("knockon: fan-out");
        fleet.settle().await?;
        let change = bench.change(Input::Trigger).await?;
        let is_new = |entry: &journal::Entry| entry.config_map.checksum == change.checksum;
        let micros = fleet.until_each(0..primaries, is_new).await? - change.at;
        add("fan_out_runs_per_s", primaries as f64 * 1e6 / micros as f64);
    }
    fleet.settle().await?;

    if turn.wants(Measurement::ScaleOut) {
        bench.say("knockon: scale-out");
        for (replicas, name) in [
            (1, "one_replica_runs_per_s"),
            (4, "four_replicas_runs_per_s"),
        ] {
            stop_replicas(&mut fleet).await;
            bench.change(Input::Trigger).await?;
            let window = WINDOW_PER_PRIMARY * u32::try_from(primaries)?;
            add(name, throughput(&mut fleet, replicas, window).await?);
        }
    }

    stop_replicas(&mut fleet).await;
    let platform = fleet.platform.as_ref().context("no platform")?;
    platform.stop_services().await;
    if turn.wants(Measurement::FanOut) {
        bench.say("the bare bus");
        add("bare_bus_runs_per_s", bare_bus::rate(platform).await?);
    }
    Ok(())
}

async fn stop_replicas(fleet: &mut Fleet<'_>) {
    for replica in fleet.replicas.drain(..) {
        replica.stop().await;
    }
}

/// Starts slow replicas, and counts the primaries that run from when all of them are at work.
async fn throughput(fleet: &mut Fleet<'_>, replicas: usize, window: Duration) -> Result<f64> {
    for _ in 0..replicas {
        fleet.add(FAN_OUT, &[SLOW]).await?;
    }
    let mut idle: Vec<_> = fleet.parts();
    idle.retain(|(part, _)| *part == "reconcilers");
    let at_work = fleet.until("every replica had work", |entries| {
        idle.retain(|(_, pid)| entries.iter().all(|entry| entry.pid != *pid));
        idle.is_empty().then(journal::now)
    });
    let from = at_work.await?;
    sleep(window).await;
    let span = from..journal::now();
    let entries = fleet.entries()?;
    let runs = entries.iter().filter(|it| span.contains(&it.secret.at));
    let primaries: HashSet<_> = runs.map(|it| it.primary).collect();
    Ok(primaries.len() as f64 * 1e6 / (span.end - span.start) as f64)
}
