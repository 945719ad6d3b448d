//! A fleet of operators under changes: memory, CPU and latency, and what a restart costs.

use std::ops::Range;

use anyhow::{Result, ensure};
use knockon_bench::journal;

use super::{Turn, api_server::UnreadChanges};
use crate::{
    Measurement::{ApiServer, Growth, Latency, Load, Restart},
    bench::Bench,
    changes::{self, Change},
    figures::{Figures, Samples},
    fleet::{Fleet, System},
    platform::Shape,
    results::Results,
    usage,
    workload::{self, Input, Kind},
};

/// Latency is measured at this fraction of the rate, so that no change waits for another.
const CALM: usize = 6;
const SMALLER_FLEETS: [usize; 3] = [1, 2, 4];

pub(super) async fn measure(bench: &Bench, turn: &Turn, results: &mut Results) -> Result<()> {
    let (options, operators) = (&bench.options, bench.options.operators.get());
    let (system, wants) = (turn.system, |it| turn.wants(it));
    bench.need_apps().await?;
    let (mut fleet, mut running) = (Fleet::start(bench, system).await?, 0);
    for size in SMALLER_FLEETS {
        if wants(Growth) && size < operators {
            bench.say(&format!("{system}: a fleet of {size}"));
            start_operators(bench, &mut fleet, running..size, Shape::Small).await?;
            running = size;
            let changes = change(bench, options.changes(4), options.rate.get());
            let (_, peak) = usage::peak_memory(&fleet.parts(), changes).await?;
            let name = format!("memory_with_{size}_mb");
            results.pending.add(system, &name, peak.total());
        }
    }
    bench.say(&format!("{system}: a fleet of {operators}"));
    start_operators(bench, &mut fleet, running..operators, Shape::Small).await?;

    if wants(Latency) {
        one_at_a_time(bench, system, &mut fleet, &mut results.pending).await?;
    }
    if wants(Load) {
        under_load(bench, system, &mut fleet, "", &mut results.pending).await?;
    }
    bench.check_statuses(0..operators).await?;
    results.save()?;
    if wants(Restart) {
        measure_restart(bench, system, &mut fleet, &mut results.pending).await?;
        bench.check_statuses(0..operators).await?;
        results.save()?;
    }
    if wants(ApiServer) {
        measure_watches(bench, system, fleet, &mut results.pending).await?;
    }
    Ok(())
}

/// Every operator has two replicas. Of a peer's, one is a standby with a full cache.
pub async fn highly_available(bench: &Bench, system: System, figures: &mut Figures) -> Result<()> {
    bench.need_apps().await?;
    bench.say(&format!("{system}: a highly available fleet"));
    let (shape, operators) = (Shape::HighlyAvailable, 0..bench.options.operators.get());
    let mut fleet = Fleet::start_with(bench, system, shape, None).await?;
    start_operators(bench, &mut fleet, operators.clone(), shape).await?;
    under_load(bench, system, &mut fleet, "ha_", figures).await?;
    bench.check_statuses(operators).await
}

/// Ends the fleet, so that the same changes can follow at once with nobody watching.
async fn measure_watches(
    bench: &Bench,
    system: System,
    mut fleet: Fleet<'_>,
    figures: &mut Figures,
) -> Result<()> {
    bench.say(&format!("{system}: changes that wake nobody"));
    let unread = UnreadChanges::prepare(bench).await?;
    let watchers = match system {
        System::Knockon => 1,
        _ => fleet.replicas.len(),
    };
    fleet.settle().await?;
    let watched = unread.cost(bench, watchers).await?;
    ensure!(fleet.settle().await? == 0, "{system} ran for nothing");
    drop(fleet);
    let unwatched = unread.cost(bench, 0).await?;
    let added = watched.relative / unwatched.relative - 1.0;
    figures.add(system, "apiserver_unwatched_cpu_ms", unwatched.millis);
    figures.add(system, "apiserver_watched_cpu_ms", watched.millis);
    figures.add(system, "apiserver_added_cpu_percent", added * 100.0);
    Ok(())
}

