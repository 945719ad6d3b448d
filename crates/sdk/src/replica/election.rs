//! Electing one replica by a Lease. Each replica times the Lease by its own clock, so clocks need
//! not agree.

use std::time::Duration;

use k8s_openapi::{
    api::coordination::v1::{Lease, LeaseSpec},
    apimachinery::pkg::apis::meta::v1::MicroTime,
    jiff::Timestamp,
};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use crate::error::Result;

/// Another replica takes over after the Lease has gone this long unchanged.
const LEASE_SECONDS: u16 = 15;
/// The holder stops after this long without a renewal, and so before another can start.
const RENEW_DEADLINE: Duration = Duration::from_secs(10);
const RETRY_INTERVAL: Duration = Duration::from_secs(2);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(4);

/// Where one Lease is kept.
pub(super) trait LeaseStore {
    async fn get(&self) -> Result<Option<Lease>>;

    /// Replaces that version of the Lease, or creates it if it has none. False on a conflict.
    async fn put(&self, lease: Lease) -> Result<bool>;
}

/// One replica's view of the Lease. It does no I/O.
struct Candidate {
    identity: String,
    /// The Lease as last read, and when it was first read like that.
    seen: Option<(LeaseSpec, Instant)>,
}

impl Candidate {
    /// The Lease to write to take or renew it; `None` while it is another's.
    fn bid(&mut self, stored: Option<Lease>, now: Instant, time: Timestamp) -> Option<Lease> {
        let mut lease = stored.unwrap_or_default();
        // The holder of a deleted Lease may still be at work, so it keeps the rest of its time.
        if let Some(spec) = &lease.spec
            && self.seen.as_ref().is_none_or(|(seen, _)| seen != spec)
        {
            self.seen = Some((spec.clone(), now));
        }
        if let Some((seen, since)) = &self.seen
            && holder(seen).is_some_and(|holder| holder != self.identity)
        {
            let seconds = seen
                .lease_duration_seconds
                .and_then(|it| it.try_into().ok());
            if now < *since + Duration::from_secs(seconds.unwrap_or(LEASE_SECONDS.into())) {
                return None;
            }
        }
        let spec = lease.spec.get_or_insert_default();
        if holder(spec) != Some(&self.identity) {
            spec.holder_identity = Some(self.identity.clone());
            spec.acquire_time = Some(MicroTime(time));
            spec.lease_transitions =
                Some(spec.lease_transitions.map_or(0, |it| it.saturating_add(1)));
        }
        spec.renew_time = Some(MicroTime(time));
        spec.lease_duration_seconds = Some(LEASE_SECONDS.into());
        Some(lease)
    }
}

fn holder(spec: &LeaseSpec) -> Option<&str> {
    spec.holder_identity.as_deref().filter(|it| !it.is_empty())
}

/// One replica's part in an election.
pub(super) struct Election<S> {
    store: S,
    candidate: Candidate,
    /// So that an error is logged once.
    last_error: String,
}

impl<S: LeaseStore> Election<S> {
    pub fn new(store: S, identity: String) -> Self {
        Self {
            store,
            candidate: Candidate {
                identity,
                seen: None,
            },
            last_error: String::new(),
        }
    }

    /// Waits for the Lease, and then runs `work` until the Lease is lost.
    pub async fn lead(&mut self, work: impl Future<Output = ()>) {
        let mut until = self.win().await;
        tracing::info!(identity = self.candidate.identity, "holding the Lease");
        let renew = async {
            loop {
                let renewal = async {
                    sleep(RETRY_INTERVAL).await;
                    self.win().await
                };
                match timeout_at(until, renewal).await {
                    Ok(later) => until = later,
                    Err(_) => return,
                }
            }
        };
        // Work that is done must not be done again by another replica, so the Lease is kept.
        let work = async {
            work.await;
            std::future::pending::<()>().await;
        };
        tokio::select! {
            biased;
            () = renew => tracing::warn!("lost the Lease"),
            () = work => {}
        }
    }

