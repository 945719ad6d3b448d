//! An HTTP proxy in front of the API server, which delays, holds or refuses chosen requests.

use std::{
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use axum::{
    body::Body,
    extract::Request,
    http::{StatusCode, Uri},
    response::IntoResponse,
};
use serde_json::json;
use tokio::{net::TcpListener, sync::watch};

use crate::support::{Stack, eventually};

/// What happens to a chosen request.
#[derive(Clone, Copy)]
pub enum Fault {
    Delay(Duration),
    /// It goes on at the next call of [`Gateway::inject`] or [`Gateway::heal`].
    Hold,
    Refuse(StatusCode),
}

type Rule = (fn(&Uri) -> bool, Fault);

/// Passes requests on as the administrator, until the test ends.
pub struct Gateway {
    kubeconfig: PathBuf,
    rule: watch::Sender<Option<Rule>>,
    hits: Arc<AtomicUsize>,
}

pub fn is_token_review(uri: &Uri) -> bool {
    uri.path().ends_with("/tokenreviews")
}

/// The list of one object with which a watch resumes does not count.
pub fn is_list_of(resource: &str, uri: &Uri) -> bool {
    let query = uri.query().unwrap_or_default();
    uri.path().rsplit('/').next() == Some(resource)
        && !query.contains("watch=true")
        && query != "limit=1"
}

impl Gateway {
    pub async fn start(stack: &Stack) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let this = Self {
            kubeconfig: stack.dir().join(format!("gateway-{}", address.port())),
            rule: watch::Sender::new(None),
            hits: Arc::default(),
        };
        let kubeconfig = json!({
            "clusters": [{"name": "gateway", "cluster": {"server": format!("http://{address}")}}],
            "contexts": [{"name": "gateway", "context": {"cluster": "gateway"}}],
            "current-context": "gateway",
        });
        std::fs::write(&this.kubeconfig, kubeconfig.to_string()).unwrap();
        let (client, rule, hits) = (stack.client(), this.rule.clone(), this.hits.clone());
        let forward = async move |request: Request| {
            let mut rule = rule.subscribe();
            let chosen = (*rule.borrow()).filter(|(chooses, _)| chooses(request.uri()));
            hits.fetch_add(chosen.is_some().into(), Ordering::Relaxed);
            match chosen {
                Some((_, Fault::Delay(delay))) => tokio::time::sleep(delay).await,
                Some((_, Fault::Hold)) => rule.changed().await.unwrap(),
                Some((_, Fault::Refuse(code))) => return code.into_response(),
                None => {}
            }
            let (head, body) = request.into_parts();
            let body = axum::body::to_bytes(body, usize::MAX).await.unwrap();
            match client.send(Request::from_parts(head, body.into())).await {
                Ok(answer) => answer.map(Body::new),
                Err(_) => StatusCode::BAD_GATEWAY.into_response(),
            }
        };
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(forward)).into_future());
        this
    }

    /// Makes a service reach the API server through this.
    pub fn flags(&self) -> [&str; 2] {
        ["--kubeconfig", self.kubeconfig.to_str().unwrap()]
    }

    /// Replaces the fault in force.
    pub fn inject(&self, chooses: fn(&Uri) -> bool, fault: Fault) {
        self.hits.store(0, Ordering::Relaxed);
        self.rule.send_replace(Some((chooses, fault)));
    }

    pub fn heal(&self) {
        self.rule.send_replace(None);
    }

    /// Waits until the fault in force has met a request.
    pub async fn wait_for_hit(&self) {
        let is_hit = async || self.hits.load(Ordering::Relaxed) > 0;
        eventually("a request to meet the fault", is_hit).await;
    }
}
