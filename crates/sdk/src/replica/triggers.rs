//! Sending an operator's triggers to an indexer.

use std::sync::Arc;

use futures::{FutureExt, future::BoxFuture};
use knockon_core::{ObjectName, RunKey};
use knockon_proto::v1::TriggerRequest;
use tokio::{sync::watch, time::timeout};
use tonic::Code;

use super::{indexers::Route, options::INDEXER_TIMEOUT};
use crate::trigger::{NotStored, TriggerTransport};

/// Uses whichever indexer the replica's runs use.
pub(super) struct IndexerTriggers {
    pub operator: Arc<str>,
    pub route: watch::Receiver<Option<Route>>,
}

impl TriggerTransport for IndexerTriggers {
    fn send<'a>(&'a self, primary: &'a ObjectName) -> BoxFuture<'a, Result<(), NotStored>> {
        let indexer = self.route.borrow().as_ref().map(|it| it.streams.indexer());
        let key = RunKey {
            operator: self.operator.clone(),
            primary: primary.clone(),
        };
        let request = TriggerRequest {
            key: Some((&key).into()),
            reason: String::new(),
        };
        async move {
            let unavailable = |reason: &str| NotStored::Unavailable(reason.to_owned());
            let mut indexer = indexer.ok_or_else(|| unavailable("no indexer is ready"))?;
            match timeout(INDEXER_TIMEOUT, indexer.trigger(request)).await {
                Ok(Ok(_)) => Ok(()),
                Ok(Err(status)) if status.code() == Code::InvalidArgument => {
                    Err(NotStored::Refused(status.message().to_owned()))
                }
                Ok(Err(status)) => Err(unavailable(status.message())),
                Err(_) => Err(unavailable("the indexer does not answer")),
            }
        }
        .boxed()
    }
}
