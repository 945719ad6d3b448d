//! From `kill -9` of the replica that is in the middle of a reconcile until another runs it.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use knockon_bench::journal;
use serde_json::json;

use crate::{
    bench::Bench,
    figures::Figures,
    fleet::{Fleet, System},
    workload,
};

/// Longer than any takeover.
const WORK_MILLIS: u64 = 600_000;

/// Each repeat has an operator to itself, so that they wait for their leases side by side.
pub async fn measure(bench: &Bench, system: System, figures: &mut Figures) -> Result<()> {
    bench.need_apps().await?;
    bench.say(&format!("{system}: failover"));
    let operators = 0..bench.options.repeats.min(bench.options.operators).get();
    let mut fleet = Fleet::start(bench, system).await?;
    for operator in operators.clone().chain(operators.clone()) {
        let name = workload::operator_name(operator);
        fleet
            .add(&name, &[("BENCH_LEADER_ELECTION", "true")])
            .await?;
    }
    fleet
        .until_each(bench.apps_of(operators.clone()), |_| true)
        .await?;
    fleet.settle().await?;

    let victims = operators.clone().map(|operator| {
        let primary = bench.apps_of(operator..operator + 1).start;
        let path = workload::app_path(&workload::operator_name(operator), primary);
        (primary, path)
    });
    let (mut killed, mut resumed) = (HashMap::new(), Vec::new());
    for (primary, path) in victims.clone() {
        let slow = json!({"spec": {"workMillis": WORK_MILLIS}});
        bench.api.patch(&path, &slow).await?;
        let running = fleet.until("the slow reconcile", |entries| {
            let (own, others): (Vec<_>, _) =
                entries.into_iter().partition(|it| it.primary == primary);
            resumed.extend(others);
            Some(own.first()?.pid)
        });
        let pid = running.await?;
        let position = fleet.replicas.iter().position(|it| it.pid() == pid);
        let replica = fleet.replicas.remove(position.context("an unknown pid")?);
        killed.insert(primary, (pid, journal::now()));
        replica.kill().await;
    }
    let takeovers = fleet.until("the interrupted work ran", |entries| {
        resumed.extend(entries);
        let first_run = |primary| resumed.iter().find(|entry| entry.primary == primary);
        killed
            .iter()
            .map(|(primary, killed)| Some((*killed, first_run(*primary)?.clone())))
            .collect::<Option<Vec<_>>>()
    });
    for ((pid, killed_at), entry) in takeovers.await? {
        ensure!(
            entry.pid != pid && entry.config_map.at > killed_at,
            "{system} ran one primary twice at once"
        );
        let seconds = (entry.config_map.at - killed_at) as f64 / 1e6;
        figures.add(system, "failover_s", seconds);
    }
    drop(fleet);
    for (_, path) in victims {
        let fast = json!({"spec": {"workMillis": 0}});
        bench.api.patch(&path, &fast).await?;
    }
    Ok(())
}
