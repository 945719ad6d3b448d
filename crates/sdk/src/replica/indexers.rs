//! Finding an indexer that can run the operator, and saying why there is none.

use std::{convert::Infallible, error::Error as _, ops::Range, sync::Arc, time::Duration};

use knockon_bus::Connection;
use knockon_core::{Revision, describe};
use knockon_proto::v1::{
    GetOperatorRequest, GetOperatorResponse, run_service_client::RunServiceClient,
};
use knockon_runtime::{Dependency, Retry, Service};
use tokio::{
    sync::watch,
    time::{Instant, sleep_until, timeout, timeout_at},
};
use tonic::{
    Code, Status,
    transport::{Channel, Endpoint},
};

use super::{
    credentials::{Bearer, Credentials},
    options::{INDEXER_TIMEOUT, Options},
    runner::Runner,
    streams::{Indexer, Streams},
};

const CHECK_INTERVAL: Duration = Duration::from_secs(1);
/// Streams are replaced this often, so that none keeps the buffers of a long list.
const STREAM_LIFE: Duration = Duration::from_secs(5);
/// For how many seconds a replica keeps to one indexer. If it stayed for good, a roll of the indexers
/// would leave every replica on the one that came back first.
const STAY: Range<u64> = 15..30;

/// Where to get work and where to run it.
#[derive(Clone)]
pub(super) struct Route {
    pub streams: Arc<Streams>,
    pub pull_subject: Arc<str>,
}

/// The current route, and the task that keeps it up to date until the service stops.
pub(super) fn find(
    service: &Service,
    connection: &Connection,
    options: &Options,
    runner: &Runner,
    serves_webhooks: bool,
) -> (
    watch::Receiver<Option<Route>>,
    impl Future<Output = ()> + use<>,
) {
    let (route, current) = watch::channel(None);
    let api = service.clusters().named("");
    let mut monitor = IndexerMonitor {
        operator: runner.name.clone(),
        replica: fastrand::u64(..),
        revision: runner.revision.clone(),
        warning: String::new(),
        credentials: Credentials::new(options.credentials.clone(), api),
        connection: connection.clone(),
        nats: options.nats.to_string(),
        dependency: service.dependency("the indexer"),
        route,
        streams: None,
    };
    let mut endpoints = options.indexers.clone();
    // Spreads the replicas over the indexers.
    fastrand::shuffle(&mut endpoints);
    // A hosted operator that cannot run must not make the process unready, which would block
    // the rollout of the others.
    let is_hosted = runner.own_declaration.is_some();
    // The indexer may be waiting for a type that cannot be listed until this replica converts it.
    let is_needed_for_inputs = serves_webhooks && runner.converts;
    let check = async move {
        let (mut logged, mut has_worked) = (String::new(), false);
        let mut retry = Retry::default();
        let mut endpoints = endpoints.iter().cycle();
        loop {
            let Err(missing) = monitor.use_indexers(&mut endpoints).await;
            if monitor.route.send_replace(None).is_some() {
                (logged, has_worked) = (String::new(), true);
            }
            // With no ready replica, the API server would refuse whatever the webhooks cover.
            let stays_ready = (serves_webhooks && has_worked)
                || ((is_hosted || is_needed_for_inputs) && matches!(missing, Missing::Inputs(_)));
            let (Missing::Inputs(what) | Missing::Service(what)) = missing;
            if stays_ready {
                if what != logged {
                    tracing::info!(operator = monitor.operator, "waiting for {what}");
                }
                logged = what;
                monitor.dependency.met();
            } else {
                monitor.dependency.waiting(what);
            }
            retry.pause().await;
        }
    };
    let stopping = service.stopping().clone();
    (current, async move {
        let _: Option<Infallible> = stopping.run_until_cancelled(check).await;
    })
}

fn stay_from_now() -> Instant {
    Instant::now() + Duration::from_secs(fastrand::u64(STAY))
}

fn at_indexer(endpoint: &Endpoint, reason: &str) -> String {
    format!("the indexer at {}: {reason}", endpoint.uri())
}

enum Missing {
    /// Something that every operator needs.
    Service(String),
    /// The indexer answers, but this operator cannot run.
    Inputs(String),
}

