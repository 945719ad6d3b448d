//! Letting a busy watch's events gather before they are decoded.
//!
//! Every service spends less on a batch than on its changes one by one. The watch is read meanwhile
//! and a full batch goes at once, so this sets no limit to its rate.

use std::{io, pin::pin, time::Duration};

use futures::{
    Stream, StreamExt,
    future::{Either, select},
    stream::{self, BoxStream},
};
use tokio::time::{Instant, sleep_until};

use super::api::Line;

/// After a batch, the next gathers for this long for each event that it had. So a type that is
/// seldom changed never waits.
const PAUSE_PER_EVENT: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(30);
const FULL_BYTES: usize = 1 << 20;

/// The same lines, in bursts.
pub(super) fn gather(
    lines: BoxStream<'static, io::Result<Line>>,
) -> impl Stream<Item = io::Result<Line>> {
    let start = (lines.fuse(), Instant::now());
    let batches = stream::unfold(start, |(mut lines, until)| async move {
        let (mut batch, mut bytes) = (vec![lines.next().await?], 0);
        let mut pause = pin!(async {
            // Even a timer that is over can wait for the next tick.
            if until > Instant::now() {
                sleep_until(until).await;
            }
        });
        while let Some(Ok(last)) = batch.last() {
            bytes += last.json.len();
            if bytes < FULL_BYTES
                && let Either::Left((Some(line), _)) = select(lines.next(), &mut pause).await
            {
                batch.push(line);
            } else {
                break;
            }
        }
        let count = batch.len().try_into().unwrap_or(u32::MAX);
        let until = Instant::now() + LONGEST_PAUSE.min(PAUSE_PER_EVENT * count);
        Some((stream::iter(batch), (lines, until)))
    });
    batches.flatten()
}

#[cfg(test)]
mod tests {
    use tokio::task::yield_now;

    use super::*;

    /// After how many milliseconds each event is passed on. They are handed over one at a time, as
    /// by HTTP/1.1, and the watch stays open.
    async fn passed_at(sent_at: &[u64], bytes: usize) -> Vec<u128> {
        let start = Instant::now();
        let lines = stream::iter(sent_at.to_owned()).then(move |at| async move {
            sleep_until(start + Duration::from_millis(at)).await;
            yield_now().await;
            Ok(Line::from("x".repeat(bytes)))
        });
        let passed = gather(lines.chain(stream::pending()).boxed()).take(sent_at.len());
        passed.map(|_| start.elapsed().as_millis()).collect().await
    }

    #[tokio::test(start_paused = true)]
    async fn a_lone_event_goes_at_once_and_close_ones_go_together() {
        let passed = passed_at(&[0, 2, 4, 6, 26, 28, 128], 1).await;
        assert_eq!(passed, [0, 10, 10, 10, 40, 40, 128]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_backlog_of_any_size_waits_for_one_pause_at_most() {
        for (count, bytes) in [(2000, 1), (2000, 7000), (20, FULL_BYTES)] {
            let passed = passed_at(&vec![0; count], bytes).await;
            assert!(passed[count - 1] <= LONGEST_PAUSE.as_millis(), "{bytes}");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn an_error_and_the_end_come_after_the_events_before_them() {
        let lines = [Ok(Line::from(String::new())), Err(io::Error::other("cut"))];
        let passed = gather(stream::iter(lines).boxed()).map(|it| it.is_ok());
        assert_eq!(passed.collect::<Vec<_>>().await, [true, false]);
    }
}
