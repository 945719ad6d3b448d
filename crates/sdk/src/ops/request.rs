//! The one path that every write takes: under the claim, and reported to the indexer.

use bytes::Bytes;
use http::StatusCode;
use knockon_client::{Document, Permit};
use knockon_core::{ObjectName, Projection, Version, Write};
use knockon_kube::{ApiError, Call, discovery};
use knockon_telemetry::traces::Span;

use super::{observations, previewed};
use crate::{cache::CachedObject, error::Error, scope::Scope};

pub(super) struct Request<'a> {
    pub verb: &'static str,
    pub name: &'a ObjectName,
    /// The version that the request is conditional on.
    pub based_on: Option<&'a Version>,
    pub call: Call,
}

type Answer = Result<(StatusCode, Bytes), ApiError>;

/// Whether a write wakes the primary whose run made it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Wake {
    Never,
    /// If it changes something that the operator's code had read.
    IfRead,
    Always,
}

/// The answer to a write that needs its name to be free.
pub(super) enum Insertion {
    Stored(CachedObject),
    /// An [`Error::Conflict`], not yet noted in the run's outcome.
    Refused(Error),
}

pub(super) fn call_for(scope: &Scope, name: &ObjectName) -> Result<Call, Error> {
    Call::object(&scope.kind.type_key, name).ok_or_else(|| {
        Error::Invalid(format!(
            "{:?} is not a valid name for a {}",
            name.to_string(),
            scope.kind.name
        ))
    })
}

/// Sends `call` once the claim is known to hold. The caller must settle the permit.
pub(super) async fn send<'a>(
    scope: &'a Scope,
    request: &Request<'_>,
    call: Call,
) -> Result<(Permit<'a>, Answer), Error> {
    let span = scope.span(request.verb, request.name);
    let trace = span.as_ref().map(Span::trace).or(scope.run.trace);
    let session = &scope.run.state.session;
    let permit = session.permit(&scope.kind.type_key, trace).await?;
    let call = call.sensitive(scope.view().sensitive);
    let api = scope.api().within(trace);
    let answer = match scope.run.preview() {
        None => api.send(call).await,
        Some(preview) => {
            let key = previewed::key_of(scope, request.name);
            Box::pin(preview.overlay.send(&api, &key, call)).await
        }
    };
    Ok((permit, answer))
}

/// Lets a 404 stand only if the API server confirms that the object or its type is absent.
pub(super) async fn confirmed(scope: &Scope, answer: Answer) -> Answer {
    match answer {
        Err(ApiError::Status(status)) if status.code == 404 => {
            let error = ApiError::Status(status.clone());
            discovery::confirm_absence(&scope.api(), &scope.kind.type_key, error).await?;
            Err(ApiError::Status(status))
        }
        answer => answer,
    }
}

pub(super) fn wake_for(scope: &Scope, name: &ObjectName, only_status: bool) -> Wake {
    if only_status && scope.is_primary(name) {
        Wake::Never
    } else {
        Wake::IfRead
    }
}

/// Sends a request that creates an object, or conflicts.
pub(super) async fn insert(scope: &Scope, request: Request<'_>) -> Result<Insertion, Error> {
    let call = request
        .call
        .clone()
        .parameter("fieldManager", scope.manager());
    match send(scope, &request, call).await? {
        (permit, Err(error)) if error.code() == Some(409) => {
            report(scope, permit, None);
            Ok(Insertion::Refused(refusal(scope, &request, error, true)))
        }
        (permit, answer) => {
            stored(scope, &request, permit, answer, Wake::IfRead).map(Insertion::Stored)
        }
    }
}

/// Sends an update, and returns the object that results.
pub(super) async fn store(
    scope: &Scope,
    request: Request<'_>,
    wake: Wake,
) -> Result<CachedObject, Error> {
    let call = request
        .call
        .clone()
        .parameter("fieldManager", scope.manager());
    let (permit, answer) = send(scope, &request, call).await?;
    // If the object is still there, what is missing is the subresource, and that is no conflict.
    match answer {
        Err(error)
            if request.based_on.is_some()
                && error.code() == Some(404)
                && exists(scope, request.name).await? =>
        {
            report(scope, permit, None);
            let action = format!("{} {}", request.verb, scope.describe(request.name));
            Err(Error::api(
                format!("{action}, which may lack that subresource"),
                error,
            ))
        }
        answer => {
            let answer = confirmed(scope, answer).await;
            stored(scope, &request, permit, answer, wake)
        }
    }
}

