//! The one path that every write takes: under the claim, and reported to the indexer.

use bytes::Bytes;
use http::StatusCode;
use knockon_model::{ObjectName, Projection, Version, Write};
use knockon_service::{
    kubernetes::{ApiError, Call},
    traces::Span,
};

use super::{Known, Objects};
use crate::{Error, Object, error::redact, replica::Permit};

pub(super) struct Request<'a> {
    pub verb: &'static str,
    pub name: &'a ObjectName,
    /// The version that the request is conditional on.
    pub based_on: Option<&'a Version>,
    pub call: Call,
}

type Answer = Result<(StatusCode, Bytes), ApiError>;

/// Whether the echo of an update wakes the primary that made it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Echo {
    Ignored,
    Wakes,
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
        let permit = self.run.shared.session.permit(trace).await?;
        Ok((permit, self.api().within(trace).send(call).await))
    }

    /// Sends a create or an update, and returns the object that results.
    pub(super) async fn store(&self, request: Request<'_>, echo: Echo) -> Result<Known, Error> {
        let call =
            (request.call.clone()).parameter("fieldManager", &self.run.shared.operator.manager);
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
        self.stored(&request, permit, answer, echo)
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
            let based_on = request.based_on.filter(|_| echo == Echo::Ignored).cloned();
            Write::Updated { object, based_on }
        };
        self.report(permit, Some(write));
        let mut known = self.recognise(name, version, &json)?;
        known.replaced.extend(request.based_on.cloned());
        self.remember(known.clone());
        Ok(known)
    }

    pub(super) fn report(&self, permit: Permit<'_>, write: Option<Write>) {
        let watched = write.filter(|_| self.run.remote.is_none());
        permit.settle(watched.map(|write| (&self.kind.type_key, write)));
    }

    /// Only a 4xx answer shows that nothing was written. After any other, the permit stays open.
    pub(super) fn failed(
        &self,
        request: &Request<'_>,
        permit: Permit<'_>,
        mut error: ApiError,
    ) -> Error {
        if self.view().sensitive {
            redact(&mut error);
        }
        let action = format!("{} {}", request.verb, self.describe(request.name));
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
                return Error::api(action, &error);
            }
        }
        let reason = error.to_string();
        let conflict = Error::Conflict { action, reason };
        self.run
            .shared
            .conflict
            .get_or_init(|| conflict.to_string());
        conflict
    }
}
