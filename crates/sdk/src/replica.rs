//! The process that pulls work and runs it. It holds no cache, and runs need no leader.

mod background;
mod batch;
mod credentials;
mod declaration;
mod election;
mod indexers;
mod lease;
pub(crate) mod options;
mod previews;
mod puller;
mod runner;
mod streams;
mod tasks;
mod telemetry;
mod trial;
mod triggers;
mod waiting;
mod workers;

use std::pin::pin;

use futures::{TryStreamExt, future::join_all, stream::FuturesUnordered};
use knockon_runtime::{Dependency, Service};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use self::{
    options::Options,
    tasks::{prepare, start},
    telemetry::Metrics,
};
use crate::{
    error::Result,
    operator::{Operator, account_for},
};

/// Runs the operators until SIGTERM or SIGINT, and then lets their runs finish. With `--dry-run`,
/// it prints what they would write, and returns.
pub async fn serve(operators: Vec<Operator>, options: &Options) -> Result {
    if options.dry_run {
        options.service.start_logging("knockon-trial");
        return Box::pin(trial::run(operators, options)).await;
    }
    let name = operators.first().map_or("reconciler", |it| &it.spec.name);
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
    if options.dry_run {
        return Box::pin(trial::run(operators, options)).await;
    }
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
    #[cfg(feature = "admission")]
    let serves_webhooks =
        crate::webhook::server::serve(&service, &options.webhooks, &operators).await?;
    #[cfg(not(feature = "admission"))]
    let serves_webhooks = false;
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
        start(
            &runner,
            &service,
            &connection,
            options,
            serves_webhooks,
            &mut tasks,
        );
    }
    drop(starting);
    while let Some(finished) = tasks.join_next().await {
        finished?;
    }
    Ok(())
}

/// Like [`serve`], but starts each operator as soon as its future yields it, so that a
/// slow one holds up no other. It serves no admission webhooks.
pub async fn serve_each(
    operators: impl IntoIterator<Item: Future<Output = Operator>>,
    options: &Options,
) -> Result {
    if options.dry_run {
        return serve(join_all(operators).await, options).await;
    }
    let (service, starting) = Service::start("knockon-reconciler", &options.service).await?;
    let metrics = Metrics::new(service.registry());
    let Some(connection) = options.connect(&service).await else {
        return Ok(());
    };
    let serve = async |(pending, finding)| -> Result {
        let Some(operator) = service.stopping().run_until_cancelled(pending).await else {
            return Ok(());
        };
        let account = account_for(std::slice::from_ref(&operator), "knockon")?;
        let runner = prepare(operator, account, &service, &metrics, options)?;
        let mut tasks = JoinSet::new();
        start(&runner, &service, &connection, options, false, &mut tasks);
        drop(finding);
        while let Some(finished) = tasks.join_next().await {
            finished?;
        }
        Ok(())
    };
    let found = |pending| (pending, service.dependency("an operator's declaration"));
    let serving: FuturesUnordered<_> = operators.into_iter().map(found).map(serve).collect();
    drop(starting);
    let result = serving.try_collect().await;
    knockon_telemetry::traces::flush().await;
    result
}