    /// Frees the Lease if this replica holds it, so that the next need not wait for it to expire.
    pub async fn resign(&mut self) {
        let release = async {
            if let Some(mut lease) = self.store.get().await?
                && let Some(spec) = &mut lease.spec
                && holder(spec) == Some(&self.candidate.identity)
            {
                spec.holder_identity = None;
                self.store.put(lease).await?;
            }
            Result::<()>::Ok(())
        };
        // A Lease that is not freed expires.
        let _ = timeout(RETRY_INTERVAL, release).await;
    }

    /// Bids until one bid is stored, and returns how long that allows this replica to lead.
    async fn win(&mut self) -> Instant {
        loop {
            let started = Instant::now();
            let won = timeout(REQUEST_TIMEOUT, self.bid()).await;
            match won.unwrap_or_else(|_| Err("the API server does not answer".into())) {
                Ok(true) => {
                    self.last_error.clear();
                    return started + RENEW_DEADLINE;
                }
                Ok(false) => {}
                Err(error) => {
                    let error = knockon_core::describe(&*error);
                    if error != self.last_error {
                        tracing::warn!(error, "cannot take or renew the Lease");
                    }
                    self.last_error = error;
                }
            }
            sleep(RETRY_INTERVAL).await;
        }
    }

    async fn bid(&mut self) -> Result<bool> {
        let stored = self.store.get().await?;
        match self.candidate.bid(stored, Instant::now(), Timestamp::now()) {
            Some(lease) => self.store.put(lease).await,
            None => Ok(false),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::{
        cell::{Cell, RefCell},
        future::pending,
    };

    use super::*;

    /// One replica's way to a Lease in memory.
    struct Link<'a> {
        lease: &'a RefCell<Option<Lease>>,
        is_cut: &'a Cell<bool>,
    }

    impl LeaseStore for Link<'_> {
        async fn get(&self) -> Result<Option<Lease>> {
            if self.is_cut.get() {
                pending::<()>().await;
            }
            Ok(self.lease.borrow().clone())
        }

        async fn put(&self, lease: Lease) -> Result<bool> {
            tokio::task::yield_now().await;
            self.lease.replace(Some(lease));
            Ok(true)
        }
    }

    /// Whether the replica comes to lead within so many seconds. It then stops without resigning.
    async fn leads_within(election: &mut Election<Link<'_>>, seconds: u64) -> bool {
        let has_led = Cell::new(false);
        let leading = election.lead(async { has_led.set(true) });
        let _ = timeout(Duration::from_secs(seconds), leading).await;
        has_led.get()
    }

    #[tokio::test(start_paused = true)]
    async fn a_holder_that_is_cut_off_stops_before_its_successor_starts() {
        let (lease, cut, whole) = (RefCell::default(), Cell::new(false), Cell::new(false));
        let join = |is_cut, name: &str| {
            Election::new(
                Link {
                    lease: &lease,
                    is_cut,
                },
                name.into(),
            )
        };
        let (mut first, mut second) = (join(&cut, "a"), join(&whole, "b"));
        let (origin, succeeded) = (Instant::now(), Cell::new(0));
        let holder = async {
            first.lead(pending()).await;
            origin.elapsed().as_secs()
        };
        let successor = async {
            sleep(Duration::from_secs(1)).await;
            let leading = second.lead(async { succeeded.set(origin.elapsed().as_secs()) });
            let _ = timeout(Duration::from_mins(5), leading).await;
        };
        let fault = async {
            sleep(Duration::from_secs(101)).await;
            cut.set(true);
        };
        let (stopped, (), ()) = tokio::join!(holder, successor, fault);
        assert_eq!((stopped, succeeded.get()), (110, 117));
    }

    #[tokio::test(start_paused = true)]
    async fn a_resigned_lease_is_free_at_once_and_a_deleted_one_is_not() {
        let (lease, is_cut) = (&RefCell::default(), &Cell::new(false));
        let join = |name: &str| Election::new(Link { lease, is_cut }, name.into());
        let (mut first, mut second) = (join("a"), join("b"));
        assert!(leads_within(&mut first, 1).await);
        second.resign().await;
        assert!(!leads_within(&mut second, 1).await);
        first.resign().await;
        assert!(leads_within(&mut second, 1).await);

        assert!(!leads_within(&mut first, 1).await);
        lease.take();
        assert!(!leads_within(&mut first, 13).await);
        assert!(leads_within(&mut first, 3).await);
    }
}
