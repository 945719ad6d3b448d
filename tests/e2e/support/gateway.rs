//! An HTTP proxy in front of the API server, which changes, delays or answers chosen requests.

use std::{net::SocketAddr, path::PathBuf, sync::Arc, time::Duration};

use axum::{
    body::{Body, Bytes},
    extract::Request,
    http::{StatusCode, Uri},
    response::{IntoResponse, Response},
};
use futures::StreamExt;
use parking_lot::Mutex;
use serde_json::json;
use tokio::{net::TcpListener, sync::watch};

use super::{Stack, eventually};

/// A request with its whole body.
pub type Asked = http::Request<Bytes>;

/// What happens to a chosen request.
#[derive(Clone, Copy)]
pub enum Fault {
    /// It goes on after this long.
    Delay(Duration),
    /// It goes on when the rule is replaced or removed.
    Hold,
    /// It is answered with this status.
    Refuse(StatusCode),
}

enum Action {
    Answer(Response),
    Inject(Fault),
}

type Rule = Box<dyn FnMut(&mut Asked) -> Option<Action> + Send>;

#[derive(Default)]
struct Interception {
    rule: Option<Rule>,
    /// How many requests the rule has chosen.
    hits: usize,
    /// Dropping it releases the requests that are held.
    holding: watch::Sender<()>,
}

/// Passes requests on as the administrator, until the test ends.
#[derive(Clone)]
pub struct Gateway {
    address: SocketAddr,
    kubeconfig: PathBuf,
    interception: Arc<Mutex<Interception>>,
    cuts: watch::Sender<()>,
}

impl Gateway {
    /// Listens on a free port, with no rule.
    pub async fn start(stack: &Stack) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let gateway = Self {
            address,
            kubeconfig: stack.dir().join(format!("gateway-{}", address.port())),
            interception: Arc::default(),
            cuts: watch::Sender::default(),
        };
        let kubeconfig = json!({
            "clusters": [{"name": "gateway", "cluster": {"server": gateway.url()}}],
            "contexts": [{"name": "gateway", "context": {"cluster": "gateway"}}],
            "current-context": "gateway",
        });
        std::fs::write(&gateway.kubeconfig, kubeconfig.to_string()).unwrap();
        let (serving, client) = (gateway.clone(), stack.client());
        let forward = async move |request: Request| serving.forward(&client, request).await;
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(forward)).into_future());
        gateway
    }

    async fn forward(&self, client: &kube::Client, request: Request) -> Response {
        let (head, body) = request.into_parts();
        let body = axum::body::to_bytes(body, usize::MAX).await.unwrap();
        let (mut request, mut cuts) = (Asked::from_parts(head, body), self.cuts.subscribe());
        let (action, mut release) = {
            let mut current = self.interception.lock();
            let action = current.rule.as_mut().and_then(|rule| rule(&mut request));
            current.hits += usize::from(action.is_some());
            (action, current.holding.subscribe())
        };
        match action {
            Some(Action::Answer(answer)) => return answer,
            Some(Action::Inject(Fault::Refuse(code))) => return code.into_response(),
            Some(Action::Inject(Fault::Delay(delay))) => tokio::time::sleep(delay).await,
            Some(Action::Inject(Fault::Hold)) => release.changed().await.unwrap_or_default(),
            None => {}
        }
        let Ok(answer) = client.send(request.map(Into::into)).await else {
            return StatusCode::BAD_GATEWAY.into_response();
        };
        answer.map(|body| {
            let cut = async move { cuts.changed().await };
            Body::from_stream(Body::new(body).into_data_stream().take_until(cut))
        })
    }

    /// Where it listens.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Makes a service reach the API server through this.
    pub fn flags(&self) -> [&str; 2] {
        ["--kubeconfig", self.kubeconfig.to_str().unwrap()]
    }

    /// From now on `rule` sees each request first, and may change or answer it.
    pub fn intercept(&self, mut rule: impl FnMut(&mut Asked) -> Option<Response> + Send + 'static) {
        self.set_rule(Some(Box::new(move |request| {
            rule(request).map(Action::Answer)
        })));
    }

    /// From now on the chosen requests meet `fault`.
    pub fn inject(&self, chooses: fn(&Uri) -> bool, fault: Fault) {
        self.set_rule(Some(Box::new(move |request| {
            chooses(request.uri()).then_some(Action::Inject(fault))
        })));
    }

    /// Removes the rule.
    pub fn heal(&self) {
        self.set_rule(None);
    }

    fn set_rule(&self, rule: Option<Rule>) {
        *self.interception.lock() = Interception {
            rule,
            ..Interception::default()
        };
    }

    /// Ends every open watch.
    pub fn cut(&self) {
        self.cuts.send_replace(());
    }

    /// Waits until the rule in force has answered, delayed or held a request.
    pub async fn wait_for_hit(&self) {
        let is_hit = async || self.interception.lock().hits > 0;
        eventually("a request to meet the fault", is_hit).await;
    }
}

/// Whether the path or the query holds each of `parts`.
pub fn asks(request: &Asked, parts: &[&str]) -> bool {
    let uri = request.uri().to_string();
    parts.iter().all(|part| uri.contains(part))
}

/// Whether a token is to be reviewed.
pub fn is_token_review(uri: &Uri) -> bool {
    uri.path().ends_with("/tokenreviews")
}

/// Whether `resource` is to be listed. The list of one object before a resume does not count.
pub fn is_list_of(resource: &str, uri: &Uri) -> bool {
    let query = uri.query().unwrap_or_default();
    uri.path().rsplit('/').next() == Some(resource)
        && !query.contains("watch=true")
        && query != "limit=1"
}
