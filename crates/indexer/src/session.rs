//! The indexer's end of a run.
//!
//! Any error ends the session with no receipt. The claim then lapses, and the primary runs again.

use std::{collections::HashMap, sync::Arc, time::Duration};

use knockon_bus::Error as BusError;
use knockon_index::{Answer, Index, Ledger, LiveRead};
use knockon_model::{CLAIM_LENGTH, Object, Query, Receipt, Record, RunKey, TypeKey};
use knockon_proto::{
    in_parts,
    v1::{
        self, RunRequest, RunResponse,
        run_request::{self, Kind as Request},
        run_response::{self, Kind as Response},
    },
};
use knockon_service::describe;
use tokio::{
    sync::mpsc,
    time::{Instant, timeout},
};
use tonic::{Status, Streaming};

use crate::{
    Context, allowance::Allowance, callers::Caller, forecasts::Forecasts, lineage::Lineage,
    replica::Replica, roster,
};

/// How long one run waits in all for the index to catch up, before it reads live. Renewals queue
/// behind such a wait, so it is well short of a claim.
const CATCH_UP: Duration = Duration::from_secs(1);
/// A live replica renews far more often, and reads its answers.
const LONGEST_SILENCE: Duration = Duration::from_secs(30);
/// How long an old replica's slot is kept from the queue after taking what it may not run.
const STAND_ASIDE: Duration = Duration::from_millis(500);

type Responses = mpsc::Sender<Result<RunResponse, Status>>;

struct Session<'a> {
    context: &'a Context,
    replica: &'a Replica,
    caller: &'a Caller,
    allowance: Allowance,
    responses: &'a Responses,
    key: RunKey,
    ledger: Ledger,
    forecasts: Forecasts,
    lineage: Option<Lineage>,
    /// The sequence number of the claim.
    claim: u64,
    patience: Duration,
    live_reads: HashMap<u64, (LiveRead, Vec<Object>)>,
}

/// Serves one run after another, until the replica leaves or the indexer stops.
pub(crate) async fn serve(
    context: &Context,
    replica: &Replica,
    caller: &Caller,
    mut requests: Streaming<RunRequest>,
    responses: &Responses,
) -> Result<(), Status> {
    let Request::Begin(first) = receive(&mut requests).await? else {
        return Err(Status::invalid_argument("a run starts with Begin"));
    };
    let (mut next, stopping) = (Some(first), context.service.stopping());
    while let Some(begin) = next {
        context.callers.confirm(caller).await?;
        run(context, replica, caller, begin, &mut requests, responses).await?;
        let begun = stopping.run_until_cancelled(next_begin(&mut requests));
        next = begun.await.flatten();
    }
    Ok(())
}

/// Passes over what a replica sent before it heard that its run was over.
async fn next_begin(requests: &mut Streaming<RunRequest>) -> Option<run_request::Begin> {
    loop {
        if let Request::Begin(begin) = receive(requests).await.ok()? {
            return Some(begin);
        }
    }
}

