//! The time that the index is told.

use std::time::{Duration, SystemTime};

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

    /// Returns at `time`, or after an hour if that is sooner or there is none.
    pub async fn wait_until(&self, time: Option<Time>) {
        let hour = Duration::from_hours(1);
        tokio::time::sleep(time.map_or(hour, |time| time.since(self.now()).min(hour))).await;
    }
}
