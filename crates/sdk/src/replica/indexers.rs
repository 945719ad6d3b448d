//! Finding an indexer that can run the operator, and saying why there is none.

use std::time::Duration;

use knockon_bus::Connection;
use knockon_proto::v1::{GetOperatorRequest, indexer_service_client::IndexerServiceClient};
use knockon_service::Service;
use tokio::{sync::watch, time::timeout};
use tonic::transport::{Channel, Endpoint};

use super::Options;

const CHECK_WHILE_READY: Duration = Duration::from_secs(1);
const CHECK_WHILE_WAITING: Duration = Duration::from_millis(200);
const PATIENCE: Duration = Duration::from_secs(5);

pub(super) type Indexer = IndexerServiceClient<Channel>;

/// Where to get work and where to run it.
#[derive(Clone)]
pub(super) struct Route {
    pub indexer: Indexer,
    pub pull_subject: String,
}

pub(super) fn parse_url(url: &str) -> Result<Endpoint, String> {
    let endpoint = Endpoint::from_shared(url.to_owned()).ok();
    let endpoint = endpoint.filter(|endpoint| endpoint.uri().scheme_str() == Some("http"));
    Ok(endpoint
        .ok_or("expected a URL like http://127.0.0.1:7420")?
        .connect_timeout(PATIENCE)
        .http2_keep_alive_interval(PATIENCE)
        .keep_alive_timeout(PATIENCE))
}

/// The current route, and the task that keeps it so until the service stops.
pub(super) fn find(
    service: &Service,
    connection: &Connection,
    options: &Options,
    operator: &str,
) -> (
    watch::Receiver<Option<Route>>,
    impl Future<Output = ()> + use<>,
) {
    let (route, current) = watch::channel(None);
    let dependency = service.dependency("the indexer");
    let mut indexers: Vec<_> = (options.indexers.iter())
        .map(|endpoint| {
            (
                endpoint.uri().clone(),
                Indexer::new(endpoint.connect_lazy()),
            )
        })
        .collect();
    // Spreads the replicas over the indexers.
    fastrand::shuffle(&mut indexers);
    let (operator, connection) = (operator.to_owned(), connection.clone());
    let nats = options.nats.to_string();
    let check = async move {
        for (url, indexer) in indexers.iter().cycle() {
            let missing = loop {
                match ask(indexer.clone(), &operator).await {
                    _ if !connection.is_up() => break nats.clone(),
                    Ok(found) => drop(route.send_replace(Some(found))),
                    Err(reason) => break format!("the indexer at {url}: {reason}"),
                }
                dependency.met();
                tokio::time::sleep(CHECK_WHILE_READY).await;
            };
            dependency.waiting(missing);
            route.send_replace(None);
            tokio::time::sleep(CHECK_WHILE_WAITING).await;
        }
    };
    let stopping = service.stopping().clone();
    (current, async move {
        stopping
            .run_until_cancelled(check)
            .await
            .unwrap_or_default();
    })
}

async fn ask(mut indexer: Indexer, operator: &str) -> Result<Route, String> {
    let operator = operator.to_owned();
    let answer = timeout(
        PATIENCE,
        indexer.get_operator(GetOperatorRequest { operator }),
    )
    .await;
    let answer = answer.map_err(|_| "it does not answer")?;
    let answer = answer
        .map_err(|status| status.message().to_owned())?
        .into_inner();
    if !answer.waiting_for.is_empty() {
        return Err(format!("it waits for {}", answer.waiting_for));
    }
    Ok(Route {
        indexer,
        pull_subject: answer.pull_subject,
    })
}
