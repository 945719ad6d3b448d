//! The watcher's metrics, and the span with which a change's trace begins.

use std::time::SystemTime;

use knockon_core::{Record, TypeKey};
use knockon_telemetry::{
    metrics::{Counter, Family, Registry},
    traces::{Span, SpanKind},
};

#[derive(Clone)]
pub(crate) struct Metrics {
    deltas: Family<Counter, 1>,
    lists: Family<Counter, 1>,
    relists: Family<Counter, 1>,
    repairs: Family<Counter, 1>,
}

/// The counters of one type.
pub(crate) struct TypeMetrics {
    deltas: Counter,
    pub lists: Counter,
    pub relists: Counter,
    pub repairs: Counter,
}

impl Metrics {
    pub fn new(registry: &Registry) -> Self {
        let counter = |name, help| registry.register(name, help, Family::default());
        Self {
            deltas: counter("watcher_deltas", "Changes of objects published"),
            lists: counter("watcher_lists", "Complete lists from the API server"),
            relists: counter(
                "watcher_relists",
                "Lists of what was already being followed",
            ),
            repairs: counter("watcher_repairs", "Damage to STATE reported by an indexer"),
        }
    }

    pub fn of(&self, type_key: &TypeKey) -> TypeMetrics {
        let labels = [("type", type_key.to_string().into())];
        TypeMetrics {
            deltas: self.deltas.get_or_create_owned(&labels),
            lists: self.lists.get_or_create_owned(&labels),
            relists: self.relists.get_or_create_owned(&labels),
            repairs: self.repairs.get_or_create_owned(&labels),
        }
    }
}

impl TypeMetrics {
    pub fn published(&self, batch: &[Record]) {
        let deltas = batch.iter().filter(|it| matches!(it, Record::Delta(..)));
        self.deltas.inc_by(deltas.count() as u64);
    }
}

/// Decides whether the change in a record is traced. If so, the record now says so.
pub(crate) fn sample(record: &mut Record) -> Option<Span> {
    let Record::Delta(type_key, delta) = record else {
        return None;
    };
    let origin = delta.origin.as_mut()?;
    let mut span = Span::root(SpanKind::Producer, SystemTime::from(origin.seen_at))?;
    let version = delta
        .object
        .as_ref()
        .map(|it| &it.version)
        .or(delta.progress.as_ref().map(|it| &it.version))
        .map(String::from)
        .unwrap_or_default();
    span.name(format!("watch {}", type_key.resource))
        .object(type_key, &delta.name)
        .text("k8s.object.resource_version", &version)
        .set("knockon.action", origin.action.as_str())
        .text("knockon.managers", &origin.managers.join(","));
    origin.trace = Some(span.trace());
    Some(span)
}
