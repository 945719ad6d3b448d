//! Which of an operator's functions a run calls, and the finalizer around them.

use std::sync::Arc;

use futures::{FutureExt, future::BoxFuture};
use knockon_model::Stage;
use kube::ResourceExt;

use crate::{Kind, Object, Result, Run, operator::Handler};

type Callback<K, T> = Box<dyn Fn(K, Run) -> BoxFuture<'static, Result<T>> + Send + Sync>;
type LastRun = Box<dyn Fn(Run) -> BoxFuture<'static, Result> + Send + Sync>;

/// How far a cleanup has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Cleanup {
    /// Nothing is left, so the finalizer can go.
    Done,
    /// The finalizer stays, and cleanup runs again when something that it read changes.
    Waiting,
}

pub(crate) struct Finalizer<K> {
    pub name: String,
    pub cleanup: Callback<K, Cleanup>,
}

pub(crate) struct Hooks<K> {
    pub finalizer: Option<Finalizer<K>>,
    pub needs_finalizer: Box<dyn Fn(&K) -> bool + Send + Sync>,
    pub last_run: Option<LastRun>,
}

impl<K> Default for Hooks<K> {
    fn default() -> Self {
        Self {
            finalizer: None,
            needs_finalizer: Box::new(|_| true),
            last_run: None,
        }
    }
}

struct Lifecycle<K> {
    kind: Kind<K>,
    hooks: Hooks<K>,
    reconcile: Callback<K, ()>,
}

impl<K: Object> Hooks<K> {
    pub fn into_handler(self, kind: Kind<K>, reconcile: Callback<K, ()>) -> Handler {
        let lifecycle = Arc::new(Lifecycle {
            kind,
            hooks: self,
            reconcile,
        });
        Arc::new(move |run, stage| {
            let lifecycle = lifecycle.clone();
            async move {
                match stage {
                    Stage::Live | Stage::Terminating => lifecycle.present(run).await,
                    Stage::Gone => lifecycle.gone(run).await,
                }
            }
            .boxed()
        })
    }
}

impl<K: Object> Lifecycle<K> {
    async fn present(&self, run: Run) -> Result {
        let primaries = run.objects(&self.kind);
        let Some(primary) = primaries.get_primary().await? else {
            return Ok(());
        };
        let Some(Finalizer { name, cleanup }) = &self.hooks.finalizer else {
            return (self.reconcile)(primary, run).await;
        };
        let metadata = primary.meta().clone();
        let held = primary.finalizers().contains(name);
        if metadata.deletion_timestamp.is_some() {
            if held && cleanup(primary, run).await? == Cleanup::Done {
                primaries.edit_finalizer(&metadata, name, false).await?;
            }
        } else if held || !(self.hooks.needs_finalizer)(&primary) {
            (self.reconcile)(primary, run).await?;
        } else {
            primaries.edit_finalizer(&metadata, name, true).await?;
            run.again();
        }
        Ok(())
    }

    async fn gone(&self, run: Run) -> Result {
        // The index cannot tell a deleted primary from one that left the declared filter.
        let exists = run.objects(&self.kind).exists_now(run.name()).await?;
        match &self.hooks.last_run {
            Some(last_run) if !exists => last_run(run).await,
            _ => Ok(()),
        }
    }
}
