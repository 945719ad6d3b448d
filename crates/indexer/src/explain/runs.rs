//! A receipt, cut to what the caller may list.

use knockon_api::{
    explain as api,
    explain::{Caveat, State},
};
use knockon_core::{
    Action, Cause, Change, ObjectKey, Outcome, Query, Read, Receipt, RunKey, TypeKey, Written,
};
use knockon_index::{Absence, Phase, Trouble};

use super::{Snapshot, snapshot::timestamp};

/// What the API server calls a client that gives no name.
const NAMELESS_MANAGER: &str = "unknown";

pub(super) fn run(snapshot: &Snapshot<'_>, key: &RunKey, receipt: &Receipt) -> api::Run {
    let (outcome, error) = outcome(&receipt.outcome);
    api::Run {
        error: error
            .filter(|_| sees_all_of(snapshot, key, receipt))
            .cloned(),
        cause: cause_of(snapshot, &receipt.cause, receipt.change.as_deref()),
        outcome,
        no_retry: receipt.no_retry,
        passed: receipt.passed && !receipt.counters.has_reconciled,
        started_at: timestamp(receipt.started_at),
        ended_at: timestamp(receipt.ended_at),
        writes: writes(snapshot, &receipt.writes),
        trace_id: receipt.trace.map(|trace| trace.id.to_string()),
    }
}

pub(super) fn writes(snapshot: &Snapshot<'_>, writes: &[Written]) -> Vec<api::Write> {
    let visible = |write: &Written| {
        Some(api::Write {
            object: snapshot.object(&write.key)?,
            action: action(write.action),
        })
    };
    writes.iter().filter_map(visible).collect()
}

pub(super) fn outcome(outcome: &Outcome) -> (api::Outcome, Option<&String>) {
    match outcome {
        Outcome::Succeeded => (api::Outcome::Succeeded, None),
        Outcome::Conflicted(error) => (api::Outcome::Conflicted, Some(error)),
        Outcome::Failed(error) => (api::Outcome::Failed, Some(error)),
    }
}

/// A run's own Events tell it nothing that its error could quote.
pub(super) fn sees_writes(snapshot: &Snapshot<'_>, writes: &[Written]) -> bool {
    let events = TypeKey::local("", "v1", "events");
    let mut written = writes.iter().map(|write| &write.key);
    written.all(|it| it.type_key == events || snapshot.object(it).is_some())
}

/// An error can quote anything that the run has used.
fn sees_all_of(snapshot: &Snapshot<'_>, key: &RunKey, receipt: &Receipt) -> bool {
    let refusals = snapshot.permissions.refusals();
    sees_writes(snapshot, &receipt.writes)
        && receipt
            .reads
            .iter()
            .all(|read| read_of(snapshot, key, read, 0).is_some())
        && snapshot.permissions.refusals() == refusals
}

/// One query with up to `most` of its results. A query of every namespace shows to those who may
/// list the type in the primary's.
pub(super) fn read_of(
    snapshot: &Snapshot<'_>,
    key: &RunKey,
    read: &Read,
    most: usize,
) -> Option<api::Read> {
    let namespace = match &read.query {
        Query::Get(name) => &name.namespace,
        query if query.namespace().is_empty() => &*key.primary.namespace,
        query => query.namespace(),
    };
    if !snapshot.permissions.may_list(&read.type_key, namespace) {
        return None;
    }
    let answer = snapshot.index.explain().found_by(&key.operator, read);
    let objects = answer.as_deref().unwrap_or_default();
    let visible: Vec<_> = objects
        .chunk_by(|a, b| a.name.namespace == b.name.namespace)
        .filter(|chunk| {
            snapshot
                .permissions
                .may_list(&read.type_key, &chunk[0].name.namespace)
        })
        .flatten()
        .collect();
    let absence = match &read.query {
        _ if !snapshot.index.is_synced(&key.operator, &read.type_key) => Absence::Unknown,
        Query::Get(name) if objects.is_empty() => {
            snapshot
                .index
                .explain()
                .absence(&key.operator, &read.type_key, name)
        }
        _ => Absence::Absent,
    };
    let caveat = match absence {
        Absence::Absent => None,
        Absence::FilteredOut => Some(Caveat::FilteredOut),
        Absence::AbsentOrFilteredOut => Some(Caveat::MaybeFilteredOut),
        Absence::Unknown => Some(Caveat::NotSynced),
    };
    Some(api::Read {
        caveat: caveat.filter(|_| answer.is_some()),
        type_: (&read.type_key).into(),
        query: query(&read.query),
        declared: answer.is_some(),
        count: visible.len(),
        found: visible
            .into_iter()
            .take(most)
            .map(|object| api::ObjectRef::new(&read.type_key, &object.name))
            .collect(),
    })
}

