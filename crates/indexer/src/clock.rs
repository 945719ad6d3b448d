//! The time that the index is told.

use std::time::SystemTime;

use knockon_core::Time;
use tokio::time::Instant;

/// Starts at the wall clock, because timers outlive the process, and then never jumps, because a
/// claim must last as long as it says.
#[derive(Clone, Copy)]
pub struct Clock {
    origin: Time,
    started: Instant,
}

impl Clock {
    /// Starts at the wall clock's time.
    pub fn start() -> Self {
        Self::start_at(SystemTime::now().into())
    }

    /// Starts at any time.
    pub fn start_at(origin: Time) -> Self {
        let started = Instant::now();
        Self { origin, started }
    }

    /// The present time.
    pub fn now(&self) -> Time {
        self.origin + self.started.elapsed()
    }

    pub(crate) async fn wait_until(&self, time: Time) {
        tokio::time::sleep(time.since(self.now())).await;
    }
}
