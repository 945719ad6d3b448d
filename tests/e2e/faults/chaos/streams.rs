//! Looking into STATE, and damaging it, from outside the services.

use async_nats::jetstream;
use knockon_core::Record;
use knockon_proto::v1;
use prost::Message;

use crate::support::{Stack, eventually};

const STATE: &str = "knockon_STATE";

/// Every call waits for NATS and for what it looks for.
pub struct Streams {
    state: jetstream::Context,
}

/// The subject of an object, whatever its group and namespace.
pub fn object(resource: &str, name: &str) -> String {
    format!("knockon.type.*.*.*.{resource}.object.*.{name}")
}

/// The subject of a type's checkpoint.
pub fn checkpoint(resource: &str) -> String {
    format!("knockon.type.*.*.*.{resource}.checkpoint")
}

/// The subject of a primary's claim or receipt.
pub fn run(operator: &str, name: &str) -> String {
    format!("knockon.run.{operator}.*.{name}")
}

impl Streams {
    pub async fn connect(stack: &Stack, url: &str) -> Self {
        Self {
            state: jetstream::new(stack.nats_client_at(url, "indexer").await),
        }
    }

    async fn stream(&self) -> jetstream::stream::Stream {
        eventually(STATE, async || self.state.get_stream(STATE).await).await
    }

    /// The sequence number and content of the message on a subject of STATE.
    pub async fn read(&self, subject: &str) -> (u64, Record) {
        let state = self.stream().await;
        let last = async || state.get_last_raw_message_by_subject(subject).await;
        let message = eventually(subject, last).await;
        let record = v1::Record::decode(message.payload).unwrap();
        (message.sequence, record.try_into().unwrap())
    }

    pub async fn delete(&self, subject: &str) {
        let (sequence, _) = self.read(subject).await;
        let state = self.stream().await;
        assert!(state.delete_message(sequence).await.unwrap());
    }

    pub async fn delete_state(&self) {
        self.state.delete_stream(STATE).await.unwrap();
    }

    /// The watcher that publishes a type.
    pub async fn owner_of(&self, resource: &str) -> String {
        let subject = checkpoint(resource);
        eventually("an owner", async || match self.read(&subject).await.1 {
            Record::Checkpoint(_, it) if !it.owner.is_empty() => Some(it.owner),
            _ => None,
        })
        .await
    }

    /// The server that leads STATE, once the two others have caught up with it.
    pub async fn leader(&self) -> String {
        eventually("three current replicas of STATE", async || {
            let cluster = self.stream().await.cached_info().cluster.clone()?;
            let followers = cluster.replicas.iter().filter(|it| it.current).count();
            cluster.leader.filter(|_| followers == 2)
        })
        .await
    }
}
