//! The process that pulls work and runs it. It holds no cache and needs no leader.

mod credentials;
mod each;
mod indexers;
mod runner;
mod streams;
mod telemetry;
mod workers;

use std::{
    fs::File,
    num::NonZeroU16,
    pin::pin,
    sync::{Arc, LazyLock},
    time::Duration,
};

use futures::future::OptionFuture;
use knockon_bus::{Connection, NatsOptions, Slot, WorkOptions};
use knockon_core::{Revision, RunKey, spec::ServiceAccountName};
use knockon_runtime::{Dependency, Service};
use tokio::{sync::watch, task::JoinSet};
use tokio_util::sync::CancellationToken;
use tonic::transport::Endpoint;

pub use self::each::serve_each;
use self::{
    indexers::Route, runner::Runner, streams::Streams, telemetry::Metrics, workers::Workers,
};
use crate::{Operator, Result, admission, manifests::account_for, run::Identity};

const PULL_RETRY: Duration = Duration::from_millis(250);

/// This program's own.
static BUILD: LazyLock<std::io::Result<Arc<str>>> =
    LazyLock::new(|| Revision::build_of(File::open(std::env::current_exe()?)?));

/// The flags of a reconciler.
#[derive(Clone, Debug, clap::Args)]
#[group(id = "reconciler")]
#[command(next_help_heading = "Reconciler")]
pub struct Options {
    #[command(flatten)]
    nats: NatsOptions,

    #[command(flatten)]
    work: WorkOptions,

    /// The indexers, separated by commas; one is used at a time
    #[arg(
        long = "indexer-url",
        env = "KNOCKON_INDEXER_URL",
        value_name = "URL",
        value_delimiter = ',',
        default_value = "https://127.0.0.1:7420",
        value_parser = indexers::parse_url
    )]
    indexers: Vec<Endpoint>,

    #[command(flatten)]
    credentials: credentials::Options,

    /// How many primaries of one type this replica runs at a time
    #[arg(
        long,
        env = "KNOCKON_CONCURRENCY",
        value_name = "N",
        default_value = "8"
    )]
    concurrency: NonZeroU16,

    /// How long a run may take before it fails
    #[arg(long, env = "KNOCKON_RUN_TIMEOUT", value_name = "DURATION", default_value = "2m", value_parser = humantime::parse_duration)]
    run_timeout: Duration,

    /// The revision to state, if `manifests` was given one [default: from the version and settings]
    #[arg(long, env = "KNOCKON_REVISION", value_name = "TEXT", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    revision: Option<String>,

    #[command(flatten)]
    webhooks: admission::Listening,

    #[command(flatten)]
    service: knockon_runtime::Options,
}

impl Options {
    /// Waits for NATS; `None` if the service stops first.
    async fn connect(&self, service: &Service) -> Option<Connection> {
        let nats = self.work.on(&self.nats);
        let open = || Connection::open(&nats);
        service.wait_for(&nats.to_string(), open).await
    }
}

/// Runs the operators until SIGTERM or SIGINT, and then lets their runs finish.
pub async fn serve(operators: Vec<Operator>, options: &Options) -> Result {
    let name = operators.first().map_or("reconciler", |it| &it.needs.name);
    let (service, starting) = Service::start(&format!("knockon-{name}"), &options.service).await?;
    let result = Box::pin(run_all(operators, options, service, starting)).await;
    knockon_telemetry::traces::flush().await;
    result
}

/// Like [`serve`], for a test or a larger program: it stops when `stop` completes, and leaves the
/// process's signals, logging and tracing alone.
pub async fn serve_until(
    operators: Vec<Operator>,
    options: &Options,
    stop: impl Future<Output = ()>,
) -> Result {
    let stopping = CancellationToken::new();
    let (service, starting) = Service::embed(&options.service, stopping.clone()).await?;
    let mut serving = pin!(run_all(operators, options, service, starting));
    tokio::select! {
        result = &mut serving => return result,
        () = stop => stopping.cancel(),
    }
    serving.await
}

