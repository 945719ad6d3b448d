//! Conversions for `state.proto`.

use std::{sync::Arc, time::Duration};

use knockon_core::{
    Barrier, Checkpoint, Claim, Coverage, Delta, Denial, Digest, Effect, Heartbeat, Object,
    ObjectKey, Progress, Read, Receipt, Record, Revision, RunCounters, RunKey, Summary, SyncState,
    Time, Trigger, TypeKey, Version, compress_fast, decompress, shared,
};
use prost::Message;

use crate::{
    Malformed, boxed, or_empty,
    v1::{self, barrier, checkpoint, delta, record::Kind},
};

impl From<&Record> for v1::Record {
    fn from(record: &Record) -> Self {
        let kind = match record {
            Record::Delta(type_key, delta) => Kind::Delta(v1::Delta {
                type_key: Some(type_key.into()),
                state: Some(match &delta.object {
                    Some(object) => delta::State::Object((&**object).into()),
                    None => delta::State::Gone((&delta.name).into()),
                }),
                progress: delta.progress.as_ref().map(Into::into),
                origin: delta.origin.as_ref().map(Into::into),
            }),
            Record::Checkpoint(type_key, it) => Kind::Checkpoint(encode_checkpoint(type_key, it)),
            Record::Heartbeat(it) => Kind::Heartbeat(encode_heartbeat(it)),
            Record::Claim(key, claim) => Kind::Claim(v1::Claim {
                key: Some(key.into()),
                uid: claim.uid.with_text(str::to_owned),
                revision: claim.revision.name.as_ref().into(),
                build: claim.revision.build.as_ref().into(),
                counters: Some(claim.counters.into()),
                writes: claim.writes.iter().map(Into::into).collect(),
                released: false,
            }),
            Record::Released(key) => Kind::Claim(v1::Claim {
                key: Some(key.into()),
                released: true,
                ..v1::Claim::default()
            }),
            Record::Receipt(key, receipt) => Kind::Receipt(encode_receipt(key, receipt)),
            Record::Trigger(key, trigger) => Kind::Trigger(v1::Trigger {
                key: Some(key.into()),
                user: trigger.by.clone(),
                reason: trigger.reason.clone(),
            }),
        };
        Self { kind: Some(kind) }
    }
}

impl TryFrom<v1::Record> for Record {
    type Error = Malformed;

    fn try_from(record: v1::Record) -> Result<Self, Malformed> {
        match record.kind.ok_or(Malformed::Unknown("record"))? {
            Kind::Delta(delta) => decode_delta(delta),
            Kind::Checkpoint(checkpoint) => decode_checkpoint(checkpoint),
            Kind::Heartbeat(heartbeat) => Ok(Self::Heartbeat(decode_heartbeat(heartbeat))),
            Kind::Claim(claim) if claim.released => Ok(Self::Released(or_empty(claim.key))),
            Kind::Claim(claim) => {
                let (uid, counters) = (claim.uid.into(), or_empty(claim.counters));
                let writes = claim.writes.into_iter().map(Into::into).collect();
                Ok(Self::Claim(
                    or_empty(claim.key),
                    Claim {
                        uid,
                        revision: revision(&claim.revision, &claim.build),
                        counters,
                        writes,
                    },
                ))
            }
            Kind::Trigger(v1::Trigger { key, user, reason }) => {
                Ok(Self::Trigger(or_empty(key), Trigger { by: user, reason }))
            }
            Kind::Receipt(receipt) => decode_receipt(receipt),
            Kind::PackedReceipt(packed) => {
                let plain = decompress(&packed).map_err(|_| Malformed::Damaged)?;
                decode_receipt(v1::Receipt::decode(&*plain).map_err(|_| Malformed::Damaged)?)
            }
        }
    }
}

impl v1::Record {
    /// The same record in the form to store, which is never larger.
    #[must_use]
    pub fn packed(self) -> Self {
        if let Some(Kind::Receipt(receipt)) = &self.kind
            && let plain = receipt.encode_to_vec()
            && let Ok(packed) = compress_fast(&plain)
            && packed.len() < plain.len()
        {
            let kind = Some(Kind::PackedReceipt(packed.into()));
            return Self { kind };
        }
        self
    }
}

fn encode_heartbeat(heartbeat: &Heartbeat) -> v1::Heartbeat {
    let repeat = |(type_key, sequence): &(TypeKey, u64)| v1::heartbeat::Repeat {
        type_key: Some(type_key.into()),
        sequence: *sequence,
    };
    v1::Heartbeat {
        owner: heartbeat.owner.clone(),
        checkpoints: heartbeat.checkpoints.iter().map(repeat).collect(),
        rights_stand_for_millis: heartbeat
            .rights_stand_for
            .as_millis()
            .try_into()
            .unwrap_or(u32::MAX),
    }
}

fn decode_heartbeat(wire: v1::Heartbeat) -> Heartbeat {
    let checkpoints = wire.checkpoints.into_iter();
    Heartbeat {
        owner: wire.owner,
        checkpoints: checkpoints
            .map(|it| (or_empty(it.type_key), it.sequence))
            .collect(),
        rights_stand_for: Duration::from_millis(wire.rights_stand_for_millis.into()),
    }
}

