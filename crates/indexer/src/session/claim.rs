//! Taking and keeping a claim, by compare-and-set.

use knockon_core::{Cause, Record, RunKey};
use knockon_index::RunRecorder;
use tonic::Status;

use super::io::Backend;
use crate::SharedIndex;

/// Claims a primary that was due when the index stood at `decided_at`. Returns the claim's sequence
/// number once the index has all that precedes it; `None` if someone else was faster, or a pause was.
pub(super) async fn acquire(
    backend: &impl Backend,
    shared: &SharedIndex,
    key: &RunKey,
    recorder: &RunRecorder,
    decided_at: u64,
) -> Result<Option<u64>, Status> {
    let record = Record::Claim(key.clone(), recorder.claim());
    let mut replaced = recorder.replaces();
    let mut stored = backend.publish(&record, replaced).await?;
    if stored.is_none() {
        // A record that the index has evaluated may have been lost, or not yet purged.
        replaced = backend.last_run(key).await?;
        if replaced <= decided_at {
            stored = backend.publish(&record, replaced).await?;
        }
    }
    // A lower number is of a new stream, of which this index knows nothing.
    let Some(sequence) = stored.filter(|sequence| *sequence > decided_at) else {
        return Ok(None);
    };
    let start = recorder.starts_at(sequence, replaced);
    let is_paused = shared.until(|index| (index.applied() >= start).then(|| index.is_paused(key)));
    if is_paused.await {
        release(backend, shared, key, recorder, sequence).await?;
        return Ok(None);
    }
    Ok(Some(sequence))
}

/// Nothing has run under the claim, so the receipt that it replaced still holds. If it replaced a
/// lapsed claim, it is left to lapse too: the next run must still allow for that one's writes.
pub(super) async fn release(
    backend: &impl Backend,
    shared: &SharedIndex,
    key: &RunKey,
    recorder: &RunRecorder,
    claim: u64,
) -> Result<(), Status> {
    if *recorder.cause() == Cause::Lapsed {
        return Ok(());
    }
    let record = match shared.index.lock().last_receipt(key) {
        Some(receipt) => Record::Receipt(key.clone(), receipt.clone()),
        None => Record::Released(key.clone()),
    };
    replace(backend, claim, &record).await.map(drop)
}

/// Stores a renewal or the receipt in place of the claim.
pub(super) async fn replace(
    backend: &impl Backend,
    claim: u64,
    by: &Record,
) -> Result<u64, Status> {
    let stored = backend.publish(by, claim).await?;
    stored.ok_or_else(|| Status::aborted("the claim was lost"))
}
