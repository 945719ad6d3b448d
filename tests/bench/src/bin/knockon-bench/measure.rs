//! The measurements, in their order. Each fails if the system under it gives a wrong result.

mod api_server;
mod failover;
mod fan_out;
mod fleet;
mod tenfold;

use anyhow::Result;

use crate::{
    Measurement::{ApiServer, Failover, FanOut, Growth, Latency, Load, Restart, ScaleOut, Tenfold},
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
    let wants_fleet = [Growth, ApiServer, Latency, Load, Restart]
        .iter()
        .any(|it| options.wants(*it));
    if wants_fleet || options.wants(Failover) {
        bench.create_apps().await?;
    }
    for system in options.systems.iter().filter(|_| wants_fleet) {
        fleet::measure(bench, *system, figures).await?;
    }
    for system in options.systems.iter().filter(|_| options.wants(Failover)) {
        failover::measure(bench, *system, figures).await?;
    }
    Ok(())
}
