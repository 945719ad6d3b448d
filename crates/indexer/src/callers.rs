//! Who is calling, and for which operators they may speak.

use std::{collections::HashMap, sync::Arc, time::Duration};

use knockon_index::Index;
use knockon_model::resource::ServiceAccountName;
use knockon_service::{access::AUDIENCE, describe, kubernetes::Api};
use parking_lot::Mutex;
use tokio::{
    sync::Semaphore,
    time::{Instant, sleep, timeout},
};
use tonic::{Status, metadata::MetadataMap};

/// How long a token's review stands.
const TRUSTED_FOR: Duration = Duration::from_secs(10);
/// How long it stands while the API server gives no verdict.
const TRUSTED_UNCONFIRMED: Duration = Duration::from_mins(5);
const PATIENCE: Duration = Duration::from_secs(3);
/// So that a flood of bad tokens is no flood for the API server.
const STRANGERS_AT_ONCE: usize = 8;

pub(crate) struct Callers {
    api: Api,
    /// By token.
    reviewed: Mutex<HashMap<Box<str>, (Caller, Instant)>>,
    strangers: Semaphore,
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
            reviewed: Mutex::default(),
            strangers: Semaphore::new(STRANGERS_AT_ONCE),
        }
    }

    pub async fn identify(&self, metadata: &MetadataMap) -> Result<Caller, Status> {
        let header = metadata.get("authorization");
        let token = header.and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "));
        let missing = || Status::unauthenticated("the call has no bearer token");
        self.review(token.ok_or_else(missing)?).await
    }

    /// Fails if the caller's token is no longer valid.
    pub async fn confirm(&self, caller: &Caller) -> Result<(), Status> {
        self.review(&caller.token).await.map(drop)
    }

    /// Returns once the caller's token is no longer valid.
    pub async fn revocation(&self, caller: &Caller) -> Status {
        loop {
            sleep(TRUSTED_FOR).await;
            if let Err(refusal) = self.confirm(caller).await {
                return refusal;
            }
        }
    }

    async fn review(&self, token: &str) -> Result<Caller, Status> {
        let known = self.reviewed.lock().get(token).cloned();
        let standing = |limit| known.clone().filter(|it| it.1.elapsed() < limit);
        if let Some((caller, _)) = standing(TRUSTED_FOR) {
            return Ok(caller);
        }
        let review = async {
            let _turn = match known {
                Some(_) => None,
                None => self.strangers.acquire().await.ok(),
            };
            self.api.authenticate(token).await
        };
        match timeout(PATIENCE, review)
            .await
            .map_err(Into::into)
            .flatten()
        {
            Ok(Some(account)) => Ok(self.remember(token, account)),
            Ok(None) => {
                self.reviewed.lock().remove(token);
                Err(Status::unauthenticated(format!(
                    "the token is not a current ServiceAccount token for the audience {AUDIENCE}"
                )))
            }
            Err(error) => standing(TRUSTED_UNCONFIRMED).map(|it| it.0).ok_or_else(|| {
                Status::unavailable(format!("it cannot review tokens: {}", describe(&error)))
            }),
        }
    }

    fn remember(&self, token: &str, account: ServiceAccountName) -> Caller {
        let caller = Caller {
            token: token.into(),
            account: account.into(),
        };
        let mut reviewed = self.reviewed.lock();
        reviewed.retain(|_, (_, at)| at.elapsed() < TRUSTED_UNCONFIRMED);
        reviewed.insert(token.into(), (caller.clone(), Instant::now()));
        caller
    }
}

impl Caller {
    /// Fails if the operator is another ServiceAccount's. A declaration can change hands at any time,
    /// so call it under the same lock as whatever it guards.
    pub fn speak_for(&self, operator: &str, index: &Index) -> Result<(), Status> {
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
