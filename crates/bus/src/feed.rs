//! Reading the STATE stream in order.

use std::time::{Duration, SystemTime};

use async_nats::jetstream::{
    consumer::{AckPolicy, pull},
    stream::{Info, StorageType, Stream},
};
use futures::StreamExt;
use knockon_core::{Record, TypeKey};
use knockon_proto::v1;
use prost::{Message, bytes::Bytes};
use tokio::{runtime::Handle, sync::watch};

use crate::{
    error::{Action, Error},
    hedge::hedged,
    names::Names,
};

const BATCH_MESSAGES: usize = 1024;
const BATCH_BYTES: usize = 16 << 20;
const HEARTBEAT: Duration = Duration::from_secs(5);
const ABANDONED_AFTER: Duration = Duration::from_secs(30);
/// The description of a feed's consumer. Those of earlier releases have none.
pub(crate) const KNOWS_HEARTBEATS: &str = "reads heartbeats";

/// Which records to read.
#[derive(Clone, Copy)]
pub enum Scope<'a> {
    /// All of them.
    Everything,
    /// One type's objects and checkpoint.
    Type(&'a TypeKey),
    /// Every type's checkpoint, and every watcher's heartbeat.
    Checkpoints,
}

/// What STATE holds, and then what is added to it.
///
/// A feed never resumes. After a lost connection the stream may have been wiped, or have lost its
/// tail and reused sequence numbers, so any doubt is an error and the reader starts over.
pub struct Feed {
    messages: pull::Stream,
    losses: watch::Receiver<()>,
    delivered: u64,
    last_at_start: u64,
    pending: u64,
    replayed: bool,
    stream_age: Duration,
    /// By the server's clock.
    began_at: SystemTime,
    _consumer: DeleteOnDrop,
}

/// NATS allows a stream 1,000 consumers, and readers that keep starting over would use them up
/// before they expire.
struct DeleteOnDrop(Stream, String);

impl Drop for DeleteOnDrop {
    fn drop(&mut self) {
        let (stream, consumer) = (self.0.clone(), std::mem::take(&mut self.1));
        if let Ok(runtime) = Handle::try_current() {
            runtime.spawn(async move { stream.delete_consumer(&consumer).await.ok() });
        }
    }
}

/// One message.
pub struct Entry {
    /// Its place in the stream.
    pub sequence: u64,
    /// `None` if this release cannot read it.
    pub record: Option<Record>,
    /// How long it had been stored when the feed began.
    pub age: Duration,
    pub(crate) subject: async_nats::Subject,
}

impl Feed {
    /// `losses` changes whenever the connection is lost.
    pub(crate) async fn start(
        stream: Stream,
        names: &Names,
        scope: Scope<'_>,
        losses: watch::Receiver<()>,
    ) -> Result<Self, Error> {
        let config = pull::Config {
            filter_subject: match scope {
                Scope::Everything => String::new(),
                Scope::Type(type_key) => format!("{}.>", names.type_prefix(type_key)),
                Scope::Checkpoints => names.all_checkpoints(),
            },
            description: Some(KNOWS_HEARTBEATS.into()),
            ack_policy: AckPolicy::None,
            inactive_threshold: ABANDONED_AFTER,
            memory_storage: true,
            num_replicas: 1,
            ..Default::default()
        };
        // A spare consumer is abandoned.
        let consumer = hedged(|| stream.create_consumer(config.clone())).await;
        let consumer = consumer.to("read STATE")?;
        let guard = DeleteOnDrop(stream.clone(), consumer.cached_info().name.clone());
        let (stream, start) = (stream.cached_info(), consumer.cached_info());
        let messages = consumer
            .stream()
            .max_messages_per_batch(BATCH_MESSAGES)
            .max_bytes_per_batch(BATCH_BYTES)
            .heartbeat(HEARTBEAT)
            .messages();
        Ok(Self {
            messages: messages.await.to("read STATE")?,
            losses,
            delivered: 0,
            last_at_start: stream.state.last_sequence,
            pending: start.num_pending,
            replayed: start.num_pending == 0,
            began_at: start.created.into(),
            stream_age: age_of(stream, start.created.into()),
            _consumer: guard,
        })
    }

    /// The next message. Dropping the future loses none.
    pub async fn next(&mut self) -> Result<Entry, Error> {
        let message = tokio::select! {
            biased;
            _ = self.losses.changed() => return Err(Error::Interrupted("the connection was lost")),
            message = self.messages.next() => message,
        };
        let message = message.ok_or(Error::Interrupted("its consumer has gone"))?;
        let message = message.to("read STATE")?;
        let info = message.info().to("read STATE")?;
        self.delivered += 1;
        if info.consumer_sequence != self.delivered {
            return Err(Error::Interrupted("a message was dropped on its way"));
        }
        self.pending = info.pending;
        self.replayed |= info.pending == 0 || info.stream_sequence >= self.last_at_start;
        Ok(Entry {
            sequence: info.stream_sequence,
            record: decode(&message.subject, message.payload.clone()),
            age: self
                .began_at
                .duration_since(info.published.into())
                .unwrap_or_default(),
            subject: message.subject.clone(),
        })
    }

    /// Whether everything that was stored at the start has been returned.
    pub fn has_replayed(&self) -> bool {
        self.replayed
    }

    /// Whether the last message returned was the last one stored at the time.
    pub fn is_drained(&self) -> bool {
        self.pending == 0
    }

    /// How long at least the stream had gone without a wipe when the feed began.
    pub fn stream_age(&self) -> Duration {
        self.stream_age
    }
}

/// Every time is the server's, so no clock here can be wrong about it.
fn age_of(stream: &Info, now: SystemTime) -> Duration {
    let since = match stream.config.storage {
        StorageType::File => stream.created.into(),
        // When all servers of a cluster restart, it loses its messages and keeps its date.
        StorageType::Memory if stream.state.messages == 0 => now,
        StorageType::Memory => stream.state.first_timestamp.into(),
    };
    now.duration_since(since).unwrap_or_default()
}

pub(crate) fn decode(subject: &str, payload: Bytes) -> Option<Record> {
    let record = v1::Record::decode(payload)
        .map_err(|error| error.to_string())
        .and_then(|record| Record::try_from(record).map_err(|error| error.to_string()));
    record
        .inspect_err(|error| tracing::warn!(subject, error, "skipping an unreadable message"))
        .ok()
}
