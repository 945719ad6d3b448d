//! The two streams that keep ended runs. A watcher sizes them, and indexers write and read them.

use std::{collections::VecDeque, time::Duration};

use async_nats::jetstream::{
    consumer::{AckPolicy, DeliverPolicy, PullConsumer, pull},
    stream::{Config, Info, StorageType, Stream},
};
use futures::StreamExt;
use knockon_proto::v1::HistoryBatch;
use prost::Message;
use tokio::time::{sleep, timeout};

use crate::{
    bus::Bus,
    error::{Action, Error},
    streams::lacks_room,
};

const BATCH_MESSAGES: usize = 1024;
/// Small, because STATE's messages share the connection.
const BATCH_BYTES: usize = 4 << 20;
const READ_TIMEOUT: Duration = Duration::from_secs(5);
const ROUTE_CHECK_INTERVAL: Duration = Duration::from_millis(20);
const ABANDONED_AFTER: Duration = Duration::from_secs(10);
/// Where an account may have only so many streams, history leaves room for so many more.
const SPARE_STREAMS: usize = 2;

/// One of the two streams.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// HISTORY, which has three quarters of the bytes.
    Main,
    /// ROUTINE, which has the rest.
    Routine,
}

impl Part {
    /// Both.
    pub const ALL: [Self; 2] = [Self::Main, Self::Routine];

    fn share_of(self, bytes: u64) -> u64 {
        match self {
            Self::Main => bytes - bytes / 4,
            Self::Routine => bytes / 4,
        }
    }
}

/// What history may keep.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bounds {
    /// In each copy of the two streams together. With 0 there are no streams.
    pub bytes: u64,
    /// How long a run is kept.
    pub age: Duration,
}

impl Bounds {
    /// No history.
    pub const NONE: Self = Self {
        bytes: 0,
        age: Duration::ZERO,
    };
}

async fn find(bus: &Bus, part: Part) -> Result<Option<Stream>, Error> {
    let name = bus.streams.names.history_stream(part);
    bus.streams.find(&name, "open the history").await
}

/// Creates, resizes or deletes the streams.
pub async fn resize(bus: &Bus, bounds: Bounds) -> Result<(), Error> {
    // One that fails must not keep the other from shrinking.
    let mut outcome = Ok(());
    for part in Part::ALL {
        outcome = outcome.and(Box::pin(resize_part(bus, part, bounds)).await);
    }
    outcome
}

async fn resize_part(bus: &Bus, part: Part, bounds: Bounds) -> Result<(), Error> {
    let (names, jetstream) = (&bus.streams.names, &bus.streams.jetstream);
    let max_bytes = part.share_of(bounds.bytes).cast_signed();
    let found = find(bus, part).await?;
    let delete = async || {
        let deleted = jetstream.delete_stream(names.history_stream(part)).await;
        deleted.map(drop).to("delete the history")
    };
    match found.as_ref().map(|it| &it.cached_info().config) {
        None if max_bytes == 0 => Ok(()),
        Some(_) if max_bytes == 0 => delete().await,
        Some(config) if (config.max_bytes, config.max_age) == (max_bytes, bounds.age) => Ok(()),
        Some(config) => {
            let shrinks = max_bytes < config.max_bytes;
            let config = Config {
                max_bytes,
                max_age: bounds.age,
                // It may not exceed the age, and NATS chooses one that does not.
                duplicate_window: Duration::ZERO,
                ..config.clone()
            };
            let updated = jetstream.update_stream(config).await;
            match updated.map(drop).to("resize the history") {
                // Under a limit that is below its reservation, NATS lets a stream not even shrink.
                Err(error) if shrinks && lacks_room(&error) => delete().await,
                outcome => outcome,
            }
        }
        None => {
            let action = "create the history";
            let account = jetstream.query_account().await.to(action)?;
            let most = account.limits.max_streams;
            let most = most.and_then(|it| usize::try_from(it).ok().filter(|it| *it > 0));
            if most.is_some_and(|most| account.streams + SPARE_STREAMS >= most) {
                return Err("the NATS account allows too few streams").to(action);
            }
            let config = Config {
                name: names.history_stream(part),
                subjects: vec![names.history(part)],
                storage: StorageType::File,
                max_bytes,
                max_age: bounds.age,
                ..Default::default()
            };
            bus.streams.open(config, action).await.map(drop)
        }
    }
}

/// The bytes that NATS has set aside for one copy of the streams.
pub(crate) async fn reserved(bus: &Bus) -> u64 {
    let mut bytes = 0;
    for part in Part::ALL {
        // A stream with no leader must not keep STATE's limit unknown.
        let stream = Box::pin(find(bus, part)).await.ok().flatten();
        bytes += stream.map_or(0, |it| it.cached_info().config.max_bytes.max(0));
    }
    bytes.cast_unsigned()
}

