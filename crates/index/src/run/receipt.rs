//! What a receipt says about the next run, and how it is made to fit in a message.

use std::time::Duration;

use knockon_core::{
    Barrier, Digest, Effect, Ending, Outcome, Query, Read, Receipt, RunCounters, TypeKey,
};

use crate::due::{State, decision::UNDECLARED, pacing::backoff};

pub(super) fn counters_after(before: RunCounters, ending: &Ending) -> RunCounters {
    let count = |again: bool, runs: u32| if again { runs.saturating_add(1) } else { 0 };
    RunCounters {
        failures: count(ending.outcome != Outcome::Succeeded, before.failures),
        unknown_writes: count(!ending.unknown_writes.is_empty(), before.unknown_writes),
        has_reconciled: before.has_reconciled || !ending.pass,
        streak: if ending.pass { 0 } else { before.streak },
        ..before
    }
}

/// How soon the primary runs again even if nothing changes.
pub(super) fn delay(ending: &Ending, counters: RunCounters, diverged: bool) -> Option<Duration> {
    let retry = match ending.outcome {
        Outcome::Succeeded => {
            (counters.unknown_writes > 0).then(|| backoff(counters.unknown_writes))
        }
        // One conflict is ordinary: it only means that the run's view was a moment old.
        Outcome::Conflicted(_) => Some(backoff(counters.failures.saturating_sub(1))),
        Outcome::Failed(_) => (!ending.no_retry).then(|| backoff(counters.failures)),
    };
    let at_once = diverged.then_some(Duration::ZERO);
    [retry, at_once, ending.requeue_after]
        .into_iter()
        .flatten()
        .min()
}

/// Drops details until the receipt fits. That can only add runs.
pub(super) fn shrink(
    receipt: &mut Receipt,
    index: &State,
    operator: &str,
    fits: impl Fn(&Receipt) -> bool,
) {
    if fits(receipt) {
        return;
    }
    receipt.writes = Box::default();
    if !fits(receipt) {
        collapse(receipt, index, operator);
    }
    if !fits(receipt) {
        receipt.barriers = Box::default();
        receipt.live_types = Box::default();
        (receipt.read_live, receipt.timer) = (true, Some(receipt.ended_at));
    }
}

/// Replaces the queries of each type by one that any change to the type alters. That is only sound
/// from a state that the run has seen, so otherwise the primary runs again.
fn collapse(receipt: &mut Receipt, index: &State, operator: &str) {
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
    let of_one_type = receipt.reads.chunk_by(|a, b| a.type_key == b.type_key);
    let everything = |reads: &[Read]| Read {
        type_key: reads[0].type_key.clone(),
        query: Query::Everything,
        digest: current(&reads[0].type_key, &Query::Everything),
    };
    receipt.reads = of_one_type.map(everything).collect();
    let lasts = |it: &&Barrier| {
        it.effect == Effect::Floor || !index.stores.of(&it.key.type_key).is_past(it)
    };
    receipt.barriers = receipt.barriers.iter().filter(lasts).cloned().collect();
}
