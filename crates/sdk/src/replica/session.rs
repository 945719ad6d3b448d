//! The replica's end of a run.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
    time::Duration,
};

use knockon_model::{
    Cause, Ending, Object, Outcome, Query, Revision, RunKey, Stage, Trace, TypeKey, Write,
};
use knockon_proto::{
    MAX_OBJECT_BYTES, in_parts,
    v1::{
        self,
        run_request::{self, Kind as Request},
        run_response::Kind as Response,
    },
};
use parking_lot::Mutex;
use prost::Message;
use tokio::{
    sync::{oneshot, watch},
    time::{Instant, timeout},
};
use tonic::Status;

use super::{
    forecasts::Forecasts,
    streams::{Requests, Stream, Streams},
};
use crate::Error;

const BEGIN_PATIENCE: Duration = Duration::from_secs(15);
const RENEWALS_PER_CLAIM: u32 = 4;

/// What a run's reads and writes talk to. It does nothing unless its [`Driver`] is driven.
pub(crate) struct Session {
    state: Arc<Mutex<State>>,
    claimed_until: watch::Receiver<Instant>,
}

#[derive(Default)]
struct State {
    /// `None` once the run has ended, so that nothing of it can reach the stream's next run.
    requests: Option<Requests>,
    forecasts: Forecasts,
    last_id: u64,
    reads: HashMap<u64, PendingRead>,
    /// The type of each write that has had no definite answer.
    open_permits: Vec<TypeKey>,
}

struct PendingRead {
    parts: Vec<Object>,
    reply: oneshot::Sender<Result<Reply, Error>>,
}

/// The indexer's answer to a query.
pub(crate) enum Reply {
    Found { objects: Vec<Object>, served: bool },
    ReadLive { id: u64, namespaces: Vec<String> },
}

/// Leave to send one write. Unless it is settled, the write's outcome counts as unknown.
#[must_use]
pub(crate) struct Permit<'a> {
    session: &'a Session,
    type_key: TypeKey,
    /// The write's span.
    trace: Option<Trace>,
}

/// Renews the claim and hands answers to the reads that wait for them.
pub(super) struct Driver {
    streams: Arc<Streams>,
    stream: Stream,
    state: EndOnDrop,
    claim_length: Duration,
    claimed_until: watch::Sender<Instant>,
}

struct EndOnDrop(Arc<Mutex<State>>);

pub(super) struct Begun {
    pub session: Session,
    pub driver: Driver,
    pub cause: Cause,
    pub stage: Stage,
    pub trace: Option<Trace>,
}

/// Claims a primary; `None` if it is no longer due.
pub(super) async fn begin(
    streams: Arc<Streams>,
    key: &RunKey,
    revision: &Revision,
) -> Result<Option<Begun>, Status> {
    let sent_at = Instant::now();
    let answer = streams.begin(run_request::Begin {
        key: Some(key.into()),
        revision: revision.name.to_string(),
        build: revision.build.to_string(),
        forecasts: true,
    });
    let silent = |_| Status::deadline_exceeded("the indexer does not answer");
    let (answer, stream) = timeout(BEGIN_PATIENCE, answer).await.map_err(silent)??;
    let Response::Started(claim) = answer else {
        streams.keep(stream);
        return Ok(None);
    };
    let stage = Stage::try_from(claim.stage()).map_err(|e| Status::internal(e.to_string()))?;
    let claim_length = Duration::from_millis(claim.claim_millis);
    let (renewed, claimed_until) = watch::channel(sent_at + claim_length);
    let shared = Arc::new(Mutex::new(State {
        requests: Some(stream.requests.clone()),
        forecasts: Forecasts::new(claim.forecasts, Instant::now()),
        ..State::default()
    }));
    Ok(Some(Begun {
        session: Session {
            state: shared.clone(),
            claimed_until,
        },
        driver: Driver {
            streams,
            stream,
            state: EndOnDrop(shared),
            claim_length,
            claimed_until: renewed,
        },
        cause: claim.cause.unwrap_or_default().into(),
        stage,
        trace: claim.trace.and_then(v1::Trace::checked),
    }))
}

impl State {
    fn send(&self, request: Request) {
        if let Some(requests) = &self.requests {
            requests.send(request);
        }
    }
}

impl Session {
    pub async fn read(&self, type_key: &TypeKey, query: &Query) -> Result<Reply, Error> {
        let answer = {
            let mut state = self.state.lock();
            if state.requests.is_none() {
                return Err(Error::Ended);
            }
            if let Some((forecast, found)) = state.forecasts.take(type_key, query, Instant::now()) {
                state.send(Request::Took(run_request::Took { forecast }));
                return Ok(found);
            }
            state.last_id += 1;
            let (id, parts, (reply, answer)) = (state.last_id, Vec::new(), oneshot::channel());
            state.reads.insert(id, PendingRead { parts, reply });
            state.send(Request::Read(run_request::Read {
                id,
                type_key: Some(type_key.into()),
                query: Some(query.into()),
            }));
            answer
        };
        answer.await.map_err(|_| Error::Ended)?
    }

