//! Untyped requests to the API server.
//!
//! Kube's typed calls hide the status code, retry by themselves and log bodies that they cannot
//! parse. Knockon needs the first and must not have the others, so it uses kube for the connection.

use std::{fmt::Write as _, path::Path, time::Duration};

use bytes::Bytes;
use http::{Method, Request, Response, StatusCode, header};
use knockon_model::{ObjectName, Trace, TypeKey};
use kube::{
    Client, Config,
    client::Body,
    config::{KubeConfigOptions, Kubeconfig},
    core::Status,
};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::{error::Elapsed, timeout};

use crate::traces::{Span, SpanKind, traceparent};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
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

/// A cluster that no flag names.
#[derive(Clone, Debug, thiserror::Error)]
#[error("the cluster {0:?} is unknown; name it with --cluster {0}=KUBECONFIG")]
pub struct UnknownCluster(String);

/// A request that did not succeed.
#[derive(Debug, thiserror::Error)]
pub enum ApiError {
    /// The API server answered with an error.
    #[error("{} ({})", .0.message, .0.code)]
    Status(Box<Status>),
    /// No answer arrived.
    #[error(transparent)]
    Transport(Box<kube::Error>),
    /// The connection is open, but nothing comes over it.
    #[error("the API server does not answer")]
    Silent(#[from] Elapsed),
    /// There is nowhere to send the request.
    #[error(transparent)]
    UnknownCluster(#[from] UnknownCluster),
    /// The answer is not what the API promises. The parser's message could quote a Secret.
    #[error("the API server's answer is malformed")]
    Malformed,
}

impl ApiError {
    /// What an answer that is no success says.
    pub fn refusal(code: StatusCode, json: &[u8]) -> Self {
        let status = serde_json::from_slice::<Status>(json)
            .unwrap_or_else(|_| Status::failure(code.canonical_reason().unwrap_or_default(), ""));
        Self::Status(status.with_code(code.as_u16()).boxed())
    }

    /// The HTTP status, if the API server answered with an error.
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Status(status) => Some(status.code),
            _ => None,
        }
    }
}

impl From<kube::Error> for ApiError {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => Self::Status(status),
            other => Self::Transport(Box::new(other)),
        }
    }
}

impl From<serde_json::Error> for ApiError {
    fn from(_: serde_json::Error) -> Self {
        Self::Malformed
    }
}

/// One request, built from parts that are escaped as needed.
#[derive(Clone)]
#[must_use]
pub struct Call {
    method: Method,
    path: String,
    parameters: Vec<(&'static str, String)>,
    accept: &'static str,
    content_type: &'static str,
    body: Vec<u8>,
}

impl Call {
    fn group_version(type_key: &TypeKey) -> Self {
        let root = if type_key.group.is_empty() {
            "/api"
        } else {
            "/apis"
        };
        let call = Self {
            method: Method::GET,
            path: root.to_owned(),
            parameters: Vec::new(),
            accept: "application/json",
            content_type: "application/json",
            body: Vec::new(),
        };
        call.segment(&type_key.group).segment(&type_key.version)
    }

    /// Gets every group, version and resource under `/api` or `/apis`.
    pub fn aggregated_discovery(root: &'static str) -> Self {
        Self {
            path: root.to_owned(),
            accept: "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList",
            ..Self::group_version(&TypeKey::declarations())
        }
    }

    /// Lists a type in one namespace, or everywhere if `namespace` is empty.
    pub fn collection(type_key: &TypeKey, namespace: &str) -> Self {
        let mut call = Self::group_version(type_key);
        if !namespace.is_empty() {
            call = call.segment("namespaces").segment(namespace);
        }
        call.segment(&type_key.resource)
    }

    /// Gets one object, if an object can have that name.
    pub fn object(type_key: &TypeKey, name: &ObjectName) -> Option<Self> {
        let possible =
            !name.name.is_empty() && is_segment(&name.name) && is_segment(&name.namespace);
        possible.then(|| Self::collection(type_key, &name.namespace).segment(&name.name))
    }

    /// Extends the path, as to a subresource.
    pub fn segment(mut self, segment: &str) -> Self {
        if !segment.is_empty() {
            let _ = write!(self.path, "/{}", utf8_percent_encode(segment, ESCAPED));
        }
        self
    }

