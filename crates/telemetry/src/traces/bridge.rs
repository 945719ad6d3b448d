//! An operator's own `tracing` spans, as part of its run's trace.
//!
//! `tracing-opentelemetry` would export every field, and `#[instrument]` makes a field of every
//! argument, a Secret included. This exports a span's name, numbers and booleans, and no text.

use std::fmt;

use knockon_core::Trace;
use tracing::{
    Level, Subscriber,
    field::{Field, Visit},
    span::{Attributes, Id, Record},
};
use tracing_subscriber::{
    Layer, Registry, filter::filter_fn, layer::Context, registry::LookupSpan,
};

use super::{Span, SpanKind};

struct Bridge;

pub(crate) fn layer<S: Subscriber + for<'a> LookupSpan<'a>>() -> impl Layer<S> {
    // Libraries put their spans at the finer levels.
    let wanted = filter_fn(|it| it.is_span() && *it.level() <= Level::INFO);
    Bridge.with_filter(wanted.with_max_level_hint(Level::INFO))
}

/// Makes `trace` the parent of the spans that are opened within `span`.
pub fn attach(span: &tracing::Span, trace: Trace) {
    span.with_subscriber(|(id, subscriber)| {
        let span = subscriber.downcast_ref::<Registry>()?.span(id)?;
        span.extensions_mut().replace(trace)
    });
}

/// The trace of the current `tracing` span, if that is part of one.
pub fn current() -> Option<Trace> {
    let trace = tracing::Span::current().with_subscriber(|(id, subscriber)| {
        let span = subscriber.downcast_ref::<Registry>()?.span(id)?;
        span.extensions().get().copied()
    });
    trace.flatten()
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Bridge {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        let Some(opened) = context.span(id) else {
            return;
        };
        let parent = opened.parent();
        let parent = parent.and_then(|it| it.extensions().get::<Trace>().copied());
        if let Some(mut span) = Span::child(parent, SpanKind::Internal) {
            span.name(opened.name());
            attributes.record(&mut span);
            let mut extensions = opened.extensions_mut();
            extensions.insert(span.trace());
            extensions.insert(span);
        }
    }

    fn on_record(&self, id: &Id, values: &Record<'_>, context: Context<'_, S>) {
        if let Some(opened) = context.span(id)
            && let Some(span) = opened.extensions_mut().get_mut::<Span>()
        {
            values.record(span);
        }
    }
}

impl Visit for Span {
    fn record_bool(&mut self, field: &Field, value: bool) {
        self.set(field.name(), value);
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.set(field.name(), value);
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.set(field.name(), i64::try_from(value).unwrap_or(i64::MAX));
    }

    fn record_f64(&mut self, field: &Field, value: f64) {
        self.set(field.name(), value);
    }

    fn record_debug(&mut self, _: &Field, _: &dyn fmt::Debug) {}
}
