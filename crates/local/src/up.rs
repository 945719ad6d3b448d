//! `knockon up`.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::{
    directory::Directory,
    plan::{OperatorProfile, Plan, Replicas},
    system::System,
    terminal::{Interrupts, note, quote_path, say},
};

/// The flags of `knockon up`.
#[derive(Debug, clap::Args)]
pub struct UpOptions {
    /// The cluster to run against [default: a sandbox, never an ambient kubeconfig]
    #[arg(long, env = "KNOCKON_KUBECONFIG", value_name = "FILE")]
    kubeconfig: Option<PathBuf>,

    /// Where to keep state and logs; a later `up` carries on from it [default: a temporary directory]
    #[arg(long, env = "KNOCKON_DIR")]
    dir: Option<PathBuf>,

    /// The operators to run
    #[arg(
        long,
        env = "KNOCKON_OPERATORS",
        value_name = "A,B",
        value_delimiter = ','
    )]
    operators: Vec<String>,

    /// How many processes to run of `watcher`, `indexer` or an operator; repeatable [default: 1 each]
    #[arg(
        long,
        env = "KNOCKON_REPLICAS",
        value_name = "SERVICE=N",
        value_delimiter = ','
    )]
    replicas: Vec<Replicas>,

    /// An executable for `operator-host` to run, or a directory of them; repeatable
    #[arg(long, env = "KNOCKON_HOSTED_OPERATOR", value_name = "PATH")]
    hosted_operator: Vec<String>,
}

/// Runs the whole system until SIGINT or SIGTERM. `operators` are all that this binary has.
pub async fn up(options: UpOptions, operators: &[OperatorProfile]) -> Result<()> {
    let hosted = options.hosted_operator.join(",");
    let mut plan = Plan::new(operators, &options.operators, &options.replicas)?;
    plan.host(&hosted)?;
    let directory = options
        .dir
        .as_deref()
        .map_or_else(Directory::temporary, Directory::claim)?;
    // A shell that has loaded DIR/env names the sandbox that is about to start.
    let kubeconfig = options.kubeconfig.filter(|path| !directory.owns(path));

    run_system(directory, kubeconfig.as_deref(), &plan, async |system| {
        system.ready().await?;
        let env = quote_path(&system.dir().join("env"));
        say(format_args!(
            "ready: to point a shell at it, run: set -a; . {env}; set +a"
        ));
        match system.supervise().await {}
    })
    .await
}

/// Runs `plan` in a temporary sandbox, until `work` is done or a signal comes.
pub async fn run_in_sandbox(
    plan: &Plan<'_>,
    work: impl AsyncFnOnce(&System) -> Result<()>,
) -> Result<()> {
    run_system(Directory::temporary()?, None, plan, work).await
}

/// Starts a system, and stops it when `work` is done or a signal comes. A second signal kills it.
async fn run_system(
    directory: Directory,
    kubeconfig: Option<&Path>,
    plan: &Plan<'_>,
    work: impl AsyncFnOnce(&System) -> Result<()>,
) -> Result<()> {
    let mut interrupts = Interrupts::catch()?;
    let start = Box::pin(System::start(directory, kubeconfig, plan));
    let Some(system) = interrupts.or(start).await.transpose()? else {
        return Ok(());
    };
    let result = interrupts.or(work(&system)).await;
    if result.is_none() {
        note("Stopping");
    }
    interrupts.or(system.stop()).await;
    result.unwrap_or(Ok(()))
}
