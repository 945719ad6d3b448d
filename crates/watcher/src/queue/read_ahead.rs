//! Taking in a response while its reader pauses.

use futures::{Stream, StreamExt, channel::mpsc};
use tokio_util::task::AbortOnDropHandle;

/// More than a busy type sends during a pause.
const CHUNKS: usize = 256;

/// Reads `chunks` in a task of its own. HTTP/1.1 hands over a chunk only after it has been asked for,
/// so a reader would otherwise run dry, and pause, after each.
pub(crate) fn read_ahead<T: Send + 'static>(
    chunks: impl Stream<Item = T> + Send + 'static,
) -> impl Stream<Item = T> {
    // Tokio's channel can seem empty only so that other tasks get a turn.
    let (sender, receiver) = mpsc::channel(CHUNKS);
    let task = AbortOnDropHandle::new(tokio::spawn(chunks.map(Ok).forward(sender)));
    receiver.inspect(move |_| _ = &task)
}
