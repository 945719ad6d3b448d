//! A conversation between two indexers about one preview: that of the plan, and that of the replica.
//! No stream stores it, and a lost message ends it.

use std::time::Duration;

use async_nats::{Client, Subject, Subscriber};
use bytes::{Buf, BufMut, Bytes, BytesMut};
use futures::StreamExt;
use tokio::time::timeout;

use crate::{
    error::{Action, Error},
    signals::Signals,
};

/// Small, so that a claim on the same connection never waits long behind one.
const PART_BYTES: usize = 32 << 10;
const ANSWER_TIMEOUT: Duration = Duration::from_secs(2);

/// Carries messages of any size, in order. Dropping it ends the conversation.
pub struct Pipe {
    client: Client,
    inbox: Subscriber,
    peer: Subject,
    /// Counts of parts.
    sent: u32,
    received: u32,
    unfinished: BytesMut,
}

/// A standing offer to preview one operator.
pub struct PreviewOffer {
    client: Client,
    requests: Subscriber,
}

impl Signals {
    /// Makes the offer, until it is dropped. A request goes to only one of those who have made it.
    pub async fn offer_preview(&self, operator: &str) -> Result<PreviewOffer, Error> {
        let subject = self.names.preview(operator);
        let requests = self.client.queue_subscribe(subject, "indexers".into());
        Ok(PreviewOffer {
            requests: requests.await.to("offer a preview")?,
            client: self.client.clone(),
        })
    }

    /// Takes up an offer; `None` if there is none just now.
    pub async fn request_preview(&self, operator: &str) -> Option<Pipe> {
        let (client, address) = (&self.client, self.client.new_inbox());
        let mut inbox = client.subscribe(address.clone()).await.ok()?;
        let subject = self.names.preview(operator);
        let request = client.publish_with_reply(subject, address, Bytes::new());
        request.await.ok()?;
        // The server's own answer, that nobody listens, has no reply subject.
        let peer = timeout(ANSWER_TIMEOUT, inbox.next()).await.ok()??.reply?;
        Some(Pipe::new(client, inbox, peer))
    }
}

impl PreviewOffer {
    /// Waits for a request, and returns its sender's address. Dropping the future loses nothing.
    pub async fn next(&mut self) -> Option<String> {
        Some(self.requests.next().await?.reply?.to_string())
    }

    /// Withdraws the offer, and begins the conversation with `peer`.
    pub async fn accept(self, peer: String) -> Result<Pipe, Error> {
        let Self { client, .. } = self;
        let address = client.new_inbox();
        let inbox = client.subscribe(address.clone()).await;
        let inbox = inbox.to("accept a preview")?;
        let answer = client.publish_with_reply(peer.clone(), address, Bytes::new());
        answer.await.to("accept a preview")?;
        Ok(Pipe::new(&client, inbox, peer.into()))
    }
}

impl Pipe {
    fn new(client: &Client, inbox: Subscriber, peer: Subject) -> Self {
        Self {
            client: client.clone(),
            inbox,
            peer,
            sent: 0,
            received: 0,
            unfinished: BytesMut::new(),
        }
    }

    /// Sends a message, which must not be empty.
    pub async fn send(&mut self, message: &[u8]) -> Result<(), Error> {
        let mut parts = message.chunks(PART_BYTES).peekable();
        while let Some(part) = parts.next() {
            let mut payload = BytesMut::new();
            payload.put_u32(self.sent);
            payload.put_u8(parts.peek().is_none().into());
            payload.put_slice(part);
            self.sent += 1;
            let sent = self.client.publish(self.peer.clone(), payload.freeze());
            sent.await.to("pass a preview on")?;
            tokio::task::yield_now().await;
        }
        Ok(())
    }

    /// The next message; `None` once the conversation is over. Dropping the future loses nothing.
    pub async fn receive(&mut self) -> Option<Bytes> {
        loop {
            let mut payload = self.inbox.next().await?.payload;
            let (place, is_last) = (payload.try_get_u32().ok()?, payload.try_get_u8().ok()?);
            if place != self.received {
                return None;
            }
            self.received += 1;
            self.unfinished.put(payload);
            if is_last != 0 {
                return Some(self.unfinished.split().freeze());
            }
        }
    }
}

impl Drop for Pipe {
    fn drop(&mut self) {
        let (client, peer) = (self.client.clone(), self.peer.clone());
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            runtime.spawn(async move { client.publish(peer, Bytes::new()).await });
        }
    }
}
