//! Serving operators that take a while to find, and keeping their declarations.

use std::{sync::Arc, time::Duration};

use futures::{TryStreamExt, stream::FuturesUnordered};
use knockon_runtime::Service;
use tokio::{
    sync::watch,
    task::JoinSet,
    time::{Instant, sleep},
};

use super::{Metrics, Options, Route, Runner, prepare, start};
use crate::{
    Operator, Result,
    manifests::account_for,
    own_declaration::{Standing, restore},
};

const CHECK_WHILE_READY: Duration = Duration::from_secs(30);
const CHECK_WHILE_WAITING: Duration = Duration::from_secs(2);
/// A replica that outlasts another revision's declaration by this much was not replaced by it.
const LONGEST_ROLLOUT: Duration = Duration::from_mins(5);

/// Like [`serve`](crate::serve), but starts each operator as soon as its future yields it, so that a
/// slow one holds up no other. It serves no admission webhooks.
pub async fn serve_each(
    operators: impl IntoIterator<Item: Future<Output = Operator>>,
    options: &Options,
) -> Result {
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
        start(runner, &service, &connection, options, false, &mut tasks).await?;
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

/// Keeps a self-declared operator's `OperatorInputs` until the service stops. The indexer does not
/// know an operator whose declaration has gone, so losing the route is the cue to look.
pub(super) async fn keep_declared(
    service: Service,
    runner: Arc<Runner>,
    mut route: watch::Receiver<Option<Route>>,
) {
    let Some(spec) = &runner.own_declaration else {
        return;
    };
    let (operator, api) = (&runner.name, service.clusters().named(""));
    let keep = async {
        let (mut insist_from, mut last_error) = (Instant::now(), String::new());
        loop {
            match restore(&api, operator, spec.clone(), Instant::now() >= insist_from).await {
                Ok(Standing::Own) => {
                    insist_from = Instant::now() + LONGEST_ROLLOUT;
                    last_error.clear();
                }
                Ok(Standing::OtherRevision) => last_error.clear(),
                Err(error) if error.to_string() == last_error => {}
                Err(error) => {
                    last_error = error.to_string();
                    tracing::warn!(
                        operator,
                        error = last_error,
                        "cannot keep the OperatorInputs"
                    );
                }
            }
            sleep(CHECK_WHILE_WAITING).await;
            let lost = route.wait_for(Option::is_none);
            let _ = tokio::time::timeout(CHECK_WHILE_READY, lost).await;
        }
    };
    service.stopping().run_until_cancelled(keep).await;
}
