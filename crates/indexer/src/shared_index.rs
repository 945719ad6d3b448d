//! The index that the indexer's tasks share, for as long as the feed from STATE is unbroken.

use std::sync::Arc;

use knockon_core::{Receipt, RunKey};
use knockon_index::Index;
use parking_lot::Mutex;
use tokio::{
    sync::{broadcast, watch},
    time::Instant,
};
use tokio_util::sync::CancellationToken;

/// How far a watch may fall behind before it misses runs.
const ENDINGS_BUFFERED: usize = 1024;

/// An index and the runs that depend on it. When the feed breaks, both are given up: the sequence
/// numbers that they know may mean something else afterwards.
pub struct SharedIndex {
    /// Never held across an await.
    pub index: Mutex<Index>,
    /// Signalled after records have been applied.
    pub progress: watch::Sender<()>,
    /// Each run that ends, on any indexer.
    pub(crate) endings: broadcast::Sender<Arc<(RunKey, Receipt)>>,
    pub(crate) abandoned: CancellationToken,
    pub(crate) born: Instant,
}

impl Default for SharedIndex {
    fn default() -> Self {
        Self {
            index: Mutex::default(),
            progress: watch::Sender::default(),
            endings: broadcast::Sender::new(ENDINGS_BUFFERED),
            abandoned: CancellationToken::new(),
            born: Instant::now(),
        }
    }
}

impl SharedIndex {
    /// Passes a receipt on to the watches, unless it only repeats one: a run has passed, a claim
    /// was given back, or an earlier release has stored a trigger.
    pub(crate) fn announce(&self, index: &Index, key: &RunKey, receipt: &Receipt) {
        if self.endings.receiver_count() > 0
            && receipt.triggered_by.is_none()
            && !receipt.passed
            && index.last_receipt(key) != Some(receipt)
        {
            let _ = self.endings.send(Arc::new((key.clone(), receipt.clone())));
        }
    }

    /// Waits until `check` finds what it wants in the index.
    pub async fn until<T>(&self, mut check: impl FnMut(&Index) -> Option<T>) -> T {
        let mut progress = self.progress.subscribe();
        loop {
            if let Some(found) = check(&self.index.lock()) {
                return found;
            }
            // The sender lives as long as `self`.
            let _ = progress.changed().await;
        }
    }
}