    /// Adds a query parameter, unless its value is empty.
    pub fn parameter(mut self, name: &'static str, value: &str) -> Self {
        if !value.is_empty() {
            self.parameters.push((name, value.to_owned()));
        }
        self
    }

    /// Asks for metadata alone, in a get or a watch.
    pub fn metadata(mut self) -> Self {
        self.accept =
            "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
        self
    }

    /// Asks for metadata alone, in a list.
    pub fn metadata_list(mut self) -> Self {
        self.accept =
            "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
        self
    }

    /// Asks for the first of these media types that the API server has.
    pub fn accept(self, accept: &'static str) -> Self {
        Self { accept, ..self }
    }

    /// Makes it a write.
    pub fn with_body(
        self,
        method: Method,
        content_type: &'static str,
        body: &serde_json::Value,
    ) -> Self {
        Self {
            method,
            content_type,
            body: safe_as_yaml(&body.to_string()).into_bytes(),
            ..self
        }
    }

    fn span(&self, parent: Option<Trace>) -> Option<Span> {
        let mut span = Span::child(parent, SpanKind::Client)?;
        span.name(self.method.to_string())
            .text("http.request.method", self.method.as_str())
            .text("url.path", &self.path);
        Some(span)
    }

    fn into_request(self, trace: Option<Trace>) -> Result<Request<Vec<u8>>, kube::Error> {
        let query = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(self.parameters)
            .finish();
        let mut request = Request::builder()
            .method(self.method)
            .uri(format!("{}?{query}", self.path))
            .header(header::ACCEPT, self.accept)
            .header(header::CONTENT_TYPE, self.content_type);
        if let Some(trace) = trace {
            request = request.header("traceparent", traceparent(trace));
        }
        request.body(self.body).map_err(kube::Error::HttpError)
    }
}

/// An apply is parsed as YAML, which refuses or folds some characters that JSON leaves bare.
fn safe_as_yaml(json: &str) -> String {
    let mut safe = String::with_capacity(json.len());
    for character in json.chars() {
        match u32::from(character) {
            code @ (0x7f..=0x9f | 0x2028 | 0x2029 | 0xfffe | 0xffff) => {
                let _ = write!(safe, "\\u{code:04x}");
            }
            _ => safe.push(character),
        }
    }
    safe
}

/// Whether Kubernetes accepts this text as one step of a path.
pub fn is_segment(text: &str) -> bool {
    !matches!(text, "." | "..") && !text.contains(['/', '%'])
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

    /// Whether discovery lists the type. It can lag a moment behind what is served.
    pub async fn discover(&self, type_key: &TypeKey) -> Result<bool, ApiError> {
        #[derive(Deserialize)]
        struct Document {
            resources: Option<Vec<Resource>>,
        }
        #[derive(Deserialize)]
        struct Resource {
            name: String,
        }

        match self.send(Call::group_version(type_key)).await {
            Ok((_, body)) => {
                let resources = serde_json::from_slice::<Document>(&body)?.resources;
                Ok((resources.iter().flatten()).any(|it| *it.name == *type_key.resource))
            }
            Err(error) if error.code() == Some(404) => Ok(false),
            Err(error) => Err(error),
        }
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

#[cfg(test)]
mod tests {
    use super::*;

    fn uri(namespace: &str, name: &str) -> Option<String> {
        let type_key = TypeKey::local("", "v1", "secrets");
        let call = Call::object(&type_key, &ObjectName::new(namespace, name))?;
        let request = call
            .parameter("labelSelector", "a in (b,c)")
            .into_request(None);
        Some(request.unwrap().uri().to_string())
    }

    #[test]
    fn a_name_stays_one_step_of_the_path() {
        assert_eq!(
            uri("n", "a b?c#d").unwrap(),
            "/api/v1/namespaces/n/secrets/a%20b%3Fc%23d?labelSelector=a+in+%28b%2Cc%29"
        );
        for (namespace, name) in [
            ("n", ""),
            ("n", ".."),
            ("n", "a/b"),
            ("..", "a"),
            ("n", "%2F"),
        ] {
            assert_eq!(uri(namespace, name), None, "{namespace} {name}");
        }
    }
}
