//! One unbroken reading of STATE.

use knockon_index::Index;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

/// An index and the runs that depend on it. When the feed breaks, both are given up: the sequence
/// numbers that they know may mean something else afterwards.
#[derive(Default)]
pub(crate) struct Replica {
    pub index: Mutex<Index>,
    /// Signalled after records have been applied.
    pub progress: watch::Sender<()>,
    pub abandoned: CancellationToken,
}

impl Replica {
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
