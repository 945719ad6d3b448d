//! An object's earlier runs, cut to what the caller may list.

use axum::Json;
use http::StatusCode;
use knockon_api::explain::{self as api, Entry, History, HistoryQuestion, Primary, RunRef, Writer};
use knockon_core::{Digest, ObjectKey, PastRun, RunKey, Time};
use knockon_index::history::{Linked, Search, change_id, id};

use super::{
    Body, Refusal, Snapshot, User, runs,
    snapshot::{any_version, timestamp},
};

/// The index is locked for so many entries at a time.
const ENTRIES_AT_ONCE: usize = 50;

pub(super) async fn history(
    mut user: User,
    body: Body<HistoryQuestion>,
) -> Result<Json<History>, Refusal> {
    let Json(question) = body?;
    let object = question.object;
    if question.limit == Some(0) {
        let message = "the limit must be at least 1";
        return Err(Refusal::new(StatusCode::BAD_REQUEST, message));
    }
    user.ask(|it| it.require_listing(&object)).await?;
    let since = question.since.map_or(0, |it| it.as_millisecond().max(0));
    let search = Search {
        object: ObjectKey {
            type_key: any_version(&object.type_),
            name: object.place(),
        },
        since: Time(since.cast_unsigned()),
        limit: question
            .limit
            .unwrap_or(usize::MAX)
            .min(History::MAX_ENTRIES),
        cascade_limit: usize::from(question.cascade) * History::MAX_ENTRIES,
        woken: question.woken,
    };
    let searched = user.context.history.search(&user.context.bus, search).await;
    let (found, recording) = searched.map_err(Refusal::unavailable)?;
    let mut partial = false;
    Ok(Json(History {
        entries: entries(&mut user, &found.runs, &mut partial).await?,
        cascade: entries(&mut user, &found.cascade, &mut partial).await?,
        now: timestamp(user.context.clock.now()),
        object,
        recording,
        truncated: found.truncated,
        partial,
    }))
}

async fn entries(
    user: &mut User,
    runs: &[Linked],
    partial: &mut bool,
) -> Result<Vec<Entry>, Refusal> {
    let mut all = Vec::new();
    for runs in runs.chunks(ENTRIES_AT_ONCE) {
        let visible = user.ask(|snapshot| {
            let entries: Vec<_> = runs.iter().filter_map(|it| entry(snapshot, it)).collect();
            Ok((entries, snapshot.is_partial()))
        });
        let (entries, is_partial) = visible.await?;
        all.extend(entries);
        *partial |= is_partial;
    }
    Ok(all)
}

fn entry(snapshot: &Snapshot<'_>, Linked { run, waker }: &Linked) -> Option<Entry> {
    let name = |id: Digest, key: &RunKey, subject: &ObjectKey| {
        Some(RunRef {
            id: format!("{:016x}", id.0),
            primary: Primary {
                operator: key.operator.to_string(),
                object: snapshot.object(subject)?,
            },
        })
    };
    let RunRef { id, primary } = name(id(run), &run.key, &run.subject)?;
    let mut shown = shown(snapshot, run);
    let mut woken_by = None;
    // The change itself may be hidden, and its writer must then stay so too.
    if let api::Cause::Changed {
        writer, managers, ..
    } = &mut shown.cause
        && let Some((id, key, subject)) = waker
    {
        woken_by = name(*id, key, subject);
        managers.clear();
        *writer = Some(Box::new(Writer {
            operator: key.operator.to_string(),
            primary: woken_by.as_ref().map(|it| it.primary.object.clone()),
        }));
    }
    let change = change_id(run).filter(|_| matches!(shown.cause, api::Cause::Changed { .. }));
    Some(Entry {
        id,
        change: change.map(|it| format!("{:016x}", it.0)),
        primary,
        run: shown,
        woken_by,
    })
}

fn shown(snapshot: &Snapshot<'_>, run: &PastRun) -> api::Run {
    let (outcome, error) = runs::outcome(&run.outcome);
    let may_see_error = || {
        let mut read = run.read_from.iter();
        runs::sees_writes(snapshot, &run.writes)
            && read.all(|(type_key, namespace)| snapshot.permissions.may_list(type_key, namespace))
    };
    api::Run {
        cause: runs::cause_of(snapshot, &run.cause, run.change.as_deref()),
        outcome,
        no_retry: run.no_retry,
        passed: false,
        error: error.filter(|_| may_see_error()).cloned(),
        started_at: timestamp(run.started_at),
        ended_at: timestamp(run.ended_at),
        writes: runs::writes(snapshot, &run.writes),
        trace_id: run.trace.map(|trace| trace.id.to_string()),
    }
}
