//! Reading and writing the STATE stream. Every write but a trigger or a heartbeat is a compare-and-set.

use std::{convert::Infallible, error::Error as _, future::ready};

use async_nats::jetstream::{
    self, ErrorCode,
    context::PublishError,
    message::PublishMessage,
    stream::{self, LastRawMessageErrorKind},
};
use futures::{StreamExt, TryStreamExt, future::BoxFuture};
use knockon_core::{Checkpoint, Object, ObjectName, Receipt, Record, RunKey, TypeKey};
use knockon_proto::{MAX_OBJECT_BYTES, encode_receipt, encoded_size, v1};
use prost::Message;
use tokio::sync::watch;

use crate::{
    error::{Action, Error},
    feed::{Entry, Feed, KNOWS_HEARTBEATS, Scope, decode},
    hedge::hedged,
    history::{self, Bounds},
    options::Options,
    signals::Signals,
    streams::{Streams, lacks_room},
};

/// Room for headers, and for the rest of a record around an object.
const ENVELOPE_BYTES: usize = 4096;
/// What a clustered server answers while a competing write is still being replicated.
const WRONG_LAST_SEQUENCE_PENDING: u64 = 10164;

/// One installation's STATE stream and signals.
#[derive(Clone)]
pub struct Bus {
    pub(crate) streams: Streams,
    signals: Signals,
    storage: stream::StorageType,
}

impl Bus {
    /// Connects once; after that, the connection restores itself.
    pub async fn connect(options: &Options) -> Result<Self, Error> {
        let streams = Streams::connect(options).await?;
        let signals = Signals::new(streams.connection.client.clone(), streams.names.clone());
        let storage = options.state_storage.into();
        Ok(Self {
            streams,
            signals,
            storage,
        })
    }

    /// The messages that are in no stream.
    pub fn signals(&self) -> &Signals {
        &self.signals
    }

    /// Changes whenever the connection is lost from now on.
    pub fn losses(&self) -> watch::Receiver<()> {
        let mut losses = self.streams.connection.losses.clone();
        losses.mark_unchanged();
        losses
    }

    /// Gives this installation's streams the wanted number of copies, for as long as it is polled.
    pub async fn keep_copies(&self) -> Infallible {
        self.streams.keep_copies().await
    }

    /// Starts reading STATE from the beginning, creating the stream if need be.
    pub async fn follow(&self, scope: Scope<'_>) -> Result<Feed, Error> {
        let stream = self.ensure_state().await?;
        Box::pin(Feed::start(
            stream,
            &self.streams.names,
            scope,
            self.losses(),
        ))
        .await
    }

    /// Creates the STATE stream unless it exists.
    pub async fn ensure_state(&self) -> Result<stream::Stream, Error> {
        let config = stream::Config {
            name: self.streams.names.state_stream(),
            subjects: vec![
                self.streams.names.all("type"),
                self.streams.names.all("run"),
            ],
            max_messages_per_subject: 1,
            storage: self.storage,
            ..Default::default()
        };
        let action = "open the STATE stream (is JetStream enabled?)";
        let opened = Box::pin(self.streams.open(config, action)).await;
        if opened.as_ref().is_err_and(lacks_room) {
            // History gives way, and the caller tries again.
            Box::pin(history::resize(self, Bounds::NONE)).await?;
        }
        opened
    }

    /// Where STATE is kept, or will be.
    pub(crate) async fn state_storage(&self) -> Result<stream::StorageType, Error> {
        let name = self.streams.names.state_stream();
        let found = self.streams.find(&name, "open the STATE stream").await?;
        Ok(found.map_or(self.storage, |it| it.cached_info().config.storage))
    }

    /// Whether everyone who is reading STATE takes a heartbeat for the checkpoints that it repeats.
    pub async fn all_readers_know_heartbeats(&self) -> Result<bool, Error> {
        let readers = self.state_handle().await?.consumers();
        let know =
            readers.try_all(|it| ready(it.config.description.as_deref() == Some(KNOWS_HEARTBEATS)));
        know.await.to("list the readers of STATE")
    }

    pub(crate) fn payload_limit(&self) -> usize {
        let limit = self.streams.connection.client.max_payload();
        limit.min(MAX_OBJECT_BYTES).saturating_sub(ENVELOPE_BYTES)
    }

    /// Whether a delta can carry this object.
    pub fn fits_object(&self, object: &Object) -> bool {
        encoded_size(object) <= self.payload_limit()
    }

    /// Whether the server would take this receipt.
    pub fn fits(&self, key: &RunKey, receipt: &Receipt) -> bool {
        encode_receipt(key, receipt).encoded_len() <= self.payload_limit()
    }

    /// Stores `record` if the last message on its subject has sequence number `replaces`, or there
    /// is none and that is 0. Returns the record's own number.
    pub async fn publish(&self, record: &Record, replaces: u64) -> Result<u64, Error> {
        self.send(record, Some(replaces)).await?.await
    }

    /// Stores `record` in place of whatever its subject holds.
    pub async fn overwrite(&self, record: &Record) -> Result<u64, Error> {
        self.send(record, None).await?.await
    }

