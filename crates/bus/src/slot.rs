//! Taking work from a WORK stream.

use std::time::Duration;

use async_nats::{StatusCode, Subscriber};
use futures::StreamExt;
use knockon_core::RunKey;
use knockon_proto::v1;
use prost::Message;

use crate::{
    connection::Connection,
    error::{Action, Error},
};

const PULL_EXPIRY: Duration = Duration::from_secs(5);
const PULL_GRACE: Duration = Duration::from_secs(1);

/// Takes work for one run at a time. It pulls single messages, so that
/// work never waits behind a busy replica.
pub struct Slot {
    connection: Connection,
    inbox: String,
    replies: Subscriber,
}

impl Slot {
    /// Subscribes to the replies to its pulls.
    pub async fn open(connection: &Connection) -> Result<Self, Error> {
        let inbox = connection.client.new_inbox();
        let replies = connection.client.subscribe(inbox.clone()).await;
        Ok(Self {
            replies: replies.to("subscribe")?,
            connection: connection.clone(),
            inbox,
        })
    }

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
