//! Messages that no stream stores.

use async_nats::{Client, Subject};
use futures::{Stream, StreamExt};
use knockon_core::TypeKey;
use knockon_proto::v1::GetOperatorRequest;
use prost::Message;

use crate::{
    error::{Action, Error},
    names::Names,
};

/// What a watcher replica says of itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    /// It can take its share.
    Alive,
    /// It has let go of its types.
    Leaving,
}

/// What the services tell each other directly. A lost message is made up for by the next.
#[derive(Clone)]
pub struct Signals {
    pub(crate) client: Client,
    pub(crate) names: Names,
    /// Marks this process's own reports.
    sender: Subject,
}

impl Signals {
    pub(crate) fn new(client: Client, names: Names) -> Self {
        let sender = client.new_inbox().into();
        Self {
            client,
            names,
            sender,
        }
    }

    /// Tells a type's watcher that STATE differs from its checkpoint.
    pub async fn request_relist(&self, type_key: &TypeKey) -> Result<(), Error> {
        let sent = self.client.publish(self.names.relist(type_key), "".into());
        sent.await.to("request a relist")
    }

    /// Yields each such request.
    pub async fn relist_requests(
        &self,
        type_key: &TypeKey,
    ) -> Result<impl Stream<Item = ()> + use<>, Error> {
        let requests = self.client.subscribe(self.names.relist(type_key));
        Ok(requests.await.to("listen for relist requests")?.map(drop))
    }

    /// Tells every indexer, this one included, that a reconciler has called.
    pub async fn report_call(&self, call: &GetOperatorRequest) -> Result<(), Error> {
        let (subject, payload) = (self.names.reconcilers(), call.encode_to_vec());
        let sent = self
            .client
            .publish_with_reply(subject, self.sender.clone(), payload.into());
        sent.await.to("report a reconciler")
    }

    /// Yields each such call, and whether this indexer reported it.
    pub async fn calls(
        &self,
    ) -> Result<impl Stream<Item = (GetOperatorRequest, bool)> + use<>, Error> {
        let reports = self.client.subscribe(self.names.reconcilers());
        let reports = reports.await.to("listen for reconcilers")?;
        let own = Some(self.sender.clone());
        Ok(reports.filter_map(move |it| {
            let call = Message::decode(it.payload).ok();
            std::future::ready(call.zip(Some(it.reply == own)))
        }))
    }

    /// Tells every watcher, this one included, about a replica.
    pub async fn announce(&self, replica: &str, presence: Presence) -> Result<(), Error> {
        let client = &self.client;
        let subject = self.names.watchers(if presence == Presence::Alive {
            "alive"
        } else {
            "leaving"
        });
        let sent = client.publish(subject, replica.to_owned().into());
        sent.await.to("announce the replica")?;
        if presence == Presence::Leaving {
            client.flush().await.to("announce the replica")?;
        }
        Ok(())
    }

    /// Yields each announcement.
    pub async fn watchers(&self) -> Result<impl Stream<Item = (String, Presence)> + use<>, Error> {
        let announcements = self.client.subscribe(self.names.watchers("*"));
        Ok(announcements
            .await
            .to("listen for watchers")?
            .map(|message| {
                let leaving = message.subject.ends_with(".leaving");
                let presence = if leaving {
                    Presence::Leaving
                } else {
                    Presence::Alive
                };
                (
                    String::from_utf8_lossy(&message.payload).into_owned(),
                    presence,
                )
            }))
    }
}
