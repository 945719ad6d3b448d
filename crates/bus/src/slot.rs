//! A replica's end of WORK.

use std::time::Duration;

use async_nats::{Message, Subject, Subscriber};
use futures::{FutureExt, StreamExt};
use knockon_core::ObjectName;
use knockon_proto::v1;
use prost::Message as _;
use tokio::time::sleep;

use crate::{
    connection::Connection,
    error::{Action, Error},
};

/// A pull can be lost, so a slot repeats it this often.
pub const PULL_INTERVAL: Duration = Duration::from_secs(5);

/// Takes work from one indexer, for one run at a time. Dropping it withdraws its pull.
pub struct Slot {
    connection: Connection,
    subject: Subject,
    inbox: Subject,
    replies: Subscriber,
}

impl Slot {
    /// Subscribes to the replies to its pulls.
    pub async fn open(connection: &Connection, pull_subject: &str) -> Result<Self, Error> {
        let inbox = Subject::from(connection.client.new_inbox());
        let replies = connection.client.subscribe(inbox.clone()).await;
        Ok(Self {
            replies: replies.to("subscribe")?,
            connection: connection.clone(),
            subject: pull_subject.into(),
            inbox,
        })
    }

    /// Where it sends its pulls.
    pub fn subject(&self) -> &str {
        &self.subject
    }

    /// Takes a primary and, under a backlog, up to `extra` more. None come when it is time to pull
    /// again.
    pub async fn take(&mut self, extra: u32) -> Result<Vec<ObjectName>, Error> {
        // An offer that crossed a repeated pull leaves that pull standing.
        if let Some(reply) = self.replies.next().now_or_never() {
            return offer_in(reply);
        }
        let Connection { client, losses } = &mut self.connection;
        losses.mark_unchanged();
        let pull = v1::Pull { extra }.encode_to_vec().into();
        let sent = client.publish_with_reply(self.subject.clone(), self.inbox.clone(), pull);
        sent.await.to("ask for work")?;
        tokio::select! {
            biased;
            reply = self.replies.next() => offer_in(reply),
            _ = losses.changed() => Ok(Vec::new()),
            () = sleep(PULL_INTERVAL) => Ok(Vec::new()),
        }
    }
}

fn offer_in(reply: Option<Message>) -> Result<Vec<ObjectName>, Error> {
    let reply = reply.ok_or("the connection is closed").to("ask for work")?;
    if reply.status.is_some() {
        return Err("the indexer is not listening").to("ask for work");
    }
    let offer = v1::Offer::decode(reply.payload).to("read work")?;
    Ok(offer.primaries.into_iter().map(Into::into).collect())
}
