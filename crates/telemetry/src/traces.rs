//! Spans, exported over OTLP.
//!
//! Whether work is traced is decided once, where it begins, and then travels as an optional
//! [`Trace`]. Without one there is no [`Span`], and nothing is formatted or allocated.
//!
//! Spans hold names, versions and codes. They never hold a body or an error's text, which could
//! quote a Secret.

pub(crate) mod bridge;
#[cfg(feature = "otlp")]
mod export;
mod settings;

use std::{borrow::Cow, env, sync::OnceLock, time::SystemTime};

use knockon_core::{ObjectName, Trace, TraceId, TypeKey};
pub use opentelemetry::trace::SpanKind;
use opentelemetry::{
    Context, KeyValue, SpanId, TraceFlags, Value,
    global::{BoxedSpan, BoxedTracer},
    trace::{Span as _, SpanBuilder, SpanContext, Status, TraceContextExt, TraceState},
};

pub use self::bridge::{attach, current};
use self::settings::Settings;

static TRACER: OnceLock<BoxedTracer> = OnceLock::new();

/// Whether this process exports spans.
pub fn enabled() -> bool {
    TRACER.get().is_some()
}

/// Starts exporting if an endpoint is set. No mistake in the variables stops the process.
pub(crate) fn init(service_name: &str) {
    let warn = |warning| tracing::warn!("{warning}");
    let Some(settings) = Settings::parse(|name| env::var(name).ok(), warn) else {
        return;
    };
    #[cfg(feature = "otlp")]
    match export::start(service_name, &settings) {
        Ok(tracer) => _ = TRACER.set(tracer),
        Err(error) => tracing::warn!(%error, "cannot export spans"),
    }
    #[cfg(not(feature = "otlp"))]
    tracing::warn!(
        ?settings,
        "{service_name} was built without the feature `otlp`, so it exports no spans"
    );
}

/// Sends the spans that are waiting, and takes no more.
#[cfg_attr(
    not(feature = "otlp"),
    expect(clippy::unused_async, reason = "there are none")
)]
pub async fn flush() {
    #[cfg(feature = "otlp")]
    export::flush().await;
}

/// A sampled span, which ends when it is dropped.
pub struct Span {
    recording: BoxedSpan,
    hops: u8,
}

impl Span {
    /// Begins a trace, if there is a collector and the sampler picks it.
    pub fn root(kind: SpanKind, start: SystemTime) -> Option<Self> {
        Self::start(None, kind, start)
    }

    /// Continues a trace, if there is one and this process has a collector.
    pub fn child(parent: Option<Trace>, kind: SpanKind) -> Option<Self> {
        Self::child_since(parent?, kind, SystemTime::now())
    }

    /// Like [`child`](Self::child), for something that began earlier.
    pub fn child_since(parent: Trace, kind: SpanKind, start: SystemTime) -> Option<Self> {
        Self::start(Some(parent), kind, start)
    }

    fn start(parent: Option<Trace>, kind: SpanKind, start: SystemTime) -> Option<Self> {
        let tracer = TRACER.get()?;
        let context = parent.map_or_else(Context::new, |parent| {
            Context::new().with_remote_span_context(context_of(parent))
        });
        let builder = SpanBuilder::from_name("").with_kind(kind);
        let span = builder
            .with_start_time(start)
            .start_with_context(tracer, &context);
        span.is_recording().then(|| Self {
            recording: span,
            hops: parent.map_or(0, |parent| parent.hops),
        })
    }

    /// What its children need.
    pub fn trace(&self) -> Trace {
        let context = self.recording.span_context();
        Trace {
            id: TraceId(context.trace_id().to_bytes()),
            span: context.span_id().to_bytes(),
            hops: self.hops,
        }
    }

    /// Gives it a name, which must not vary by object.
    pub fn name(&mut self, name: impl Into<Cow<'static, str>>) -> &mut Self {
        self.recording.update_name(name);
        self
    }

    /// Sets an attribute.
    pub fn set(&mut self, key: &'static str, value: impl Into<Value>) -> &mut Self {
        self.recording.set_attribute(KeyValue::new(key, value));
        self
    }

    /// Sets an attribute, unless the text is empty.
    pub fn text(&mut self, key: &'static str, text: &str) -> &mut Self {
        if text.is_empty() {
            return self;
        }
        self.set(key, text.to_owned())
    }

    /// Says which object, or which namespace's objects, it is about.
    pub fn object(&mut self, type_key: &TypeKey, name: &ObjectName) -> &mut Self {
        self.set("knockon.type", type_key.to_string())
            .text("k8s.cluster.name", &type_key.cluster)
            .text("k8s.namespace.name", &name.namespace)
            .text("k8s.object.name", &name.name)
    }

    /// Points at another span that led to it.
    pub fn link(&mut self, other: Trace, relation: &'static str) -> &mut Self {
        let attributes = vec![KeyValue::new("knockon.link", relation)];
        self.recording.add_link(context_of(other), attributes);
        self
    }

    /// Marks it as failed. `kind` is a word or a code.
    pub fn fail(&mut self, kind: &str) -> &mut Self {
        self.recording.set_status(Status::error(""));
        self.text("error.type", kind)
    }

    /// Ends it at a time that has passed.
    pub fn end_at(mut self, end: SystemTime) {
        self.recording.end_with_timestamp(end);
    }
}

fn context_of(trace: Trace) -> SpanContext {
    SpanContext::new(
        opentelemetry::TraceId::from_bytes(trace.id.0),
        SpanId::from_bytes(trace.span),
        TraceFlags::SAMPLED,
        true,
        TraceState::NONE,
    )
}

/// The value of a W3C `traceparent` header.
pub fn traceparent(trace: Trace) -> String {
    format!("00-{}-{}-01", trace.id, SpanId::from_bytes(trace.span))
}
