//! `knockon demo`: a sandbox, and a tour of it.

mod cyborg;
mod explain;
mod labels;
mod policy;
mod reference;
mod step;

use std::{path::Path, time::Duration};

use anyhow::{Context, Result};
use clap::builder::BoolishValueParser;
use knockon_local::{
    OperatorProfile, Plan, System, run_in_sandbox,
    terminal::{quote_path, say},
};
use knockon_sandbox::{Process, programs};
use tokio::time::{Instant, timeout};

use self::step::{DemoCluster, Step};
use crate::profiles::profile;

/// The tour, in order.
const STEPS: &[Step] = &[
    reference::STEP,
    labels::STEP,
    policy::STEP,
    cyborg::STEP,
    explain::STEP,
];

const START_TIMEOUT: Duration = Duration::from_mins(3);

/// The flags of `knockon demo`.
#[derive(Debug, clap::Args)]
pub struct DemoOptions {
    /// End after the tour, without waiting for Ctrl-C
    #[arg(long, env = "KNOCKON_EXIT", value_parser = BoolishValueParser::new())]
    exit: bool,
}

/// Starts a sandbox, gives the tour, and stays up until SIGINT or SIGTERM.
pub async fn demo(options: DemoOptions) -> Result<()> {
    let mut operators: Vec<OperatorProfile> = Vec::new();
    for step in STEPS {
        if operators.iter().all(|it| it.name != step.operator) {
            operators.push(profile(step.operator));
        }
    }
    let mut plan = Plan::all(&operators);
    // The tour's traces do not belong in whatever collector the user's shell names.
    plan.settings.push(("OTEL_SDK_DISABLED", "true"));
    plan.settings
        .extend(STEPS.iter().flat_map(|step| step.settings));

    let started = Instant::now();
    run_in_sandbox(&plan, async |system| {
        timeout(START_TIMEOUT, system.ready())
            .await
            .context("the services did not become ready")??;
        let names: Vec<_> = system.processes().into_iter().map(Process::name).collect();
        say(format_args!(
            "Started {} processes in {:.1?}:\n  {}",
            names.len(),
            started.elapsed(),
            names.join(" ")
        ));
        tokio::select! {
            result = present(system, &options) => result,
            never = system.supervise() => match never {},
        }
    })
    .await
}

async fn present(system: &System, options: &DemoOptions) -> Result<()> {
    let cluster = DemoCluster::new(system.client().clone(), system.dir().join("kubeconfig"));
    for step in STEPS {
        say(format_args!(
            "\n{} ({} operator)",
            step.title, step.operator
        ));
        (step.run)(&cluster).await.with_context(|| {
            let name = format!("{}-0", step.operator);
            let operator = system
                .processes()
                .into_iter()
                .find(|process| process.name() == name);
            let log = operator
                .map(|process| process.log_tail(10))
                .unwrap_or_default();
            format!("the tour failed; {name} last logged:\n{log}\n")
        })?;
    }
    if options.exit {
        return Ok(());
    }
    let [kubectl] = programs(["kubectl"]).await?;
    suggest(system.dir(), [&kubectl, &std::env::current_exe()?]);
    std::future::pending().await
}

fn suggest(dir: &Path, programs: [&Path; 2]) {
    say("\nThings to try in another terminal:");
    say(format_args!(
        "  export KUBECONFIG={}",
        quote_path(&dir.join("kubeconfig"))
    ));
    let path = std::env::var_os("PATH").unwrap_or_default();
    let homes = programs.into_iter().filter_map(Path::parent);
    for home in homes.filter(|home| std::env::split_paths(&path).all(|entry| entry != *home)) {
        say(format_args!("  export PATH={}:\"$PATH\"", quote_path(home)));
    }
    say("  kubectl get operatorinputs");
    for command in STEPS.iter().flat_map(|step| step.things_to_try) {
        say(format_args!("  {command}"));
    }
    say(format_args!(
        "  tail -f {}",
        quote_path(&dir.join("logs/example-0.log"))
    ));
    say(format_args!(
        "  kill -9 $(cat {})",
        quote_path(&dir.join("pids/indexer-0"))
    ));
    say("\nTo see it all in a browser, run `knockon ui --open` there.");
    say("Press Ctrl-C to stop everything and remove the sandbox.");
}