/// The particulars of an operator's own trouble come from its declaration.
pub(super) fn trouble(snapshot: &Snapshot<'_>, operator: &str, trouble: Trouble) -> api::Trouble {
    let (general, particular) = (
        trouble.meaning(),
        snapshot.index.explain().describe(operator, trouble),
    );
    let shown =
        particular == general || snapshot.permissions.may_list(&TypeKey::declarations(), "");
    api::Trouble {
        reason: trouble.reason(),
        message: if shown { particular } else { general.into() },
    }
}

pub(super) fn state(snapshot: &Snapshot<'_>, key: &RunKey, phase: &Phase) -> State {
    let is_paused = snapshot.index.is_paused(key);
    match phase {
        Phase::Idle | Phase::Blocked if is_paused => State::Paused { cause: None },
        Phase::Due { at, cause, change } if is_paused => State::Paused {
            cause: (*at <= snapshot.now).then(|| cause_of(snapshot, cause, change.as_deref())),
        },
        Phase::Idle => State::Idle,
        Phase::Running => State::Running,
        Phase::Released => State::Released,
        Phase::Blocked => State::Blocked {
            message: snapshot
                .index
                .explain()
                .report(&key.operator)
                .filter(|_| snapshot.permissions.may_list(&TypeKey::declarations(), ""))
                .map(|report| report.message()),
        },
        Phase::Due { at, cause, change } => {
            let cause = cause_of(snapshot, cause, change.as_deref());
            if *at <= snapshot.now {
                return State::Due { cause };
            }
            let at = timestamp(*at);
            State::Scheduled { at, cause }
        }
    }
}

pub(super) fn cause_of(
    snapshot: &Snapshot<'_>,
    cause: &Cause,
    change: Option<&Change>,
) -> api::Cause {
    match (cause, change) {
        (Cause::New, Some(change)) if change.action == Action::Created => changed(snapshot, change),
        (Cause::New, _) => api::Cause::New,
        (Cause::Changed { .. }, Some(change)) => changed(snapshot, change),
        (Cause::Changed { type_key, name }, None) => {
            let seen =
                match name.clone() {
                    Some(name) => unattributed(
                        snapshot,
                        &ObjectKey {
                            type_key: type_key.clone(),
                            name,
                        },
                    ),
                    None => snapshot.permissions.may_list(type_key, "").then(|| {
                        api::Cause::TypeChanged {
                            type_: type_key.into(),
                        }
                    }),
                };
            seen.unwrap_or(api::Cause::Hidden)
        }
        (Cause::Timer, _) => api::Cause::Timer,
        (Cause::Retry, _) => api::Cause::Retry,
        (Cause::Lapsed, _) => api::Cause::Lapsed,
        (Cause::Revision, _) => api::Cause::Revision,
        (Cause::Triggered(trigger), _) => api::Cause::Triggered {
            by: trigger.by.clone(),
            reason: trigger.reason.clone(),
        },
    }
}

fn unattributed(snapshot: &Snapshot<'_>, key: &ObjectKey) -> Option<api::Cause> {
    Some(api::Cause::Changed {
        object: snapshot.object(key)?,
        action: api::Action::Changed,
        writer: None,
        managers: Vec::new(),
    })
}

fn changed(snapshot: &Snapshot<'_>, change: &Change) -> api::Cause {
    let Some(object) = snapshot.object(&change.key) else {
        return api::Cause::Hidden;
    };
    // The writer may have reported only after the receipt was written.
    let late = || Some(&snapshot.index.explain().writer_of(change)?.run);
    let writer = change.writer.as_ref().or_else(late);
    api::Cause::Changed {
        object,
        action: action(change.action),
        managers: if writer.is_some() || change.managers == [NAMELESS_MANAGER] {
            Vec::new()
        } else {
            change.managers.clone()
        },
        writer: writer.map(|writer| snapshot.writer(writer).into()),
    }
}

pub(super) fn query(query: &Query) -> api::Query {
    match query {
        Query::Get(name) => api::Query::Get {
            namespace: name.namespace.to_string(),
            name: name.name.to_string(),
        },
        Query::List(it) => api::Query::List {
            namespace: it.namespace.to_string(),
            selector: it.selector.to_string(),
        },
        Query::Referrers(_) => api::Query::Referrers,
        Query::Indexed(it) => api::Query::Indexed {
            namespace: it.namespace.to_string(),
            path: it.path.to_string(),
            value: it.value.to_string(),
        },
        Query::Served => api::Query::Served,
        Query::Everything => api::Query::Everything,
    }
}

fn action(action: Action) -> api::Action {
    match action {
        Action::Changed => api::Action::Changed,
        Action::Created => api::Action::Created,
        Action::Updated => api::Action::Updated,
        Action::Deleted => api::Action::Deleted,
    }
}