async fn run(
    context: &Context,
    replica: &Replica,
    caller: &Caller,
    begin: run_request::Begin,
    requests: &mut Streaming<RunRequest>,
    responses: &Responses,
) -> Result<(), Status> {
    let key = RunKey::from(begin.key.unwrap_or_default());
    let revision = roster::revision(&begin.revision, &begin.build)?;
    let (admitted, judged_at, misdelivered) = {
        let (mut index, now) = (replica.index.lock(), context.clock.now());
        caller.speak_for(&key.operator, &index)?;
        index.expire(now);
        let admitted = index.admit(&key, &revision, now);
        let misdelivered = admitted.is_none() && index.is_misdelivered(&key, &revision, now);
        (admitted, index.applied(), misdelivered)
    };
    if misdelivered {
        // If this offer is lost, the index repeats its own.
        let _ = context.work.offer(&caller.account, &key).await;
        tokio::time::sleep(STAND_ASIDE).await;
    }
    let claimed = claim(context, replica, &key, admitted, judged_at).await;
    let Some((mut ledger, claim)) = claimed.map_err(|error| bus_status(&error))? else {
        return send(responses, Response::Skipped(run_response::Skipped {})).await;
    };
    let (forecasts, offered) = Forecasts::offer(if begin.forecasts {
        let index = replica.index.lock();
        caller.speak_for(&key.operator, &index)?;
        ledger.forecasts(&index)
    } else {
        Vec::new()
    });
    let now = context.clock.now();
    context
        .meters
        .claimed(&key.operator, ledger.due_since(), now);
    let follows_lapse = *ledger.cause() == knockon_model::Cause::Lapsed;
    context.meters.lapses.inc_by(follows_lapse.into());
    let lineage = Lineage::of(replica, &ledger);
    let trace = lineage
        .as_ref()
        .and_then(|it| it.record(&key, &ledger, now));
    ledger.set_trace(trace);
    let started = run_response::Started {
        forecasts: offered,
        cause: Some(ledger.cause().into()),
        stage: v1::Stage::from(ledger.stage()).into(),
        claim_millis: CLAIM_LENGTH.as_secs() * 1000,
        trace: trace.map(Into::into),
    };
    send(responses, Response::Started(started)).await?;
    let mut session = Session {
        context,
        replica,
        caller,
        allowance: Allowance::default(),
        responses,
        key,
        ledger,
        forecasts,
        lineage,
        claim,
        patience: CATCH_UP,
        live_reads: HashMap::new(),
    };
    loop {
        let request = receive(requests).await?;
        session.allowance.receive(request.encoded_len())?;
        match request {
            Request::Begin(_) => return Err(Status::invalid_argument("a run has one Begin")),
            Request::Read(read) => session.read(read).await?,
            Request::Took(took) => session.ledger.take(session.forecasts.take(took.forecast)?),
            Request::Observed(observed) => session.observe(observed)?,
            Request::Wrote(wrote) => session.wrote(wrote).await?,
            Request::Renew(_) => session.renew().await?,
            Request::End(end) => return session.end(end).await,
        }
    }
}

/// Claims the primary if it is due, and returns once the index has all that precedes the claim.
async fn claim(
    context: &Context,
    replica: &Replica,
    key: &RunKey,
    admitted: Option<Ledger>,
    judged_at: u64,
) -> Result<Option<(Ledger, u64)>, BusError> {
    let Some(ledger) = admitted else {
        return Ok(None);
    };
    let record = Record::Claim(key.clone(), ledger.claim());
    let mut replaced = ledger.replaces();
    let mut published = context.bus.publish(&record, replaced).await;
    if let Err(BusError::Refused(_)) = published {
        // Either someone was faster, or a record that the index had judged was lost or not yet purged.
        replaced = context.bus.last_run(key).await?;
        if replaced <= judged_at {
            published = context.bus.publish(&record, replaced).await;
        }
    }
    let sequence = match published {
        Err(BusError::Refused(_)) => return Ok(None),
        // It went to a new stream, of which this index knows nothing.
        Ok(sequence) if sequence <= judged_at => return Ok(None),
        other => other?,
    };
    let start = ledger.starts_at(sequence, replaced);
    replica
        .until(|index| (index.applied() >= start).then_some(()))
        .await;
    Ok(Some((ledger, sequence)))
}