/// Returns once each of their primaries has run and everything is at rest.
async fn start_operators(
    bench: &Bench,
    fleet: &mut Fleet<'_>,
    operators: Range<usize>,
    shape: Shape,
) -> Result<()> {
    let elects = (shape.replicas() > 1).to_string();
    for operator in operators.clone().map(workload::operator_name) {
        for _ in 0..shape.replicas() {
            fleet
                .add(&operator, &[("BENCH_LEADER_ELECTION", &elects)])
                .await?;
        }
    }
    let is_current = |entry: &journal::Entry| {
        let expected = bench.expected(entry.primary);
        entry.config_map.checksum == expected.config_map && entry.secret.checksum == expected.secret
    };
    fleet
        .until_each(bench.apps_of(operators), is_current)
        .await?;
    fleet.settle().await.map(drop)
}

async fn change(bench: &Bench, count: usize, rate: usize) -> Result<Vec<Change>> {
    let inputs = std::iter::repeat_with(|| bench.pick()).take(count);
    changes::paced(inputs, rate, async |input| bench.change(input).await).await
}

async fn one_at_a_time(
    bench: &Bench,
    system: System,
    fleet: &mut Fleet<'_>,
    figures: &mut Figures,
) -> Result<()> {
    bench.say(&format!("{system}: latency"));
    let options = &bench.options;
    let (count, rate) = (options.changes(CALM), options.rate.get().div_ceil(CALM));
    let inputs = std::iter::repeat_with(|| bench.pick());
    let inputs = inputs.filter(|it| it.kind() == Kind::ConfigMap).take(count);
    let changes = changes::paced(inputs, rate, async |it| bench.change(it).await).await?;
    let latencies = of_kind(&fleet.latencies(&changes).await?.0, Kind::ConfigMap);
    // It is the same request for every system, so it shows how fast the machine was meanwhile.
    let writes = changes
        .iter()
        .map(|it| (it.answered_at - it.at) as f64 / 1e3);
    let writes = Samples(writes.collect());
    figures.add(system, "write_p50_ms", writes.percentile(50));
    figures.add(system, "latency_p50_ms", latencies.percentile(50));
    figures.add(system, "latency_p99_ms", latencies.percentile(99));
    Ok(())
}

/// The names of its figures start with `prefix`.
async fn under_load(
    bench: &Bench,
    system: System,
    fleet: &mut Fleet<'_>,
    prefix: &str,
    figures: &mut Figures,
) -> Result<()> {
    bench.say(&format!("{system}: full load"));
    // Until a collector has had work, it keeps the memory that the first lists needed.
    let warm_up = change(bench, bench.options.changes(1), bench.options.rate.get()).await?;
    fleet.latencies(&warm_up).await?;
    fleet.settle().await?;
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

    figures.add_parts(system, &format!("{prefix}memory_mb"), &peak);
    figures.add_parts(system, &format!("{prefix}cpu_per_change_ms"), &own);
    let config_maps = of_kind(&latencies, Kind::ConfigMap);
    let replicas = fleet.replicas.len() as f64;
    for (name, sample) in [
        ("memory_per_replica_mb", peak.0["reconcilers"] / replicas),
        ("apiserver_cpu_per_change_ms", caused.total()),
        ("changes_per_s", changes::rate_of(&changes)),
        ("runs_per_change", runs as f64 / changes.len() as f64),
        ("loaded_latency_p50_ms", config_maps.percentile(50)),
        ("loaded_latency_p99_ms", config_maps.percentile(99)),
    ] {
        figures.add(system, &format!("{prefix}{name}"), sample);
    }
    Ok(())
}

fn of_kind(latencies: &[(Kind, f64)], kind: Kind) -> Samples {
    let wanted = latencies.iter().filter(|(of, _)| *of == kind);
    Samples(wanted.map(|(_, millis)| *millis).collect())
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
