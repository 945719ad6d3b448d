//! The measurements, in their order. Each fails if the system under it gives a wrong result.

mod api_server;
mod failover;
mod fan_out;
mod fleet;
mod idle;
mod realistic;
mod tenfold;

use anyhow::Result;

use self::realistic::Workload;
use crate::{
    Measurement::{
        self, ApiServer, Failover, FanOut, Growth, HighAvailability, Idle, Latency, Load, Million,
        Realistic, Restart, ScaleOut, Tenfold,
    },
    bench::Bench,
    fleet::System::{self, ControllerRuntime, Knockon, KnockonGo, KubeRs},
    results::Results,
};

const ON_ONE_FLEET: &[Measurement] = &[Load, Growth, Latency, Restart, ApiServer];

/// Each step starts its own processes, and makes those of its measurements that are wanted. The
/// steps that leave Pods and CRDs behind come after all that compare the API server's speed.
const STEPS: [(System, &[Measurement]); 15] = [
    (Knockon, ON_ONE_FLEET),
    (ControllerRuntime, ON_ONE_FLEET),
    (KnockonGo, &[Load]),
    (KubeRs, ON_ONE_FLEET),
    (Knockon, &[HighAvailability]),
    (ControllerRuntime, &[HighAvailability]),
    (Knockon, &[Failover]),
    (ControllerRuntime, &[Failover]),
    (KubeRs, &[Failover]),
    (Knockon, &[FanOut, ScaleOut]),
    (Knockon, &[Tenfold]),
    (Knockon, &[Realistic]),
    (ControllerRuntime, &[Realistic]),
    (Knockon, &[Idle]),
    (Knockon, &[Million]),
];

/// Goes on after a measurement has failed.
pub async fn all(bench: &Bench, results: &mut Results) -> Result<()> {
    let (options, mut pods) = (&bench.options, Workload::default());
    for (system, measurements) in STEPS {
        let wanted = measurements.iter().find(|it| options.wants(**it));
        let Some(wanted) = wanted.filter(|_| options.systems.contains(&system)) else {
            continue;
        };
        let figures = &mut results.pending;
        let outcome = match wanted {
            Load | Growth | Latency | Restart | ApiServer => {
                fleet::measure(bench, system, results).await
            }
            HighAvailability => fleet::highly_available(bench, system, figures).await,
            Failover => failover::measure(bench, system, figures).await,
            FanOut | ScaleOut => fan_out::measure(bench, figures).await,
            Tenfold => tenfold::measure(bench, figures).await,
            Realistic => pods.measure(bench, system, figures).await,
            Idle => idle::measure(bench, figures).await,
            Million => tenfold::million(bench, figures).await,
        };
        results.conclude(&format!("{system}, {wanted:?}"), outcome)?;
    }
    bench.say("done");
    Ok(())
}
