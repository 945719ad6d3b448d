//! Letting free slots pull together. A pull on its own wakes NATS and an indexer for nothing else.

use parking_lot::Mutex;
use tokio::sync::Notify;

/// The slots of one operator that wait for an offer.
pub(super) struct Waiting {
    count: Mutex<u16>,
    /// With no more than this many, every free slot pulls.
    low: u16,
    ran_low: Notify,
}

/// Counts a slot until it is dropped.
pub(super) struct Place<'a>(&'a Waiting);

impl Waiting {
    pub fn among(slots: u16) -> Self {
        Self {
            count: Mutex::new(0),
            low: slots / 4,
            ran_low: Notify::new(),
        }
    }

    /// Returns when a slot should pull.
    pub async fn join(&self, may_put_off: bool) -> Place<'_> {
        let ran_low = self.ran_low.notified();
        if may_put_off && *self.count.lock() > self.low {
            ran_low.await;
        }
        *self.count.lock() += 1;
        Place(self)
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        let mut count = self.0.count.lock();
        *count -= 1;
        if *count <= self.0.low {
            self.0.ran_low.notify_waiters();
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::{FutureExt, future::join_all};

    use super::*;

    #[tokio::test]
    async fn slots_put_off_their_pulls_only_while_enough_others_wait() {
        let waiting = Waiting::among(8);
        let mut places = join_all((0..4).map(|_| waiting.join(false))).await;
        let mut others = join_all((0..4).map(|_| waiting.join(true)));
        for _ in 0..2 {
            assert!((&mut others).now_or_never().is_none());
            places.pop();
        }
        assert_eq!(others.now_or_never().unwrap().len(), 4);
        assert!(Waiting::among(1).join(true).now_or_never().is_some());
    }
}
