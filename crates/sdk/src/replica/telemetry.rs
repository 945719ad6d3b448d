//! What a replica says of each run: a span, a log line and metrics.

use std::sync::Arc;

use knockon_core::{Cause, Outcome, RunKey, Trace};
use knockon_telemetry::{
    metrics::{Counter, Family, Gauge, Histogram, Registry, seconds},
    traces::{self, Span, SpanKind},
};
use tokio::time::Instant;
use tonic::Status;

#[derive(Clone)]
pub(super) struct Metrics {
    runs: Family<Counter, 3>,
    durations: Family<Histogram, 1>,
    active: Family<Gauge, 1>,
}

/// A run under way.
pub(super) struct ActiveRun {
    metrics: Metrics,
    key: RunKey,
    cause: Cause,
    started: Instant,
    span: Option<Span>,
    trace: Option<Trace>,
    /// Counts the run until it is dropped.
    active: Gauge,
}

impl Metrics {
    pub fn new(registry: &Registry) -> Self {
        Self {
            runs: registry.register("runs", "Runs ended", Family::default()),
            active: registry.register("active_runs", "Runs under way", Family::default()),
            durations: registry.register(
                "run_duration_seconds",
                "From a run's start to its receipt",
                Family::new_with_constructor(seconds),
            ),
        }
    }

    pub fn start_run(&self, key: RunKey, cause: Cause, parent: Option<Trace>) -> ActiveRun {
        let mut span = Span::child(parent, SpanKind::Consumer);
        if let Some(span) = &mut span {
            span.name(format!("run {}", key.operator))
                .text("knockon.operator", &key.operator)
                .text("k8s.namespace.name", &key.primary.namespace)
                .text("k8s.object.name", &key.primary.name)
                .set("knockon.cause", cause.kind());
        }
        let active = self.active.get_or_create_owned(&[operator(&key)]);
        active.inc();
        ActiveRun {
            metrics: self.clone(),
            key,
            cause,
            started: Instant::now(),
            // A replica without a collector still passes the trace on.
            trace: span.as_ref().map(Span::trace).or(parent),
            span,
            active,
        }
    }
}

impl ActiveRun {
    pub fn trace(&self) -> Option<Trace> {
        self.trace
    }

    /// What the operator's own log lines carry, and the parent of its own spans.
    pub fn log_context(&self) -> tracing::Span {
        let (operator, primary) = (&*self.key.operator, self.key.primary.to_string());
        let trace_id = self.trace.map(|trace| trace.id.to_string());
        let span = tracing::info_span!("run", operator, primary, trace_id);
        if let Some(trace) = self.trace {
            traces::attach(&span, trace);
        }
        span
    }

    /// An error means that the run has no receipt.
    pub fn finish(mut self, result: &Result<Outcome, Status>) {
        let elapsed = self.started.elapsed();
        let outcome = result.as_ref().map_or("abandoned", Outcome::kind);
        let (cause, labels) = (self.cause.kind(), [operator(&self.key)]);
        let Metrics {
            runs, durations, ..
        } = &self.metrics;
        durations
            .get_or_create(&labels)
            .observe(elapsed.as_secs_f64());
        let labels = [
            operator(&self.key),
            ("cause", cause.into()),
            ("outcome", outcome.into()),
        ];
        runs.get_or_create(&labels).inc();
        if let Some(span) = &mut self.span {
            span.set("knockon.outcome", outcome);
            if matches!(result, Ok(Outcome::Failed(_)) | Err(_)) {
                span.fail(outcome);
            }
        }

        let (operator, primary) = (&*self.key.operator, self.key.primary.to_string());
        let (cause, millis) = (self.cause.to_string(), elapsed.as_millis());
        let trace_id = self.trace.map(|trace| trace.id.to_string());
        macro_rules! log {
            ($level:ident, $($rest:tt)*) => {
                tracing::$level!(operator, primary, cause, millis, trace_id, $($rest)*)
            };
        }
        match result {
            Ok(Outcome::Succeeded) => log!(info, outcome, "run finished"),
            Ok(Outcome::Conflicted(error)) => log!(info, outcome, error, "run finished"),
            Ok(Outcome::Failed(error)) => log!(warn, outcome, error, "run finished"),
            Err(status) => log!(warn, error = status.message(), "run abandoned"),
        }
    }
}

impl Drop for ActiveRun {
    fn drop(&mut self) {
        self.active.dec();
    }
}

fn operator(key: &RunKey) -> (&'static str, Arc<str>) {
    ("operator", key.operator.clone())
}
