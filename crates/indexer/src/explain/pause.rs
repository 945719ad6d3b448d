//! Pausing and resuming at a user's request.
//!
//! A pause goes into the status of the `OperatorInputs`, which only the indexer writes. So it names
//! the user whom the API server has authenticated, outlasts a new spec, and leaves the primary alone.

mod store;

use std::{sync::Arc, time::Duration};

use axum::Json;
use http::StatusCode;
use k8s_openapi::jiff::Timestamp;
use knockon_api::explain::{self as api, ObjectRef, PauseChange, PauseChanges, PauseRequest, Type};
use knockon_core::{ObjectName, Pause, RunKey, Trigger, TypeKey};
use tokio::time::{Instant, timeout_at};

use self::store::Edit;
use super::{
    Body, Refusal, Snapshot, User,
    permissions::Right,
    snapshot::{any_version, timestamp},
};

/// How long the answer waits for the change to come back through the watcher and the bus.
const ECHO_TIMEOUT: Duration = Duration::from_secs(10);

/// A primary and its UID, or with the default name a whole operator.
type Target = (RunKey, String);

pub(super) async fn pause(
    mut user: User,
    body: Body<PauseRequest>,
) -> Result<Json<PauseChanges>, Refusal> {
    let Json(request) = body?;
    check_reason(&request.reason)?;
    let targets = user.ask(|snapshot| targets(snapshot, &request)).await?;
    let mut stored = Vec::new();
    for (key, uid) in targets {
        let pause = Pause {
            namespace: key.primary.namespace.to_string(),
            name: key.primary.name.to_string(),
            uid,
            by: Trigger::new(user.name(), "").by,
            reason: request.reason.clone(),
            since: Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string(),
        };
        let (edit, verb) = if request.resume {
            (Edit::Remove(key.primary.clone()), "resumed")
        } else {
            (Edit::Add(pause), "paused")
        };
        let (changed, version) = store::edit(&user.server.api, &key.operator, &edit).await?;
        if changed {
            let (operator, reason) = (&*key.operator, &request.reason);
            tracing::info!(user = user.name(), operator, primary = %key.primary, reason, "{verb}");
        }
        stored.push((key, changed, version));
    }
    // Once it is in STATE, every later claim on any indexer knows of it.
    let (deadline, mut changes) = (Instant::now() + ECHO_TIMEOUT, Vec::new());
    for (key, changed, version) in stored {
        let echo = user.shared.until(|index| {
            let report = index.explain().report(&key.operator)?;
            (report.object.version.position() >= version.position()).then_some(())
        });
        let pending = timeout_at(deadline, echo).await.is_err();
        let change = user.ask(|snapshot| Ok(change(snapshot, &key, changed, pending)));
        changes.push(change.await?);
    }
    let now = timestamp(user.context.clock.now());
    Ok(Json(PauseChanges { now, changes }))
}

fn check_reason(reason: &str) -> Result<(), Refusal> {
    let most = api::Pause::MAX_REASON_BYTES;
    if reason.len() > most || reason.contains(char::is_control) {
        let message = format!("the reason must be one line of at most {most} bytes");
        return Err(Refusal::new(StatusCode::BAD_REQUEST, message));
    }
    Ok(())
}