fn revision(name: &str, build: &str) -> Revision {
    let (name, build) = (shared(name), shared(build));
    Revision { name, build }
}

fn decode_delta(wire: v1::Delta) -> Result<Record, Malformed> {
    let (name, object) = match wire.state.ok_or(Malformed::Unknown("object"))? {
        delta::State::Object(object) => {
            let object = Object::from(object);
            (object.name.clone(), Some(Arc::new(object)))
        }
        delta::State::Gone(name) => (name.into(), None),
    };
    let delta = Delta {
        name,
        object,
        progress: wire.progress.map(Into::into),
        origin: wire.origin.map(Into::into),
    };
    Ok(Record::Delta(or_empty(wire.type_key), delta))
}

fn encode_checkpoint(type_key: &TypeKey, checkpoint: &Checkpoint) -> v1::Checkpoint {
    let state = match checkpoint.state {
        SyncState::Listing => checkpoint::State::Listing,
        SyncState::Synced => checkpoint::State::Synced,
        SyncState::NotServed => checkpoint::State::NotServed,
        SyncState::Forbidden => checkpoint::State::Forbidden,
        SyncState::Failing => checkpoint::State::Failing,
        SyncState::Retired => checkpoint::State::Retired,
    };
    let coverage = |coverage: &Coverage| checkpoint::Coverage {
        uid: coverage.uid.as_ref().into(),
        generation: coverage.generation,
    };
    let denial = |denial: &Denial| checkpoint::Denial {
        declaration: Some(coverage(&denial.declaration)),
        reason: denial.reason.clone(),
    };
    v1::Checkpoint {
        type_key: Some(type_key.into()),
        state: state.into(),
        message: checkpoint.message.clone(),
        progress: Some((&checkpoint.progress).into()),
        epoch: checkpoint.epoch,
        covers: checkpoint.covers.iter().map(coverage).collect(),
        denials: checkpoint.denials.iter().map(denial).collect(),
        plan: checkpoint.plan.0,
        sensitive: checkpoint.sensitive,
        owner: checkpoint.owner.clone(),
    }
}

fn decode_checkpoint(wire: v1::Checkpoint) -> Result<Record, Malformed> {
    let coverage = |coverage: checkpoint::Coverage| Coverage {
        uid: coverage.uid.into(),
        generation: coverage.generation,
    };
    let denial = |denial: checkpoint::Denial| Denial {
        declaration: coverage(denial.declaration.unwrap_or_default()),
        reason: denial.reason,
    };
    let checkpoint = Checkpoint {
        state: match wire.state() {
            checkpoint::State::Unspecified => return Err(Malformed::Unknown("state")),
            checkpoint::State::Listing => SyncState::Listing,
            checkpoint::State::Synced => SyncState::Synced,
            checkpoint::State::NotServed => SyncState::NotServed,
            checkpoint::State::Forbidden => SyncState::Forbidden,
            checkpoint::State::Failing => SyncState::Failing,
            checkpoint::State::Retired => SyncState::Retired,
        },
        message: wire.message,
        progress: or_empty(wire.progress),
        epoch: wire.epoch,
        covers: wire.covers.into_iter().map(coverage).collect(),
        denials: wire.denials.into_iter().map(denial).collect(),
        plan: Digest(wire.plan),
        sensitive: wire.sensitive,
        owner: wire.owner,
    };
    Ok(Record::Checkpoint(or_empty(wire.type_key), checkpoint))
}

/// A receipt as it is before it is packed.
pub fn encode_receipt(key: &RunKey, receipt: &Receipt) -> v1::Receipt {
    let read = |read: &Read| v1::receipt::Read {
        type_key: Some((&read.type_key).into()),
        query: Some((&read.query).into()),
        digest: read.digest.0,
    };
    v1::Receipt {
        key: Some(key.into()),
        uid: receipt.uid.with_text(str::to_owned),
        stage: v1::Stage::from(receipt.stage).into(),
        revision: receipt.revision.name.as_ref().into(),
        build: receipt.revision.build.as_ref().into(),
        cause: Some((&receipt.cause).into()),
        outcome: Some((&receipt.outcome).into()),
        reads: receipt.reads.iter().map(read).collect(),
        barriers: receipt.barriers.iter().map(Into::into).collect(),
        started_at: receipt.started_at.0,
        ended_at: receipt.ended_at.0,
        timer: receipt.timer.map(|timer| timer.0),
        no_retry: receipt.no_retry,
        passed: receipt.passed,
        trigger_seen: receipt.trigger_seen,
        triggered_by: receipt.triggered_by.clone(),
        read_live: receipt.read_live,
        live_types: receipt.live_types.iter().map(Into::into).collect(),
        counters: Some(receipt.counters.into()),
        change: receipt.change.as_deref().map(Into::into),
        trace: receipt.trace.map(Into::into),
        writes: receipt.writes.iter().map(Into::into).collect(),
    }
}

