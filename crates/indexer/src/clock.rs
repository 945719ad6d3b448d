//! The time that the index is told.

use std::time::SystemTime;

use knockon_model::Time;
use tokio::time::Instant;

/// Starts at the wall clock, because timers outlive the process, and then never jumps, because a
/// claim must last as long as it says.
pub(crate) struct Clock {
    origin: Time,
    started: Instant,
}

impl Clock {
    pub fn start() -> Self {
        Self {
            origin: Time(0) + SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default(),
            started: Instant::now(),
        }
    }

    pub fn now(&self) -> Time {
        self.origin + self.started.elapsed()
    }

    pub async fn wait_until(&self, time: Time) {
        tokio::time::sleep(time.since(self.now())).await;
    }
}
