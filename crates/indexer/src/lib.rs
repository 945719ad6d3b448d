//! Offers due primaries and serves the reads of their runs: the I/O around `knockon_index`.
//!
//! ```text
//! STATE ──▶ follow ──▶ SharedIndex ──▶ offers on WORK
//!   ▲                     │   ├──▶ dispatch: a status for every OperatorInputs
//!   └─ claims, receipts ─ session └──▶ explain: answers to `knockon why` and the like
//!                           ▲
//!                     gRPC from reconcilers
//! ```

mod backend;
mod callers;
mod clock;
mod dispatch;
mod explain;
mod follow;
mod grpc;
mod history;
mod metrics;
pub mod session;
mod shared_index;

use std::{convert::Infallible, net::SocketAddr, path::PathBuf, sync::Arc, time::Duration};

use futures::future::try_join;
use knockon_bus::{Bus, Work};
use knockon_runtime::{Dependency, Service};
use parking_lot::Mutex;
use tokio::{
    sync::watch,
    task::{JoinError, JoinSet},
};
use tokio_util::sync::CancellationToken;

use crate::{
    callers::Callers,
    dispatch::{offers, queues::Queues, replicas::Replicas, status_writer},
    metrics::Metrics,
};
pub use crate::{clock::Clock, shared_index::SharedIndex};

/// How long runs get to finish after SIGTERM: a reconciler's default `--run-timeout`.
const DRAIN: Duration = Duration::from_mins(2);

/// The flags of the indexer.
#[derive(Clone, Debug, clap::Args)]
#[group(id = "indexer")]
pub struct Options {
    /// Where to serve reconcilers
    #[arg(
        long,
        env = "KNOCKON_GRPC_ADDRESS",
        value_name = "ADDRESS",
        default_value = "127.0.0.1:7420"
    )]
    grpc_address: SocketAddr,

    /// Where to serve the API behind `knockon why` and the like [default: nowhere]
    #[arg(long, env = "KNOCKON_API_ADDRESS", value_name = "ADDRESS")]
    api_address: Option<SocketAddr>,

    /// Believe X-Remote-User there from clients of this CA [default: from the API server only]
    #[arg(long, env = "KNOCKON_API_PROXY_CA_FILE", value_name = "FILE")]
    api_proxy_ca_file: Option<PathBuf>,

    /// The directory with the indexer's tls.crt and tls.key; a new connection gets what is there then
    #[arg(long, env = "KNOCKON_TLS_DIR", value_name = "DIR")]
    tls_dir: PathBuf,

    #[command(flatten)]
    bus: knockon_bus::Options,

    #[command(flatten)]
    work: knockon_bus::WorkOptions,

    #[command(flatten)]
    service: knockon_runtime::Options,
}

/// Why the indexer stopped.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// It could not start.
    #[error(transparent)]
    Start(#[from] knockon_runtime::Error),
    /// The gRPC server failed.
    #[error("cannot serve gRPC")]
    Serve(#[from] tonic::transport::Error),
    /// One of its tasks panicked.
    #[error(transparent)]
    Panic(JoinError),
}

/// What the indexer's tasks share.
struct Context {
    service: Service,
    bus: Bus,
    work: Work,
    callers: Callers,
    replicas: Replicas,
    queues: Mutex<Queues>,
    clock: Clock,
    metrics: Metrics,
    recorder: history::Recorder,
    history: history::Reader,
    /// `None` while STATE is out of reach.
    shared_index: watch::Sender<Option<Arc<SharedIndex>>>,
    /// A declaration's report may have changed.
    reports_changed: watch::Sender<()>,
}

impl Context {
    fn shared_index(&self) -> Option<Arc<SharedIndex>> {
        self.shared_index.borrow().clone()
    }
}

/// Runs the indexer until SIGTERM or SIGINT, and then lets its runs finish.
pub async fn serve(options: &Options) -> Result<(), Error> {
    let (service, starting) = Service::start("knockon-indexer", &options.service).await?;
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
    let listener = grpc::listen(options.grpc_address, &options.tls_dir).await?;
    let explainer = explain::Server::new(
        service.clusters().named(""),
        options.api_proxy_ca_file.clone(),
    );
    if let Some(address) = options.api_address {
        explainer.listen(address, &options.tls_dir).await?;
    }
    let nats = options.bus.nats.to_string();
    let connect = || {
        try_join(
            Bus::connect(&options.bus),
            Work::connect(&options.bus, &options.work),
        )
    };
    let Some((bus, work)) = service.wait_for(&nats, connect).await else {
        return Ok(());
    };
    let state = service.dependency("the STATE stream");
    drop(starting);
    let context = Arc::new(Context {
        callers: Callers::new(service.clusters().named("")),
        metrics: Metrics::new(service.registry()),
        recorder: history::Recorder::new(service.registry()),
        history: history::Reader::default(),
        service,
        bus,
        work,
        replicas: Replicas::default(),
        queues: Mutex::default(),
        clock: Clock::start(),
        shared_index: watch::Sender::new(None),
        reports_changed: watch::Sender::new(()),
    });
    metrics::measure(&context);
    explainer.answer_from(&context);
    let drained = async {
        context.service.stopping().cancelled().await;
        tokio::time::sleep(DRAIN).await;
    };
    // Draining runs still need the index, so the other tasks go on until the server has stopped.
    let mut duties = duties(&context, state);
    let served = tokio::select! {
        served = grpc::serve(context.clone(), listener) => served.map_err(Error::from),
        () = drained => Ok(()),
        Some(Err(panic)) = duties.join_next() => Err(Error::Panic(panic)),
    };
    duties.shutdown().await;
    context.recorder.finish(&context.bus).await;
    served
}

/// Each is a task of its own, so that a message for one does not poll all the others.
fn duties(context: &Arc<Context>, state: Dependency) -> JoinSet<Infallible> {
    let mut tasks = JoinSet::new();
    macro_rules! spawn {
        ($it:ident => $($duty:expr),+) => {$(
            let $it = context.clone();
            tasks.spawn(async move { $duty.await });
        )+};
    }
    spawn!(it =>
        follow::follow(&it, &state),
        it.replicas.keep(&it.bus),
        offers::keep(&it),
        offers::sweep(&it),
        status_writer::keep(&it),
        it.bus.keep_copies(),
        it.recorder.keep(&it.bus),
        it.history.keep()
    );
    tasks
}
