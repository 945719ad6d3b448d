//! A replica's end of WORK.

use std::time::Duration;

use async_nats::{Message, Subject, Subscriber};
use futures::{FutureExt, StreamExt};
use knockon_core::RunKey;
use knockon_proto::v1;
use prost::Message as _;
use tokio::time::{Instant, sleep_until};

use crate::{
    connection::Connection,
    error::{Action, Error},
};

/// A pull can be lost, so a slot repeats it this often.
pub const PULL_INTERVAL: Duration = Duration::from_secs(5);

/// Takes work from one indexer, for one run at a time. It pulls single primaries, so that work does
/// not pile up behind a busy replica. Dropping it withdraws its pull.
pub struct Slot {
    connection: Connection,
    subject: Subject,
    inbox: Subject,
    replies: Subscriber,
    /// When a pull was sent whose answer has yet to be waited for.
    asked_at: Option<Instant>,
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
            asked_at: None,
        })
    }

    /// Where it sends its pulls.
    pub fn subject(&self) -> &str {
        &self.subject
    }

    /// Whether it has sent a pull whose answer has yet to be waited for.
    pub fn has_asked(&self) -> bool {
        self.asked_at.is_some()
    }

    /// Sends a pull, for [`take`](Self::take) to get the answer.
    pub async fn ask(&mut self) -> Result<(), Error> {
        let Connection { client, losses } = &mut self.connection;
        losses.mark_unchanged();
        let sent = client.publish_with_reply(self.subject.clone(), self.inbox.clone(), "".into());
        self.asked_at = Some(Instant::now());
        sent.await.to("ask for work")
    }

    /// Takes one primary; `None` when it is time to pull again.
    pub async fn take(&mut self) -> Result<Option<RunKey>, Error> {
        if self.asked_at.is_none() {
            // An offer that crossed a repeated pull leaves that pull standing.
            if let Some(reply) = self.replies.next().now_or_never() {
                return offer_in(reply).map(Some);
            }
            self.ask().await?;
        }
        let asked_at = self.asked_at.take().unwrap_or_else(Instant::now);
        tokio::select! {
            biased;
            reply = self.replies.next() => offer_in(reply).map(Some),
            _ = self.connection.losses.changed() => Ok(None),
            () = sleep_until(asked_at + PULL_INTERVAL) => Ok(None),
        }
    }
}

fn offer_in(reply: Option<Message>) -> Result<RunKey, Error> {
    let reply = reply.ok_or("the connection is closed").to("ask for work")?;
    if reply.status.is_some() {
        return Err("the indexer is not listening").to("ask for work");
    }
    Ok(v1::RunKey::decode(reply.payload).to("read work")?.into())
}
