//! A fleet of operators under changes: memory, CPU and latency, and what a restart costs.

use std::ops::Range;

use anyhow::{Result, ensure};
use knockon_bench::journal;

use crate::{
    Measurement,
    bench::Bench,
    changes::{self, Change},
    figures::{Figures, Samples},
    fleet::{Fleet, System},
    usage,
    workload::{self, Input, Kind, UNREAD},
};

/// Calm changes come this many times more slowly, so that none waits for another.
const CALM: usize = 6;
const CPU_SLICES_PER_SECOND: usize = 3;

pub async fn measure(
    bench: &Bench,
    system: System,
    restart: bool,
    figures: &mut Figures,
) -> Result<()> {
    let (options, operators) = (&bench.options, 0..bench.options.operators.get());
    bench.say(&format!("{system}: a fleet of {}", operators.end));
    let unwatched = if options.wants(Measurement::Fleet) {
        Some(api_server_cpu_per_change(bench).await?)
    } else {
        None
    };
    let (mut fleet, started) = (Fleet::start(bench, system).await?, journal::now());
    let ready = start_operators(bench, &mut fleet, operators.clone()).await?;
    figures.add(system, "start_up_s", (ready - started) as f64 / 1e6);

    if let Some(unwatched) = unwatched {
        let mut add = |name: &str, sample| figures.add(system, name, sample);
        let watched = api_server_cpu_per_change(bench).await?;
        ensure!(fleet.settle().await? == 0, "{system} ran for nothing");
        add("apiserver_unwatched_cpu_per_change_ms", unwatched);
        add("apiserver_added_cpu_per_change_ms", watched - unwatched);

        let rate = options.rate.get().div_ceil(CALM);
        let calm = change(bench, options.changes(5 * CALM), rate).await?;
        let (latencies, _) = fleet.latencies(&calm).await?;
        let of_config_maps = of_kind(&latencies, Kind::ConfigMap);
        add("calm_latency_p50_ms", of_config_maps.percentile(50));

        under_load(bench, system, &mut fleet, figures).await?;
        bench.check_statuses(operators.clone()).await?;
    }
    if restart {
        measure_restart(bench, system, &mut fleet, figures).await?;
        bench.check_statuses(operators).await?;
    }
    Ok(())
}

/// Adds operators to one fleet, and has the same changes made to the cluster at each size.
pub async fn measure_growth(bench: &Bench, system: System, figures: &mut Figures) -> Result<()> {
    let options = &bench.options;
    let (mut fleet, mut running) = (Fleet::start(bench, system).await?, 0);
    let sizes = [1, 2, 4].into_iter();
    for size in sizes.filter(|size| *size < options.operators.get()) {
        bench.say(&format!("{system}: a fleet of {size}"));
        start_operators(bench, &mut fleet, running..size).await?;
        running = size;
        let changes = change(bench, options.changes(4), options.rate.get());
        let (_, peak) = usage::peak_memory(&fleet.parts(), changes).await?;
        figures.add(system, &format!("memory_with_{size}_mb"), peak.total());
        bench.check_statuses(0..size).await?;
    }
    Ok(())
}

/// Returns when the last primary first ran, once everything is at rest.
async fn start_operators(
    bench: &Bench,
    fleet: &mut Fleet<'_>,
    operators: Range<usize>,
) -> Result<u64> {
    for operator in operators.clone() {
        fleet.add(&workload::operator_name(operator), &[]).await?;
    }
    let is_current = |entry: &journal::Entry| {
        let expected = bench.expected(entry.primary);
        entry.config_map.checksum == expected.config_map && entry.secret.checksum == expected.secret
    };
    let ready = fleet.until_each(bench.apps_of(operators), is_current);
    let ready = ready.await?;
    fleet.settle().await?;
    Ok(ready)
}

async fn change(bench: &Bench, count: usize, rate: usize) -> Result<Vec<Change>> {
    let inputs = workload::shuffled(bench.objects(), Input::Read).take(count);
    changes::paced(inputs, rate, async |input| bench.change(input).await).await
}

