//! The WORK stream. A message on it is only a wake-up: it may be lost or repeated.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use async_nats::{
    StatusCode, Subscriber,
    jetstream::{
        consumer::{AckPolicy, pull},
        stream,
    },
};
use futures::{StreamExt, TryStreamExt};
use knockon_model::RunKey;
use knockon_proto::v1;
use prost::Message;

use crate::{Action, Bus, Connection, Error, names::consumer};

/// A replica acknowledges at once, so a longer silence means that the message was lost.
const ACK_WAIT: Duration = Duration::from_secs(1);
/// A message that got stuck would refuse every later offer of its primary.
const MESSAGE_LIFE: Duration = Duration::from_secs(30);
const PULL_EXPIRY: Duration = Duration::from_secs(5);
const PULL_GRACE: Duration = Duration::from_secs(1);

/// What [`Bus::keep_queues`] remembers from one call to the next.
#[derive(Default)]
pub struct Queues {
    /// The consumers that had both messages and waiting replicas, and how many each had delivered.
    blocked: BTreeMap<String, u64>,
}

impl Bus {
    /// Makes the WORK stream hold a working queue for each of `operators`, and no other.
    pub async fn keep_queues(
        &self,
        queues: &mut Queues,
        operators: &[impl AsRef<str>],
    ) -> Result<(), Error> {
        let config = stream::Config {
            name: self.names.work_stream(),
            subjects: vec![self.names.all("work")],
            retention: stream::RetentionPolicy::WorkQueue,
            storage: stream::StorageType::Memory,
            max_messages_per_subject: 1,
            discard: stream::DiscardPolicy::New,
            discard_new_per_subject: true,
            max_age: MESSAGE_LIFE,
            num_replicas: self.replicas,
            ..Default::default()
        };
        let stream = self.jetstream.get_or_create_stream(config).await;
        let stream = stream.to("open the WORK stream")?;
        let consumers: Vec<_> = stream
            .consumers()
            .try_collect()
            .await
            .to("list the work queues")?;
        let wanted: BTreeSet<_> = operators
            .iter()
            .map(|name| consumer(name.as_ref()))
            .collect();
        let blocked_before = std::mem::take(&mut queues.blocked);
        let mut existing = BTreeSet::new();
        for info in consumers {
            let (name, delivered) = (info.name, info.delivered.consumer_sequence);
            let blocked = info.num_pending > 0 && info.num_waiting > 0;
            let stalled = blocked && blocked_before.get(&name) == Some(&delivered);
            if stalled || !wanted.contains(&name) {
                stream
                    .purge()
                    .filter(self.names.all_work_of(&name))
                    .await
                    .to("empty a work queue")?;
                stream
                    .delete_consumer(&name)
                    .await
                    .to("delete a work queue")?;
            } else {
                queues
                    .blocked
                    .extend(blocked.then(|| (name.clone(), delivered)));
                existing.insert(name);
            }
        }
        for name in wanted.difference(&existing) {
            let config = pull::Config {
                durable_name: Some(name.clone()),
                filter_subject: self.names.all_work_of(name),
                ack_policy: AckPolicy::Explicit,
                ack_wait: ACK_WAIT,
                max_waiting: i64::from(u16::MAX),
                ..Default::default()
            };
            stream
                .create_consumer(config)
                .await
                .to("create a work queue")?;
        }
        Ok(())
    }

    /// Where an operator's replicas ask for work.
    pub fn pull_subject(&self, operator: &str) -> String {
        let (stream, consumer) = (self.names.work_stream(), consumer(operator));
        format!("$JS.API.CONSUMER.MSG.NEXT.{stream}.{consumer}")
    }

    /// Queues a primary, unless it is queued already. Nothing waits to hear which.
    pub async fn offer(&self, key: &RunKey) -> Result<(), Error> {
        let payload = v1::RunKey::from(key).encode_to_vec().into();
        let sent = self
            .connection
            .client
            .publish(self.names.work(key), payload);
        sent.await.to("offer work")
    }
}

/// Room for one run. It pulls a message at a time, so that work never waits behind a busy replica.
pub struct Slot {
    connection: Connection,
    inbox: String,
    replies: Subscriber,
}

impl Connection {
    /// Opens a slot.
    pub async fn slot(&self) -> Result<Slot, Error> {
        let inbox = self.client.new_inbox();
        Ok(Slot {
            replies: self.client.subscribe(inbox.clone()).await.to("subscribe")?,
            connection: self.clone(),
            inbox,
        })
    }
}

impl Slot {
    /// Takes and acknowledges one message; `None` if none came within a few seconds.
    pub async fn pull(&mut self, pull_subject: &str) -> Result<Option<RunKey>, Error> {
        let Connection { client, losses } = &mut self.connection;
        losses.mark_unchanged();
        let request = serde_json::json!({"batch": 1, "expires": PULL_EXPIRY.as_nanos()});
        let (subject, inbox) = (pull_subject.to_owned(), self.inbox.clone());
        let sent = client.publish_with_reply(subject, inbox, request.to_string().into());
        sent.await.to("ask for work")?;
        let reply = tokio::select! {
            reply = self.replies.next() => reply.ok_or("the connection is closed").to("ask for work")?,
            _ = losses.changed() => return Ok(None),
            () = tokio::time::sleep(PULL_EXPIRY + PULL_GRACE) => return Ok(None),
        };
        match (reply.status, reply.reply) {
            (None, Some(acknowledgement)) => {
                client
                    .publish(acknowledgement, "".into())
                    .await
                    .to("acknowledge work")?;
                Ok(Some(
                    v1::RunKey::decode(reply.payload).to("read work")?.into(),
                ))
            }
            (Some(StatusCode::TIMEOUT), _) => Ok(None),
            _ => Err(reply.description.unwrap_or("it has no queue".into())).to("ask for work"),
        }
    }
}
