//! Which of an operator's functions a run calls, and the finalizer around them.

use std::{sync::Arc, time::Duration};

use futures::{FutureExt, future::BoxFuture};
use k8s_openapi::jiff::Timestamp;
use knockon_core::Stage;
use kube::ResourceExt;

use crate::{
    error::Result,
    kind::{Kind, Object},
    ops::{read, write},
    run::Run,
};

const SHORTEST_WAIT: Duration = Duration::from_secs(5);
const LONGEST_WAIT: Duration = Duration::from_mins(5);

/// All of an operator's code, with the primary's type erased.
pub(crate) type Handler = Arc<dyn Fn(Run, Stage) -> BoxFuture<'static, Result> + Send + Sync>;
type Callback<K, T> = Box<dyn Fn(K, Run) -> BoxFuture<'static, Result<T>> + Send + Sync>;
type LastRun = Box<dyn Fn(Run) -> BoxFuture<'static, Result> + Send + Sync>;

/// How far a cleanup has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Cleanup {
    /// Nothing is left, so the finalizer can go.
    Done,
    /// The finalizer stays, and cleanup runs again when something that it read changes. Unless the
    /// run sets a timer, it also runs after as long as it has waited so far: from 5 s to 5 minutes.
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
        let Some(primary) = read::get_primary(&primaries.scope).await? else {
            return Ok(());
        };
        let primary = primaries.parse(&primary)?;
        let Some(Finalizer { name, cleanup }) = &self.hooks.finalizer else {
            return (self.reconcile)(primary, run).await;
        };
        let metadata = primary.meta().clone();
        let held = primary.finalizers().contains(name);
        if let Some(marked) = &metadata.deletion_timestamp {
            if !held {
                return Ok(());
            }
            match cleanup(primary, run.clone()).await? {
                Cleanup::Done => {
                    write::edit_finalizer(&primaries.scope, &metadata, name, false).await?;
                }
                Cleanup::Waiting => {
                    let wait = wait_after(marked.0, Timestamp::now());
                    run.context.state.requeue_after.lock().get_or_insert(wait);
                }
            }
        } else if held || !(self.hooks.needs_finalizer)(&primary) {
            (self.reconcile)(primary, run).await?;
        } else {
            write::edit_finalizer(&primaries.scope, &metadata, name, true).await?;
            run.again();
        }
        Ok(())
    }

    async fn gone(&self, run: Run) -> Result {
        // The index cannot tell a deleted primary from one that left the declared filter.
        let exists = read::exists_now(&run.objects(&self.kind).scope, run.name()).await?;
        match &self.hooks.last_run {
            Some(last_run) if !exists => last_run(run).await,
            _ => Ok(()),
        }
    }
}

/// Waits as long as the primary has been terminating, which doubles the wait without a counter.
fn wait_after(marked: Timestamp, now: Timestamp) -> Duration {
    let waited = Duration::try_from(now.duration_since(marked)).unwrap_or_default();
    waited.clamp(SHORTEST_WAIT, LONGEST_WAIT)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_waiting_cleanup_backs_off_whatever_the_clocks_say() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let waits = [-30, 0, 40, 9000].map(|waited| wait_after(at(100), at(100 + waited)));
        assert_eq!(waits.map(|it| it.as_secs()), [5, 5, 40, 300]);
    }
}
