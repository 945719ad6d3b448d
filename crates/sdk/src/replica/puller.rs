//! Pulling one slot's work from whichever indexer the replica uses.

use std::sync::Arc;

use knockon_bus::{Connection, Error, Slot};
use knockon_core::{ObjectName, describe};
use knockon_runtime::Retry;
use tokio::sync::watch;

use super::{indexers::Route, streams::Streams, waiting::Waiting};

pub(super) struct Puller {
    connection: Connection,
    route: watch::Receiver<Option<Route>>,
    slot: Option<Slot>,
    retry: Retry,
    waiting: Arc<Waiting>,
    /// Whether its last pull brought work.
    has_worked: bool,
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
            has_worked: false,
        })
    }

    /// The way to an indexer, and the next primary with up to `extra` more; `None` if there is none
    /// for now.
    pub async fn pull(&mut self, extra: u32) -> Option<(Arc<Streams>, Vec<ObjectName>)> {
        let waiting = self.waiting.clone();
        let _place = waiting.join(std::mem::take(&mut self.has_worked)).await;
        let subject = self
            .route
            .wait_for(Option::is_some)
            .await
            .ok()?
            .as_ref()?
            .pull_subject
            .clone();
        match self.pull_from(subject, extra).await {
            Ok(primaries) if primaries.is_empty() => None,
            Ok(primaries) => {
                self.has_worked = true;
                // The streams may have been replaced during the wait.
                Some((self.route.borrow().as_ref()?.streams.clone(), primaries))
            }
            Err(error) => {
                tracing::debug!(error = describe(&error), "no work");
                self.retry.pause().await;
                None
            }
        }
    }

    async fn pull_from(&mut self, subject: Arc<str>, extra: u32) -> Result<Vec<ObjectName>, Error> {
        let mut slot = match self.slot.take() {
            Some(slot) if slot.subject() == &*subject => slot,
            _ => Slot::open(&self.connection, &subject).await?,
        };
        let has_moved =
            |it: &Option<Route>| it.as_ref().is_none_or(|it| it.pull_subject != subject);
        let pulled = tokio::select! {
            biased;
            pulled = slot.take(extra) => pulled,
            _ = self.route.wait_for(has_moved) => return Ok(Vec::new()),
        };
        self.slot = Some(slot);
        pulled
    }
}
