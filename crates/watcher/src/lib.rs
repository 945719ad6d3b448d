//! Streams resource deltas from the API server onto the bus.
//!
//! ```text
//! OperatorInputs on STATE ──▶ AccessChecker ──a WatchPlan per type──▶ Supervisor ──▶ TypeWatcher
//!
//! Within a TypeWatcher, while this replica owns the type, a TypeSync drives:
//! API server ──▶ ListWatch ──▶ EventQueue ──▶ PublishedState ──▶ Publisher ──▶ STATE
//! ```
//!
//! Each type has one list-and-watch, however many operators want it. The watcher keeps nothing that
//! STATE does not hold, so a restart resumes every watch without a list, and so does a replica that
//! takes a type over.

mod access;
pub mod batch;
mod budget;
mod candidate;
mod context;
mod editions;
pub mod event;
mod heartbeats;
mod history;
mod list_watch;
mod peers;
pub mod plan;
pub mod published;
mod publisher;
mod queue;
mod supervisor;
mod telemetry;
mod type_sync;
mod type_watcher;

use std::{convert::Infallible, time::Duration};

use knockon_bus::{Bus, Presence};
use knockon_core::Labels;
use knockon_runtime::{Dependency, Service};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::{
    access::AccessChecker,
    budget::StorageBudget,
    context::{Context, SHUTDOWN_TIMEOUT},
    heartbeats::Heartbeats,
    telemetry::Metrics,
};

const LABEL_SWEEP_INTERVAL: Duration = Duration::from_secs(10);

/// The flags of the watcher.
#[derive(Clone, Debug, clap::Args)]
#[group(id = "watcher")]
pub struct Options {
    /// Tells replicas apart. After a crash, the same name resumes at once and another waits a few
    /// seconds [default: a random name]
    #[arg(long, env = "KNOCKON_REPLICA_NAME", value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    replica_name: Option<String>,

    /// Reopen a watch after this long without data. The API server sends some every minute
    #[arg(long, env = "KNOCKON_WATCH_SILENCE", value_name = "DURATION", default_value = "90s", value_parser = humantime::parse_duration)]
    watch_silence: Duration,

    #[command(flatten)]
    access: access::Options,

    #[command(flatten)]
    history: history::Options,

    #[command(flatten)]
    bus: knockon_bus::Options,

    #[command(flatten)]
    service: knockon_runtime::Options,
}

/// Why the watcher stopped.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// It could not start.
    #[error(transparent)]
    Start(#[from] knockon_runtime::Error),
    /// The NATS client has shut down for good.
    #[error(transparent)]
    Bus(#[from] knockon_bus::Error),
}

/// Runs the watcher until SIGTERM or SIGINT.
pub async fn serve(options: &Options) -> Result<(), Error> {
    let (service, starting) = Service::start("knockon-watcher", &options.service).await?;
    let result = Box::pin(run(options, service, starting)).await;
    knockon_telemetry::traces::flush().await;
    result
}

/// Runs it within another program, until the future is dropped.
pub async fn serve_embedded(options: &Options) -> Result<(), Error> {
    let stopping = CancellationToken::new();
    let _stop_on_drop = stopping.clone().drop_guard();
    let (service, starting) = Service::embed(&options.service, stopping).await?;
    Box::pin(run(options, service, starting)).await
}

async fn run(options: &Options, service: Service, starting: Dependency) -> Result<(), Error> {
    let (nats, connect) = (options.bus.nats.to_string(), || Bus::connect(&options.bus));
    let Some(bus) = service.wait_for(&nats, connect).await else {
        return Ok(());
    };
    let random = || format!("watcher-{:08x}", fastrand::u32(..));
    let replica = options.replica_name.clone().unwrap_or_else(random);
    let (peers, budget) = (watch::Sender::default(), StorageBudget::default());
    let heartbeats = Heartbeats::default();
    let checker = AccessChecker::new(service.clone(), options.access.clone(), heartbeats.clone());
    let context = Context {
        metrics: Metrics::new(service.registry()),
        service,
        bus: bus.clone(),
        budget: budget.clone(),
        cadence: list_watch::Cadence::default(),
        heartbeats: heartbeats.clone(),
        replica: replica.clone(),
        peers: peers.subscribe(),
        watch_silence: options.watch_silence,
    };
    tokio::select! {
        () = supervisor::supervise(context, checker, starting) => {}
        never = Box::pin(budget.measure(&bus)) => match never {},
        never = Box::pin(history::keep(&bus, &budget, &options.history)) => match never {},
        never = Box::pin(heartbeats.keep(&bus, &replica)) => match never {},
        never = free_labels() => match never {},
        Err(error) = peers::track(&bus, &replica, &peers) => return Err(error.into()),
    }
    // If this is lost, the other replicas notice the missing heartbeats.
    let _ = tokio::time::timeout(
        SHUTDOWN_TIMEOUT,
        bus.signals().announce(&replica, Presence::Leaving),
    )
    .await;
    Ok(())
}

/// A watcher keeps no object once it has published it.
async fn free_labels() -> Infallible {
    loop {
        tokio::time::sleep(LABEL_SWEEP_INTERVAL).await;
        Labels::free_unused();
    }
}
