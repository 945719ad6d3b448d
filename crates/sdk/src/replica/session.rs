//! The replica's end of one run's gRPC stream.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
    time::Duration,
};

use knockon_model::{Cause, Ending, Object, Outcome, Query, RunKey, Stage, Trace, TypeKey, Write};
use knockon_proto::{
    MAX_OBJECT_BYTES, in_parts,
    v1::{
        self, RunRequest, RunResponse,
        run_request::{self, Kind as Request},
        run_response::Kind as Response,
    },
};
use parking_lot::Mutex;
use prost::Message;
use tokio::{
    sync::{mpsc, oneshot, watch},
    time::{Instant, timeout},
};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::{Status, Streaming};

use super::{forecasts::Forecasts, indexers::Indexer};
use crate::Error;

const BEGIN_PATIENCE: Duration = Duration::from_secs(15);
const RENEWALS_PER_CLAIM: u32 = 4;

/// What a run's reads and writes talk to. It does nothing unless its [`Driver`] is driven.
pub(crate) struct Session {
    requests: mpsc::UnboundedSender<RunRequest>,
    state: Arc<Mutex<State>>,
    claimed_until: watch::Receiver<Instant>,
}

#[derive(Default)]
struct State {
    ended: bool,
    forecasts: Forecasts,
    last_id: u64,
    reads: HashMap<u64, PendingRead>,
    open_permits: usize,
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
    /// The write's span.
    trace: Option<Trace>,
}

/// Renews the claim and hands answers to the reads that wait for them.
pub(super) struct Driver {
    requests: mpsc::UnboundedSender<RunRequest>,
    responses: Streaming<RunResponse>,
    state: Arc<Mutex<State>>,
    claim_length: Duration,
    claimed_until: watch::Sender<Instant>,
}

pub(super) struct Begun {
    pub session: Session,
    pub driver: Driver,
    pub cause: Cause,
    pub stage: Stage,
    pub trace: Option<Trace>,
}

/// Claims a primary; `None` if it is no longer due.
pub(super) async fn begin(
    mut indexer: Indexer,
    key: &RunKey,
    revision: &str,
) -> Result<Option<Begun>, Status> {
    let (requests, outgoing) = mpsc::unbounded_channel();
    let (key, revision) = (Some(key.into()), revision.to_owned());
    let sent_at = Instant::now();
    send(
        &requests,
        Request::Begin(run_request::Begin {
            key,
            revision,
            forecasts: true,
        }),
    );
    let open = async {
        let responses = indexer.run(UnboundedReceiverStream::new(outgoing)).await;
        let mut responses = responses?.into_inner();
        Ok::<_, Status>((receive(&mut responses).await?, responses))
    };
    let silent = |_| Status::deadline_exceeded("the indexer does not answer");
    let (Response::Started(claim), responses) =
        timeout(BEGIN_PATIENCE, open).await.map_err(silent)??
    else {
        return Ok(None);
    };
    let stage = Stage::try_from(claim.stage()).map_err(|e| Status::internal(e.to_string()))?;
    let claim_length = Duration::from_millis(claim.claim_millis);
    let (renewed, claimed_until) = watch::channel(sent_at + claim_length);
    let shared = Arc::new(Mutex::new(State {
        forecasts: Forecasts::new(claim.forecasts, Instant::now()),
        ..State::default()
    }));
    Ok(Some(Begun {
        session: Session {
            requests: requests.clone(),
            state: shared.clone(),
            claimed_until,
        },
        driver: Driver {
            requests,
            responses,
            state: shared,
            claim_length,
            claimed_until: renewed,
        },
        cause: claim.cause.unwrap_or_default().into(),
        stage,
        trace: claim.trace.and_then(v1::Trace::checked),
    }))
}

/// A request that cannot be sent means a broken stream, which the driver reports.
fn send(requests: &mpsc::UnboundedSender<RunRequest>, kind: Request) {
    let _ = requests.send(RunRequest { kind: Some(kind) });
}

async fn receive(responses: &mut Streaming<RunResponse>) -> Result<Response, Status> {
    loop {
        match responses.message().await? {
            Some(RunResponse { kind: Some(kind) }) => return Ok(kind),
            // From a later release.
            Some(RunResponse { kind: None }) => {}
            None => return Err(Status::aborted("the indexer closed the stream")),
        }
    }
}

