//! How long a service's loop pauses after a failure.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use tokio::time::{Instant, sleep};

/// Jitter adds up to as much again. The cap is low, since every pause adds to a recovery.
const PAUSES: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(100))
    .with_max_delay(Duration::from_millis(500))
    .with_jitter()
    .without_max_times();
/// A loop that has gone this long without a failure starts again from the shortest pause.
const RESET_AFTER: Duration = Duration::from_secs(5);

/// The pauses of one loop: from 0.1 s, doubling to at most 1 s.
#[derive(Default)]
pub struct Retry(Option<(ExponentialBackoff, Instant)>);

impl Retry {
    /// Waits until the next attempt is due.
    pub async fn pause(&mut self) {
        self.0.take_if(|(_, last)| last.elapsed() > RESET_AFTER);
        let (pauses, last) = self
            .0
            .get_or_insert_with(|| (PAUSES.build(), Instant::now()));
        *last = Instant::now();
        sleep(pauses.next().unwrap_or_default()).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn pauses_grow_to_a_second_at_most_and_start_again_after_a_quiet_time() {
        let mut retry = Retry::default();
        let mut pause = async || {
            let start = Instant::now();
            retry.pause().await;
            start.elapsed().as_millis()
        };
        for least in [100, 200, 400, 500, 500] {
            assert!((least - 1..=2 * least + 1).contains(&pause().await));
        }
        sleep(2 * RESET_AFTER).await;
        assert!(pause().await <= 201);
    }
}