struct IndexerMonitor {
    operator: String,
    replica: u64,
    revision: Revision,
    /// The indexer's last warning, so that it is logged once.
    warning: String,
    credentials: Credentials,
    connection: Connection,
    nats: String,
    dependency: Dependency,
    route: watch::Sender<Option<Route>>,
    /// The token that the route's streams have, and since when.
    streams: Option<(Bearer, Instant)>,
}

impl IndexerMonitor {
    /// Uses one indexer after another until something is missing, and says what. Each has a new
    /// connection, which behind a Service can lead to any indexer.
    async fn use_indexers<'a>(
        &mut self,
        endpoints: &mut impl Iterator<Item = &'a Endpoint>,
    ) -> Result<Infallible, Missing> {
        let none = || Missing::Service("an indexer's URL".into());
        let mut link = self.link_to(endpoints.next().ok_or_else(none)?)?;
        let mut stay = stay_from_now();
        loop {
            self.call(&link).await?;
            let pause = Instant::now() + CHECK_INTERVAL;
            // The route changes only if the next indexer can run the operator. Open runs end where they began.
            if stay <= Instant::now() {
                stay = stay_from_now();
                if let Ok(next) = self.link_to(endpoints.next().ok_or_else(none)?)
                    && let Ok(Ok(())) = timeout_at(pause, self.call(&next)).await
                {
                    link = next;
                }
            }
            sleep_until(pause).await;
        }
    }

    fn link_to<'a>(&self, endpoint: &'a Endpoint) -> Result<(&'a Endpoint, Channel), Missing> {
        let unusable = |reason: String| Missing::Service(at_indexer(endpoint, &reason));
        let tls = self
            .credentials
            .tls()
            .map_err(|error| unusable(describe(&error)))?;
        let secured = endpoint.clone().tls_config(tls);
        let secured = secured.map_err(|error| unusable(describe(&error)))?;
        Ok((endpoint, secured.connect_lazy()))
    }

    /// Makes this indexer the route, if it can run the operator.
    async fn call(&mut self, (endpoint, channel): &(&Endpoint, Channel)) -> Result<(), Missing> {
        let bearer = self.credentials.bearer(&self.operator).await;
        let bearer = bearer.map_err(|reason| Missing::Service(format!("a token: {reason}")))?;
        let mut indexer = RunServiceClient::with_interceptor(channel.clone(), bearer.clone());
        let answer = self.ask(&mut indexer).await;
        if !self.connection.is_up() {
            return Err(Missing::Service(self.nats.clone()));
        }
        let answer = answer.map_err(|reason| Missing::Service(at_indexer(endpoint, &reason)))?;
        if !answer.waiting_for.is_empty() {
            let reason = format!("it waits for {}", answer.waiting_for);
            return Err(Missing::Inputs(at_indexer(endpoint, &reason)));
        }
        if !answer.warning.is_empty() && answer.warning != self.warning {
            tracing::warn!(operator = self.operator, "{}", answer.warning);
        }
        self.warning = answer.warning;
        let subject = &*answer.pull_subject;
        let is_same = self
            .route
            .borrow()
            .as_ref()
            .is_some_and(|it| *it.pull_subject == *subject);
        let is_fresh =
            |(used, since): &(Bearer, Instant)| *used == bearer && since.elapsed() < STREAM_LIFE;
        if !is_same || !self.streams.as_ref().is_some_and(is_fresh) {
            self.streams = Some((bearer, Instant::now()));
            self.route.send_replace(Some(Route {
                streams: Streams::new(indexer),
                pull_subject: subject.into(),
            }));
        }
        self.dependency.met();
        Ok(())
    }

    async fn ask(&mut self, indexer: &mut Indexer) -> Result<GetOperatorResponse, String> {
        let request = GetOperatorRequest {
            operator: self.operator.clone(),
            replica: self.replica,
            revision: self.revision.name.to_string(),
            build: self.revision.build.to_string(),
            ..Default::default()
        };
        let answer = timeout(INDEXER_TIMEOUT, indexer.get_operator(request)).await;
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