impl Session {
    pub async fn read(&self, type_key: &TypeKey, query: &Query) -> Result<Reply, Error> {
        let (reply, answer) = oneshot::channel();
        let id = {
            let mut state = self.state.lock();
            if state.ended {
                return Err(Error::Ended);
            }
            // Under the lock, so that the indexer hears of it before any write or the end.
            if let Some((forecast, found)) = state.forecasts.take(type_key, query, Instant::now()) {
                let took = run_request::Took { forecast };
                send(&self.requests, Request::Took(took));
                return Ok(found);
            }
            state.last_id += 1;
            let (id, parts) = (state.last_id, Vec::new());
            state.reads.insert(id, PendingRead { parts, reply });
            id
        };
        let (type_key, query) = (Some(type_key.into()), Some(query.into()));
        send(
            &self.requests,
            Request::Read(run_request::Read {
                id,
                type_key,
                query,
            }),
        );
        answer.await.map_err(|_| Error::Ended)?
    }

    pub fn observed<'a>(&self, id: u64, found: impl Iterator<Item = &'a Object>) {
        for (objects, more) in in_parts(found.map(|object| (&bounded(object.clone())).into())) {
            send(
                &self.requests,
                Request::Observed(run_request::Observed { id, objects, more }),
            );
        }
    }

    /// Waits until the claim is known to hold. A renewal that comes late still proves that nobody
    /// took the primary over, since it is a compare-and-set.
    pub async fn until_claimed(&self) -> Result<(), Error> {
        let mut claimed_until = self.claimed_until.clone();
        let holds = claimed_until.wait_for(|until| Instant::now() < *until);
        holds.await.map(drop).map_err(|_| Error::Ended)
    }

    pub async fn permit(&self, trace: Option<Trace>) -> Result<Permit<'_>, Error> {
        self.until_claimed().await?;
        let mut state = self.state.lock();
        if state.ended {
            return Err(Error::Ended);
        }
        state.forecasts = Forecasts::default();
        state.open_permits += 1;
        Ok(Permit {
            session: self,
            trace,
        })
    }

    /// No read or write starts after this, even from a task that the operator left behind.
    pub(super) fn end(&self, outcome: Outcome, requeue_after: Option<Duration>) {
        let mut state = self.state.lock();
        state.ended = true;
        let ending = Ending {
            outcome,
            requeue_after,
            unknown_write: state.open_permits > 0,
        };
        send(&self.requests, Request::End((&ending).into()));
    }
}

impl Permit<'_> {
    /// Says that the API server gave a definite answer, and what the index should know of it.
    pub fn settle(self, write: Option<(&TypeKey, Write)>) {
        if let Some((type_key, mut write)) = write {
            if let Write::Created(object) | Write::Updated { object, .. } = &mut write {
                *object = bounded(std::mem::take(object));
            }
            let (type_key, write) = (Some(type_key.into()), Some((&write).into()));
            send(
                &self.session.requests,
                Request::Wrote(run_request::Wrote {
                    type_key,
                    write,
                    trace: self.trace.map(Into::into),
                }),
            );
        }
        self.session.state.lock().open_permits -= 1;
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
                response = receive(&mut self.responses) => response?,
                () = tokio::time::sleep_until(renew_at) => {
                    renewals_sent.push_back(Instant::now());
                    renew_at = Instant::now() + period;
                    send(&self.requests, Request::Renew(run_request::Renew {}));
                    continue;
                }
            };
            match response {
                Response::Ended(_) => return Ok(()),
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
        if let Some(read) = self.state.lock().reads.get_mut(&found.id) {
            read.parts.extend(found.objects.into_iter().map(Into::into));
        }
        if !found.more {
            let served = found.served;
            self.answer(found.id, |objects| Ok(Reply::Found { objects, served }));
        }
    }

    fn answer(&self, id: u64, reply: impl FnOnce(Vec<Object>) -> Result<Reply, Error>) {
        if let Some(read) = self.state.lock().reads.remove(&id) {
            // The reader may have given up.
            let _ = read.reply.send(reply(read.parts));
        }
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        let mut state = self.state.lock();
        state.ended = true;
        state.reads.clear();
    }
}