impl Session<'_> {
    async fn read(&mut self, read: run_request::Read) -> Result<(), Status> {
        let id = read.id;
        let type_key = TypeKey::from(read.type_key.unwrap_or_default());
        let query = Query::try_from(read.query.unwrap_or_default());
        let answer = match (self.allowance.ask(), query) {
            (Ok(()), Ok(query)) => self.answer(&type_key, &Arc::new(query)).await?,
            (Ok(()), Err(malformed)) => Answer::Refused(malformed.to_string()),
            (Err(limit), _) => Answer::Refused(limit),
        };
        match answer {
            Answer::Found { objects, served } => {
                for (objects, more) in in_parts(objects.iter().map(encode)) {
                    let found = run_response::Found {
                        id,
                        objects,
                        more,
                        served,
                    };
                    send(self.responses, Response::Found(found)).await?;
                }
                Ok(())
            }
            Answer::Behind(live) | Answer::Live(live) => {
                let namespaces = live.namespaces();
                self.live_reads.insert(id, (live, Vec::new()));
                send(
                    self.responses,
                    Response::ReadLive(run_response::ReadLive { id, namespaces }),
                )
                .await
            }
            Answer::Refused(reason) => {
                send(
                    self.responses,
                    Response::Refused(run_response::Refused { id, reason }),
                )
                .await
            }
        }
    }

    async fn answer(&mut self, type_key: &TypeKey, query: &Arc<Query>) -> Result<Answer, Status> {
        let started = Instant::now();
        let mut read = |index: &Index| {
            self.caller.speak_for(&self.key.operator, index)?;
            Ok(self.ledger.read(index, type_key, query))
        };
        let caught_up = self.replica.until(|index| match read(index) {
            Ok(Answer::Behind(_)) => None,
            answer => Some(answer),
        });
        let answer = timeout(self.patience, caught_up).await;
        self.patience = self.patience.saturating_sub(started.elapsed());
        answer.unwrap_or_else(|_| read(&self.replica.index.lock()))
    }

    fn observe(&mut self, observed: run_request::Observed) -> Result<(), Status> {
        let unasked = || Status::invalid_argument("Observed answers no ReadLive");
        let (read, mut objects) = self.live_reads.remove(&observed.id).ok_or_else(unasked)?;
        objects.extend(observed.objects.into_iter().map(Object::from));
        if observed.more {
            self.live_reads.insert(observed.id, (read, objects));
        } else {
            self.ledger.observe(read, objects);
        }
        Ok(())
    }

    async fn wrote(&mut self, wrote: run_request::Wrote) -> Result<(), Status> {
        self.forecasts = Forecasts::default();
        let reported = wrote
            .write
            .ok_or_else(|| Status::invalid_argument("Wrote names no write"))?;
        let type_key = wrote.type_key.unwrap_or_default().into();
        let span = wrote.trace.and_then(v1::Trace::checked);
        let record = if wrote.outdates_read {
            Ledger::write_over_read
        } else {
            Ledger::write
        };
        record(
            &mut self.ledger,
            &self.replica.index.lock(),
            &type_key,
            reported.into(),
            span,
        );
        // A run that the write wakes, on whichever indexer, can then continue the trace.
        if span.is_some() {
            self.repeat_claim().await?;
        }
        Ok(())
    }

    async fn renew(&mut self) -> Result<(), Status> {
        self.repeat_claim().await?;
        send(self.responses, Response::Renewed(run_response::Renewed {})).await
    }

    async fn repeat_claim(&mut self) -> Result<(), Status> {
        let record = Record::Claim(self.key.clone(), self.ledger.claim());
        let renewed = self.context.bus.publish(&record, self.claim).await;
        self.claim = renewed.map_err(|error| bus_status(&error))?;
        Ok(())
    }

    async fn end(self, end: run_request::End) -> Result<(), Status> {
        let Context { bus, clock, .. } = self.context;
        let fits =
            |receipt: &Receipt| bus.fits(&Record::Receipt(self.key.clone(), receipt.clone()));
        let receipt = self
            .ledger
            .close(&self.replica.index.lock(), end.into(), clock.now(), fits);
        let span = self
            .lineage
            .and_then(|it| it.closing(self.replica, &self.key, &receipt));
        let stored = bus
            .publish(&Record::Receipt(self.key, receipt), self.claim)
            .await;
        drop(span);
        stored.map_err(|error| bus_status(&error))?;
        send(self.responses, Response::Ended(run_response::Ended {})).await
    }
}

fn encode(object: &Arc<Object>) -> v1::Object {
    (&**object).into()
}

async fn receive(requests: &mut Streaming<RunRequest>) -> Result<Request, Status> {
    let request = timeout(LONGEST_SILENCE, requests.message()).await;
    let request = request.map_err(|_| Status::deadline_exceeded("the claim was not renewed"))??;
    let request = request.ok_or_else(|| Status::aborted("the stream closed before End"))?;
    (request.kind).ok_or_else(|| Status::unimplemented("this indexer does not know that request"))
}

async fn send(responses: &Responses, kind: Response) -> Result<(), Status> {
    let response = Ok(RunResponse { kind: Some(kind) });
    let sent = responses.send_timeout(response, LONGEST_SILENCE).await;
    sent.map_err(|_| Status::cancelled("the replica is not listening"))
}

fn bus_status(error: &BusError) -> Status {
    match error {
        BusError::Refused(_) => Status::aborted("the claim was lost"),
        other => Status::unavailable(describe(other)),
    }
}
