//! Who is calling, and which operators they may run.

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use knockon_core::{describe, spec::ServiceAccountName};
use knockon_index::Index;
use knockon_kube::{
    Api, ApiError,
    access::{self, AUDIENCE},
};
use parking_lot::Mutex;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::{Instant, sleep, timeout, timeout_at},
};
use tonic::{Status, metadata::MetadataMap};

/// How long a token's review is trusted.
const TRUSTED_FOR: Duration = Duration::from_secs(10);
/// How long it is trusted while the API server does not answer.
const TRUSTED_UNCONFIRMED: Duration = Duration::from_mins(5);
/// How long a call waits for a review, which is less than a reconciler waits for its answer. The
/// review goes on, and a later call gets the result.
const REVIEW_TIMEOUT: Duration = Duration::from_secs(3);
/// So that a flood of bad tokens is no flood for the API server.
const UNKNOWN_TOKENS_AT_ONCE: usize = 8;

pub(crate) struct Callers {
    api: Api,
    tokens: Arc<Mutex<Tokens>>,
    unknown_tokens: Arc<Semaphore>,
}

#[derive(Default)]
struct Tokens {
    /// With the time of the last review.
    valid: HashMap<Arc<str>, (Caller, Instant)>,
    under_review: HashMap<Arc<str>, Review>,
}

/// One TokenReview, which every call with that token shares.
#[derive(Clone)]
struct Review {
    began: Instant,
    result: Shared<BoxFuture<'static, Result<Caller, Status>>>,
}

/// Someone who has shown a valid token.
#[derive(Clone)]
pub(crate) struct Caller {
    token: Arc<str>,
    pub account: Arc<ServiceAccountName>,
}

impl Callers {
    pub fn new(api: Api) -> Self {
        Self {
            api,
            tokens: Arc::default(),
            unknown_tokens: Arc::new(Semaphore::new(UNKNOWN_TOKENS_AT_ONCE)),
        }
    }

    pub async fn identify(&self, metadata: &MetadataMap) -> Result<Caller, Status> {
        let header = metadata.get("authorization");
        let token = header.and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "));
        let missing = || Status::unauthenticated("the call has no bearer token");
        self.check(token.ok_or_else(missing)?).await
    }

    /// Fails if the caller's token is no longer valid.
    pub async fn confirm(&self, caller: &Caller) -> Result<(), Status> {
        self.check(&caller.token).await.map(drop)
    }

    /// Returns once the caller's token is no longer valid.
    pub async fn revocation(&self, caller: &Caller) -> Status {
        loop {
            sleep(TRUSTED_FOR).await;
            if let Err(refusal) = self.confirm(caller).await {
                return refusal;
            }
            let review = self.tokens.lock().under_review.get(&caller.token).cloned();
            if let Some(review) = review
                && let Err(refusal) = review.result.await
            {
                return refusal;
            }
        }
    }

    async fn check(&self, token: &str) -> Result<Caller, Status> {
        let known = self.tokens.lock().known(token);
        let Some((caller, age)) = known else {
            let slow = |_| Status::unavailable("it waits for the API server to review the token");
            let result = timeout(REVIEW_TIMEOUT, self.review_unknown(token)).await;
            return result.map_err(slow)?;
        };
        if age < TRUSTED_FOR {
            return Ok(caller);
        }
        let Review { began, result } = self.review(token, None);
        // A token in steady use is reviewed behind its calls, so that no run waits for that.
        if age < TRUSTED_FOR + REVIEW_TIMEOUT {
            return Ok(caller);
        }
        let result = timeout_at(began + REVIEW_TIMEOUT, result).await;
        result.unwrap_or(Ok(caller))
    }

    /// Reviews a token that is not known to be valid.
    async fn review_unknown(&self, token: &str) -> Result<Caller, Status> {
        let begun = self.tokens.lock().under_review.get(token).cloned();
        let review = match begun {
            Some(review) => review,
            None => self.review(
                token,
                self.unknown_tokens.clone().acquire_owned().await.ok(),
            ),
        };
        review.result.await
    }

    /// The review of a token that is under way, or else a new one. It outlives the calls that wait.
    fn review(&self, token: &str, turn: Option<OwnedSemaphorePermit>) -> Review {
        let mut tokens = self.tokens.lock();
        let review = tokens.under_review.entry(token.into());
        let review = review.or_insert_with_key(|token| {
            let (api, tokens, token) = (self.api.clone(), self.tokens.clone(), token.clone());
            let result = async move {
                let answer = access::authenticate(&api, &token).await;
                drop(turn);
                tokens.lock().finish_review(token, answer)
            };
            let result = result.boxed().shared();
            tokio::spawn(result.clone());
            let began = Instant::now();
            Review { began, result }
        });
        review.clone()
    }
}

impl Tokens {
    /// Whose token it is and how old its review is, if it still counts.
    fn known(&self, token: &str) -> Option<(Caller, Duration)> {
        let (caller, at) = self.valid.get(token)?;
        Some((caller.clone(), at.elapsed())).filter(|it| it.1 < TRUSTED_UNCONFIRMED)
    }

    fn finish_review(
        &mut self,
        token: Arc<str>,
        answer: Result<Option<ServiceAccountName>, ApiError>,
    ) -> Result<Caller, Status> {
        self.under_review.remove(&token);
        match answer {
            Ok(Some(account)) => {
                let account = account.into();
                let caller = Caller { token, account };
                self.valid
                    .retain(|_, (_, at)| at.elapsed() < TRUSTED_UNCONFIRMED);
                self.valid
                    .insert(caller.token.clone(), (caller.clone(), Instant::now()));
                Ok(caller)
            }
            Ok(None) => {
                self.valid.remove(&token);
                Err(Status::unauthenticated(format!(
                    "the token is not a current ServiceAccount token for the audience {AUDIENCE}"
                )))
            }
            Err(error) => self.known(&token).map(|it| it.0).ok_or_else(|| {
                Status::unavailable(format!("it cannot review tokens: {}", describe(&error)))
            }),
        }
    }
}

impl Caller {
    /// Fails if the operator is another ServiceAccount's. A declaration can change hands at any time,
    /// so call it under the same lock as whatever it guards.
    pub fn authorize(&self, operator: &str, index: &Index) -> Result<(), Status> {
        match index.declaration(operator) {
            Some(declaration) if declaration.service_account != *self.account => {
                Err(Status::permission_denied(format!(
                    "the token is of {}, which is not the ServiceAccount of the OperatorInputs {operator}",
                    self.account
                )))
            }
            _ => Ok(()),
        }
    }
}
