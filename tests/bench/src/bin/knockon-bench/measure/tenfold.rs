//! How start-up, memory and the cost of a change grow with the number of objects.

use std::time::Duration;

use anyhow::{Context, Result};
use knockon_bench::{SYNTHETIC, checksum, journal::Entry};

use super::Turn;
use crate::{
    bench::Bench,
    changes,
    figures::Figures,
    fleet::{Fleet, System},
    platform::Shape,
    stand_in::StandIn,
    usage::{self, Amounts},
    workload::{Input, Kind},
};

/// No primary runs until every object has been listed.
const SILENCE_PER_APP: Duration = Duration::from_millis(1);

/// Only the first round tries selectors.
pub(super) async fn measure(bench: &Bench, turn: &Turn, figures: &mut Figures) -> Result<()> {
    let objects = bench.objects();
    at_scale(bench, "onefold", objects, 0, figures).await?;
    let selecting = if turn.round == 0 { objects } else { 0 };
    at_scale(bench, "tenfold", 10 * objects, selecting, figures).await
}

/// A third each of the objects are Apps, ConfigMaps and Secrets.
pub async fn million(bench: &Bench, figures: &mut Figures) -> Result<()> {
    let each = (100 * bench.objects()).div_ceil(3);
    at_scale(bench, "million", each, 0, figures).await
}

/// There are `objects` of each type. In the end, `selecting` Apps find their ConfigMap by label.
async fn at_scale(
    bench: &Bench,
    scale: &str,
    objects: usize,
    selecting: usize,
    figures: &mut Figures,
) -> Result<()> {
    bench.say(&format!("knockon: {objects} of each, from a stand-in"));
    let (system, stand_in) = (System::Knockon, StandIn::serve(objects).await?);
    let kubeconfig = Some(stand_in.kubeconfig());
    let mut fleet = Fleet::start_with(bench, system, Shape::Small, kubeconfig).await?;
    fleet.longest_silence += SILENCE_PER_APP * u32::try_from(objects)?;
    fleet.add(SYNTHETIC, &[]).await?;
    let is_first = |entry: &Entry| {
        let content = Input::Read(Kind::ConfigMap, entry.primary).content(0);
        entry.config_map.checksum == checksum(&content)
    };
    let ready = fleet.until_each(0..objects, is_first).await?;
    // Before that, a new STATE stream waits for a fixed time, which would hide growth.
    let listed = stand_in.first_listed_at().context("nothing was listed")?;
    let name = |figure| format!("{scale}_{figure}");
    figures.add(system, &name("start_up_s"), (ready - listed) as f64 / 1e6);
    let cpu = usage::cpu(&fleet.parts())?;
    figures.add_parts(system, &name("start_up_cpu_s"), &cpu);

    // Sampling a gigabyte's page tables empties the caches, so the CPU is measured apart.
    fleet.settle().await?;
    let (parts, count) = (fleet.parts(), bench.options.changes(2));
    let changes = change(bench, &mut fleet, &stand_in, objects, count);
    let ((), peak) = usage::peak_memory(&parts, changes).await?;
    figures.add_parts(system, &name("memory_mb"), &peak);
    let cpu = cpu_per_change(bench, &mut fleet, &stand_in, objects).await?;
    figures.add_parts(system, &name("cpu_per_change_ms"), &cpu);

    if selecting > 0 {
        (0..selecting).for_each(|number| stand_in.select_by_labels(number));
        fleet.until_each(0..selecting, |_| true).await?;
        let cpu = cpu_per_change(bench, &mut fleet, &stand_in, selecting).await?;
        figures.add_parts(system, &name("selectors_cpu_per_change_ms"), &cpu);
    }
    Ok(())
}

/// In milliseconds. The phase is long, or one collection of a large NATS heap would decide it.
async fn cpu_per_change(
    bench: &Bench,
    fleet: &mut Fleet<'_>,
    stand_in: &StandIn,
    objects: usize,
) -> Result<Amounts> {
    fleet.settle().await?;
    let (count, parts) = (2 * bench.options.changes(1), fleet.parts());
    let before = usage::cpu(&parts)?;
    change(bench, fleet, stand_in, objects, count).await?;
    Ok(usage::cpu(&parts)?.since(&before, 1e3 / count as f64))
}

/// Changes ConfigMaps among the first `objects`, and waits for their runs.
async fn change(
    bench: &Bench,
    fleet: &mut Fleet<'_>,
    stand_in: &StandIn,
    objects: usize,
    count: usize,
) -> Result<()> {
    let inputs = crate::workload::shuffled(objects, Input::Read);
    let inputs = inputs.filter(|input| input.kind() == Kind::ConfigMap);
    let change = async |input| Ok(stand_in.change(input));
    let changes = changes::paced(inputs.take(count), bench.options.rate.get(), change).await?;
    fleet.latencies(&changes).await.map(drop)
}
