//! An HTTP gateway in front of the real API server, which answers some requests itself.

use std::{net::SocketAddr, sync::Arc};

use axum::{
    body::{Body, Bytes},
    extract::Request,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use futures::StreamExt;
use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::watch;

use crate::support::{Replica, Stack, eventually, knockon};

/// A request with its whole body.
pub type Asked = http::Request<Bytes>;
type Rule = Box<dyn FnMut(&mut Asked) -> Option<Response> + Send>;

/// Passes requests on as the administrator, until the test ends.
#[derive(Clone)]
pub struct Gateway {
    address: SocketAddr,
    rule: Arc<Mutex<Option<Rule>>>,
    answered: Arc<Mutex<usize>>,
    cuts: watch::Sender<()>,
}

impl Gateway {
    pub async fn start(stack: &Stack) -> Self {
        stack.expect_faults();
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let gateway = Self {
            address: listener.local_addr().unwrap(),
            rule: Arc::default(),
            answered: Arc::default(),
            cuts: watch::Sender::default(),
        };
        let (serving, client) = (gateway.clone(), stack.client());
        let forward = async move |request: Request| serving.forward(&client, request).await;
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(forward)).into_future());
        gateway
    }

    /// A system whose watcher, started with `flags`, reaches the API server through a gateway.
    pub async fn with_example(flags: &[&str]) -> (Stack, Self) {
        let stack = Stack::bare().await;
        stack.install_operator("platform", &[]).await;
        let gateway = Self::start(&stack).await;
        gateway.start_watcher(&stack, flags).await;
        stack.start_indexer(&[]).await.ready().await;
        stack.run_operator("example", &[]).await;
        (stack, gateway)
    }

    async fn forward(&self, client: &kube::Client, request: Request) -> Response {
        let (head, body) = request.into_parts();
        let body = axum::body::to_bytes(body, usize::MAX).await.unwrap();
        let (mut request, mut cuts) = (Asked::from_parts(head, body), self.cuts.subscribe());
        let own = self
            .rule
            .lock()
            .as_mut()
            .and_then(|rule| rule(&mut request));
        if let Some(answer) = own {
            *self.answered.lock() += 1;
            return answer;
        }
        let Ok(answer) = client.send(request.map(Into::into)).await else {
            return StatusCode::BAD_GATEWAY.into_response();
        };
        answer.map(|body| {
            let cut = async move { cuts.changed().await };
            Body::from_stream(Body::new(body).into_data_stream().take_until(cut))
        })
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub async fn start_watcher(&self, stack: &Stack, flags: &[&str]) -> Replica {
        let kubeconfig = json!({
            "clusters": [{"name": "c", "cluster": {"server": self.url()}}],
            "contexts": [{"name": "c", "context": {"cluster": "c"}}],
            "current-context": "c",
        });
        let file = stack.dir().join("gateway.kubeconfig");
        std::fs::write(&file, kubeconfig.to_string()).unwrap();
        let mut command = knockon();
        command.args(["watcher", "--kubeconfig"]).arg(file);
        command.args(flags);
        stack.start_service("watcher", command).await
    }

    /// From now on `rule` sees each request first, and may change or answer it.
    pub fn intercept(&self, rule: impl FnMut(&mut Asked) -> Option<Response> + Send + 'static) {
        *self.rule.lock() = Some(Box::new(rule));
    }

    pub fn heal(&self) {
        *self.rule.lock() = None;
    }

    /// Ends every open watch.
    pub fn cut(&self) {
        self.cuts.send_replace(());
    }

    /// Waits until it has answered this many requests itself.
    pub async fn wait_for_answers(&self, count: usize) {
        let has_answered = async || *self.answered.lock() >= count;
        eventually(&format!("{count} answers of the gateway"), has_answered).await;
    }
}

/// Whether the path or the query holds each of `parts`.
pub fn asks(request: &Asked, parts: &[&str]) -> bool {
    let uri = request.uri().to_string();
    parts.iter().all(|part| uri.contains(part))
}