async fn under_load(
    bench: &Bench,
    system: System,
    fleet: &mut Fleet<'_>,
    figures: &mut Figures,
) -> Result<()> {
    let (parts, api_server) = (fleet.parts(), vec![("API server", bench.api_server_pid())]);
    bench.api.collect_garbage().await?;
    let before = (usage::cpu(&parts)?, usage::cpu(&api_server)?);
    let work = async {
        let changes = change(bench, bench.options.changes(1), bench.options.rate.get()).await?;
        Ok((fleet.latencies(&changes).await?, changes))
    };
    let (((latencies, runs), changes), peak) = usage::peak_memory(&parts, work).await?;
    let per_change = 1e3 / changes.len() as f64;
    let own = usage::cpu(&parts)?.since(&before.0, per_change);
    let caused = usage::cpu(&api_server)?.since(&before.1, per_change);

    figures.add_parts(system, "memory_mb", &peak);
    figures.add_parts(system, "cpu_per_change_ms", &own);
    let [config_maps, secrets] = Kind::BOTH.map(|kind| of_kind(&latencies, kind));
    let replicas = fleet.replicas.len() as f64;
    for (name, sample) in [
        ("memory_per_replica_mb", peak.0["reconcilers"] / replicas),
        ("apiserver_cpu_per_change_ms", caused.total()),
        ("changes_per_s", changes::rate_of(&changes)),
        ("runs_per_change", runs as f64 / changes.len() as f64),
        ("latency_p50_ms", config_maps.percentile(50)),
        ("latency_p99_ms", config_maps.percentile(99)),
        ("secret_latency_p50_ms", secrets.percentile(50)),
    ] {
        figures.add(system, name, sample);
    }
    Ok(())
}

fn of_kind(latencies: &[(Kind, f64)], kind: Kind) -> Samples {
    let wanted = latencies.iter().filter(|(of, _)| *of == kind);
    Samples(wanted.map(|(_, millis)| *millis).collect())
}

/// In milliseconds, for changes that wake nobody. It is the median of short slices, because one of
/// the API server's rare garbage collections outweighs everything that is being compared.
async fn api_server_cpu_per_change(bench: &Bench) -> Result<f64> {
    let rate = bench.options.rate.get();
    let per_slice = rate.div_ceil(CPU_SLICES_PER_SECOND);
    let (mut inputs, pid) = (
        workload::shuffled(UNREAD, Input::Unread),
        bench.api_server_pid(),
    );
    bench.api.collect_garbage().await?;
    let mut slices = Samples::default();
    for _ in 0..bench.options.changes(4).div_ceil(per_slice) {
        let before = usage::exact_cpu(pid)?;
        let slice = inputs.by_ref().take(per_slice);
        changes::paced(slice, rate, async |input| bench.change(input).await).await?;
        (slices.0).push((usage::exact_cpu(pid)? - before) * 1e3 / per_slice as f64);
    }
    Ok(slices.percentile(50))
}

/// One change for each operator shows that it is back. The runs that those need are not counted.
async fn measure_restart(
    bench: &Bench,
    system: System,
    fleet: &mut Fleet<'_>,
    figures: &mut Figures,
) -> Result<()> {
    bench.say(&format!("{system}: restart"));
    fleet.settle().await?;
    let lists = bench.api.lists().await?;
    fleet.restart().await?;
    let mut changes = Vec::new();
    for operator in 0..bench.options.operators.get() {
        let first = bench.apps_of(operator..operator + 1).start;
        changes.push(bench.change(Input::Read(Kind::ConfigMap, first)).await?);
    }
    let runs = fleet.latencies(&changes).await?.1 + fleet.settle().await?;
    figures.add(system, "restart_runs", (runs - changes.len()) as f64);
    let lists = bench.api.lists().await? - lists;
    figures.add(system, "restart_list_requests", lists);
    Ok(())
}
