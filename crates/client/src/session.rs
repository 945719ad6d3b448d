//! The operator's handle on its run.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use knockon_core::{Ending, Outcome, Query, Trace, TypeKey, Write};
use parking_lot::Mutex;
use tokio::{sync::watch, time::Instant};

use crate::{
    Document, Error,
    state::{Reply, RunState},
};

/// What a run's reads and writes talk to. It does nothing unless its driver is driven.
pub struct Session {
    pub(crate) state: Arc<Mutex<RunState>>,
    pub(crate) claimed_until: watch::Receiver<Instant>,
}

/// Permission to send one write. Unless it is settled, the write's outcome counts as unknown.
#[must_use]
pub struct Permit<'a> {
    session: &'a Session,
    type_key: TypeKey,
    /// The write's span.
    trace: Option<Trace>,
}

impl Session {
    /// Whether the API server knows the type.
    pub async fn is_served(&self, type_key: &TypeKey) -> Result<bool, Error> {
        let reply = self.ask(type_key, &Query::Served, false).await?;
        Ok(matches!(reply, Reply::Found { served: true, .. }))
    }

    /// Waits until the claim is known to hold.
    pub async fn until_claimed(&self) -> Result<(), Error> {
        let mut claimed_until = self.claimed_until.clone();
        let holds = claimed_until.wait_for(|until| Instant::now() < *until);
        holds.await.map_err(|_| Error::Ended)?;
        Ok(())
    }

    /// Waits until a write may be sent. `trace` is its span.
    pub async fn permit(&self, of: &TypeKey, trace: Option<Trace>) -> Result<Permit<'_>, Error> {
        self.until_claimed().await?;
        self.state.lock().write_begun(of)?;
        Ok(Permit {
            session: self,
            type_key: of.clone(),
            trace,
        })
    }

    /// No read or write starts after this, even from a task that the operator left behind.
    pub fn end(&self, outcome: Outcome, requeue_after: Option<Duration>) {
        self.state.lock().end(Ending {
            outcome,
            requeue_after,
            ..Ending::default()
        });
    }

    /// Like [`end`](Self::end), for a failure that only a change can mend. No retry is scheduled.
    pub fn fail_without_retry(&self, error: String, requeue_after: Option<Duration>) {
        self.state.lock().end(Ending {
            outcome: Outcome::Failed(error),
            requeue_after,
            no_retry: true,
            ..Ending::default()
        });
    }

    pub(crate) async fn ask(
        &self,
        of: &TypeKey,
        query: &Query,
        live: bool,
    ) -> Result<Reply, Error> {
        let pending = self.state.lock().read(of, query, live)?;
        pending.await.map_err(|_| Error::Ended)?
    }

    /// Reports what a live read found, and returns those that answer its query.
    pub(crate) async fn select(
        &self,
        id: u64,
        of: &TypeKey,
        found: &[Document],
    ) -> Result<Vec<Document>, Error> {
        let objects = found.iter().map(|it| &it.json);
        let pending = self.state.lock().observed(id, of, objects)?;
        let Reply::Selected(places) = pending.await.map_err(|_| Error::Ended)?? else {
            return Err(Error::Unexpected);
        };
        let at = |place: u32| found.get(place as usize).cloned().ok_or(Error::Unexpected);
        places.into_iter().map(at).collect()
    }
}

impl Permit<'_> {
    /// Says that the API server gave a definite answer, and what the index should know of it. If the
    /// write `outdates_read`, it wakes the primary like anyone else's.
    pub fn settle(self, write: Option<Write<Bytes>>, outdates_read: bool) {
        let mut state = self.session.state.lock();
        state.write_answered(&self.type_key, write, outdates_read, self.trace);
    }
}
