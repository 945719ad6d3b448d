//! An operator's background tasks, and restarting them. This needs no bus and no gRPC.

use std::{sync::Arc, time::Duration};

use futures::future::{BoxFuture, join_all};
use knockon_kube::Api;
use tokio::{
    runtime::Handle,
    time::{Instant, sleep},
};
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use crate::{
    error::{Error, Result},
    trigger::{Connected, Trigger, TriggerTransport},
};

const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
/// A task that has lasted this long starts again from the shortest pause.
const LONGEST_PAUSE: Duration = Duration::from_mins(1);

/// What a background task is handed.
#[derive(Clone)]
pub struct Task {
    trigger: Trigger,
    api: Api,
}

impl Task {
    /// Wakes the operator's primaries.
    pub fn trigger(&self) -> &Trigger {
        &self.trigger
    }

    /// A client with the operator's rights. What it reads is not recorded, and wakes nothing.
    pub fn client(&self) -> Result<kube::Client, Error> {
        let client = self.api.client().cloned();
        client.map_err(|error| Error::Invalid(error.to_string()))
    }
}

/// Where a background task runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Replicas {
    /// On every replica.
    All,
    /// On the replica that holds the operator's Lease. Another takes over within seconds of a clean
    /// stop, and about 15 s after a crash. A replica that cannot renew the Lease drops its tasks
    /// first, but a task that blocks its thread can overlap with its successor.
    One,
}

type Start = Arc<dyn Fn(Task) -> BoxFuture<'static, Result> + Send + Sync>;

#[derive(Clone)]
struct Declared {
    name: String,
    replicas: Replicas,
    start: Start,
}

/// What an operator does beside its runs.
#[derive(Clone, Default)]
pub(crate) struct Background {
    tasks: Vec<Declared>,
    /// The one that its tasks get.
    trigger: Trigger,
    /// Those that the operator's author made.
    pub triggers: Vec<Trigger>,
}

impl Background {
    pub fn add(&mut self, name: &str, replicas: Replicas, start: Start) {
        let name = name.to_owned();
        self.tasks.push(Declared {
            name,
            replicas,
            start,
        });
    }

    pub fn needs_lease(&self) -> bool {
        self.tasks.iter().any(|it| it.replicas == Replicas::One)
    }

    /// Makes the operator's triggers work until the result is dropped.
    pub fn connect(&self, transport: &Arc<dyn TriggerTransport>) -> Vec<Connected> {
        let triggers = self.triggers.iter().chain([&self.trigger]);
        triggers.map(|it| it.connect(transport.clone())).collect()
    }

    /// Runs the tasks that are declared for `replicas`, until all have succeeded. Dropping the
    /// future stops them.
    pub async fn run(&self, replicas: Replicas, api: &Api, runtime: &Handle) {
        let task = Task {
            trigger: self.trigger.clone(),
            api: api.clone(),
        };
        let declared = self.tasks.iter().filter(|it| it.replicas == replicas);
        join_all(declared.map(|it| {
            let (start, task) = (it.start.clone(), task.clone());
            supervise(&it.name, runtime, move || start(task.clone()))
        }))
        .await;
    }
}

/// Calls `start` until it succeeds, each time in a task of its own so that a panic ends only that.
async fn supervise(
    name: &str,
    runtime: &Handle,
    start: impl Fn() -> BoxFuture<'static, Result> + Clone + Send + 'static,
) {
    let mut pause = Duration::ZERO;
    loop {
        let (started, start) = (Instant::now(), start.clone());
        let attempt = async move { start().await }.instrument(tracing::info_span!("task", name));
        let error = match AbortOnDropHandle::new(runtime.spawn(attempt)).await {
            Ok(Ok(())) => return,
            Ok(Err(error)) => knockon_core::describe(&*error),
            Err(panic) => panic.to_string(),
        };
        pause = if started.elapsed() >= LONGEST_PAUSE {
            SHORTEST_PAUSE
        } else {
            (pause * 2).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)
        };
        tracing::warn!(task = name, error, restart_in = ?pause, "task failed");
        sleep(pause).await;
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use parking_lot::Mutex;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_task_that_fails_or_panics_restarts_with_backoff_until_it_succeeds() {
        let (starts, origin) = (Arc::new(Mutex::new(Vec::new())), Instant::now());
        let noted = starts.clone();
        let start = move || {
            noted.lock().push(origin.elapsed().as_secs());
            let attempt = noted.lock().len();
            async move {
                assert_ne!(attempt, 2, "the second attempt panics");
                if attempt == 4 {
                    sleep(Duration::from_secs(100)).await;
                }
                if attempt < 5 {
                    Err("down".into())
                } else {
                    Ok(())
                }
            }
            .boxed()
        };
        supervise("poll", &Handle::current(), start).await;
        assert_eq!(*starts.lock(), [0, 1, 3, 7, 108]);
    }
}
