//! Conversions for `provenance.proto`. It only explains, so nothing in it is ever malformed.

use knockon_core::{Action, Change, ObjectKey, Origin, Time, Trace, TraceId, Version, Written};

use crate::{or_empty, v1};

impl From<Trace> for v1::Trace {
    fn from(trace: Trace) -> Self {
        Self {
            trace_id: trace.id.0.to_vec().into(),
            span_id: trace.span.to_vec().into(),
            hops: trace.hops.into(),
        }
    }
}

impl v1::Trace {
    /// The span, unless its IDs have the wrong lengths.
    pub fn checked(self) -> Option<Trace> {
        Some(Trace {
            id: TraceId(self.trace_id[..].try_into().ok()?),
            span: self.span_id[..].try_into().ok()?,
            hops: self.hops.try_into().unwrap_or(u8::MAX),
        })
    }
}

impl From<Action> for v1::Action {
    fn from(action: Action) -> Self {
        match action {
            Action::Changed => Self::Unspecified,
            Action::Created => Self::Created,
            Action::Updated => Self::Updated,
            Action::Deleted => Self::Deleted,
        }
    }
}

impl From<v1::Action> for Action {
    fn from(action: v1::Action) -> Self {
        match action {
            v1::Action::Unspecified => Self::Changed,
            v1::Action::Created => Self::Created,
            v1::Action::Updated => Self::Updated,
            v1::Action::Deleted => Self::Deleted,
        }
    }
}

impl From<&Origin> for v1::Origin {
    fn from(origin: &Origin) -> Self {
        Self {
            action: v1::Action::from(origin.action).into(),
            managers: origin.managers.clone(),
            seen_at: origin.seen_at.0,
            trace: origin.trace.map(Into::into),
        }
    }
}

impl From<v1::Origin> for Origin {
    fn from(wire: v1::Origin) -> Self {
        Self {
            action: wire.action().into(),
            managers: wire.managers,
            seen_at: Time(wire.seen_at),
            trace: wire.trace.and_then(v1::Trace::checked),
        }
    }
}

impl From<&Change> for v1::Change {
    fn from(change: &Change) -> Self {
        Self {
            type_key: Some((&change.key.type_key).into()),
            name: Some((&change.key.name).into()),
            action: v1::Action::from(change.action).into(),
            resource_version: (&change.version).into(),
            previous_resource_version: (&change.previous).into(),
            managers: change.managers.clone(),
            writer: change.writer.as_ref().map(Into::into),
        }
    }
}

impl From<v1::Change> for Change {
    fn from(wire: v1::Change) -> Self {
        Self {
            action: wire.action().into(),
            key: object_key(wire.type_key, wire.name),
            version: Version::from(wire.resource_version),
            previous: Version::from(wire.previous_resource_version),
            managers: crate::boxed(wire.managers).into(),
            writer: wire.writer.map(Into::into),
        }
    }
}

impl From<&Written> for v1::Written {
    fn from(written: &Written) -> Self {
        Self {
            type_key: Some((&written.key.type_key).into()),
            name: Some((&written.key.name).into()),
            action: v1::Action::from(written.action).into(),
            resource_version: (&written.version).into(),
            in_reply: written.in_reply,
            trace: written.trace.map(Into::into),
        }
    }
}

impl From<v1::Written> for Written {
    fn from(wire: v1::Written) -> Self {
        Self {
            action: wire.action().into(),
            key: object_key(wire.type_key, wire.name),
            version: Version::from(wire.resource_version),
            in_reply: wire.in_reply,
            trace: wire.trace.and_then(v1::Trace::checked),
        }
    }
}

fn object_key(type_key: Option<v1::TypeKey>, name: Option<v1::ObjectName>) -> ObjectKey {
    ObjectKey {
        type_key: or_empty(type_key),
        name: or_empty(name),
    }
}
