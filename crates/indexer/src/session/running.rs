//! A run between its claim and its receipt.

use std::{collections::HashMap, sync::Arc, time::Duration};

use knockon_core::{Object, Query, Receipt, Record, RunKey, TypeKey, Write};
use knockon_index::{Answer, Index, LiveRead, RunRecorder};
use knockon_proto::{
    encoded_size, in_parts,
    v1::{
        self,
        run_request::{self, Kind as Request},
        run_response::{self, Item, Kind as Response},
    },
};
use prost::Message;
use tokio::time::{Instant, timeout};
use tonic::Status;

use super::{
    claim,
    io::{Backend, Peer},
    limits::Limits,
    prefetches::Prefetches,
    spans::Causes,
};
use crate::{Clock, SharedIndex};

/// How long one run waits in all for the index to catch up, before it reads live. Renewals queue
/// behind such a wait, so it is well short of a claim.
const CATCH_UP_TIMEOUT: Duration = Duration::from_secs(1);

pub(super) struct Running<'a, B> {
    backend: &'a B,
    shared: &'a SharedIndex,
    key: RunKey,
    recorder: RunRecorder,
    /// The sequence number of the claim.
    claim: u64,
    prefetches: Prefetches,
    limits: Limits,
    catch_up_left: Duration,
    /// Each with the objects that have been observed so far.
    live_reads: HashMap<u64, (LiveRead, Vec<Object>)>,
}

impl<'a, B: Backend> Running<'a, B> {
    pub fn new(
        backend: &'a B,
        shared: &'a SharedIndex,
        key: RunKey,
        recorder: RunRecorder,
        claim: u64,
        prefetches: Prefetches,
    ) -> Self {
        Self {
            backend,
            shared,
            key,
            recorder,
            claim,
            prefetches,
            limits: Limits::default(),
            catch_up_left: CATCH_UP_TIMEOUT,
            live_reads: HashMap::new(),
        }
    }

    pub async fn serve(
        mut self,
        peer: &mut impl Peer,
        clock: Clock,
        causes: Option<Causes>,
    ) -> Result<(), Status> {
        let mut has_run = false;
        loop {
            let request = peer.receive().await?;
            has_run |= !matches!(request, Request::Renew(_) | Request::Release(_));
            match request {
                Request::Begin(_) => return Err(Status::invalid_argument("a run has one Begin")),
                Request::Read(read) => self.read(read, peer).await?,
                Request::Took(took) => self.recorder.take(self.prefetches.take(took.prefetch)?),
                Request::Observed(observed) => self.observe(&observed, peer).await?,
                Request::Wrote(wrote) => self.wrote(wrote).await?,
                Request::Renew(_) => {
                    self.renew().await?;
                    peer.send(Response::Renewed(run_response::Renewed {}))
                        .await?;
                }
                Request::End(end) => {
                    self.end(end, clock, causes).await?;
                    break;
                }
                Request::Release(_) if has_run => {
                    return Err(Status::invalid_argument("only Renew may precede Release"));
                }
                Request::Release(_) => {
                    let (backend, shared) = (self.backend, self.shared);
                    claim::release(backend, shared, &self.key, &self.recorder, self.claim).await?;
                    break;
                }
            }
        }
        peer.send(Response::Ended(run_response::Ended {})).await
    }

    async fn read(&mut self, read: run_request::Read, peer: &mut impl Peer) -> Result<(), Status> {
        self.limits.count_bytes(read.encoded_len())?;
        let (id, type_key) = (read.id, TypeKey::from(read.type_key.unwrap_or_default()));
        let query = Query::try_from(read.query.unwrap_or_default());
        let answer = match (self.limits.count_query(), query) {
            (Ok(()), Ok(query)) => self.answer(&type_key, &query, read.live).await?,
            (Ok(()), Err(malformed)) => Answer::Refused(malformed.to_string()),
            (Err(limit), _) => Answer::Refused(limit),
        };
        match answer {
            Answer::Found {
                mut objects,
                served,
            } => {
                if read.no_objects {
                    objects.clear();
                }
                for (items, more) in in_parts(objects.into_iter().map(item)) {
                    let found = run_response::Found {
                        id,
                        items,
                        more,
                        served,
                    };
                    peer.send(Response::Found(found)).await?;
                }
                Ok(())
            }
            Answer::Behind(live) | Answer::Live(live) => {
                let requests = live.requests().into_iter().map(Into::into).collect();
                self.live_reads.insert(id, (live, Vec::new()));
                peer.send(Response::ReadLive(run_response::ReadLive { id, requests }))
                    .await
            }
            Answer::Refused(reason) => {
                peer.send(Response::Refused(run_response::Refused { id, reason }))
                    .await
            }
        }
    }