    /// Like [`Bus::publish`] for records on different subjects. They are sent in order, and none
    /// waits for the answer to another. After an error, any of them may have been stored.
    pub async fn publish_all(&self, records: Vec<(&Record, u64)>) -> Result<Vec<u64>, Error> {
        let count = records.len().max(1);
        let sends: Vec<_> = records
            .into_iter()
            .map(|(record, replaces)| self.send(record, Some(replaces)))
            .collect();
        // Answers are taken meanwhile, since the client allows only so many to be outstanding.
        let sent = futures::stream::iter(sends).buffered(1).boxed();
        sent.try_buffered(count).try_collect().await
    }

    /// Returns the wait for the answer.
    async fn send(
        &self,
        record: &Record,
        replaces: Option<u64>,
    ) -> Result<BoxFuture<'static, Result<u64, Error>>, Error> {
        let subject = self.streams.names.record(record);
        let mut message = PublishMessage::build()
            .payload(v1::Record::from(record).packed().encode_to_vec().into());
        if let Some(replaces) = replaces {
            message = message.expected_last_subject_sequence(replaces);
        }
        let sent = self
            .streams
            .jetstream
            .send_publish(subject.clone(), message)
            .await;
        let answer = sent.to("publish to STATE")?;
        Ok(Box::pin(async move {
            match answer.await {
                Ok(ack) => Ok(ack.sequence),
                Err(error) if is_refusal(&error) => Err(Error::Refused(subject)),
                Err(error) => Err(error).to("publish to STATE"),
            }
        }))
    }

    /// The sequence number of a primary's claim or receipt; 0 if it has none.
    pub async fn last_run(&self, key: &RunKey) -> Result<u64, Error> {
        Ok(self.last(&self.streams.names.run(key)).await?.0)
    }

    /// A type's checkpoint and its sequence number; 0 if it has none.
    pub async fn last_checkpoint(&self, of: &TypeKey) -> Result<(u64, Option<Checkpoint>), Error> {
        Ok(match self.last(&self.streams.names.checkpoint(of)).await? {
            (sequence, Some(Record::Checkpoint(_, checkpoint))) => (sequence, Some(checkpoint)),
            (sequence, _) => (sequence, None),
        })
    }

    async fn last(&self, subject: &str) -> Result<(u64, Option<Record>), Error> {
        let stream = self.state_handle().await?;
        match hedged(|| stream.get_last_raw_message_by_subject(subject)).await {
            Ok(message) => Ok((message.sequence, decode(subject, message.payload))),
            Err(error) if error.kind() == LastRawMessageErrorKind::NoMessageFound => Ok((0, None)),
            Err(error) => Err(error).to("read from STATE"),
        }
    }

    /// Removes a primary's claim or receipt, unless it is newer than `sequence`.
    pub async fn purge_run(&self, key: &RunKey, sequence: u64) -> Result<(), Error> {
        self.purge(self.streams.names.run(key), sequence).await
    }

    /// Removes a primary's trigger, unless it is newer than `sequence`.
    pub async fn purge_trigger(&self, key: &RunKey, sequence: u64) -> Result<(), Error> {
        self.purge(self.streams.names.trigger(key), sequence).await
    }

    /// Removes one object's message, unless it is newer than `sequence`.
    pub async fn purge_object(
        &self,
        type_key: &TypeKey,
        name: &ObjectName,
        sequence: u64,
    ) -> Result<(), Error> {
        self.purge(self.streams.names.object(type_key, name), sequence)
            .await
    }

    /// Like [`Bus::purge_type`], but leaves the checkpoint.
    pub async fn purge_objects(&self, type_key: &TypeKey, sequence: u64) -> Result<(), Error> {
        let subjects = format!("{}.object.>", self.streams.names.type_prefix(type_key));
        self.purge(subjects, sequence).await
    }

    /// Removes those of a type's messages that are not newer than `sequence`.
    pub async fn purge_type(&self, type_key: &TypeKey, sequence: u64) -> Result<(), Error> {
        self.purge(
            format!("{}.>", self.streams.names.type_prefix(type_key)),
            sequence,
        )
        .await
    }

    /// Removes a message that was read from a feed.
    pub async fn purge_entry(&self, entry: &Entry) -> Result<(), Error> {
        self.purge(entry.subject.to_string(), entry.sequence).await
    }

    async fn purge(&self, subjects: String, sequence: u64) -> Result<(), Error> {
        // NATS takes a limit of 1 for no limit.
        if sequence == 0 {
            return Ok(());
        }
        let stream = self.state_handle().await?;
        let purge = stream.purge().filter(subjects).sequence(sequence + 1);
        purge.await.map(drop).to("purge STATE")
    }

    async fn state_handle(&self) -> Result<stream::Stream<()>, Error> {
        let stream = self
            .streams
            .jetstream
            .get_stream_no_info(self.streams.names.state_stream());
        stream.await.to("name the STATE stream")
    }
}

fn is_refusal(error: &PublishError) -> bool {
    let answer = error.source().and_then(|cause| cause.downcast_ref());
    answer
        .map(jetstream::Error::error_code)
        .is_some_and(|code| {
            code == ErrorCode::STREAM_WRONG_LAST_SEQUENCE || code.0 == WRONG_LAST_SEQUENCE_PENDING
        })
}
