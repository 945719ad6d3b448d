//! Closing a recorder.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use knockon_core::{
    Barrier, Digest, Effect, Ending, Outcome, Query, Read, Receipt, RunCounters, Time, TypeKey,
};

use super::{RunRecorder, expected};
use crate::{Index, pacing::backoff, verdict::UNDECLARED};

impl RunRecorder {
    /// The run's receipt. If `fits` refuses it, it becomes coarser, which can only add runs.
    pub fn close(
        self,
        index: &Index,
        mut ending: Ending,
        now: Time,
        fits: impl Fn(&Receipt) -> bool,
    ) -> Receipt {
        if let Outcome::Conflicted(error) | Outcome::Failed(error) = &mut ending.outcome {
            error.truncate(error.floor_char_boundary(Outcome::MAX_ERROR_LENGTH));
        }
        let counters = self.counters_after(&ending);
        let (read_live, live_types) = self.lost_writes.after(&ending);
        let mut receipt = Receipt {
            timer: self.delay(&ending, counters).map(|delay| now + delay),
            triggered_by: None,
            read_live,
            live_types,
            reads: self.expected_reads(),
            barriers: self.lasting_barriers(index),
            change: self.provenance.change(index),
            trace: self.provenance.trace,
            writes: self.provenance.writes,
            uid: self.terms.uid,
            stage: self.terms.stage,
            revision: self.revision,
            cause: self.terms.cause,
            outcome: ending.outcome,
            started_at: self.started_at,
            ended_at: now,
            counters,
        };
        if fits(&receipt) {
            return receipt;
        }
        receipt.writes.clear();
        if !fits(&receipt) {
            collapse(&mut receipt, index, &self.key.operator);
        }
        if !fits(&receipt) {
            receipt.barriers.clear();
            receipt.live_types.clear();
            (receipt.read_live, receipt.timer) = (true, Some(now));
        }
        receipt
    }

    fn counters_after(&self, ending: &Ending) -> RunCounters {
        let before = self.terms.counters;
        let count = |again: bool, runs: u32| if again { runs.saturating_add(1) } else { 0 };
        RunCounters {
            failures: count(ending.outcome != Outcome::Succeeded, before.failures),
            unknown_writes: count(!ending.unknown_writes.is_empty(), before.unknown_writes),
            ..before
        }
    }

    fn delay(&self, ending: &Ending, counters: RunCounters) -> Option<Duration> {
        let retry = match ending.outcome {
            Outcome::Succeeded => {
                (counters.unknown_writes > 0).then(|| backoff(counters.unknown_writes))
            }
            // One conflict is ordinary: it only means that the run's view was a moment old.
            Outcome::Conflicted(_) => Some(backoff(counters.failures.saturating_sub(1))),
            Outcome::Failed(_) => Some(backoff(counters.failures)),
        };
        let at_once = self.diverged.then_some(Duration::ZERO);
        [retry, at_once, ending.requeue_after]
            .into_iter()
            .flatten()
            .min()
    }

    fn expected_reads(&self) -> Vec<Read> {
        let mut reads = Vec::new();
        for (type_key, results) in &self.reads {
            reads.extend(results.iter().map(|(query, result)| Read {
                type_key: type_key.clone(),
                query: query.clone(),
                digest: expected::digest(query, result.as_ref()),
            }));
        }
        reads
    }

    /// Every key written, the barriers still ahead of the index, and a floor in place of the rest.
    fn lasting_barriers(&self, index: &Index) -> Vec<Barrier> {
        let mut floors: BTreeMap<&TypeKey, u64> = self.reads.keys().map(|it| (it, 0)).collect();
        let mut lasting = Vec::new();
        let inherited = self.inherited.iter().map(|barrier| (barrier, false));
        for (barrier, own) in inherited.chain(self.barriers.iter().map(|barrier| (barrier, true))) {
            let store = index.stores.of(&barrier.key.type_key);
            let effect = match barrier.effect {
                Effect::Written | Effect::Superseded | Effect::Doubted if own => barrier.effect,
                Effect::Doubted => continue,
                _ if store.has_voided(barrier) => continue,
                // What the store has by its position, any other replica has at that position.
                _ if barrier.effect == Effect::Floor || store.is_past(barrier) => {
                    let floor = floors.entry(&barrier.key.type_key).or_default();
                    *floor = barrier.version.position().max(*floor);
                    continue;
                }
                Effect::Superseded => Effect::Superseded,
                _ => Effect::Observed,
            };
            lasting.push(Barrier {
                effect,
                ..barrier.clone()
            });
        }
        // While the index lags, every run observes the same versions again.
        let mut seen = BTreeSet::new();
        lasting.retain(|it| seen.insert((it.key.clone(), it.version.0.clone(), it.effect as u8)));
        for (type_key, floor) in floors {
            if index.view(&self.key.operator, type_key).is_some() {
                lasting.push(index.stores.of(type_key).floor(type_key, floor));
            }
        }
        lasting
    }
}

/// Replaces the queries of each type by one that any change to the type alters. That is only sound
/// from a state that the run has seen, so otherwise the primary runs again.
fn collapse(receipt: &mut Receipt, index: &Index, operator: &str) {
    let current = |type_key: &TypeKey, query: &Query| -> Digest {
        let store = index.stores.of(type_key);
        let view = index
            .view(operator, type_key)
            .filter(|view| view.permits(query));
        view.map_or(UNDECLARED, |view| {
            store.base_digest() + store.sum(view, query)
        })
    };
    if receipt
        .reads
        .iter()
        .any(|read| current(&read.type_key, &read.query) != read.digest)
    {
        receipt.timer = Some(receipt.ended_at);
    }
    receipt.reads.dedup_by(|a, b| a.type_key == b.type_key);
    for read in &mut receipt.reads {
        read.query = Arc::new(Query::Everything);
        read.digest = current(&read.type_key, &read.query);
    }
    receipt
        .barriers
        .retain(|it| it.effect == Effect::Floor || !index.stores.of(&it.key.type_key).is_past(it));
}
