//! Untyped requests to the API server.
//!
//! Kube's typed calls hide the status code, retry by themselves and log bodies that they cannot
//! parse. Knockon needs the first and must not have the others, so it uses kube for the connection.

mod call;
mod discovery;
mod error;

use std::{path::Path, time::Duration};

use bytes::Bytes;
use http::{Response, StatusCode};
use knockon_model::Trace;
use kube::{
    Client, Config,
    client::Body,
    config::{KubeConfigOptions, Kubeconfig},
};
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::timeout;

pub use self::{
    call::{Call, is_segment},
    discovery::Absent,
    error::{ApiError, UnknownCluster},
};
use crate::traces::Span;

/// The API server gives up on a request after a minute.
const PATIENCE: Duration = Duration::from_secs(70);
const PAGE_SIZE: &str = "500";

/// A connection to one API server.
#[derive(Clone)]
pub struct Api {
    client: Result<Client, UnknownCluster>,
    /// The parent of its requests' spans.
    trace: Option<Trace>,
}

impl Api {
    pub(crate) async fn configure(kubeconfig: Option<&Path>) -> Result<Self, crate::Error> {
        let configure = async {
            let config = match kubeconfig {
                Some(path) => {
                    let (file, options) =
                        (Kubeconfig::read_from(path)?, KubeConfigOptions::default());
                    Config::from_custom_kubeconfig(file, &options).await?
                }
                None => Config::infer().await?,
            };
            Ok(Self::new(config)?)
        };
        configure.await.map_err(|error| {
            let named = kubeconfig.map(|path| format!("the kubeconfig {}", path.display()));
            let what = named.unwrap_or("the default credentials; set --kubeconfig".into());
            crate::Error::Credentials(what, error)
        })
    }

    /// Connects lazily. No request is ever retried: a write must not start after its claim ends.
    pub fn new(mut config: Config) -> Result<Self, ApiError> {
        config.default_retry = false;
        let client = Ok(Client::try_from(config)?);
        Ok(Self {
            client,
            trace: None,
        })
    }

    pub(crate) fn unknown(cluster: &str) -> Self {
        let client = Err(UnknownCluster(cluster.to_owned()));
        Self {
            client,
            trace: None,
        }
    }

    /// The same connection, with each request as a child of this span.
    #[must_use]
    pub fn within(self, trace: Option<Trace>) -> Self {
        Self { trace, ..self }
    }

    /// Fails if no flag names the cluster.
    pub fn client(&self) -> Result<&Client, UnknownCluster> {
        self.client.as_ref().map_err(Clone::clone)
    }

    /// Sends a request and returns a successful answer.
    pub async fn send(&self, call: Call) -> Result<(StatusCode, Bytes), ApiError> {
        let mut span = call.span(self.trace);
        let trace = span.as_ref().map(Span::trace).or(self.trace);
        // Boxed, or it would be a large part of every operator's future.
        let answer = Box::pin(self.exchange(call, trace)).await;
        if let Some(span) = &mut span {
            let code = (answer.as_ref()).map_or_else(ApiError::code, |it| Some(it.0.as_u16()));
            if let Some(code) = code {
                span.set("http.response.status_code", i64::from(code));
            }
            if answer.is_err() {
                span.fail(&code.map_or("no answer".into(), |code| code.to_string()));
            }
        }
        answer
    }

    async fn exchange(
        &self,
        call: Call,
        trace: Option<Trace>,
    ) -> Result<(StatusCode, Bytes), ApiError> {
        let client = self.client()?;
        let exchange = async {
            let response = client
                .send(call.into_request(trace)?.map(Into::into))
                .await?;
            Ok::<_, kube::Error>((
                response.status(),
                response.into_body().collect_bytes().await?,
            ))
        };
        let (code, body) = timeout(PATIENCE, exchange).await??;
        if code.is_success() {
            return Ok((code, body));
        }
        Err(ApiError::refusal(code, &body))
    }

    /// Sends a request, and returns as soon as any answer begins.
    pub async fn open(&self, call: Call) -> Result<Response<Body>, ApiError> {
        let request = call.into_request(self.trace)?.map(Into::into);
        Ok(timeout(PATIENCE, self.client()?.send(request)).await??)
    }

    /// Lists page by page, passing each object's JSON to `visit`. Returns the list's resource
    /// version. After an error, what was visited is only part of the list.
    pub async fn list(
        &self,
        call: &Call,
        mut visit: impl FnMut(&[u8]),
    ) -> Result<String, ApiError> {
        #[derive(Deserialize)]
        struct Page<'a> {
            metadata: kube::core::ListMeta,
            #[serde(borrow)]
            items: Option<Vec<&'a RawValue>>,
        }

        let mut token = String::new();
        loop {
            let call = call.clone().parameter("limit", PAGE_SIZE);
            let (_, body) = self.send(call.parameter("continue", &token)).await?;
            let page: Page<'_> = serde_json::from_slice(&body)?;
            for item in page.items.into_iter().flatten() {
                visit(item.get().as_bytes());
                // A page of large objects takes seconds, and the thread also has heartbeats to send.
                tokio::task::yield_now().await;
            }
            token = page.metadata.continue_.unwrap_or_default();
            if token.is_empty() {
                return Ok(page.metadata.resource_version.unwrap_or_default());
            }
        }
    }
}