fn decode_receipt(wire: v1::Receipt) -> Result<Record, Malformed> {
    let read = |read: v1::receipt::Read| {
        Ok::<_, Malformed>(Read {
            type_key: or_empty(read.type_key),
            query: read.query.unwrap_or_default().try_into()?,
            digest: Digest(read.digest),
        })
    };
    let stage = wire.stage().try_into()?;
    let reads = wire.reads.into_iter().map(read);
    let barriers = wire.barriers.into_iter().map(Barrier::try_from);
    let receipt = Receipt {
        stage,
        uid: wire.uid.into(),
        revision: revision(&wire.revision, &wire.build),
        cause: or_empty(wire.cause),
        outcome: or_empty(wire.outcome),
        reads: boxed(reads.collect::<Result<_, _>>()?),
        barriers: boxed(barriers.collect::<Result<_, _>>()?),
        started_at: Time(wire.started_at),
        ended_at: Time(wire.ended_at),
        timer: wire.timer.map(Time),
        no_retry: wire.no_retry,
        passed: wire.passed,
        trigger_seen: wire.trigger_seen,
        triggered_by: wire.triggered_by,
        read_live: wire.read_live,
        live_types: wire.live_types.into_iter().map(Into::into).collect(),
        counters: or_empty(wire.counters),
        change: wire.change.map(|change| Box::new(change.into())),
        trace: wire.trace.and_then(v1::Trace::checked),
        writes: boxed(wire.writes.into_iter().map(Into::into).collect()),
    };
    Ok(Record::Receipt(or_empty(wire.key), receipt))
}

impl From<&Progress> for v1::Progress {
    fn from(progress: &Progress) -> Self {
        Self {
            resource_version: (&progress.version).into(),
            count: progress.summary.count,
            digest: progress.summary.digest.0,
        }
    }
}

impl From<v1::Progress> for Progress {
    fn from(progress: v1::Progress) -> Self {
        Self {
            version: Version::from(progress.resource_version),
            summary: Summary {
                count: progress.count,
                digest: Digest(progress.digest),
            },
        }
    }
}

impl From<&Barrier> for v1::Barrier {
    fn from(barrier: &Barrier) -> Self {
        let effect = match barrier.effect {
            Effect::Written => barrier::Effect::Written,
            Effect::Observed => barrier::Effect::Observed,
            Effect::Superseded => barrier::Effect::Superseded,
            Effect::Conflicted => barrier::Effect::Conflicted,
            Effect::Floor => barrier::Effect::Floor,
        };
        Self {
            type_key: Some((&barrier.key.type_key).into()),
            name: Some((&barrier.key.name).into()),
            resource_version: (&barrier.version).into(),
            effect: effect.into(),
            epoch: barrier.epoch,
        }
    }
}

impl TryFrom<v1::Barrier> for Barrier {
    type Error = Malformed;

    fn try_from(wire: v1::Barrier) -> Result<Self, Malformed> {
        Ok(Self {
            effect: match wire.effect() {
                barrier::Effect::Unspecified => return Err(Malformed::Unknown("effect")),
                barrier::Effect::Written => Effect::Written,
                barrier::Effect::Observed => Effect::Observed,
                barrier::Effect::Superseded => Effect::Superseded,
                barrier::Effect::Conflicted => Effect::Conflicted,
                barrier::Effect::Floor => Effect::Floor,
            },
            key: ObjectKey {
                type_key: or_empty(wire.type_key),
                name: or_empty(wire.name),
            },
            version: Version::from(wire.resource_version),
            epoch: wire.epoch,
        })
    }
}

impl From<RunCounters> for v1::RunCounters {
    fn from(counters: RunCounters) -> Self {
        Self {
            failures: counters.failures,
            by_other_revision: counters.by_other_revision,
            streak: counters.streak,
            terminating_since: counters.terminating_since.map(|since| since.0),
            unknown_writes: counters.unknown_writes,
            rested_at: counters.rested_at.0,
            has_reconciled: counters.has_reconciled,
        }
    }
}

impl From<v1::RunCounters> for RunCounters {
    fn from(counters: v1::RunCounters) -> Self {
        Self {
            failures: counters.failures,
            by_other_revision: counters.by_other_revision,
            streak: counters.streak,
            terminating_since: counters.terminating_since.map(Time),
            unknown_writes: counters.unknown_writes,
            rested_at: Time(counters.rested_at),
            has_reconciled: counters.has_reconciled,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stored_claim_with_no_revision_and_a_count_of_old_runs_opens() {
        let stored: &[u8] = b"\x1a\x0b\x12\x01u\x1a\x06\x08\x02\x10\x03\x18\x07";
        let record = Record::try_from(v1::Record::decode(stored).unwrap());
        let claim = Claim {
            uid: "u".into(),
            revision: Revision::default(),
            counters: RunCounters {
                failures: 2,
                by_other_revision: true,
                rested_at: Time(7),
                ..RunCounters::default()
            },
            writes: Vec::new(),
        };
        assert!(matches!(record, Ok(Record::Claim(_, read)) if read == claim));
    }
}
