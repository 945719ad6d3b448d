//! Reads a list-and-watch in a task of its own, so that events gather while NATS answers.

use std::{future::poll_fn, sync::Arc, time::Duration};

use futures::{Stream, StreamExt, stream::BoxStream};
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore, mpsc},
    time::{Instant, timeout},
};
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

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
const HELD_UP_AFTER: Duration = Duration::from_millis(500);
/// A reader that has waited this long in all has emptied its connection.
const CAUGHT_UP_AFTER: Duration = Duration::from_millis(300);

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
        let next = timeout(TICK, next).await;
        let unread_for = backlog.looked(Instant::now(), waited);
        let mut event = match next {
            Ok(Some(event)) => event,
            Ok(None) => return,
            Err(_) => continue,
        };
        let mut bytes = EVENT_BYTES;
        if let Event::Changed(_, _, object, origin) = &mut event {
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

/// Estimates how long an event waited unread in the connection. Events carry no timestamp, so the
/// wait counts from when the reader last kept up.
struct Backlog {
    looked_at: Instant,
    /// Since when the reader has been behind, and how long it has waited for events since.
    behind: Option<(Instant, Duration)>,
}

impl Backlog {
    fn new(now: Instant) -> Self {
        Self {
            looked_at: now,
            behind: None,
        }
    }

    fn fell_behind(&mut self) {
        let since = self.behind.map_or(self.looked_at, |(since, _)| since);
        self.behind = Some((since, Duration::ZERO));
    }

    /// The reader has an event or has given up, after finding nothing to read for `waited`.
    fn looked(&mut self, now: Instant, waited: Duration) -> Duration {
        if now - self.looked_at > HELD_UP_AFTER {
            self.fell_behind();
        } else if let Some((_, idle)) = &mut self.behind {
            *idle += waited;
        }
        self.looked_at = now;
        self.behind.take_if(|(_, idle)| *idle >= CAUGHT_UP_AFTER);
        self.behind.map_or(Duration::ZERO, |(since, _)| now - since)
    }
}

#[cfg(test)]
mod tests {
    use futures::stream;
    use knockon_core::{ObjectName, Origin, Version};

    use super::*;

    #[tokio::test]
    async fn changes_that_come_together_are_one_item_until_something_else_comes() {
        let (version, name) = (Version::default, ObjectName::default);
        let change = || Event::Changed(version(), name(), None, Origin::default());
        let events = [change(), change(), change(), Event::NotServed, change()];
        let mut queue = EventQueue::new(stream::iter(events).chain(stream::pending()));
        for expected in [Some(3), None, Some(1)] {
            let changes = match queue.next().await {
                QueueItem::Changes(changes) => Some(changes.len()),
                QueueItem::Other(_) => None,
            };
            assert_eq!(changes, expected);
        }
    }

    #[test]
    fn events_count_as_unread_from_a_hold_up_until_the_reader_has_to_wait() {
        let start = Instant::now();
        let mut backlog = Backlog::new(start);
        let mut look = |at, waited| {
            let [at, waited] = [at, waited].map(Duration::from_millis);
            backlog.looked(start + at, waited).as_millis()
        };
        assert_eq!([look(400, 400), look(700, 300)], [0, 0]);
        assert_eq!([look(3700, 3000), look(4000, 0)], [3000, 3300]);
        assert_eq!(
            [look(4200, 200), look(4400, 200), look(4401, 0)],
            [3500, 0, 0]
        );
    }
}