    pub fn observed<'a>(&self, id: u64, found: impl Iterator<Item = &'a Object>) {
        for (objects, more) in in_parts(found.map(|object| (&bounded(object.clone())).into())) {
            let observed = run_request::Observed { id, objects, more };
            self.state.lock().send(Request::Observed(observed));
        }
    }

    /// Waits until the claim is known to hold. A renewal that comes late still proves that nobody
    /// took the primary over, since it is a compare-and-set.
    pub async fn until_claimed(&self) -> Result<(), Error> {
        let mut claimed_until = self.claimed_until.clone();
        let holds = claimed_until.wait_for(|until| Instant::now() < *until);
        holds.await.map(drop).map_err(|_| Error::Ended)
    }

    pub async fn permit(&self, of: &TypeKey, trace: Option<Trace>) -> Result<Permit<'_>, Error> {
        self.until_claimed().await?;
        let mut state = self.state.lock();
        if state.requests.is_none() {
            return Err(Error::Ended);
        }
        state.forecasts = Forecasts::default();
        state.open_permits.push(of.clone());
        Ok(Permit {
            session: self,
            type_key: of.clone(),
            trace,
        })
    }

    /// No read or write starts after this, even from a task that the operator left behind.
    pub(super) fn end(&self, outcome: Outcome, requeue_after: Option<Duration>) {
        let mut state = self.state.lock();
        let ending = Ending {
            outcome,
            requeue_after,
            unknown_write: !state.open_permits.is_empty(),
            unknown_types: state.open_permits.clone(),
        };
        state.send(Request::End((&ending).into()));
        state.requests = None;
    }
}

impl Permit<'_> {
    /// Says that the API server gave a definite answer, and what the index should know of it.
    pub fn settle(self, write: Option<Write>, outdates_read: bool) {
        let mut state = self.session.state.lock();
        if let Some(mut write) = write {
            if let Write::Created(object) | Write::Updated { object, .. } = &mut write {
                *object = bounded(std::mem::take(object));
            }
            state.send(Request::Wrote(run_request::Wrote {
                type_key: Some((&self.type_key).into()),
                write: Some((&write).into()),
                outdates_read,
                trace: self.trace.map(Into::into),
            }));
        }
        if let Some(place) = state
            .open_permits
            .iter()
            .position(|it| *it == self.type_key)
        {
            state.open_permits.swap_remove(place);
        }
    }
}

fn bounded(object: Object) -> Object {
    if v1::Object::from(&object).encoded_len() > MAX_OBJECT_BYTES {
        object.into_opaque()
    } else {
        object
    }
}

impl Driver {
    /// Returns once the receipt is stored.
    pub async fn drive(mut self) -> Result<(), Status> {
        let period = self.claim_length / RENEWALS_PER_CLAIM;
        let mut renew_at = Instant::now() + period;
        let mut renewals_sent = VecDeque::new();
        loop {
            let response = tokio::select! {
                response = self.stream.receive() => response?,
                () = tokio::time::sleep_until(renew_at) => {
                    renewals_sent.push_back(Instant::now());
                    renew_at = Instant::now() + period;
                    self.stream.requests.send(Request::Renew(run_request::Renew {}));
                    continue;
                }
            };
            match response {
                Response::Ended(_) => {
                    drop(self.state);
                    self.streams.keep(self.stream);
                    return Ok(());
                }
                Response::Renewed(_) => {
                    if let Some(sent_at) = renewals_sent.pop_front() {
                        self.claimed_until.send_replace(sent_at + self.claim_length);
                    }
                }
                Response::Found(found) => self.collect(found),
                Response::ReadLive(v1::run_response::ReadLive { id, namespaces }) => {
                    self.answer(id, |_| Ok(Reply::ReadLive { id, namespaces }));
                }
                Response::Refused(it) => self.answer(it.id, |_| Err(Error::Invalid(it.reason))),
                Response::Skipped(_) | Response::Started(_) => {}
            }
        }
    }

    fn collect(&self, found: v1::run_response::Found) {
        if let Some(read) = self.state.0.lock().reads.get_mut(&found.id) {
            read.parts.extend(found.objects.into_iter().map(Into::into));
        }
        if !found.more {
            let served = found.served;
            self.answer(found.id, |objects| Ok(Reply::Found { objects, served }));
        }
    }

    fn answer(&self, id: u64, reply: impl FnOnce(Vec<Object>) -> Result<Reply, Error>) {
        if let Some(read) = self.state.0.lock().reads.remove(&id) {
            // The reader may have given up.
            let _ = read.reply.send(reply(read.parts));
        }
    }
}

impl Drop for EndOnDrop {
    fn drop(&mut self) {
        let mut state = self.0.lock();
        state.requests = None;
        state.reads.clear();
    }
}
