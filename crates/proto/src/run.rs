//! Conversions for `run.proto` and `indexer.proto`.

use std::time::Duration;

use bytes::Bytes;
use knockon_core::{
    ApiRequest, Body, Cause, Ending, Object, ObjectName, Outcome, Stage, Trigger, Version, Write,
};

use crate::{
    Malformed, or_empty,
    v1::{
        self, cause, outcome,
        run_request::{End, wrote},
        run_response::{Item, item, read_live},
    },
};

impl From<Stage> for v1::Stage {
    fn from(stage: Stage) -> Self {
        match stage {
            Stage::Live => Self::Live,
            Stage::Terminating => Self::Terminating,
            Stage::Gone => Self::Gone,
        }
    }
}

impl TryFrom<v1::Stage> for Stage {
    type Error = Malformed;

    fn try_from(stage: v1::Stage) -> Result<Self, Malformed> {
        match stage {
            v1::Stage::Unspecified => Err(Malformed::Unknown("stage")),
            v1::Stage::Live => Ok(Self::Live),
            v1::Stage::Terminating => Ok(Self::Terminating),
            v1::Stage::Gone => Ok(Self::Gone),
        }
    }
}

impl From<&Cause> for v1::Cause {
    fn from(cause: &Cause) -> Self {
        let mut wire = Self::default();
        let kind = match cause {
            Cause::New => cause::Kind::New,
            Cause::Changed { type_key, name } => {
                wire.type_key = Some(type_key.into());
                wire.name = name.as_ref().map(Into::into);
                cause::Kind::Changed
            }
            Cause::Timer => cause::Kind::Timer,
            Cause::Retry => cause::Kind::Retry,
            Cause::Lapsed => cause::Kind::Lapsed,
            Cause::Revision => cause::Kind::Revision,
            Cause::Triggered(trigger) => {
                wire.user.clone_from(&trigger.by);
                wire.reason.clone_from(&trigger.reason);
                cause::Kind::Triggered
            }
        };
        wire.set_kind(kind);
        wire
    }
}

/// A cause only explains, so one from a later release is no reason to refuse a run.
impl From<v1::Cause> for Cause {
    fn from(cause: v1::Cause) -> Self {
        match cause.kind() {
            cause::Kind::Unspecified | cause::Kind::New => Self::New,
            cause::Kind::Changed => Self::Changed {
                type_key: or_empty(cause.type_key),
                name: cause.name.map(Into::into),
            },
            cause::Kind::Timer => Self::Timer,
            cause::Kind::Retry => Self::Retry,
            cause::Kind::Lapsed => Self::Lapsed,
            cause::Kind::Revision => Self::Revision,
            cause::Kind::Triggered => Self::Triggered(Box::new(Trigger {
                by: cause.user,
                reason: cause.reason,
            })),
        }
    }
}

impl From<&Outcome> for v1::Outcome {
    fn from(outcome: &Outcome) -> Self {
        let (kind, error) = match outcome {
            Outcome::Succeeded => (outcome::Kind::Succeeded, ""),
            Outcome::Conflicted(error) => (outcome::Kind::Conflicted, error.as_str()),
            Outcome::Failed(error) => (outcome::Kind::Failed, error.as_str()),
        };
        Self {
            kind: kind.into(),
            error: error.to_owned(),
        }
    }
}

/// An unknown outcome counts as a failure, so that the primary runs again.
impl From<v1::Outcome> for Outcome {
    fn from(outcome: v1::Outcome) -> Self {
        match outcome.kind() {
            outcome::Kind::Succeeded => Self::Succeeded,
            outcome::Kind::Conflicted => Self::Conflicted(outcome.error),
            outcome::Kind::Unspecified | outcome::Kind::Failed => Self::Failed(outcome.error),
        }
    }
}

impl From<&Ending> for End {
    fn from(ending: &Ending) -> Self {
        let millis = |delay: Duration| u64::try_from(delay.as_millis()).unwrap_or(u64::MAX);
        Self {
            outcome: Some((&ending.outcome).into()),
            requeue_after_millis: ending.requeue_after.map(millis),
            no_retry: ending.no_retry,
            pass: ending.pass,
            unknown_writes: ending.unknown_writes.iter().map(Into::into).collect(),
        }
    }
}

impl From<End> for Ending {
    fn from(end: End) -> Self {
        Self {
            outcome: or_empty(end.outcome),
            requeue_after: end.requeue_after_millis.map(Duration::from_millis),
            no_retry: end.no_retry,
            pass: end.pass,
            unknown_writes: end.unknown_writes.into_iter().map(Into::into).collect(),
        }
    }
}

impl From<Write<Bytes>> for wrote::Write {
    fn from(write: Write<Bytes>) -> Self {
        let precondition = |name: ObjectName, version: Version| wrote::Precondition {
            name: Some((&name).into()),
            resource_version: (&version).into(),
        };
        match write {
            Write::Created(object) => Self::Created(object),
            Write::Updated { object, based_on } => Self::Updated(wrote::Updated {
                object,
                based_on: based_on.as_ref().map(String::from),
            }),
            Write::Deleted(name, version) => Self::Deleted(precondition(name, version)),
            Write::Removed(name, version) => Self::Removed(precondition(name, version)),
            Write::Conflicted(name, version) => Self::Conflicted(precondition(name, version)),
        }
    }
}

impl From<wrote::Write> for Write<Bytes> {
    fn from(write: wrote::Write) -> Self {
        match write {
            wrote::Write::Created(object) => Self::Created(object),
            wrote::Write::Updated(updated) => Self::Updated {
                object: updated.object,
                based_on: updated.based_on.map(Version::from),
            },
            wrote::Write::Deleted(it) => {
                Self::Deleted(or_empty(it.name), Version::from(it.resource_version))
            }
            wrote::Write::Removed(it) => {
                Self::Removed(or_empty(it.name), Version::from(it.resource_version))
            }
            wrote::Write::Conflicted(it) => {
                Self::Conflicted(or_empty(it.name), Version::from(it.resource_version))
            }
        }
    }
}

impl From<&Object> for Item {
    fn from(object: &Object) -> Self {
        Self {
            name: Some((&object.name).into()),
            resource_version: (&object.version).into(),
            head: object.head().into(),
            body: match &object.body {
                Body::Absent => None,
                Body::Metadata(bytes) => Some(item::Body::Metadata(bytes.clone().into())),
                Body::Full(bytes) => Some(item::Body::Whole(bytes.clone().into())),
            },
        }
    }
}

impl From<ApiRequest> for read_live::Request {
    fn from(request: ApiRequest) -> Self {
        match request {
            ApiRequest::Get(name) => Self {
                namespace: name.namespace.as_ref().into(),
                name: name.name.as_ref().into(),
                label_selector: String::new(),
            },
            ApiRequest::List {
                namespace,
                label_selector,
            } => Self {
                namespace,
                name: String::new(),
                label_selector,
            },
        }
    }
}

impl From<read_live::Request> for ApiRequest {
    fn from(request: read_live::Request) -> Self {
        if request.name.is_empty() {
            return Self::List {
                namespace: request.namespace,
                label_selector: request.label_selector,
            };
        }
        Self::Get(ObjectName::new(&request.namespace, &request.name))
    }
}
