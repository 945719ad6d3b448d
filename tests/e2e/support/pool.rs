//! What tests share, for as long as they keep using it.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tokio::sync::OnceCell;

/// Even an idle cluster takes CPU from the tests that are running. A late test starts a new one.
const KEPT_IDLE_FOR: Duration = Duration::from_secs(30);

type Cell<T> = Arc<OnceCell<Arc<T>>>;

/// Each value by its key, and when it was last known to be in use.
pub struct Pool<T>(Mutex<BTreeMap<&'static str, (Cell<T>, Instant)>>);

impl<T> Pool<T> {
    pub const fn new() -> Self {
        Self(Mutex::new(BTreeMap::new()))
    }

    pub fn cell(&self, key: &'static str) -> Cell<T> {
        let mut cells = self.0.lock();
        let (cell, _) = cells
            .entry(key)
            .or_insert_with(|| (Cell::default(), Instant::now()));
        cell.clone()
    }

    pub fn release_idle(&self) {
        self.0.lock().retain(|_, (cell, used_at)| {
            let is_held = cell.get().is_some_and(|it| Arc::strong_count(it) > 1);
            if is_held || Arc::strong_count(cell) > 1 {
                *used_at = Instant::now();
            }
            used_at.elapsed() < KEPT_IDLE_FOR
        });
    }
}
