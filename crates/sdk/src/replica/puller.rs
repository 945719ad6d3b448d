//! Pulling one slot's work from whichever indexer the replica uses.

use std::{sync::Arc, time::Duration};

use knockon_bus::{Connection, Error, Slot};
use knockon_core::{RunKey, describe};
use knockon_runtime::Retry;
use tokio::{sync::watch, time::Instant};

use super::{indexers::Route, streams::Streams, waiting::Waiting};

/// After a run this short, a replica with few free slots pulls ahead. If the next run is long after
/// all, the indexer offers the waiting primary to another slot.
const SHORT_RUN: Duration = Duration::from_millis(10);

pub(super) struct Puller {
    connection: Connection,
    route: watch::Receiver<Option<Route>>,
    slot: Option<Slot>,
    retry: Retry,
    waiting: Arc<Waiting>,
    /// When the last primary came.
    offered_at: Option<Instant>,
}

impl Puller {
    pub fn for_slots(
        slots: u16,
        connection: &Connection,
        route: &watch::Receiver<Option<Route>>,
    ) -> impl Iterator<Item = Self> {
        let waiting = Arc::new(Waiting::among(slots));
        (0..slots).map(move |_| Self {
            connection: connection.clone(),
            route: route.clone(),
            slot: None,
            retry: Retry::default(),
            waiting: waiting.clone(),
            offered_at: None,
        })
    }

    /// The next primary and the way to an indexer, unless there is none for now.
    pub async fn pull(&mut self) -> Option<(Arc<Streams>, RunKey)> {
        let waiting = self.waiting.clone();
        let last_run = self.offered_at.take().map(|at| at.elapsed());
        // A pull that stands must be listened to.
        let may_put_off = last_run.is_some() && !self.slot.as_ref().is_some_and(Slot::has_asked);
        let place = waiting.join(may_put_off).await;
        let subject = self
            .route
            .wait_for(Option::is_some)
            .await
            .ok()?
            .as_ref()?
            .pull_subject
            .clone();
        match self.pull_from(subject).await {
            Ok(key) => {
                let key = key?;
                self.offered_at = Some(Instant::now());
                if place.is_among_the_last()
                    && last_run.is_some_and(|it| it < SHORT_RUN)
                    && let Some(slot) = &mut self.slot
                {
                    // A lost pull is repeated.
                    let _ = slot.ask().await;
                }
                // The streams may have been replaced during the wait.
                Some((self.route.borrow().as_ref()?.streams.clone(), key))
            }
            Err(error) => {
                tracing::debug!(error = describe(&error), "no work");
                self.retry.pause().await;
                None
            }
        }
    }

    async fn pull_from(&mut self, subject: Arc<str>) -> Result<Option<RunKey>, Error> {
        let mut slot = match self.slot.take() {
            Some(slot) if slot.subject() == &*subject => slot,
            _ => Slot::open(&self.connection, &subject).await?,
        };
        let has_moved =
            |it: &Option<Route>| it.as_ref().is_none_or(|it| it.pull_subject != subject);
        let pulled = tokio::select! {
            biased;
            pulled = slot.take() => pulled,
            _ = self.route.wait_for(has_moved) => return Ok(None),
        };
        self.slot = Some(slot);
        pulled
    }
}
