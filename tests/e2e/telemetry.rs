//! Traces and metrics, as a collector and Prometheus get them from the separate processes.

mod collector;
mod metrics;
mod relay;
mod traces;

use std::process::Command;

use crate::support::{Replica, Stack, eventually, knockon};

type Variables<'a> = &'a [(&'a str, &'a str)];

/// Starts the watcher, the indexer, `example` and `relay`, each with these variables.
async fn start_all(stack: &Stack, variables: Variables<'_>) {
    stack.install_operator("platform", &[]).await;
    let example = stack.install_operator("example", &[]).await;
    let relay = relay::manifests();
    stack.install(&relay).await;
    let address = stack.indexer_url().replace("https://", "");
    let commands = [
        ("watcher", command(&["watcher", "--replica-name", "only"])),
        ("indexer", command(&["indexer", "--grpc-address", &address])),
        ("example", command(&["run", "example"])),
        ("relay", relay::command()),
    ];
    for (service, command) in commands {
        start(stack, service, command, variables).await;
    }
    for replica in stack.replicas() {
        replica.ready().await;
    }
    for manifests in [example, relay] {
        stack.wait_until_settled(&manifests).await;
    }
}

async fn start(
    stack: &Stack,
    service: &str,
    mut command: Command,
    variables: Variables<'_>,
) -> Replica {
    command
        .env("OTEL_BSP_SCHEDULE_DELAY", "50")
        .envs(variables.iter().copied());
    stack.start_service(service, command).await
}

fn command(arguments: &[&str]) -> Command {
    let mut command = knockon();
    command.args(arguments);
    command
}

/// Waits until a replica's metrics have this line.
async fn wait_for_series(replica: &Replica, series: &str) {
    let is_served = async || {
        let page = replica.probe("/metrics").await?;
        let found = page.lines().any(|line| line == series);
        found.then_some(()).ok_or(page)
    };
    eventually(series, is_served).await;
}
