//! How start-up, memory and the cost of a change grow with the number of objects.

use anyhow::{Context, Result};
use knockon_bench::{SYNTHETIC, checksum, journal::Entry};

use crate::{
    bench::Bench,
    changes,
    figures::Figures,
    fleet::{Fleet, System},
    stand_in::StandIn,
    usage::{self, Amounts},
    workload::{Input, Kind},
};

pub async fn measure(bench: &Bench, figures: &mut Figures) -> Result<()> {
    let system = System::Knockon;
    for (scale, factor) in [("onefold", 1), ("tenfold", 10)] {
        let objects = factor * bench.objects();
        bench.say(&format!("knockon: {objects} of each, from a stand-in"));
        let stand_in = StandIn::serve(objects).await?;
        let mut fleet = Fleet::start_with(bench, system, Some(stand_in.kubeconfig())).await?;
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
        figures.add_parts(
            system,
            &name("start_up_cpu_s"),
            &usage::cpu(&fleet.parts())?,
        );

        let (cpu, peak) = under_changes(bench, &mut fleet, &stand_in, objects).await?;
        figures.add_parts(system, &name("cpu_per_change_ms"), &cpu);
        figures.add_parts(system, &name("memory_mb"), &peak);

        if factor > 1 {
            let selecting = bench.objects();
            (0..selecting).for_each(|number| stand_in.select_by_labels(number));
            fleet.until_each(0..selecting, |_| true).await?;
            let (cpu, _) = under_changes(bench, &mut fleet, &stand_in, selecting).await?;
            figures.add_parts(system, &name("selectors_cpu_per_change_ms"), &cpu);
        }
    }
    Ok(())
}

/// Changes ConfigMaps among the first `objects`. Returns the CPU for each and the peak memory.
async fn under_changes(
    bench: &Bench,
    fleet: &mut Fleet<'_>,
    stand_in: &StandIn,
    objects: usize,
) -> Result<(Amounts, Amounts)> {
    fleet.settle().await?;
    let (count, parts) = (bench.options.changes(4), fleet.parts());
    let inputs = crate::workload::shuffled(objects, Input::Read);
    let inputs = inputs.filter(|input| input.kind() == Kind::ConfigMap);
    let before = usage::cpu(&parts)?;
    let work = async {
        let change = async |input| Ok(stand_in.change(input));
        let changes = changes::paced(inputs.take(count), bench.options.rate.get(), change).await?;
        fleet.latencies(&changes).await
    };
    let (_, peak) = usage::peak_memory(&parts, work).await?;
    Ok((usage::cpu(&parts)?.since(&before, 1e3 / count as f64), peak))
}
