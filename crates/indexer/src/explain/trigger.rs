//! Running primaries at a user's request.

use std::collections::HashSet;

use axum::Json;
use futures::{StreamExt, TryStreamExt, stream};
use http::StatusCode;
use knockon_api::explain::{ObjectRef, Primary, TriggerRequest, Triggered, Type};
use knockon_core::{RunKey, Selector, Trigger};
use knockon_index::Phase;

use super::{Body, Refusal, Snapshot, User, permissions::Right, snapshot::any_version};
use crate::{backend::OnNats, session};

const STORED_AT_ONCE: usize = 64;
const NOT_READY: &str = "its operator is not ready; see `knockon status`";

pub(super) async fn trigger(
    mut user: User,
    body: Body<TriggerRequest>,
) -> Result<Json<Triggered>, Refusal> {
    let Json(TriggerRequest { object, selector }) = body?;
    let selector = selector.as_ref().map(Selector::try_from).transpose();
    let selector =
        selector.map_err(|error| Refusal::new(StatusCode::BAD_REQUEST, error.to_string()))?;
    if selector.is_some() != object.name.is_empty() {
        return Err(Refusal::new(
            StatusCode::BAD_REQUEST,
            "give either a name or a selector",
        ));
    }
    let right = Right::new("update", &any_version(&object.type_), object.place());
    let chosen = user.ask(|snapshot| {
        if !snapshot.permissions.may(right.clone()) {
            return Err(snapshot.forbidden("update", &object));
        }
        match &selector {
            Some(selector) => selected(snapshot, &object, selector),
            None => named(snapshot, &object),
        }
    });
    let chosen = chosen.await?;
    let paused: HashSet<_> = {
        let (index, keys) = (user.shared.index.lock(), chosen.iter().map(|it| &it.0));
        keys.filter(|it| index.is_paused(it)).cloned().collect()
    };
    let writes: Vec<_> = chosen.into_iter().map(|it| store(&user, it)).collect();
    let stored: Vec<_> = stream::iter(writes)
        .buffered(STORED_AT_ONCE)
        .try_collect()
        .await?;
    let mut answer = Triggered {
        primaries: Vec::new(),
        paused: Vec::new(),
    };
    for (key, primary) in stored.into_iter().flatten() {
        answer
            .paused
            .extend(paused.contains(&key).then(|| primary.clone()));
        answer.primaries.push(primary);
    }
    let primaries = &answer.primaries;
    if primaries.is_empty() && selector.is_none() {
        return Err(conflict(
            &object,
            "it is being deleted, and its operator has let go",
        ));
    }
    tracing::info!(user = user.name(), r#type = %object.type_, namespace = object.namespace, name = object.name, count = primaries.len(), "triggered");
    Ok(Json(answer))
}

/// A primary's key, and the object that stands for it.
type Chosen = (RunKey, ObjectRef);

fn named(snapshot: &Snapshot<'_>, object: &ObjectRef) -> Result<Vec<Chosen>, Refusal> {
    let statuses = snapshot.require_primary(object)?.into_iter();
    let choose = |(key, phase)| match phase {
        Phase::Blocked => Err(conflict(object, NOT_READY)),
        _ => Ok((key, object.clone())),
    };
    statuses
        .map(|(key, status)| (key, status.phase))
        .map(choose)
        .collect()
}

/// The primaries with matching labels, of the type and in the namespace of `scope`.
fn selected(
    snapshot: &Snapshot<'_>,
    scope: &ObjectRef,
    selector: &Selector,
) -> Result<Vec<Chosen>, Refusal> {
    // The answer tells their names and labels.
    snapshot.require_listing(scope)?;
    let index = snapshot.index;
    let (mut chosen, mut is_reconciled) = (Vec::new(), false);
    for operator in index.operators() {
        let key = |primary| RunKey {
            operator: operator.clone(),
            primary,
        };
        let subject = snapshot.subject(&key(scope.place()));
        if subject.is_none_or(|it| Type::from(&it.type_key) != scope.type_) {
            continue;
        }
        is_reconciled = true;
        if index
            .explain()
            .report(operator)
            .is_none_or(|it| it.trouble().is_some())
        {
            return Err(conflict(&scope.type_, NOT_READY));
        }
        for key in index.primaries(operator).map(key) {
            let subject = snapshot.subject(&key).filter(|it| {
                (scope.namespace.is_empty() || *it.name.namespace == *scope.namespace)
                    && index.explain().may_match(it, selector)
            });
            chosen.extend(subject.map(|it| (key, ObjectRef::from(&it))));
        }
    }
    if !is_reconciled {
        return Err(Refusal::not_found(format!(
            "no operator reconciles {}",
            scope.type_
        )));
    }
    Ok(chosen)
}

/// `None` if the primary has gone, or its operator has let go of it.
async fn store(user: &User, (key, object): Chosen) -> Result<Option<(RunKey, Primary)>, Refusal> {
    let operator = key.operator.to_string();
    let backend = OnNats::for_reviewed_user(&user.context);
    let found = session::trigger(
        &backend,
        &user.shared,
        key.clone(),
        Trigger::new(user.name(), ""),
    )
    .await;
    let found = found.map_err(|status| Refusal::unavailable(status.message()))?;
    Ok(found.then_some((key, Primary { operator, object })))
}

fn conflict(what: &impl std::fmt::Display, reason: &str) -> Refusal {
    Refusal::new(
        StatusCode::CONFLICT,
        format!("cannot trigger {what}: {reason}"),
    )
}
