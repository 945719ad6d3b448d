//! A connection to one API server.

use std::{path::Path, time::Duration};

use bytes::Bytes;
use http::{Response, StatusCode};
use knockon_core::Trace;
use knockon_telemetry::traces::Span;
use kube::{Client, client::Body};
use tokio::{
    runtime::Handle,
    time::{sleep, timeout},
};

use crate::{
    ApiError, Backoff, Call, ClientSettings, ConfigError, UnknownCluster,
    connection::{self, Clients},
    warnings,
};

/// The API server gives up on a request after a minute.
pub(crate) const REQUEST_TIMEOUT: Duration = Duration::from_secs(70);

/// A connection to one API server.
#[derive(Clone)]
pub struct Api {
    client: Result<Client, UnknownCluster>,
    clients: Option<Clients>,
    /// The parent of its requests' spans.
    trace: Option<Trace>,
    /// How long an answer may take to begin.
    answer_timeout: Duration,
    is_dry_run: bool,
}

impl Api {
    pub(crate) async fn configure(kubeconfig: Option<&Path>) -> Result<Self, ConfigError> {
        let configure = async { Ok(Self::new(ClientSettings::load(kubeconfig, None).await?)?) };
        configure.await.map_err(|error| {
            let named = kubeconfig.map(|path| format!("the kubeconfig {}", path.display()));
            let what = named.unwrap_or("the default credentials; set --kubeconfig".into());
            ConfigError::Kubeconfig(what, error)
        })
    }

    /// Connects lazily.
    pub fn new(settings: impl Into<ClientSettings>) -> Result<Self, ApiError> {
        let settings = settings.into();
        // Not set on the socket, where the answers to pings would keep it from expiring.
        let answer_timeout = settings.config.read_timeout.unwrap_or(REQUEST_TIMEOUT);
        let clients = connection::clients(settings)?;
        Ok(Self {
            answer_timeout,
            client: Ok(clients()),
            clients: Some(clients),
            trace: None,
            is_dry_run: false,
        })
    }

    /// Sends every request through `client`, whose own settings decide keepalives and retries.
    pub fn from_client(client: Client) -> Self {
        Self {
            answer_timeout: REQUEST_TIMEOUT,
            client: Ok(client),
            clients: None,
            trace: None,
            is_dry_run: false,
        }
    }

    pub(crate) fn unknown(cluster: &str) -> Self {
        let client = Err(UnknownCluster(cluster.to_owned()));
        Self {
            answer_timeout: REQUEST_TIMEOUT,
            client,
            clients: None,
            trace: None,
            is_dry_run: false,
        }
    }

    /// The same connection, for the tasks of another runtime. Their requests then pass through no
    /// thread of this one.
    pub(crate) fn on(&self, runtime: &Handle) -> Self {
        let _context = runtime.enter();
        let client = self.clients.as_ref().map(|make| Ok(make()));
        Self {
            client: client.unwrap_or_else(|| self.client.clone()),
            ..self.clone()
        }
    }

    /// The same connection, with each request as a child of this span.
    #[must_use]
    pub fn within(self, trace: Option<Trace>) -> Self {
        Self { trace, ..self }
    }

    /// The same connection, on which every write is a dry run.
    #[must_use]
    pub fn dry_run(mut self) -> Self {
        self.is_dry_run = true;
        self
    }

    /// Fails if no flag names the cluster.
    pub fn client(&self) -> Result<&Client, UnknownCluster> {
        self.client.as_ref().map_err(Clone::clone)
    }

    /// Sends a request and returns a successful answer. A read is sent again after a 429, or a 5xx
    /// with `Retry-After`. A write never is: it must not start after its claim has ended.
    pub async fn send(&self, call: Call) -> Result<(StatusCode, Bytes), ApiError> {
        if !call.is_read() {
            return self.exchange(call, collect).await;
        }
        let mut backoff = Backoff::default();
        loop {
            match self.exchange(call.clone(), collect).await {
                Err(error) => sleep(backoff.retry(&error).ok_or(error)?).await,
                answer => return answer,
            }
        }
    }

    /// Starts a watch, and returns as soon as any answer begins. The API server allows only so many
    /// streams on one connection, so each watch has its own.
    pub async fn open(&self, call: Call) -> Result<Response<Body>, ApiError> {
        self.begin(call.on_own_connection(), self.trace).await
    }

    /// One attempt, in a span of its own. `read` takes the body of a success.
    pub(crate) async fn exchange<T, Read: Future<Output = Result<T, ApiError>>>(
        &self,
        call: Call,
        read: impl FnOnce(Body) -> Read,
    ) -> Result<(StatusCode, T), ApiError> {
        let mut span = call.span(self.trace);
        let trace = span.as_ref().map(Span::trace).or(self.trace);
        // Boxed, or it would be a large part of every operator's future.
        let answer = Box::pin(async move {
            let (head, body) = self.begin(call, trace).await?.into_parts();
            if !head.status.is_success() {
                return Err(ApiError::refusal(&head, &collect(body).await?));
            }
            Ok((head.status, read(body).await?))
        });
        let answer = answer.await;
        if let Some(span) = &mut span {
            let code = answer
                .as_ref()
                .map_or_else(ApiError::code, |it| Some(it.0.as_u16()));
            if let Some(code) = code {
                span.set("http.response.status_code", i64::from(code));
            }
            if answer.is_err() {
                span.fail(&code.map_or("no answer".into(), |code| code.to_string()));
            }
        }
        answer
    }

    async fn begin(
        &self,
        mut call: Call,
        trace: Option<Trace>,
    ) -> Result<Response<Body>, ApiError> {
        if self.is_dry_run {
            call = call.into_dry_run();
        }
        let sent_secrets = call.sends_secrets();
        let request = call.into_request(trace)?.map(Body::from);
        let uri = request.uri().clone();
        let response = timeout(self.answer_timeout, self.client()?.send(request)).await??;
        warnings::log(response.headers(), uri.path(), sent_secrets);
        Ok(response)
    }
}

pub(crate) async fn collect(body: Body) -> Result<Bytes, ApiError> {
    Ok(timeout(REQUEST_TIMEOUT, body.collect_bytes()).await??)
}
