//! The aggregated API behind `knockon why` and the like.
//!
//! ```text
//! API server ──▶ front_proxy: who asks ──▶ User  ──▶ a pure answer, from a Snapshot of the index
//!                                            ▲  │ the rights that the answer depends on
//!                                            └──┴─ SubjectAccessReviews
//! ```

mod discovery;
mod front_proxy;
mod graph;
mod history;
mod impact;
mod pause;
mod permissions;
pub(crate) mod plan;
mod primaries;
mod refusal;
mod runs;
mod snapshot;
mod status;
mod trigger;
mod unread_body;
mod user;
mod watch;
mod why;

use std::{
    net::SocketAddr,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use axum::{
    Json,
    extract::{DefaultBodyLimit, rejection::JsonRejection},
    middleware::from_fn,
    routing::{MethodRouter, get, post},
};
use knockon_api::{
    explain as api,
    explain::{PAUSES, QUESTIONS, RUNS, TRIGGERS},
    plan::{PLANS, TERMS},
};
use knockon_kube::Api;
use knockon_runtime::tls::{self, TlsListener};
use serde::{Serialize, de::DeserializeOwned};
use tokio::sync::{Mutex, Semaphore};

use self::{
    front_proxy::{AnyCertificate, FrontProxy, Peer},
    refusal::Refusal,
    snapshot::Snapshot,
    user::User,
};
use crate::Context;

/// The API server's own limit, which a proposed object must keep to.
const MAX_BODY_BYTES: usize = 3 << 20;
const REVIEWS_AT_ONCE: usize = 16;
const WATCHES_AT_ONCE: usize = 256;

pub(crate) struct Server {
    api: Api,
    front_proxy: FrontProxy,
    /// Discovery is served before this is set: while it fails, no namespace can be deleted.
    context: OnceLock<Arc<Context>>,
    /// Held by the one question that may lock the index.
    turn: Mutex<()>,
    reviews: Semaphore,
    watches: Arc<Semaphore>,
    plans: Arc<Semaphore>,
}

impl Server {
    pub fn new(api: Api, proxy_ca_file: Option<PathBuf>) -> Arc<Self> {
        Arc::new(Self {
            front_proxy: FrontProxy::new(api.clone(), proxy_ca_file),
            api,
            context: OnceLock::new(),
            turn: Mutex::default(),
            reviews: Semaphore::new(REVIEWS_AT_ONCE),
            watches: Semaphore::new(WATCHES_AT_ONCE).into(),
            plans: Semaphore::new(plan::PLANS_AT_ONCE).into(),
        })
    }

    /// Serves for as long as the process lasts.
    pub async fn listen(
        self: &Arc<Self>,
        address: SocketAddr,
        tls_dir: &Path,
    ) -> Result<(), knockon_runtime::Error> {
        let config = tls::server_config_verifying(tls_dir, Arc::new(AnyCertificate::new()))?;
        let listener = TlsListener::bind(address, config).await?;
        tracing::info!(%address, "serving {}", api::GROUP);
        let question = |name| api::path(&format!("{QUESTIONS}/{name}"));
        let routes = discovery::routes()
            .route(&question("status"), answer_with(status::status))
            .route(&question("primaries"), answer_with(primaries::primaries))
            .route(&question("why"), answer_with(why::why))
            .route(&question("impact"), answer_with(impact::impact))
            .route(&question("graph"), answer_with(graph::graph))
            .route(&question("history"), post(history::history))
            .route(&api::path(PAUSES), post(pause::pause))
            .route(&api::path(PLANS), post(plan::plan))
            .route(&api::path(&format!("{PLANS}/{TERMS}")), post(plan::terms))
            .route(&api::path(TRIGGERS), post(trigger::trigger))
            .route(&api::path(RUNS), get(watch::watch))
            .fallback(async || Refusal::not_found("the indexer does not know that request"))
            .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
            .layer(from_fn(unread_body::announce_close))
            .with_state(self.clone());
        let service = routes.into_make_service_with_connect_info::<Peer>();
        tokio::spawn(axum::serve(listener, service).into_future());
        Ok(())
    }

    pub fn answer_from(&self, context: &Arc<Context>) {
        let _ = self.context.set(context.clone());
    }
}

/// A request's body, or what is wrong with it.
type Body<T> = Result<Json<T>, JsonRejection>;

fn answer_with<Q, A>(
    answer: fn(&Snapshot<'_>, &Q) -> Result<A, Refusal>,
) -> MethodRouter<Arc<Server>>
where
    Q: DeserializeOwned + Send + Sync + 'static,
    A: Serialize + Send + 'static,
{
    post(move |mut user: User, body: Body<Q>| async move {
        let Json(question) = body?;
        user.ask(|snapshot| answer(snapshot, &question))
            .await
            .map(Json)
    })
}
