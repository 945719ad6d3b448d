//! The indexer's end of a run: claim the primary, answer and record, store the receipt.
//!
//! All I/O is behind two traits, so the same code runs over gRPC and NATS, in the simulation and on
//! a paused clock. Any error ends the run with no receipt. The claim then lapses, and the primary
//! runs again.

mod claim;
mod io;
mod limits;
mod pipe;
mod prefetches;
mod running;
mod spans;
#[cfg(test)]
mod tests;

use std::time::Duration;

use knockon_core::{CLAIM_LENGTH, Record, Revision, RunKey, Trigger};
use knockon_proto::v1::{
    self,
    run_request::Begin,
    run_response::{self, Kind as Response},
};
use tonic::Status;

pub use self::{
    io::{Backend, Peer},
    pipe::pipe,
};
use self::{prefetches::Prefetches, running::Running, spans::Causes};
use crate::{Clock, SharedIndex};

const MAX_NAME_BYTES: usize = 1024;
const MAX_REVISION_BYTES: usize = 1024;
/// A replica that took a wake-up meant for another revision waits this long, so that it does not
/// take the same one again at once.
const MISDELIVERY_PAUSE: Duration = Duration::from_millis(500);

/// The revision that a replica states.
pub(crate) fn stated_revision(name: &str, build: &str) -> Result<Revision, Status> {
    if name.len().max(build.len()) > MAX_REVISION_BYTES {
        let limit = format!("a revision or a build may have at most {MAX_REVISION_BYTES} bytes");
        return Err(Status::invalid_argument(limit));
    }
    let (name, build) = (name.into(), build.into());
    Ok(Revision { name, build })
}

/// Has a primary run once more, beginning after this call. Returns once the trigger is stored, with
/// whether this index knows the primary. It is stored either way, as another index may be ahead.
pub async fn trigger(
    backend: &impl Backend,
    shared: &SharedIndex,
    key: RunKey,
    trigger: Trigger,
) -> Result<bool, Status> {
    if key.primary.namespace.len() + key.primary.name.len() > MAX_NAME_BYTES {
        let limit = format!("a primary's name may have at most {MAX_NAME_BYTES} bytes");
        return Err(Status::invalid_argument(limit));
    }
    let found = {
        let index = shared.index.lock();
        backend.authorize(&key.operator, &index)?;
        index.has_primary(&key)
    };
    let found = found.ok_or_else(|| {
        Status::unavailable("the index is not up to date on the operator's primaries")
    })?;
    backend.overwrite(&Record::Trigger(key, trigger)).await?;
    Ok(found)
}

/// Serves the run that `begin` asks for, until it is skipped or its receipt is stored.
pub async fn serve(
    backend: &impl Backend,
    shared: &SharedIndex,
    clock: Clock,
    peer: &mut impl Peer,
    begin: Begin,
) -> Result<(), Status> {
    let key = RunKey::from(begin.key.unwrap_or_default());
    let revision = stated_revision(&begin.revision, &begin.build)?;
    let (admitted, decided_at, misdelivered) = {
        let (mut index, now) = (shared.index.lock(), clock.now());
        backend.authorize(&key.operator, &index)?;
        index.expire(now);
        let mut admitted = index.admit(&key, &revision, now);
        if let Some(recorder) = admitted.as_mut().filter(|_| begin.gate) {
            recorder.open_gate(&index);
        }
        let misdelivered = admitted.is_none() && index.is_misdelivered(&key, &revision, now);
        (admitted, index.applied(), misdelivered)
    };
    if misdelivered {
        backend.offer(&key).await;
        tokio::time::sleep(MISDELIVERY_PAUSE).await;
    }
    let claimed = match &admitted {
        Some(recorder) => claim::acquire(backend, shared, &key, recorder, decided_at).await?,
        None => None,
    };
    let Some((mut recorder, claim)) = admitted.zip(claimed) else {
        return peer.send(Response::Skipped(run_response::Skipped {})).await;
    };

    let (prefetches, body_types) = {
        let index = shared.index.lock();
        backend.authorize(&key.operator, &index)?;
        let prefetches = begin.prefetch.then(|| recorder.prefetches(&index));
        let body_types = recorder.body_types(&index).into_iter().map(Into::into);
        (prefetches.unwrap_or_default(), body_types.collect())
    };
    let (prefetches, offered) = Prefetches::offer(prefetches);
    let now = clock.now();
    backend.claimed(&key, &recorder, now);
    let causes = Causes::of(shared, &recorder);
    let trace = causes
        .as_ref()
        .and_then(|it| it.record(&key, &recorder, now));
    recorder.set_trace(trace);
    let started = run_response::Started {
        prefetches: offered,
        body_types,
        gate: recorder.gate().map(|gate| run_response::Gate {
            unseen: gate.unseen,
            changed: gate.changed,
            previous: gate.previous.as_deref().map(Into::into),
            never_reconciled: gate.never_reconciled(),
        }),
        cause: Some(recorder.cause().into()),
        stage: v1::Stage::from(recorder.stage()).into(),
        claim_millis: CLAIM_LENGTH.as_secs() * 1000,
        trace: trace.map(Into::into),
    };
    peer.send(Response::Started(started)).await?;
    let running = Running::new(backend, shared, key, recorder, claim, prefetches);
    running.serve(peer, clock, causes).await
}
