//! The user who asks. An answer is computed again until every right that it depends on is reviewed.

use std::{sync::Arc, time::Duration};

use axum::extract::{ConnectInfo, FromRequestParts};
use futures::future::try_join_all;
use http::{StatusCode, request::Parts};
use k8s_openapi::api::authentication::v1::UserInfo;
use knockon_core::{ObjectKey, describe};
use tokio::time::{Instant, sleep};

use super::{
    Peer, Refusal, Server, Snapshot,
    permissions::{Permissions, Reviews, Right},
};
use crate::{Context, shared_index::SharedIndex};

const MAX_REVIEWS: usize = 5000;
/// After a slow answer, runs get the index to themselves for this many times as long.
const REST_FACTOR: u32 = 3;
const SLOW: Duration = Duration::from_millis(1);

pub(super) struct User {
    pub server: Arc<Server>,
    pub context: Arc<Context>,
    pub shared: Arc<SharedIndex>,
    info: UserInfo,
    reviews: Reviews,
}

impl FromRequestParts<Arc<Server>> for User {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, server: &Arc<Server>) -> Result<Self, Refusal> {
        let peer = parts.extensions.get::<ConnectInfo<Peer>>();
        let peer = peer.ok_or_else(|| Refusal::unavailable("the connection is unknown"))?;
        let info = server.front_proxy.identify(peer, &parts.headers).await?;
        let context = server.context.get();
        let (context, shared) = context
            .and_then(|it| Some((it.clone(), it.shared_index()?)))
            .ok_or_else(|| Refusal::unavailable("the indexer is waiting for NATS"))?;
        if !shared.index.lock().knows_operators() {
            let message = "the indexer is waiting for the declarations; is a watcher running?";
            return Err(Refusal::unavailable(message));
        }
        Ok(Self {
            server: server.clone(),
            context,
            shared,
            info,
            reviews: Reviews::new(),
        })
    }
}

impl User {
    pub fn name(&self) -> &str {
        self.info.username.as_deref().unwrap_or_default()
    }

    /// Has every right reviewed again when it next matters.
    pub fn forget_rights(&mut self) {
        self.reviews.clear();
    }

    pub async fn ask<T>(
        &mut self,
        answer: impl Fn(&Snapshot<'_>) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        loop {
            let turn = self.server.turn.lock().await;
            let started = Instant::now();
            let (result, missing) = {
                let snapshot = Snapshot {
                    index: &self.shared.index.lock(),
                    replicas: &self.context.replicas,
                    now: self.context.clock.now(),
                    user: self.name(),
                    permissions: Permissions::new(&self.reviews),
                };
                (answer(&snapshot), snapshot.permissions.into_missing())
            };
            if started.elapsed() > SLOW {
                sleep(started.elapsed() * REST_FACTOR).await;
            }
            drop(turn);
            if missing.is_empty() {
                return result;
            }
            if self.reviews.len() + missing.len() > MAX_REVIEWS {
                let message = format!(
                    "the answer needs over {MAX_REVIEWS} access reviews; ask about one namespace"
                );
                return Err(Refusal::new(StatusCode::BAD_REQUEST, message));
            }
            let reviews = missing.into_iter().map(|right| self.review(right));
            let reviews = try_join_all(reviews).await?;
            self.reviews.extend(reviews);
        }
    }

    /// Whether the user may get every one of these objects.
    pub async fn may_get(&mut self, objects: &[ObjectKey]) -> Result<bool, Refusal> {
        self.ask(|snapshot| {
            // Going on after a refusal has the missing rights reviewed together.
            let refused = objects
                .iter()
                .filter(|it| !snapshot.permissions.may_on("get", it));
            Ok(refused.count() == 0)
        })
        .await
    }

    async fn review(&self, right: Right) -> Result<(Right, bool), Refusal> {
        let _turn = self.server.reviews.acquire().await;
        let review = knockon_kube::access::allows(
            &self.server.api,
            &self.info,
            right.verb,
            &right.type_key,
            &right.scope,
        );
        match review.await {
            Ok(allowed) => Ok((right, allowed)),
            Err(error) => Err(Refusal::unavailable(format!(
                "the indexer cannot review your rights: {}",
                describe(&error)
            ))),
        }
    }
}