async fn exists(scope: &Scope, name: &ObjectName) -> Result<bool, Error> {
    if let Some(planned) = previewed::planned(scope, name) {
        return Ok(!planned?.is_empty());
    }
    let call = call_for(scope, name)?.metadata();
    Ok(scope.api().send(call).await.is_ok())
}

/// Reports the answer to a create or an update.
pub(super) fn stored(
    scope: &Scope,
    request: &Request<'_>,
    permit: Permit<'_>,
    answer: Answer,
    wake: Wake,
) -> Result<CachedObject, Error> {
    let answer = answer.and_then(|(code, json)| {
        Ok((
            code,
            Projection::new(&scope.view(), &json)?.facts().clone(),
            json,
        ))
    });
    let (code, object, json) = match answer {
        Ok(answer) => answer,
        Err(error) => return Err(failed(scope, request, permit, error)),
    };
    let (name, version) = (object.name.clone(), object.version.clone());
    // Removing the last finalizer deletes the object, and returns it at its old version.
    let released = wake == Wake::Always && request.based_on == Some(&version);
    let write = if code == StatusCode::CREATED {
        Write::Created(object)
    } else if released && object.terminating {
        Write::Deleted(name.clone(), version.clone())
    } else {
        let based_on = request.based_on.filter(|_| wake != Wake::Always).cloned();
        Write::Updated { object, based_on }
    };
    report_change(scope, permit, write, &json, wake);
    let mut cached = scope.decode(Document {
        name,
        version,
        json,
        is_bare: false,
    })?;
    cached.replaced.extend(request.based_on.cloned());
    scope.cache_object(cached.clone());
    Ok(cached)
}

/// The answer to a delete is a `Status` or the object, which lingers if it has the deletion mark.
pub(super) fn deleted(scope: &Scope, request: &Request<'_>, permit: Permit<'_>, json: &Bytes) {
    let object = Projection::new(&scope.view(), json).map(|it| it.facts().clone());
    let write = match (object, request.based_on.cloned()) {
        (Ok(object), based_on) if object.terminating => Write::Updated { object, based_on },
        (_, Some(version)) => Write::Removed(request.name.clone(), version),
        // No version tells when the index has caught up, so the outcome counts as unknown.
        (_, None) => return,
    };
    report_change(scope, permit, write, json, Wake::IfRead);
}

/// Reports an answer that shows that nothing was written.
pub(super) fn report(scope: &Scope, permit: Permit<'_>, conflict: Option<Write<Bytes>>) {
    permit.settle(conflict.filter(|_| scope.run.remote.is_none()), false);
}

/// Reports a write that was carried out, and wakes the primary if it outdates an earlier read.
pub(super) fn report_change(
    scope: &Scope,
    permit: Permit<'_>,
    write: Write,
    json: &Bytes,
    wake: Wake,
) {
    let outdated = observations::note_write(scope, &write);
    let counts = wake != Wake::Never && !scope.run.state.operator.ignores_own_writes;
    // The index knows nothing of polled reads.
    if counts && outdated.polled {
        scope.run.again();
    }
    let watched = scope
        .run
        .remote
        .is_none()
        .then(|| write.map(|_| json.clone()));
    permit.settle(watched, counts && outdated.indexed);
}

/// Only a 4xx answer shows that nothing was written. After any other, the outcome is unknown, so
/// the permit is dropped unsettled.
pub(super) fn failed(
    scope: &Scope,
    request: &Request<'_>,
    permit: Permit<'_>,
    error: ApiError,
) -> Error {
    match (error.code(), request.based_on) {
        (Some(404 | 409), Some(version)) => {
            let write = Write::Conflicted(request.name.clone(), version.clone());
            report(scope, permit, Some(write));
        }
        (Some(409), None) => report(scope, permit, None),
        (code, _) => {
            if code.is_some_and(|code| code < 500) {
                report(scope, permit, None);
            }
            return refusal(scope, request, error, false);
        }
    }
    scope
        .run
        .note_conflict(refusal(scope, request, error, true))
}

fn refusal(scope: &Scope, request: &Request<'_>, mut error: ApiError, is_conflict: bool) -> Error {
    if scope.view().sensitive {
        error.redact();
    }
    let action = format!("{} {}", request.verb, scope.describe(request.name));
    if is_conflict {
        let reason = error.to_string();
        Error::Conflict {
            action,
            reason,
            source: Some(error.into()),
        }
    } else {
        Error::api(action, error)
    }
}
