//! Hedged requests to JetStream.
//!
//! A request can go unanswered during an election, and is lost with its connection. The client
//! notices only at its timeout, long after NATS has recovered. A shorter timeout would instead fail
//! for ever a request that is merely slow.

use std::time::Duration;

use futures::future::select_all;
use tokio::time::sleep;

const INTERVAL: Duration = Duration::from_secs(2);
/// They fill the client's timeout of 10 s.
const MOST_COPIES: u32 = 5;

/// Repeats a request while it has no answer, and returns the first. Repeating it must be harmless.
pub(crate) async fn hedged<F: Future>(request: impl Fn() -> F) -> F::Output {
    let request = &request;
    let copies = (0..MOST_COPIES).map(|earlier| {
        Box::pin(async move {
            // Even a sleep of nothing waits for the timer's next tick.
            if earlier > 0 {
                sleep(INTERVAL * earlier).await;
            }
            request().await
        })
    });
    select_all(copies).await.0
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use tokio::time::Instant;

    use super::*;

    /// When the answer came and how many requests were sent, given the seconds that each takes.
    async fn outcome(seconds: [u64; 5]) -> (u64, usize) {
        let (began, sent) = (Instant::now(), Cell::new(0));
        hedged(|| sleep(Duration::from_secs(seconds[sent.replace(sent.get() + 1)]))).await;
        (began.elapsed().as_secs(), sent.get())
    }

    #[tokio::test(start_paused = true)]
    async fn a_lost_request_costs_two_seconds_and_a_slow_one_is_still_awaited() {
        assert_eq!(outcome([1; 5]).await, (1, 1));
        assert_eq!(outcome([10, 0, 0, 0, 0]).await, (2, 2));
        assert_eq!(outcome([10, 10, 10, 10, 0]).await, (8, 5));
        assert_eq!(outcome([9; 5]).await, (9, 5));
    }
}
