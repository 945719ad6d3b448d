//! Ticks on which a busy watcher sends the events of all its types together.
//!
//! Waking a process costs more than handling most events does, and each batch wakes NATS and the
//! indexers.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::time::Instant;

const TICK: Duration = Duration::from_millis(30);
/// With so many events between two ticks, those before the next one wait for it.
const BUSY: u32 = 6;

/// Its clones share their ticks.
#[derive(Clone, Default)]
pub(crate) struct Cadence(Arc<Mutex<Option<Interval>>>);

#[derive(Clone, Copy)]
struct Interval {
    tick: Instant,
    events: u32,
    follows_busy: bool,
}

impl Cadence {
    /// Counts an event. Returns the tick for it to wait for, if the watcher is busy.
    pub fn count(&self) -> Option<Instant> {
        let (mut last, now) = (self.0.lock(), Instant::now());
        let (tick, events, follows_busy) = match *last {
            Some(it) if now < it.tick => (it.tick, it.events.saturating_add(1), it.follows_busy),
            Some(it) if now < it.tick + TICK => (it.tick + TICK, 1, it.events >= BUSY),
            _ => (now + TICK, 1, false),
        };
        *last = Some(Interval {
            tick,
            events,
            follows_busy,
        });
        follows_busy.then_some(tick)
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::sleep_until;

    use super::*;

    /// At how many milliseconds each event goes.
    async fn sent_at(ready_at: impl IntoIterator<Item = u64>) -> Vec<u128> {
        let (cadence, start, mut sent) = (Cadence::default(), Instant::now(), Vec::new());
        for at in ready_at {
            sleep_until(start + Duration::from_millis(at)).await;
            sent.push((cadence.count().unwrap_or_else(Instant::now) - start).as_millis());
        }
        sent
    }

    #[tokio::test(start_paused = true)]
    async fn events_wait_only_after_a_busy_interval() {
        let sent = sent_at([0, 1, 2, 3, 4, 5, 31, 59, 61]).await;
        assert_eq!(sent, [0, 1, 2, 3, 4, 5, 60, 60, 61]);
        assert_eq!(sent_at([0, 1, 2, 3, 4, 5, 61]).await[6], 61);
        assert_eq!(sent_at([0, 1, 2, 3, 4, 31]).await[5], 31);
    }
}
