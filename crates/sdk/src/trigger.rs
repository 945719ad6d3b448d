//! Waking a primary for an event outside the cluster.

use std::sync::{Arc, OnceLock};

use futures::future::BoxFuture;
use knockon_core::ObjectName;
use knockon_runtime::Retry;
use tokio::sync::watch;

use crate::error::Error;

/// Wakes the primaries of one operator, from any task. Clones share one connection.
///
/// A background task gets one from [`Task::trigger`](crate::Task::trigger). For other code, make
/// one and pass it to [`triggered_by`](crate::Builder::triggered_by).
///
/// ```no_run
/// use k8s_openapi::api::apps::v1::Deployment;
/// use knockon_sdk::{Input, Operator, Trigger};
///
/// let trigger = Trigger::new();
/// let operator = Operator::named("deployer", "1.0", Input::<Deployment>::all())
///     .triggered_by(&trigger)
///     .reconcile(async |_deployment, _run| Ok(()));
/// tokio::spawn(async move { trigger.wake("shop", "web").await });
/// ```
#[derive(Clone, Default)]
pub struct Trigger {
    link: watch::Sender<Link>,
    /// The operator that it was first given to.
    operator: Arc<OnceLock<String>>,
}

#[derive(Clone, Default)]
enum Link {
    #[default]
    NotServed,
    Serving(Arc<dyn TriggerTransport>),
    Stopped,
}

/// Takes one operator's triggers to the index.
pub(crate) trait TriggerTransport: Send + Sync {
    /// Makes one attempt, which succeeds once the trigger is stored.
    fn send<'a>(&'a self, primary: &'a ObjectName) -> BoxFuture<'a, Result<(), NotStored>>;
}

/// Why an attempt failed.
pub(crate) enum NotStored {
    /// Another may succeed.
    Unavailable(String),
    /// None will.
    Refused(String),
}

/// Keeps a trigger connected until it is dropped.
pub(crate) struct Connected(Trigger);

impl Trigger {
    /// A handle that belongs to no operator yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes a primary run, on whichever replica takes it. If it is running, it runs once more.
    /// `namespace` is empty for a cluster-scoped primary, and so is `name` for a singleton. Waking
    /// a primary that does not exist does nothing.
    ///
    /// This returns once the indexer has stored the request, which then outlasts this process: so
    /// acknowledge the outside event afterwards. Until then it keeps trying, also while the operator
    /// is not yet served. Nothing is queued, so dropping the future gives the request up.
    ///
    /// It fails with [`Error::Stopped`] once the operator has stopped.
    pub async fn wake(&self, namespace: &str, name: &str) -> Result<(), Error> {
        let primary = ObjectName::new(namespace, name);
        let (mut link, mut retry, mut logged) = (self.link.subscribe(), Retry::default(), None);
        loop {
            let current = link.borrow_and_update().clone();
            let transport = match current {
                Link::Serving(transport) => transport,
                Link::Stopped => return Err(Error::Stopped),
                Link::NotServed => {
                    link.changed().await.map_err(|_| Error::Stopped)?;
                    continue;
                }
            };
            match transport.send(&primary).await {
                Ok(()) => return Ok(()),
                Err(NotStored::Refused(reason)) => {
                    return Err(Error::Invalid(format!("cannot wake {primary}: {reason}")));
                }
                Err(NotStored::Unavailable(error)) if logged.as_ref() != Some(&error) => {
                    tracing::info!(%primary, error, "a trigger is not stored yet");
                    logged = Some(error);
                }
                Err(NotStored::Unavailable(_)) => {}
            }
            retry.pause().await;
        }
    }

    /// Gives the handle to an operator; false if it is another's.
    pub(crate) fn assign(&self, operator: &str) -> bool {
        self.operator.get_or_init(|| operator.to_owned()) == operator
    }

    pub(crate) fn connect(&self, transport: Arc<dyn TriggerTransport>) -> Connected {
        self.link.send_replace(Link::Serving(transport));
        Connected(self.clone())
    }
}

impl Drop for Connected {
    fn drop(&mut self) {
        self.0.link.send_replace(Link::Stopped);
    }
}

#[cfg(test)]
mod tests {
    use std::{pin::pin, time::Duration};

    use futures::FutureExt;
    use parking_lot::Mutex;
    use tokio::time::timeout;

    use super::*;

    /// Fails once for each of its failures, from the last.
    struct Flaky(Mutex<Vec<NotStored>>);

    impl TriggerTransport for Flaky {
        fn send<'a>(&'a self, _: &'a ObjectName) -> BoxFuture<'a, Result<(), NotStored>> {
            async { self.0.lock().pop().map_or(Ok(()), Err) }.boxed()
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_wake_waits_for_the_operator_and_outlasts_an_outage() {
        let trigger = Trigger::new();
        let mut wake = pin!(trigger.wake("a", "b"));
        assert!(timeout(Duration::from_hours(1), &mut wake).await.is_err());
        let outage = (0..50).map(|_| NotStored::Unavailable("down".into()));
        let transport = Arc::new(Flaky(Mutex::new(outage.collect())));
        let _connected = trigger.connect(transport.clone());
        wake.await.unwrap();
        assert!(transport.0.lock().is_empty());
    }

    #[tokio::test(start_paused = true)]
    async fn a_refusal_and_a_stop_end_a_wake() {
        let trigger = Trigger::new();
        let refusal = vec![NotStored::Refused("bad name".into())];
        let connected = trigger.connect(Arc::new(Flaky(Mutex::new(refusal))));
        assert!(matches!(
            trigger.wake("", "/").await,
            Err(Error::Invalid(_))
        ));
        drop(connected);
        assert!(matches!(trigger.wake("a", "b").await, Err(Error::Stopped)));
    }
}