async fn run_all(
    operators: Vec<Operator>,
    options: &Options,
    service: Service,
    starting: Dependency,
) -> Result {
    let account = account_for(&operators, "knockon")?;
    let admits = admission::serve(&service, &options.webhooks, &operators).await?;
    let (mut runners, metrics) = (Vec::new(), Metrics::new(service.registry()));
    for operator in operators {
        runners.push(prepare(
            operator,
            account.clone(),
            &service,
            &metrics,
            options,
        )?);
    }
    let Some(connection) = options.connect(&service).await else {
        return Ok(());
    };

    let mut tasks = JoinSet::new();
    for runner in runners {
        start(runner, &service, &connection, options, admits, &mut tasks).await?;
    }
    drop(starting);
    while let Some(finished) = tasks.join_next().await {
        finished?;
    }
    Ok(())
}

fn prepare(
    Operator { needs, handler }: Operator,
    account: ServiceAccountName,
    service: &Service,
    metrics: &Metrics,
    options: &Options,
) -> Result<Arc<Runner>> {
    let (spec, declaration) = needs.declare(account, options.revision.as_deref())?;
    for type_key in declaration.views.keys() {
        service.clusters().named(&type_key.cluster).client()?;
    }
    let unreadable = |error| format!("cannot read the program to tell its build: {error}");
    let revision = Revision {
        name: declaration.revision.as_str().into(),
        build: BUILD.as_ref().map_err(unreadable)?.clone(),
    };
    // A singleton's runs never overlap.
    let slots = declaration
        .primary
        .as_ref()
        .map_or(1, |_| options.concurrency.get());
    let identity = Identity {
        name: needs.name.clone(),
        manager: format!("knockon-{}", needs.name),
        declaration,
        clusters: service.clusters().clone(),
        ignores_own_writes: needs.ignores_own_writes,
        events: parking_lot::Mutex::default(),
    };
    Ok(Arc::new(Runner {
        name: needs.name,
        identity: Arc::new(identity),
        revision,
        handler,
        slots,
        workers: Workers::start(slots)?,
        timeout: options.run_timeout,
        metrics: metrics.clone(),
        own_declaration: needs.declared_by.map(|_| spec),
    }))
}

/// Adds the tasks that serve one operator until the service stops. The process `admits` if it serves
/// webhooks.
async fn start(
    runner: Arc<Runner>,
    service: &Service,
    connection: &Connection,
    options: &Options,
    admits: bool,
    tasks: &mut JoinSet<()>,
) -> Result {
    let (route, finder) = indexers::find(service, connection, options, &runner, admits);
    tasks.spawn(finder);
    tasks.spawn(each::keep_declared(
        service.clone(),
        runner.clone(),
        route.clone(),
    ));
    for _ in 0..runner.slots {
        let slot = Slot::open(connection).await?;
        tasks.spawn(work(service.clone(), slot, route.clone(), runner.clone()));
    }
    Ok(())
}

/// Fills one slot with one run after another.
async fn work(
    service: Service,
    mut slot: Slot,
    mut route: watch::Receiver<Option<Route>>,
    runner: Arc<Runner>,
) {
    let mut closing = None;
    while !service.stopping().is_cancelled() {
        let next = async {
            let pulled = pull(&mut slot, &mut route);
            let (streams, key) = service.stopping().run_until_cancelled(pulled).await??;
            runner.run(streams, key.primary).await
        };
        (closing, _) = tokio::join!(next, OptionFuture::from(closing));
    }
    OptionFuture::from(closing).await;
}

/// The next work item and the way to an indexer, unless there is none for now.
async fn pull(
    slot: &mut Slot,
    route: &mut watch::Receiver<Option<Route>>,
) -> Option<(Arc<Streams>, RunKey)> {
    let Route { pull_subject, .. } = route.wait_for(Option::is_some).await.ok()?.clone()?;
    match slot.pull(&pull_subject).await {
        // The route may have changed during the wait.
        Ok(key) => Some((route.borrow().as_ref()?.streams.clone(), key?)),
        Err(error) => {
            tracing::debug!(error = knockon_core::describe(&error), "no work");
            tokio::time::sleep(PULL_RETRY).await;
            None
        }
    }
}
