//! The indexer's metrics.

use std::{
    collections::BTreeMap,
    sync::{Arc, Weak},
};

use knockon_core::{Delta, Time};
use knockon_index::{Fight, Index, Trouble, Troubles, Workload};
use knockon_telemetry::metrics::{Counter, Family, Gauges, Histogram, Registry, seconds};

use crate::Context;

pub(crate) struct Metrics {
    deltas: Counter,
    lag: Histogram,
    queued: Family<Histogram, 1>,
    pub replays: Counter,
    pub lapses: Counter,
}

impl Metrics {
    pub fn new(registry: &Registry) -> Self {
        let counter = |name, help| registry.register(name, help, Counter::default());
        Self {
            deltas: counter(
                "indexer_deltas",
                "Changes of objects applied, outside replays",
            ),
            replays: counter(
                "indexer_replays",
                "Times that STATE was read from its start",
            ),
            lapses: counter("indexer_lapses", "Runs that follow one which never ended"),
            lag: registry.register(
                "indexer_delta_lag_seconds",
                "From a watch event to the index, by two machines' clocks",
                seconds(),
            ),
            queued: registry.register(
                "indexer_queue_seconds",
                "From being due to being claimed",
                Family::new_with_constructor(seconds),
            ),
        }
    }

    pub fn applied(&self, delta: &Delta, now: Time) {
        self.deltas.inc();
        if let Some(origin) = &delta.origin {
            self.lag.observe(now.since(origin.seen_at).as_secs_f64());
        }
    }

    pub fn claimed(&self, operator: &Arc<str>, due_since: Time, now: Time) {
        let queued = self.queued.get_or_create(&[("operator", operator.clone())]);
        queued.observe(now.since(due_since).as_secs_f64());
    }
}

/// Has each scrape report what the index holds, unless it is being rebuilt.
pub(crate) fn measure(context: &Arc<Context>) {
    let weak: Weak<Context> = Arc::downgrade(context);
    context.service.registry().measure(move |gauges| {
        let Some(context) = weak.upgrade() else {
            return;
        };
        let shared = context.shared_index();
        let is_current = shared.iter().any(|it| it.index.lock().is_current());
        let help = "Whether changes reach its index.";
        gauges.add("indexer_current", help, [([], is_current.into())]);
        if let Some(shared) = shared
            && let index = shared.index.lock()
            && index.knows_operators()
        {
            let now = context.clock.now();
            contents(gauges, &index);
            workloads(gauges, &index, now);
            pauses(gauges, &index);
            troubles(gauges, &index.explain().troubles(now));
            fights(gauges, &index.explain().fights(now));
        }
    });
}

fn contents(gauges: &mut Gauges, index: &Index) {
    let size = |(type_key, count)| ([("type", format!("{type_key}"))], count);
    gauges.add(
        "indexer_objects",
        "Objects held.",
        index.explain().sizes().map(size),
    );
    let readiness = index.explain().reports().map(|report| {
        let ready = report.trouble().is_none();
        ([("operator", report.object.name.to_string())], ready.into())
    });
    gauges.add(
        "indexer_operator_ready",
        "Whether runs can start.",
        readiness,
    );
}

fn workloads(gauges: &mut Gauges, index: &Index, now: Time) {
    let workloads: Vec<_> = index.explain().workloads().collect();
    let mut add = |name, help, value: &dyn Fn(&Workload) -> u64| {
        let samples = workloads.iter();
        let samples =
            samples.map(|(operator, it)| ([("operator", operator.to_string())], value(it)));
        gauges.add(name, help, samples);
    };
    add("indexer_primaries", "Primaries that have run.", &|it| {
        it.primaries as u64
    });
    add("indexer_queries", "Distinct queries in receipts.", &|it| {
        it.queries as u64
    });
    add(
        "indexer_due_primaries",
        "Primaries waiting for a reconciler.",
        &|it| it.due as u64,
    );
    add(
        "indexer_oldest_due_seconds",
        "The longest of those waits.",
        &|it| it.oldest_due.map_or(0, |since| now.since(since).as_secs()),
    );
}

fn pauses(gauges: &mut Gauges, index: &Index) {
    let count = |of_operator| {
        index.operators().map(move |operator| {
            let pauses = index.pauses(operator);
            let count = pauses
                .filter(|it| it.is_of_operator() == of_operator)
                .count();
            ([("operator", operator.to_string())], count as u64)
        })
    };
    let help = "Whether the whole operator is paused.";
    gauges.add("indexer_operator_paused", help, count(true));
    let help = "Primaries that have a pause of their own.";
    gauges.add("indexer_paused_primaries", help, count(false));
}

fn troubles(gauges: &mut Gauges, operators: &BTreeMap<Arc<str>, Troubles>) {
    let count = |troubles: &Troubles, of| troubles.get(&of).map_or(0, |count| *count as u64);
    let samples = operators.iter().flat_map(|(operator, troubles)| {
        Trouble::ALL.map(|it| {
            let labels = [("operator", operator.to_string()), ("reason", it.reason())];
            (labels, count(troubles, it))
        })
    });
    let help = "Primaries with this trouble, or 1 if it is the whole operator's.";
    gauges.add("indexer_trouble", help, samples);
    let failing = operators.iter().map(|(operator, troubles)| {
        let failing = count(troubles, Trouble::RunsFailing) + count(troubles, Trouble::Conflicts);
        ([("operator", operator.to_string())], failing)
    });
    let help = "Primaries whose runs fail, never end or keep meeting conflicts.";
    gauges.add("indexer_failing_primaries", help, failing);
}

/// The one metric that names objects. The index follows only a bounded number of fights.
fn fights(gauges: &mut Gauges, fights: &[Fight]) {
    let sample = |fight: &Fight| {
        let mut operators: Vec<_> = fight.writers.iter().map(|it| &*it.operator).collect();
        operators.dedup();
        let labels = [
            ("operators", operators.join(",")),
            ("type", fight.object.type_key.to_string()),
            ("object", fight.object.name.to_string()),
        ];
        (labels, 1)
    };
    let help = "An object that operators keep overwriting in turn.";
    gauges.add("indexer_fight", help, fights.iter().map(sample));
}
