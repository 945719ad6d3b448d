//! Reads a list-and-watch in a task of its own, so that events gather while NATS answers.

mod backlog;
mod read_ahead;

use std::{future::poll_fn, pin::pin, sync::Arc, time::Duration};

use futures::{Stream, StreamExt, future::poll_immediate, stream::BoxStream};
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore, mpsc},
    time::{Instant, sleep, timeout},
};
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use self::backlog::Backlog;
pub(crate) use self::read_ahead::read_ahead;
use crate::{
    batch::BatchSize,
    event::{Change, Event},
};

/// How far the reader gets ahead of the publisher.
const BUFFERED_BYTES: u32 = 16 << 20;
/// What an event is taken to need besides its body.
const EVENT_BYTES: u32 = 2 << 10;
/// An idle reader wakes this often, to notice when its process or thread was held up.
const TICK: Duration = Duration::from_millis(400);

/// What a list-and-watch has found since it was last asked.
pub(crate) enum QueueItem {
    /// Consecutive changes, at least one and at most a batch.
    Changes(Vec<Change>),
    /// Anything else.
    Other(Event),
}

/// Dropping it ends the list-and-watch.
pub(crate) struct EventQueue {
    queue: mpsc::UnboundedReceiver<(Event, OwnedSemaphorePermit)>,
    /// The event that ended the last series of changes.
    following: Option<Event>,
    reader: AbortOnDropHandle<()>,
}

impl EventQueue {
    pub fn new(events: impl Stream<Item = Event> + Send + 'static) -> Self {
        let (sender, queue) = mpsc::unbounded_channel();
        let reader = tokio::spawn(read(events.boxed(), sender).in_current_span());
        Self {
            queue,
            following: None,
            reader: AbortOnDropHandle::new(reader),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.following.is_none() && self.queue.is_empty()
    }

    /// Dropping the future loses nothing.
    pub async fn next(&mut self) -> QueueItem {
        let mut event = match self.following.take() {
            Some(event) => event,
            None => self.receive().await,
        };
        let (mut changes, mut size) = (Vec::new(), BatchSize::default());
        loop {
            match event {
                Event::Changed(version, name, object, origin) => {
                    size.add(object.as_deref());
                    changes.push(Change {
                        version,
                        name,
                        object,
                        origin,
                    });
                }
                other if changes.is_empty() => return QueueItem::Other(other),
                other => self.following = Some(other),
            }
            let takes_more = self.following.is_none() && !size.is_full();
            match takes_more.then(|| self.queue.try_recv()) {
                Some(Ok((next, _))) => event = next,
                Some(Err(_)) | None => return QueueItem::Changes(changes),
            }
        }
    }

    async fn receive(&mut self) -> Event {
        if let Some((event, _)) = self.queue.recv().await {
            return event;
        }
        // A list-and-watch never ends by itself.
        match (&mut self.reader).await {
            Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
            _ => std::future::pending().await,
        }
    }
}

async fn read(
    mut events: BoxStream<'static, Event>,
    queue: mpsc::UnboundedSender<(Event, OwnedSemaphorePermit)>,
) {
    let buffer = Arc::new(Semaphore::new(BUFFERED_BYTES as usize));
    let mut backlog = Backlog::new(Instant::now());
    loop {
        let (mut waiting_since, mut waited) = (None::<Instant>, Duration::ZERO);
        let next = poll_fn(|context| {
            waited += waiting_since.map_or(Duration::ZERO, |it| it.elapsed());
            let polled = events.poll_next_unpin(context);
            waiting_since = Some(Instant::now());
            polled
        });
        let mut next = pin!(timeout(TICK, next));
        let next = loop {
            if let Some(next) = poll_immediate(&mut next).await {
                break next;
            }
            match backlog.ran_dry(Instant::now()) {
                Some(pause) => sleep(pause).await,
                None => break next.await,
            }
        };
        let unread_for = backlog.looked(Instant::now(), waited);
        let mut event = match next {
            Ok(Some(event)) => event,
            Ok(None) => return,
            Err(_) => continue,
        };
        let mut bytes = EVENT_BYTES;
        if let Event::Changed(_, _, object, origin) = &mut event {
            backlog.count_change();
            origin.seen_at = origin.seen_at.before(unread_for);
            let body = object.as_ref().map_or(0, |it| it.body.compressed().len());
            bytes += u32::try_from(body).unwrap_or(BUFFERED_BYTES);
        }
        let bytes = bytes.min(BUFFERED_BYTES);
        if buffer.available_permits() < bytes as usize {
            backlog.fell_behind();
        }
        let Ok(permit) = buffer.clone().acquire_many_owned(bytes).await else {
            return;
        };
        if queue.send((event, permit)).is_err() {
            return;
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::stream;
    use knockon_core::{ObjectName, Origin, Version};
    use tokio::{task::yield_now, time::sleep_until};

    use super::*;

    /// When each batch comes, in milliseconds, and its size. The changes are handed over one at a
    /// time, as by HTTP/1.1.
    async fn batches(changes_at: Vec<u64>) -> Vec<(u128, usize)> {
        let (start, mut left) = (Instant::now(), changes_at.len());
        let events = stream::iter(changes_at).then(move |at| async move {
            sleep_until(start + Duration::from_millis(at)).await;
            yield_now().await;
            let (version, name) = (Version::default(), ObjectName::default());
            Event::Changed(version, name, None, Origin::default())
        });
        let mut queue = EventQueue::new(read_ahead(events.chain(stream::pending())));
        let mut batches = Vec::new();
        while left > 0 {
            let QueueItem::Changes(changes) = queue.next().await else {
                panic!("it is no change");
            };
            left -= changes.len();
            batches.push((start.elapsed().as_millis(), changes.len()));
        }
        batches
    }

    #[tokio::test(start_paused = true)]
    async fn a_lone_change_goes_at_once_and_close_ones_go_together() {
        let batches = batches(vec![0, 2, 4, 6, 26, 28, 128]).await;
        assert_eq!(batches, [(0, 1), (10, 3), (40, 2), (128, 1)]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_burst_waits_for_one_pause_only() {
        assert_eq!(batches(vec![0; 50]).await, [(0, 1), (10, 49)]);
    }
}
