//! The tasks that serve one operator: finding an indexer, pulling work and running it.

use std::{
    fs::File,
    sync::{Arc, LazyLock},
};

use knockon_bus::Connection;
use knockon_core::{Revision, spec::ServiceAccountName};
use knockon_runtime::Service;
use tokio::task::JoinSet;

use super::{
    background, batch::Batches, declaration, indexers, options::Options, previews, puller::Puller,
    runner::Runner, telemetry::Metrics, workers::Workers,
};
use crate::{error::Result, executor::Executor, operator::Operator};

/// The digest of this program's executable.
static BUILD: LazyLock<std::io::Result<Arc<str>>> =
    LazyLock::new(|| Revision::build_of(File::open(std::env::current_exe()?)?));

/// Checks the declaration and starts the threads, before anything connects.
pub(super) fn prepare(
    mut operator: Operator,
    account: ServiceAccountName,
    service: &Service,
    metrics: &Metrics,
    options: &Options,
) -> Result<Arc<Runner>> {
    let (spec, declaration) = operator
        .spec
        .declare(account, options.revision.as_deref())?;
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
    let workers = Workers::start(slots)?;
    let (clusters, runtime) = (
        service.clusters().on(&workers.handle),
        workers.handle.clone(),
    );
    for registry in operator.spec.metrics.drain(..) {
        service.registry().include(registry);
    }
    Ok(Arc::new(Runner {
        name: operator.spec.name.clone(),
        revision,
        slots,
        background: operator.spec.background.clone(),
        converts: operator.spec.converts(),
        metrics: metrics.clone(),
        own_declaration: operator.spec.declared_by.is_some().then_some(spec),
        executor: Executor::new(
            operator,
            declaration,
            clusters,
            runtime,
            options.run_timeout,
        ),
        workers,
    }))
}

/// Adds the tasks that serve one operator until the service stops.
pub(super) fn start(
    runner: &Arc<Runner>,
    service: &Service,
    connection: &Connection,
    options: &Options,
    serves_webhooks: bool,
    tasks: &mut JoinSet<()>,
) {
    let (route, monitor) = indexers::find(service, connection, options, runner, serves_webhooks);
    tasks.spawn(monitor);
    tasks.spawn(declaration::keep_declared(
        service.clone(),
        runner.clone(),
        route.clone(),
    ));
    tasks.spawn(background::run(
        service.clone(),
        runner.clone(),
        route.clone(),
    ));
    tasks.spawn(previews::offer(
        service.clone(),
        runner.clone(),
        route.clone(),
    ));
    for puller in Puller::for_slots(runner.slots, connection, &route) {
        tasks.spawn(work(service.clone(), puller, runner.clone()));
    }
}

/// Fills one slot with one run after another.
async fn work(service: Service, mut puller: Puller, runner: Arc<Runner>) {
    let (stopping, mut batches) = (service.stopping(), Batches::default());
    while let Some(offer) = stopping
        .run_until_cancelled(puller.pull(batches.extra()))
        .await
    {
        if let Some((streams, primaries)) = offer {
            let claim = |primary| runner.clone().claim(streams.clone(), primary);
            batches
                .run(primaries.into_iter().map(claim).collect())
                .await;
        }
    }
    // No further offer should come here while the receipts are stored.
    drop(puller);
    batches.finish().await;
}
