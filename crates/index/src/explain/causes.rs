//! Which changes a run is for.

use std::sync::Arc;

use knockon_core::{Cause, Change, ObjectKey, Receipt, RunKey, Time, Wake};

use super::{Explainer, writers::made};
use crate::{
    due::{decision::RunTerms, operator::Operator},
    run::Provenance,
    store::Stores,
};

/// Picks out the changes that make the primary due, and names the latest in its cause.
pub(crate) fn provenance(
    explainer: Explainer<'_>,
    operator: &Operator,
    key: &RunKey,
    terms: &mut RunTerms,
    now: Time,
) -> Provenance {
    let last = operator.runs.get(&key.primary);
    let receipt = last.and_then(|run| run.receipt.as_deref());
    let mut wakes = explainer.history.wakes.of(key).to_vec();
    if let (Cause::Changed { type_key, name }, Some(receipt)) = (&mut terms.cause, receipt) {
        wakes.retain(|wake| {
            may_have_changed(operator, &explainer.state.stores, receipt, &wake.change.key)
        });
        // The echo of its own write is a cause only if nothing else is.
        let is_foreign = |wake: &Arc<Wake>| !receipt.writes.iter().any(|w| made(w, &wake.change));
        if wakes.iter().any(is_foreign) {
            wakes.retain(is_foreign);
        }
        if let Some(wake) = wakes.last() {
            let key = wake.change.key.clone();
            (*type_key, *name) = (key.type_key, Some(key.name));
        } else if let Some(name) = name.clone() {
            let held = explainer
                .state
                .stores
                .of(type_key)
                .get(&name)
                .map(|it| &**it);
            let type_key = type_key.clone();
            wakes.push(Wake::inferred(ObjectKey { type_key, name }, held, now).into());
        }
    } else if terms.cause != Cause::New {
        wakes.clear();
    }
    Provenance {
        wakes,
        due_since: operator.schedule.due_since(&key.primary).unwrap_or(now),
        last_trace: receipt.and_then(|receipt| receipt.trace),
        trace: None,
        writes: Vec::new(),
    }
}

/// The latest of these changes, with its writer if that is known.
pub(crate) fn latest_change(explainer: Explainer<'_>, wakes: &[Arc<Wake>]) -> Option<Box<Change>> {
    let change = &wakes.last()?.change;
    Some(Box::new(Change {
        writer: explainer.writer_of(change).map(|it| it.run.clone()),
        ..change.clone()
    }))
}

/// Whether this object could be why the index answers one of the receipt's queries differently.
fn may_have_changed(
    operator: &Operator,
    stores: &Stores,
    receipt: &Receipt,
    object: &ObjectKey,
) -> bool {
    let readers = operator.readers.get(&object.type_key);
    let base = stores.of(&object.type_key).base_digest();
    receipt.reads.iter().any(|read| {
        read.type_key == object.type_key
            && read.query.concerns(&object.name)
            && readers
                .and_then(|readers| readers.entry(&read.query))
                .is_some_and(|entry| base + entry.sum != read.digest)
    })
}
