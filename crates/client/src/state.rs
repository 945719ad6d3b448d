//! A claimed run as a state machine: calls and responses in, requests out. It never waits.

use std::collections::HashMap;

use bytes::Bytes;
use futures::channel::mpsc;
use knockon_core::{ApiRequest, Ending, Query, Trace, TypeKey, Write};
use knockon_proto::{
    in_parts,
    v1::{
        run_request::{self, Kind as Request},
        run_response::{self, Item, Kind as Response},
    },
};
use tokio::{sync::oneshot, time::Instant};

use crate::{Error, document::public_metadata, prefetches::Prefetches};

/// The indexer's reply to a read, or to what a live read observed.
#[derive(Debug)]
pub(crate) enum Reply {
    Found { items: Vec<Item>, served: bool },
    ReadLive { id: u64, requests: Vec<ApiRequest> },
    Selected(Vec<u32>),
}

pub(crate) type PendingReply = oneshot::Receiver<Result<Reply, Error>>;

struct Waiter {
    parts: Vec<Item>,
    reply: oneshot::Sender<Result<Reply, Error>>,
}

pub(crate) struct RunState {
    /// `None` once the run has ended, so that nothing of it can reach the stream's next run.
    outbox: Option<mpsc::UnboundedSender<Request>>,
    prefetches: Prefetches,
    /// The places of the prefetches that were taken since the last request. Nothing waits for the
    /// indexer to learn of them, so they travel with the next.
    taken: Vec<u32>,
    body_types: Vec<TypeKey>,
    last_id: u64,
    waiters: HashMap<u64, Waiter>,
    /// The type of each write that has had no definite answer.
    open_writes: Vec<TypeKey>,
}

impl RunState {
    pub fn new(started: run_response::Started, outbox: mpsc::UnboundedSender<Request>) -> Self {
        Self {
            outbox: Some(outbox),
            prefetches: Prefetches::new(started.prefetches, Instant::now()),
            taken: Vec::new(),
            body_types: started.body_types.into_iter().map(Into::into).collect(),
            last_id: 0,
            waiters: HashMap::new(),
            open_writes: Vec::new(),
        }
    }

    pub fn reports_bodies_of(&self, type_key: &TypeKey) -> bool {
        self.body_types.contains(type_key)
    }

    pub fn read(&mut self, of: &TypeKey, query: &Query, live: bool) -> Result<PendingReply, Error> {
        self.last_id += 1;
        let id = self.last_id;
        if live {
            // They are older than what it will find.
            self.prefetches = Prefetches::default();
        }
        if let Some((place, prefetch)) = self.prefetches.take(of, query, Instant::now()) {
            self.outbox.as_ref().ok_or(Error::Ended)?;
            self.taken.push(place);
            let (pending, served) = (self.wait_for(id), prefetch.served);
            let items = prefetch.items;
            self.reply(id, |_| Ok(Reply::Found { items, served }));
            return Ok(pending);
        }
        self.send(Request::Read(run_request::Read {
            id,
            type_key: Some(of.into()),
            query: Some(query.into()),
            live,
            no_objects: false,
        }))?;
        Ok(self.wait_for(id))
    }

    pub fn observed<'a>(
        &mut self,
        id: u64,
        of: &TypeKey,
        found: impl Iterator<Item = &'a Bytes>,
    ) -> Result<PendingReply, Error> {
        for (objects, more) in in_parts(found.map(self.reportable(of))) {
            self.send(Request::Observed(run_request::Observed {
                id,
                objects,
                more,
            }))?;
        }
        Ok(self.wait_for(id))
    }

    pub fn write_begun(&mut self, of: &TypeKey) -> Result<(), Error> {
        self.outbox.as_ref().ok_or(Error::Ended)?;
        self.prefetches = Prefetches::default();
        self.open_writes.push(of.clone());
        Ok(())
    }

    pub fn write_answered(
        &mut self,
        of: &TypeKey,
        write: Option<Write<Bytes>>,
        outdates_read: bool,
        trace: Option<Trace>,
    ) {
        if let Some(write) = write {
            let write = write.map(|json| self.reportable(of)(&json));
            // After the end, the write has already been reported as unknown.
            let _ = self.send(Request::Wrote(run_request::Wrote {
                type_key: Some(of.into()),
                write: Some(write.into()),
                outdates_read,
                trace: trace.map(Into::into),
            }));
        }
        if let Some(place) = self.open_writes.iter().position(|it| it == of) {
            self.open_writes.swap_remove(place);
        }
    }

    pub fn end(&mut self, mut ending: Ending) {
        ending.unknown_writes.clone_from(&self.open_writes);
        let _ = self.send(Request::End((&ending).into()));
        self.close();
    }

    /// Fails every read that waits, and whatever is tried later.
    pub fn close(&mut self) {
        self.outbox = None;
        self.waiters.clear();
    }

    /// Hands a response to the read that waits for it.
    pub fn receive(&mut self, response: Response) {
        match response {
            Response::Found(found) => {
                if let Some(waiter) = self.waiters.get_mut(&found.id) {
                    waiter.parts.extend(found.items);
                }
                if !found.more {
                    let served = found.served;
                    self.reply(found.id, |items| Ok(Reply::Found { items, served }));
                }
            }
            Response::ReadLive(run_response::ReadLive { id, requests }) => {
                let requests = requests.into_iter().map(Into::into).collect();
                self.reply(id, |_| Ok(Reply::ReadLive { id, requests }));
            }
            Response::Selected(it) => self.reply(it.id, |_| Ok(Reply::Selected(it.places))),
            Response::Refused(it) => self.reply(it.id, |_| Err(Error::Refused(it.reason))),
            _ => {}
        }
    }

    /// Reduces an object of this type to what the indexer may see.
    fn reportable(&self, of: &TypeKey) -> fn(&Bytes) -> Bytes {
        if self.reports_bodies_of(of) {
            Bytes::clone
        } else {
            |json| public_metadata(json)
        }
    }

    fn send(&mut self, request: Request) -> Result<(), Error> {
        let outbox = self.outbox.as_ref().ok_or(Error::Ended)?;
        let took = |prefetch| Request::Took(run_request::Took { prefetch });
        let mut requests = self.taken.drain(..).map(took).chain([request]);
        requests.try_for_each(|it| outbox.unbounded_send(it).map_err(|_| Error::Ended))
    }

    fn wait_for(&mut self, id: u64) -> PendingReply {
        let (parts, (reply, pending)) = (Vec::new(), oneshot::channel());
        self.waiters.insert(id, Waiter { parts, reply });
        pending
    }

    fn reply(&mut self, id: u64, reply: impl FnOnce(Vec<Item>) -> Result<Reply, Error>) {
        if let Some(waiter) = self.waiters.remove(&id) {
            // The reader may have given up.
            let _ = waiter.reply.send(reply(waiter.parts));
        }
    }
}
