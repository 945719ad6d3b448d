//! The one path that every write takes: under the claim, and reported to the indexer.

use bytes::Bytes;
use http::StatusCode;
use knockon_client::Permit;
use knockon_core::{ObjectName, Projection, Version, Write};
use knockon_kube::{ApiError, Call, discovery};
use knockon_telemetry::traces::Span;

use super::{Known, Objects};
use crate::{Error, Object, error::redact};

pub(super) struct Request<'a> {
    pub verb: &'static str,
    pub name: &'a ObjectName,
    /// The version that the request is conditional on.
    pub based_on: Option<&'a Version>,
    pub call: Call,
}

type Answer = Result<(StatusCode, Bytes), ApiError>;

/// Whether a write runs the primary that made it again.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Echo {
    Ignored,
    /// If it changes something that the operator's code had read.
    IfRead,
    Wakes,
}

/// The answer to a write that needs its name to be free.
pub(super) enum Insertion {
    Stored(Known),
    /// An [`Error::Conflict`], which does not yet count against the run.
    Refused(Error),
}

impl<K: Object> Objects<K> {
    pub(super) fn call_for(&self, name: &ObjectName) -> Result<Call, Error> {
        Call::object(&self.kind.type_key, name).ok_or_else(|| {
            Error::Invalid(format!(
                "{:?} is not a valid name for a {}",
                name.to_string(),
                self.kind.name
            ))
        })
    }

    /// Sends `call` once the claim is known to hold. The caller must settle the permit.
    pub(super) async fn transmit(
        &self,
        request: &Request<'_>,
        call: Call,
    ) -> Result<(Permit<'_>, Answer), Error> {
        let span = self.span(request.verb, request.name);
        let trace = span.as_ref().map(Span::trace).or(self.run.trace);
        let session = &self.run.shared.session;
        let permit = session.permit(&self.kind.type_key, trace).await?;
        let call = call.sensitive(self.view().sensitive);
        Ok((permit, self.api().within(trace).send(call).await))
    }

    /// Lets a 404 stand only if the API server confirms that the object or its type is absent.
    pub(super) async fn confirmed(&self, answer: Answer) -> Answer {
        match answer {
            Err(ApiError::Status(status)) if status.code == 404 => {
                let error = ApiError::Status(status.clone());
                discovery::confirm_absence(&self.api(), &self.kind.type_key, error).await?;
                Err(ApiError::Status(status))
            }
            answer => answer,
        }
    }

    pub(super) fn echo_of(&self, name: &ObjectName, only_status: bool) -> Echo {
        if only_status && self.is_primary(name) {
            Echo::Ignored
        } else {
            Echo::IfRead
        }
    }

    /// Sends a request that creates an object, or conflicts.
    pub(super) async fn insert(&self, request: Request<'_>) -> Result<Insertion, Error> {
        let call = request
            .call
            .clone()
            .parameter("fieldManager", self.manager());
        match self.transmit(&request, call).await? {
            (permit, Err(error)) if error.code() == Some(409) => {
                self.report(permit, None);
                Ok(Insertion::Refused(self.refusal(&request, error, true)))
            }
            (permit, answer) => self
                .stored(&request, permit, answer, Echo::IfRead)
                .map(Insertion::Stored),
        }
    }

    /// Sends an update, and returns the object that results.
    pub(super) async fn store(&self, request: Request<'_>, echo: Echo) -> Result<Known, Error> {
        let call = request
            .call
            .clone()
            .parameter("fieldManager", self.manager());
        let (permit, answer) = self.transmit(&request, call).await?;
        // If the object is still there, what is missing is the subresource, and that is no conflict.
        if let (Err(error), Some(_)) = (&answer, request.based_on)
            && error.code() == Some(404)
            && self
                .api()
                .send(self.call_for(request.name)?.metadata())
                .await
                .is_ok()
        {
            self.report(permit, None);
            let action = format!("{} {}", request.verb, self.describe(request.name));
            return Err(Error::api(
                format!("{action}, which may lack that subresource"),
                error,
            ));
        }
        self.stored(&request, permit, self.confirmed(answer).await, echo)
    }

    /// Reports the answer to a create or an update.
    pub(super) fn stored(
        &self,
        request: &Request<'_>,
        permit: Permit<'_>,
        answer: Answer,
        echo: Echo,
    ) -> Result<Known, Error> {
        let answer = answer.and_then(|(code, json)| {
            Ok((
                code,
                Projection::new(&self.view(), &json)?.facts().clone(),
                json,
            ))
        });
        let (code, object, json) = match answer {
            Ok(answer) => answer,
            Err(error) => return Err(self.failed(request, permit, error)),
        };
        let (name, version) = (object.name.clone(), object.version.clone());
        // Removing the last finalizer deletes the object, and returns it at its old version.
        let released = echo == Echo::Wakes && request.based_on == Some(&version);
        let write = if code == StatusCode::CREATED {
            Write::Created(object)
        } else if released && object.terminating {
            Write::Deleted(name.clone(), version.clone())
        } else {
            let based_on = request.based_on.filter(|_| echo != Echo::Wakes).cloned();
            Write::Updated { object, based_on }
        };
        self.report_change(permit, write, &json, echo);
        let mut known = self.recognise(name, version, &json)?;
        known.replaced.extend(request.based_on.cloned());
        self.remember(known.clone());
        Ok(known)
    }

    /// Reports an answer that shows that nothing was written.
    pub(super) fn report(&self, permit: Permit<'_>, conflict: Option<Write<Bytes>>) {
        permit.settle(conflict.filter(|_| self.run.remote.is_none()), false);
    }

    /// Reports a write that was carried out, and has the primary run again if its code is now wrong.
    pub(super) fn report_change(&self, permit: Permit<'_>, write: Write, json: &Bytes, echo: Echo) {
        let outdated = self.note_write(&write);
        let counts = echo != Echo::Ignored && !self.run.shared.operator.ignores_own_writes;
        // The index knows nothing of polled reads.
        if counts && outdated.polled {
            self.run.again();
        }
        let watched = self
            .run
            .remote
            .is_none()
            .then(|| write.map(|_| json.clone()));
        permit.settle(watched, counts && outdated.indexed);
    }

    /// Only a 4xx answer shows that nothing was written. After any other, the permit stays open.
    pub(super) fn failed(
        &self,
        request: &Request<'_>,
        permit: Permit<'_>,
        error: ApiError,
    ) -> Error {
        match (error.code(), request.based_on) {
            (Some(404 | 409), Some(version)) => {
                let write = Write::Conflicted(request.name.clone(), version.clone());
                self.report(permit, Some(write));
            }
            (Some(409), None) => self.report(permit, None),
            (code, _) => {
                if code.is_some_and(|code| code < 500) {
                    self.report(permit, None);
                }
                return self.refusal(request, error, false);
            }
        }
        self.run.note_conflict(self.refusal(request, error, true))
    }

    fn refusal(&self, request: &Request<'_>, mut error: ApiError, is_conflict: bool) -> Error {
        if self.view().sensitive {
            redact(&mut error);
        }
        let action = format!("{} {}", request.verb, self.describe(request.name));
        if is_conflict {
            let reason = error.to_string();
            Error::Conflict { action, reason }
        } else {
            Error::api(action, &error)
        }
    }
}
