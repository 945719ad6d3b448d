//! One `Preview` call: it joins a replica to a plan on any indexer, and answers the replica's reads.

use std::time::Duration;

use knockon_bus::{Pipe, PreviewOffer};
use knockon_core::{Body, Query, Revision, TypeKey, describe};
use knockon_proto::{
    MAX_OBJECT_BYTES,
    v1::{
        PreviewRequest, PreviewResponse,
        preview_request::{Kind as Request, Read},
        preview_response::{Found, Kind as Response, found},
    },
};
use prost::Message;
use tokio::{
    sync::mpsc,
    time::{sleep, timeout},
};
use tonic::{Status, Streaming};

use crate::{
    Context, SharedIndex, callers::Caller, explain::plan::MAX_DURATION, session::stated_revision,
};

const OFFER_TIMEOUT: Duration = Duration::from_secs(30);
/// How soon it is noticed that a replica's revision has become the declared one, or has ceased to be.
const CHECK_INTERVAL: Duration = Duration::from_secs(1);

pub(super) struct Relay<'a> {
    context: &'a Context,
    shared: &'a SharedIndex,
    caller: &'a Caller,
    operator: String,
    revision: Revision,
}

impl<'a> Relay<'a> {
    /// Returns when the plan is over, or the replica leaves.
    pub async fn serve(
        context: &'a Context,
        shared: &'a SharedIndex,
        caller: &'a Caller,
        mut requests: Streaming<PreviewRequest>,
        responses: &mpsc::Sender<Result<PreviewResponse, Status>>,
    ) -> Result<(), Status> {
        let first = timeout(OFFER_TIMEOUT, requests.message()).await;
        let Some(Request::Offer(offer)) = first.unwrap_or(Ok(None))?.and_then(|it| it.kind) else {
            return Err(Status::invalid_argument("a preview starts with Offer"));
        };
        let relay = Self {
            context,
            shared,
            caller,
            revision: stated_revision(&offer.revision, &offer.build)?,
            operator: offer.operator,
        };
        let pipe = tokio::select! {
            pipe = relay.await_plan() => pipe?,
            _ = requests.message() => return Ok(()),
        };
        let relayed = timeout(MAX_DURATION, relay.pass_on(pipe, requests, responses)).await;
        relayed.unwrap_or(Ok(()))
    }

    fn is_wanted(&self) -> Result<bool, Status> {
        let index = self.shared.index.lock();
        self.caller.authorize(&self.operator, &index)?;
        Ok(index.previews_with(&self.operator, &self.revision))
    }

    async fn await_plan(&self) -> Result<Pipe, Status> {
        let mut standing: Option<PreviewOffer> = None;
        loop {
            if !self.is_wanted()? {
                standing = None;
                sleep(CHECK_INTERVAL).await;
                continue;
            }
            let signals = self.context.bus.signals();
            let mut offer = match standing.take() {
                Some(offer) => offer,
                None => signals.offer_preview(&self.operator).await.map_err(lost)?,
            };
            match timeout(CHECK_INTERVAL, offer.next()).await {
                Ok(Some(peer)) if self.is_wanted()? => {
                    return offer.accept(peer).await.map_err(lost);
                }
                Ok(_) => sleep(CHECK_INTERVAL).await,
                Err(_) => standing = Some(offer),
            }
        }
    }

    async fn pass_on(
        &self,
        mut pipe: Pipe,
        mut requests: Streaming<PreviewRequest>,
        responses: &mpsc::Sender<Result<PreviewResponse, Status>>,
    ) -> Result<(), Status> {
        loop {
            let response = tokio::select! {
                message = pipe.receive() => message.and_then(|it| PreviewResponse::decode(it).ok()),
                request = requests.message() => match request? {
                    Some(PreviewRequest { kind: Some(Request::Read(read)) }) => {
                        Some(PreviewResponse { kind: Some(Response::Found(self.answer(read))) })
                    }
                    Some(request) => {
                        pipe.send(&request.encode_to_vec()).await.map_err(lost)?;
                        continue;
                    }
                    None => None,
                },
            };
            // The declaration can change hands at any time.
            let is_wanted = self.is_wanted()?;
            let Some(response) = response.filter(|_| is_wanted) else {
                return Ok(());
            };
            if responses.send(Ok(response)).await.is_err() {
                return Ok(());
            }
        }
    }

    fn answer(&self, read: Read) -> Found {
        let type_key = TypeKey::from(read.type_key.unwrap_or_default());
        let indexed = || {
            let query = Query::try_from(read.query?).ok()?;
            let (objects, served) = {
                let index = self.shared.index.lock();
                self.caller.authorize(&self.operator, &index).ok()?;
                index.peek(&self.operator, &type_key, &query)?
            };
            let (mut found, mut room) = (Vec::new(), MAX_OBJECT_BYTES);
            for object in objects {
                let body = match &object.body {
                    Body::Full(body) => body,
                    Body::Metadata(body) if !read.whole => body,
                    _ => return None,
                };
                let (head, body) = (object.head(), body.clone());
                room = room.checked_sub(head.len() + body.len())?;
                found.push(found::Object {
                    head: head.into(),
                    body: body.into(),
                });
            }
            Some((found, served))
        };
        let answer = indexed();
        let live = answer.is_none();
        let (objects, served) = answer.unwrap_or_default();
        Found {
            objects,
            served,
            live,
        }
    }
}

#[expect(clippy::needless_pass_by_value, reason = "it is for `map_err`")]
fn lost(error: knockon_bus::Error) -> Status {
    Status::unavailable(describe(&error))
}