/// Whether the server would take a message with this many bytes of runs.
pub fn fits(bus: &Bus, bytes: usize) -> bool {
    bytes <= bus.payload_limit()
}

/// Stores a batch, unless there is no stream for it. After an error, it may have been stored.
pub async fn append(bus: &Bus, part: Part, batch: &HistoryBatch) -> Result<(), Error> {
    let (subject, payload) = (bus.streams.names.history(part), batch.encode_to_vec());
    let sent = bus.streams.jetstream.publish(subject, payload.into()).await;
    match sent.to("add to the history")?.await {
        Err(_) if matches!(Box::pin(find(bus, part)).await, Ok(None)) => Ok(()),
        stored => stored.map(drop).to("add to the history"),
    }
}

/// A reader's copy of one stream.
#[derive(Default)]
pub struct Mirror {
    /// The stream as it was last found; `None` if there was none.
    info: Option<Info>,
    read_up_to: u64,
    /// With their sequence numbers.
    batches: VecDeque<(u64, HistoryBatch)>,
}

impl Mirror {
    /// Whether the stream exists.
    pub fn exists(&self) -> bool {
        self.info.is_some()
    }

    /// The latest first.
    pub fn batches(&self) -> impl Iterator<Item = &HistoryBatch> {
        self.batches.iter().rev().map(|(_, batch)| batch)
    }

    /// Forgets what the stream has dropped, and reads what is new. If the future is dropped, the
    /// next call goes on from there.
    pub async fn refresh(&mut self, bus: &Bus, part: Part) -> Result<(), Error> {
        let Some(stream) = find(bus, part).await? else {
            *self = Self::default();
            return Ok(());
        };
        let info = stream.cached_info();
        let (first, last) = (info.state.first_sequence, info.state.last_sequence);
        let is_same = |known: &Info| known.created == info.created && self.read_up_to <= last;
        if !self.info.as_ref().is_some_and(is_same) {
            *self = Self::default();
        }
        self.info = Some(info.clone());
        let dropped = self.batches.partition_point(|it| it.0 < first);
        self.batches.drain(..dropped);
        if info.state.messages == 0 || self.read_up_to >= last {
            return Ok(());
        }
        let config = pull::Config {
            deliver_policy: DeliverPolicy::ByStartSequence {
                start_sequence: self.read_up_to + 1,
            },
            ack_policy: AckPolicy::None,
            inactive_threshold: ABANDONED_AFTER,
            memory_storage: true,
            num_replicas: 1,
            ..Default::default()
        };
        let consumer = stream.create_consumer(config).await;
        let consumer = consumer.to("read the history")?;
        let start = consumer.cached_info();
        let mut read = Ok(());
        if start.num_pending > 0 {
            read = self.read(&consumer, last).await;
        }
        // If this fails, it expires.
        let _ = stream.delete_consumer(&start.name).await;
        read
    }

    async fn read(&mut self, consumer: &PullConsumer, last: u64) -> Result<(), Error> {
        let (action, mut messages) = ("read the history", None);
        for expected in 1.. {
            let message = match timeout(READ_TIMEOUT, next(consumer, &mut messages)).await {
                Ok(message) => message.to(action)?,
                // What was left may have reached its age.
                Err(_) if consumer.get_info().await.to(action)?.num_pending == 0 => break,
                Err(silence) => return Err(silence).to(action),
            };
            let info = message.info().to(action)?;
            if info.consumer_sequence != expected {
                return Err("a message was dropped on its way").to(action);
            }
            self.read_up_to = info.stream_sequence;
            // From a slice, or each batch would keep a whole buffer of the connection alive.
            if let Ok(batch) = HistoryBatch::decode(&message.payload[..]) {
                self.batches.push_back((info.stream_sequence, batch));
            }
            if info.pending == 0 || info.stream_sequence >= last {
                break;
            }
        }
        Ok(())
    }
}

/// A new consumer can be on another server of a cluster, and be announced before our server has
/// learnt the way to it. Until then a pull finds nobody.
async fn next(
    consumer: &PullConsumer,
    pulling: &mut Option<pull::Stream>,
) -> Result<async_nats::jetstream::Message, async_nats::Error> {
    loop {
        let messages = if let Some(messages) = pulling {
            messages
        } else {
            let pull = consumer.stream().max_messages_per_batch(BATCH_MESSAGES);
            pulling.insert(pull.max_bytes_per_batch(BATCH_BYTES).messages().await?)
        };
        match messages.next().await.ok_or("its consumer has gone")? {
            Err(error) if error.kind() == pull::MessagesErrorKind::NoResponders => *pulling = None,
            message => return Ok(message?),
        }
        sleep(ROUTE_CHECK_INTERVAL).await;
    }
}
