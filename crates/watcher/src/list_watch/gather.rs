//! Letting a busy watcher's events gather before they are decoded.
//!
//! The watch is read meanwhile and a full batch goes at once, so this sets no limit to its rate.

use std::{io, time::Duration};

use futures::{
    Stream, StreamExt,
    stream::{self, BoxStream},
};
use tokio::time::{Instant, timeout_at};

use super::{api::Line, cadence::Cadence};

/// After so long without an event, a type's next one never waits.
const QUIET: Duration = Duration::from_secs(1);
const FULL_BYTES: usize = 1 << 20;

/// The same lines, in bursts.
pub(super) fn gather(
    lines: BoxStream<'static, io::Result<Line>>,
    cadence: Cadence,
) -> impl Stream<Item = io::Result<Line>> {
    let start = (lines.fuse(), cadence, Instant::now());
    let batches = stream::unfold(start, |(mut lines, cadence, quiet_at)| async move {
        let (mut batch, mut bytes) = (vec![lines.next().await?], 0);
        let tick = cadence.count().filter(|_| Instant::now() < quiet_at);
        while let (Some(tick), Some(Ok(last))) = (tick, batch.last()) {
            bytes += last.json.len();
            if bytes < FULL_BYTES
                && let Ok(Some(line)) = timeout_at(tick, lines.next()).await
            {
                cadence.count();
                batch.push(line);
            } else {
                break;
            }
        }
        let quiet_at = Instant::now() + QUIET;
        Some((stream::iter(batch), (lines, cadence, quiet_at)))
    });
    batches.flatten()
}

#[cfg(test)]
mod tests {
    use tokio::{task::yield_now, time::sleep_until};

    use super::*;

    /// After how many milliseconds each event is passed on. They are handed over one at a time, as
    /// by HTTP/1.1, and the watch stays open.
    async fn passed_at(cadence: &Cadence, sent_at: &[u64], bytes: usize) -> Vec<u128> {
        let start = Instant::now();
        let lines = stream::iter(sent_at.to_owned()).then(move |at| async move {
            sleep_until(start + Duration::from_millis(at)).await;
            yield_now().await;
            Ok(Line::from("x".repeat(bytes)))
        });
        let passed = gather(lines.chain(stream::pending()).boxed(), cadence.clone());
        let passed = passed.take(sent_at.len());
        passed.map(|_| start.elapsed().as_millis()).collect().await
    }

    #[tokio::test(start_paused = true)]
    async fn types_that_are_busy_together_go_together_and_a_quiet_one_goes_at_once() {
        let cadence = Cadence::default();
        let passed = tokio::join!(
            passed_at(&cadence, &[0, 2, 4, 32, 50, 128], 1),
            passed_at(&cadence, &[1, 3, 5, 40], 1),
            passed_at(&cadence, &[45], 1),
        );
        assert_eq!(passed.0, [0, 2, 4, 60, 60, 128]);
        assert_eq!((passed.1, passed.2), (vec![1, 3, 5, 60], vec![45]));
    }

    #[tokio::test(start_paused = true)]
    async fn a_backlog_of_any_size_waits_for_one_tick_at_most() {
        for (count, bytes) in [(2000, 1), (2000, 7000), (20, FULL_BYTES)] {
            let sent_at = [vec![0; 10], vec![31; count]].concat();
            let passed = passed_at(&Cadence::default(), &sent_at, bytes).await;
            assert!(passed.iter().all(|it| *it <= 60), "{bytes}");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn an_error_and_the_end_come_after_the_events_before_them() {
        let line = || Ok(Line::from(String::new()));
        let cadence = Cadence::default();
        passed_at(&cadence, &[0; 6], 1).await;
        tokio::time::advance(Duration::from_millis(31)).await;
        let lines = [line(), line(), Err(io::Error::other("cut"))];
        let passed = gather(stream::iter(lines).boxed(), cadence).map(|it| it.is_ok());
        assert_eq!(passed.collect::<Vec<_>>().await, [true, true, false]);
    }
}
