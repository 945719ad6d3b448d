//! Finding an indexer that can run the operator, and saying why there is none.

use std::{convert::Infallible, error::Error as _, sync::Arc, time::Duration};

use knockon_bus::Connection;
use knockon_core::{Revision, describe};
use knockon_proto::v1::{
    GetOperatorRequest, GetOperatorResponse, run_service_client::RunServiceClient,
};
use knockon_runtime::{Dependency, Service};
use tokio::{sync::watch, time::timeout};
use tonic::{
    Code, Status,
    service::interceptor::InterceptedService,
    transport::{Channel, Endpoint},
};

use super::{
    Options, Runner,
    credentials::{Bearer, Credentials},
    streams::Streams,
};

const CHECK_WHILE_READY: Duration = Duration::from_secs(1);
const CHECK_WHILE_WAITING: Duration = Duration::from_millis(200);
const PATIENCE: Duration = Duration::from_secs(5);

pub(super) type Indexer = RunServiceClient<InterceptedService<Channel, Bearer>>;

/// Where to get work and where to run it.
#[derive(Clone)]
pub(super) struct Route {
    pub streams: Arc<Streams>,
    pub pull_subject: String,
}

pub(super) fn parse_url(url: &str) -> Result<Endpoint, String> {
    let endpoint = Endpoint::from_shared(url.to_owned()).ok();
    let endpoint = endpoint.filter(|endpoint| endpoint.uri().scheme_str() == Some("https"));
    Ok(endpoint
        .ok_or("expected a URL like https://127.0.0.1:7420")?
        .connect_timeout(PATIENCE)
        .http2_keep_alive_interval(PATIENCE)
        .keep_alive_timeout(PATIENCE))
}

/// The current route, and the task that keeps it so until the service stops.
pub(super) fn find(
    service: &Service,
    connection: &Connection,
    options: &Options,
    runner: &Runner,
    admits: bool,
) -> (
    watch::Receiver<Option<Route>>,
    impl Future<Output = ()> + use<>,
) {
    let (route, current) = watch::channel(None);
    let api = service.clusters().named("");
    let mut finder = Finder {
        operator: runner.name.clone(),
        replica: fastrand::u64(..),
        revision: runner.revision.clone(),
        warning: String::new(),
        credentials: Credentials::new(options.credentials.clone(), api),
        connection: connection.clone(),
        nats: options.nats.to_string(),
        dependency: service.dependency("the indexer"),
        route,
    };
    let mut endpoints = options.indexers.clone();
    // Spreads the replicas over the indexers.
    fastrand::shuffle(&mut endpoints);
    // One that is held up must not keep the process, and so the others, from being rolled out.
    let is_hosted = runner.own_declaration.is_some();
    let check = async move {
        let (mut logged, mut has_worked) = (String::new(), false);
        for endpoint in endpoints.iter().cycle() {
            let Err(missing) = finder.stay_with(endpoint).await;
            if finder.route.send_replace(None).is_some() {
                (logged, has_worked) = (String::new(), true);
            }
            // With no ready replica, the API server would refuse whatever the webhooks cover.
            let stays_ready =
                (admits && has_worked) || (is_hosted && matches!(missing, Missing::Inputs(_)));
            let (Missing::Inputs(what) | Missing::Service(what)) = missing;
            if stays_ready {
                if what != logged {
                    tracing::info!(operator = finder.operator, "waiting for {what}");
                }
                logged = what;
                finder.dependency.met();
            } else {
                finder.dependency.waiting(what);
            }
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

enum Missing {
    /// Something that every operator needs.
    Service(String),
    /// The indexer answers, but this operator cannot run.
    Inputs(String),
}

struct Finder {
    operator: String,
    replica: u64,
    revision: Revision,
    /// The indexer's last.
    warning: String,
    credentials: Credentials,
    connection: Connection,
    nats: String,
    dependency: Dependency,
    route: watch::Sender<Option<Route>>,
}

impl Finder {
    /// Uses one indexer until something is missing, and says what. Each call makes a new connection,
    /// which behind a Service can lead to another indexer.
    async fn stay_with(&mut self, endpoint: &Endpoint) -> Result<Infallible, Missing> {
        let at_indexer = |reason| format!("the indexer at {}: {reason}", endpoint.uri());
        let unusable = |reason| Missing::Service(at_indexer(reason));
        let tls = self
            .credentials
            .tls()
            .map_err(|error| unusable(describe(&error)))?;
        let secured = endpoint.clone().tls_config(tls);
        let channel = secured
            .map_err(|error| unusable(describe(&error)))?
            .connect_lazy();
        loop {
            let bearer = self.credentials.bearer(&self.operator).await;
            let bearer = bearer.map_err(|reason| Missing::Service(format!("a token: {reason}")))?;
            let mut indexer = RunServiceClient::with_interceptor(channel.clone(), bearer);
            let answer = self.ask(&mut indexer).await;
            if !self.connection.is_up() {
                return Err(Missing::Service(self.nats.clone()));
            }
            let answer = answer.map_err(unusable)?;
            if !answer.waiting_for.is_empty() {
                let reason = format!("it waits for {}", answer.waiting_for);
                return Err(Missing::Inputs(at_indexer(reason)));
            }
            if !answer.warning.is_empty() && answer.warning != self.warning {
                tracing::warn!(operator = self.operator, "{}", answer.warning);
            }
            self.warning = answer.warning;
            self.route.send_replace(Some(Route {
                // New ones, so that none keeps an old token, or the buffers of a long list.
                streams: Streams::new(indexer),
                pull_subject: answer.pull_subject,
            }));
            self.dependency.met();
            tokio::time::sleep(CHECK_WHILE_READY).await;
        }
    }

    async fn ask(&mut self, indexer: &mut Indexer) -> Result<GetOperatorResponse, String> {
        let request = GetOperatorRequest {
            operator: self.operator.clone(),
            replica: self.replica,
            revision: self.revision.name.to_string(),
            build: self.revision.build.to_string(),
        };
        let answer = timeout(PATIENCE, indexer.get_operator(request)).await;
        let answer = answer.map_err(|_| "it does not answer")?;
        Ok(answer.map_err(|status| self.refused(&status))?.into_inner())
    }

    fn refused(&mut self, status: &Status) -> String {
        if matches!(
            status.code(),
            Code::Unauthenticated | Code::PermissionDenied
        ) {
            self.credentials.forget();
        }
        status
            .source()
            .map_or_else(|| status.message().to_owned(), describe)
    }
}
