//! The measurements, in their order. Each fails if the system under it gives a wrong result.

mod failover;
mod fan_out;
mod fleet;
mod tenfold;

use anyhow::Result;

use crate::{
    Measurement::{Failover, FanOut, Fleet, Growth, Restart, ScaleOut, Tenfold},
    bench::Bench,
    figures::Figures,
    fleet::System,
};

pub async fn all(bench: &Bench, figures: &mut Figures) -> Result<()> {
    let options = &bench.options;
    let wants_ours = |it| options.wants(it) && options.systems.contains(&System::Knockon);
    if wants_ours(Tenfold) {
        tenfold::measure(bench, figures).await?;
    }
    if options.measure.iter().any(|it| *it != Tenfold) {
        bench.create_inputs().await?;
    }
    if wants_ours(FanOut) || wants_ours(ScaleOut) {
        fan_out::measure(bench, figures).await?;
    }
    if ([Fleet, Restart, Failover, Growth].into_iter()).any(|it| options.wants(it)) {
        bench.create_apps().await?;
    }
    for repeat in (0..options.repeats.get()).rev() {
        let restart = options.wants(Restart) && repeat == 0;
        for system in (options.systems.iter()).filter(|_| options.wants(Fleet) || restart) {
            fleet::measure(bench, *system, restart, figures).await?;
        }
    }
    for system in options.systems.iter().filter(|_| options.wants(Failover)) {
        failover::measure(bench, *system, figures).await?;
    }
    for system in options.systems.iter().filter(|_| options.wants(Growth)) {
        fleet::measure_growth(bench, *system, figures).await?;
    }
    Ok(())
}
