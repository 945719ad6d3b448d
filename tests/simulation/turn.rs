//! Waiting for a turn.

use std::task::Poll;

/// Gives up the rest of this turn, so that the others and the faults can get in between.
pub async fn next_turn() {
    let mut has_waited = false;
    std::future::poll_fn(|context| {
        if std::mem::replace(&mut has_waited, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}