    async fn answer(&mut self, of: &TypeKey, query: &Query, live: bool) -> Result<Answer, Status> {
        let started = Instant::now();
        let read = if live {
            RunRecorder::read_live
        } else {
            RunRecorder::read
        };
        let mut read = |index: &Index| {
            self.backend.authorize(&self.key.operator, index)?;
            Ok(read(&mut self.recorder, index, of, query))
        };
        let caught_up = self.shared.until(|index| match read(index) {
            Ok(Answer::Behind(_)) => None,
            answer => Some(answer),
        });
        let answer = timeout(self.catch_up_left, caught_up).await;
        self.catch_up_left = self.catch_up_left.saturating_sub(started.elapsed());
        answer.unwrap_or_else(|_| read(&self.shared.index.lock()))
    }

    async fn observe(
        &mut self,
        observed: &run_request::Observed,
        peer: &mut impl Peer,
    ) -> Result<(), Status> {
        let (id, unasked) = (observed.id, || {
            Status::invalid_argument("Observed answers no ReadLive")
        });
        let (read, mut objects) = self.live_reads.remove(&id).ok_or_else(unasked)?;
        for json in &observed.objects {
            objects.push(self.kept(read.parse(json))?);
        }
        if observed.more {
            self.live_reads.insert(id, (read, objects));
            return Ok(());
        }
        let places = read.select(&objects);
        self.recorder.observe(read, objects);
        peer.send(Response::Selected(run_response::Selected { id, places }))
            .await
    }

    async fn wrote(&mut self, mut wrote: run_request::Wrote) -> Result<(), Status> {
        self.prefetches = Prefetches::default();
        let reported = wrote.write.take().map(Write::from);
        let reported = reported.ok_or_else(|| Status::invalid_argument("Wrote names no write"))?;
        self.limits.count_bytes(wrote.encoded_len())?;
        if let Write::Deleted(name, version)
        | Write::Removed(name, version)
        | Write::Conflicted(name, version) = &reported
        {
            self.limits.count_bytes(
                name.namespace.len() + name.name.len() + version.with_text(str::len),
            )?;
        }
        let type_key = wrote.type_key.unwrap_or_default().into();
        let span = wrote.trace.and_then(v1::Trace::checked);
        {
            let index = self.shared.index.lock();
            let change = reported
                .try_map(|json| self.kept(self.recorder.parse(&index, &type_key, &json)))?;
            if wrote.outdates_read {
                self.recorder
                    .write_over_read(&index, &type_key, change, span);
            } else {
                self.recorder.write(&index, &type_key, change, span);
            }
        }
        // A run that the write wakes, on whichever indexer, can then continue the trace.
        if span.is_some() {
            self.renew().await?;
        }
        Ok(())
    }

    /// Counts what is kept of a reported object. Its JSON is not.
    fn kept(&mut self, object: Option<Object>) -> Result<Object, Status> {
        let object =
            object.ok_or_else(|| Status::invalid_argument("an object has no valid metadata"))?;
        self.limits.count_bytes(encoded_size(&object))?;
        Ok(object)
    }

    async fn renew(&mut self) -> Result<(), Status> {
        let record = Record::Claim(self.key.clone(), self.recorder.claim());
        self.claim = claim::replace(self.backend, self.claim, &record).await?;
        Ok(())
    }

    async fn end(
        self,
        end: run_request::End,
        clock: Clock,
        causes: Option<Causes>,
    ) -> Result<(), Status> {
        let Self {
            backend,
            shared,
            key,
            ..
        } = self;
        let fits = |receipt: &Receipt| backend.fits(&key, receipt);
        let receipt = shared
            .index
            .lock()
            .close(self.recorder, end.into(), clock.now(), fits);
        let _span = causes.and_then(|it| it.closing(shared, &key, &receipt));
        let record = Record::Receipt(key, receipt);
        claim::replace(backend, self.claim, &record).await?;
        if let Record::Receipt(key, receipt) = record {
            backend.ended(shared, key, receipt);
        }
        Ok(())
    }
}

#[expect(
    clippy::needless_pass_by_value,
    reason = "a closure here would not be `Send`"
)]
fn item(object: Arc<Object>) -> Item {
    (&*object).into()
}
