//! Conversions for `history.proto`.

use knockon_core::{ObjectKey, PastRun, Time, TypeKey};

use crate::{
    or_empty,
    v1::{self, past_run::Scope},
};

impl From<&PastRun> for v1::PastRun {
    fn from(run: &PastRun) -> Self {
        let scope = |(type_key, namespace): &(TypeKey, String)| Scope {
            type_key: Some(type_key.into()),
            namespace: namespace.clone(),
        };
        Self {
            key: Some((&run.key).into()),
            subject_type: Some((&run.subject.type_key).into()),
            subject_name: Some((&run.subject.name).into()),
            cause: Some((&run.cause).into()),
            change: run.change.as_deref().map(Into::into),
            outcome: Some((&run.outcome).into()),
            no_retry: run.no_retry,
            started_at: run.started_at.0,
            ended_at: run.ended_at.0,
            trace: run.trace.map(Into::into),
            writes: run.writes.iter().map(Into::into).collect(),
            read_from: run.read_from.iter().map(scope).collect(),
        }
    }
}

impl From<v1::PastRun> for PastRun {
    fn from(wire: v1::PastRun) -> Self {
        let scope = |it: Scope| (or_empty(it.type_key), it.namespace);
        Self {
            key: or_empty(wire.key),
            subject: ObjectKey {
                type_key: or_empty(wire.subject_type),
                name: or_empty(wire.subject_name),
            },
            cause: or_empty(wire.cause),
            change: wire.change.map(|change| Box::new(change.into())),
            outcome: or_empty(wire.outcome),
            no_retry: wire.no_retry,
            started_at: Time(wire.started_at),
            ended_at: Time(wire.ended_at),
            trace: wire.trace.and_then(v1::Trace::checked),
            writes: wire.writes.into_iter().map(Into::into).collect(),
            read_from: wire.read_from.into_iter().map(scope).collect(),
        }
    }
}