fn targets(snapshot: &Snapshot<'_>, request: &PauseRequest) -> Result<Vec<Target>, Refusal> {
    let declarations = TypeKey::declarations();
    let is_declaration = |it: &ObjectRef| it.type_ == Type::from(&declarations);
    let (object, is_whole) = match (&request.object, &request.operator) {
        (Some(object), operator) => (object.clone(), operator.is_none() && is_declaration(object)),
        (None, Some(name)) => (
            ObjectRef::new(&declarations, &ObjectName::new("", name)),
            true,
        ),
        (None, None) => (ObjectRef::default(), false),
    };
    // A namespace would let a right within it stand for the whole cluster's.
    if object.name.is_empty() || (is_declaration(&object) && !object.namespace.is_empty()) {
        let message = "name an operator or a primary";
        return Err(Refusal::new(StatusCode::BAD_REQUEST, message));
    }
    // The API server has checked this one, unless the request came by way of `knockon up`.
    let pauses = TypeKey::local(api::GROUP, api::VERSION, api::PAUSES);
    if !snapshot
        .permissions
        .may(Right::new("create", &pauses, ObjectName::default()))
    {
        return Err(snapshot.forbidden("create", &ObjectRef::new(&pauses, &ObjectName::default())));
    }
    let right = Right::new("update", &any_version(&object.type_), object.place());
    if !snapshot.permissions.may(right) {
        return Err(snapshot.forbidden("update", &object));
    }
    if is_whole {
        return whole_operator(snapshot, &object.name).map(|it| vec![it]);
    }
    // A pause may be ended even while the index does not have its primary.
    let has_pause = |key: &RunKey| {
        let report = snapshot.index.explain().report(&key.operator);
        let mut pauses = report.iter().flat_map(|it| Pause::all_of(&it.object));
        request.resume && pauses.any(|it| it.primary() == key.primary)
    };
    let mut keys = snapshot.keys(&object);
    keys.retain(|key| has_pause(key) || snapshot.index.uid_of(key).is_some());
    if keys.is_empty() {
        snapshot.require_primary(&object)?;
    }
    if let Some(operator) = &request.operator {
        keys.retain(|key| *key.operator == **operator);
        if keys.is_empty() {
            let message = format!("no operator {operator:?} reconciles {object}");
            return Err(Refusal::not_found(message));
        }
    }
    let with_uid = |key| {
        let uid = snapshot.index.uid_of(&key).unwrap_or_default();
        (key, uid.to_string())
    };
    Ok(keys.into_iter().map(with_uid).collect())
}

fn whole_operator(snapshot: &Snapshot<'_>, name: &str) -> Result<Target, Refusal> {
    if snapshot.index.explain().report(name).is_none() {
        return Err(Refusal::not_found(format!(
            "there is no operator {name:?}; name a primary as TYPE/NAME"
        )));
    }
    let key = RunKey {
        operator: name.into(),
        primary: ObjectName::default(),
    };
    Ok((key, String::new()))
}

fn change(snapshot: &Snapshot<'_>, key: &RunKey, changed: bool, pending: bool) -> PauseChange {
    let is_running = |primary: &ObjectName| {
        let key = RunKey {
            operator: key.operator.clone(),
            primary: primary.clone(),
        };
        snapshot.index.explain().summary(&key, snapshot.now).running
    };
    let (object, pauses, running) = if key.primary == ObjectName::default() {
        let running = snapshot.index.primaries(&key.operator).filter(is_running);
        let pauses = of_operator(snapshot, &key.operator, |_| true);
        (None, pauses, running.count())
    } else {
        let object = snapshot.subject(key).as_ref().map(Into::into);
        (
            object,
            of_primary(snapshot, key),
            is_running(&key.primary).into(),
        )
    };
    PauseChange {
        operator: key.operator.to_string(),
        object,
        changed,
        pauses,
        running,
        pending,
    }
}

/// The pauses that hold a primary which the caller may know of.
pub(super) fn of_primary(snapshot: &Snapshot<'_>, key: &RunKey) -> Vec<api::Pause> {
    let pauses = snapshot.index.pauses(&key.operator);
    pauses
        .filter(|it| it.is_of_operator() || it.primary() == key.primary)
        .map(|it| shown(it, snapshot.subject(key).as_ref().map(Into::into)))
        .collect()
}

/// An operator's own pause, and those of the primaries in `namespaces` that the caller may list.
pub(super) fn of_operator(
    snapshot: &Snapshot<'_>,
    operator: &Arc<str>,
    namespaces: impl Fn(&str) -> bool,
) -> Vec<api::Pause> {
    let visible = |pause: &Pause| {
        if pause.is_of_operator() {
            return Some(shown(pause, None));
        }
        let key = namespaces(&pause.namespace).then(|| RunKey {
            operator: operator.clone(),
            primary: pause.primary(),
        })?;
        Some(shown(pause, Some(snapshot.primary(&key)?.object)))
    };
    snapshot
        .index
        .pauses(operator)
        .filter_map(visible)
        .collect()
}

fn shown(pause: &Pause, primary: Option<ObjectRef>) -> api::Pause {
    api::Pause {
        object: primary.filter(|_| !pause.is_of_operator()),
        by: pause.by.clone(),
        reason: pause.reason.clone(),
        since: pause.since.parse().ok(),
    }
}
