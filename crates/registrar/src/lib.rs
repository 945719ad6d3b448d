//! Keeps the objects of an installation that cannot be rendered beforehand, since they depend on what
//! is in the cluster or on whether Knockon works.
//!
//! ```text
//! plan ──▶ crds, and the rollout of NATS
//!   └────▶ certificates ──CAs──▶ clients: a ConfigMap in each operator's namespace
//!                          ├───▶ webhooks
//!                          └───▶ api: the APIService, while it answers
//! ```
//!
//! Replicas need no leader. They want the same objects, and what is random is written only if
//! nobody else has written it first.

mod api;
mod certificates;
mod clients;
mod crds;
mod objects;
mod plan;
mod pods;
mod rollout;
mod webhooks;

use std::{convert::Infallible, path::PathBuf, time::Duration};

use anyhow::{Context, Result};
use knockon_runtime::{Dependency, Retry, Service};
use tokio::{
    sync::watch,
    time::{sleep, timeout},
};

use crate::{certificates::Authorities, objects::Objects, plan::Plan};

/// The name of its ClusterRole. That owns what the registrar makes, so uninstalling removes it all.
const NAME: &str = "knockon-registrar";
const INTERVAL: Duration = Duration::from_secs(5);
/// CRDs are large, and seldom deleted.
const CRD_INTERVAL: Duration = Duration::from_secs(30);
/// By then its rights have gone, or the API server has.
const WITHDRAWAL_TIMEOUT: Duration = Duration::from_secs(10);

/// The flags of the registrar.
#[derive(Clone, Debug, clap::Args)]
#[group(id = "registrar")]
pub struct Options {
    /// What to keep, as the chart writes it
    #[arg(long, env = "KNOCKON_PLAN_FILE", value_name = "FILE")]
    plan_file: PathBuf,

    #[command(flatten)]
    service: knockon_runtime::Options,
}

/// Runs until SIGTERM or SIGINT.
pub async fn serve(options: &Options) -> Result<()> {
    let plan = Plan::read(&options.plan_file)
        .with_context(|| format!("cannot read {}", options.plan_file.display()))?;
    let (service, starting) = Service::start(NAME, &options.service).await?;
    let objects = Objects(service.clusters().named(""));
    let (installed, kept) = (
        service.dependency("the CRDs"),
        service.dependency("the certificates"),
    );
    drop(starting);
    let (registration, wanted) = watch::channel(None);
    tokio::select! {
        never = install(&objects, &plan, installed) => match never {},
        never = keep(&objects, &plan, &registration, kept) => match never {},
        never = api::keep(&objects, &plan, wanted) => match never {},
        () = objects.namespace_deletion(&plan.namespace) => {
            tracing::info!("the namespace is being deleted");
            tokio::join!(
                insist(async || api::withdraw(&objects).await),
                insist(async || webhooks::withdraw(&objects, &plan).await),
            );
            service.stopping().cancelled().await;
        }
        () = service.stopping().cancelled() => {
            // After the last one, nobody would notice that the API had stopped answering.
            let peers = timeout(INTERVAL, pods::of(&objects, &plan.namespace, "registrar")).await;
            if !matches!(peers, Ok(Ok(peers)) if peers.iter().any(pods::is_ready)) {
                insist(async || api::withdraw(&objects).await).await;
            }
        }
    }
    Ok(())
}

async fn install(objects: &Objects, plan: &Plan, installed: Dependency) -> Infallible {
    while let Err(error) = crds::install(objects, plan, true).await {
        installed.waiting(format!("the CRDs: {error:#}"));
        sleep(INTERVAL).await;
    }
    installed.met();
    // It upgrades only once, so that a replica of the last release cannot undo the next one's CRDs.
    loop {
        sleep(CRD_INTERVAL).await;
        if let Err(error) = crds::install(objects, plan, false).await {
            tracing::warn!("{error:#}");
        }
    }
}

async fn keep(
    objects: &Objects,
    plan: &Plan,
    registration: &watch::Sender<Option<serde_json::Value>>,
    kept: Dependency,
) -> Infallible {
    let mut clients = clients::Publisher::default();
    let mut pass = async || {
        let owner = objects.owner(NAME).await?;
        // A certificate that is missing holds up only what needs it.
        let (authorities, certified) = Authorities::keep(objects, plan, &owner).await;
        registration.send_replace(api::registration(plan, &authorities, &owner));
        let registered = webhooks::register(objects, plan, &authorities).await;
        let published = clients.publish(objects, plan, &authorities, &owner).await;
        let unblocked = rollout::unblock(objects, plan).await;
        certified.and(registered).and(published).and(unblocked)
    };
    loop {
        match pass().await {
            Ok(()) => kept.met(),
            Err(error) => kept.waiting(format!("the API server: {error:#}")),
        }
        sleep(INTERVAL).await;
    }
}

/// Repeats a withdrawal until it succeeds, or its time is up.
async fn insist(withdraw: impl AsyncFn() -> Result<()>) {
    let attempts = async {
        let mut retry = Retry::default();
        while let Err(error) = withdraw().await {
            tracing::warn!("{error:#}");
            retry.pause().await;
        }
    };
    if timeout(WITHDRAWAL_TIMEOUT, attempts).await.is_err() {
        tracing::warn!("gave up a withdrawal");
    }
}
