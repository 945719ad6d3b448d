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
    Options,
    bench::Bench,
    fleet::System::{self, ControllerRuntime, Knockon, KnockonGo, KubeRs},
    results::Results,
};

/// The systems that take turns at some measurements. Those that leave Pods and CRDs behind come after
/// all that compare the API server's speed.
const STEPS: [(&[System], &[Measurement]); 8] = [
    (
        &[Knockon, ControllerRuntime, KnockonGo, KubeRs],
        &[Load, Growth, Latency, Restart, ApiServer],
    ),
    (&[Knockon, ControllerRuntime], &[HighAvailability]),
    (&[Knockon, ControllerRuntime, KubeRs], &[Failover]),
    (&[Knockon], &[FanOut, ScaleOut]),
    (&[Knockon], &[Tenfold]),
    (&[Knockon, ControllerRuntime], &[Realistic]),
    (&[Knockon], &[Idle]),
    (&[Knockon], &[Million]),
];
/// The first round alone makes these.
const ONCE: [Measurement; 5] = [Growth, Restart, Failover, Idle, Million];

/// One system's part in a round. It starts its own processes, and takes one sample of each figure.
/// A shared machine's speed drifts, so the figures of a ratio must be taken close together.
struct Turn {
    system: System,
    round: usize,
    /// Never empty.
    measurements: Vec<Measurement>,
}

impl Turn {
    fn wants(&self, measurement: Measurement) -> bool {
        self.measurements.contains(&measurement)
    }
}

fn turns(options: &Options) -> Vec<Turn> {
    let mut turns = Vec::new();
    for (systems, measurements) in STEPS {
        for round in 0..options.repeats.get() {
            for &system in systems.iter().filter(|it| options.systems.contains(it)) {
                let mut measurements = measurements.to_vec();
                measurements.retain(|it| options.measure.contains(it));
                measurements.retain(|it| round == 0 || !ONCE.contains(it));
                // Knockon's manager changes only the replicas, so the rest would repeat Knockon's own.
                measurements.retain(|it| system != KnockonGo || *it == Load);
                turns.push(Turn {
                    system,
                    round,
                    measurements,
                });
            }
        }
    }
    turns.retain(|it| !it.measurements.is_empty());
    turns
}

/// Goes on after a measurement has failed.
pub async fn all(bench: &Bench, results: &mut Results) -> Result<()> {
    let mut pods = Workload::default();
    for turn in turns(&bench.options) {
        let first = turn.measurements[0];
        let (system, figures) = (turn.system, &mut results.pending);
        let outcome = match first {
            Load | Growth | Latency | Restart | ApiServer => {
                fleet::measure(bench, &turn, results).await
            }
            HighAvailability => fleet::highly_available(bench, system, figures).await,
            Failover => failover::measure(bench, system, figures).await,
            FanOut | ScaleOut => fan_out::measure(bench, &turn, figures).await,
            Tenfold => tenfold::measure(bench, &turn, figures).await,
            Realistic => pods.measure(bench, &turn, figures).await,
            Idle => idle::measure(bench, figures).await,
            Million => tenfold::million(bench, figures).await,
        };
        let name = format!("{system}, {first:?}, repeat {}", turn.round + 1);
        results.conclude(&name, outcome)?;
    }
    bench.say("done");
    Ok(())
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[test]
    fn the_systems_alternate_and_only_the_first_round_has_everything() {
        let flags = "bench --repeats=2 --measure=load,restart --systems=knockon,knockon-go";
        let turns = turns(&Options::parse_from(flags.split(' '))).into_iter();
        let turns = turns.map(|it| format!("{} {:?}", it.system, it.measurements));
        let expected = [
            "knockon [Load, Restart]",
            "knockon-go [Load]",
            "knockon [Load]",
            "knockon-go [Load]",
        ];
        assert_eq!(turns.collect::<Vec<_>>(), expected);
    }
}
