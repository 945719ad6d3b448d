//! An operator's triggers, straight to the index.

use std::sync::Arc;

use futures::{FutureExt, future::BoxFuture};
use knockon_core::{ObjectName, RunKey, Trigger};
use knockon_indexer::session;

use super::platform::Platform;
use crate::trigger::{NotStored, TriggerTransport};

pub(super) struct Triggers {
    pub platform: Arc<Platform>,
    pub operator: Arc<str>,
}

impl TriggerTransport for Triggers {
    fn send<'a>(&'a self, primary: &'a ObjectName) -> BoxFuture<'a, Result<(), NotStored>> {
        let key = RunKey {
            operator: self.operator.clone(),
            primary: primary.clone(),
        };
        let (platform, trigger) = (&*self.platform, Trigger::new(&self.operator, ""));
        let stored = session::trigger(platform, &platform.shared, key, trigger);
        stored
            .map(|it| {
                it.map(drop)
                    .map_err(|status| NotStored::Refused(status.message().into()))
            })
            .boxed()
    }
}
