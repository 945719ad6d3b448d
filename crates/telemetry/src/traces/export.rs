//! The process's exporter, set up by the standard `OTEL_*` variables.

use std::{
    env,
    error::Error,
    sync::{
        OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use opentelemetry::{KeyValue, global::BoxedTracer, trace::TracerProvider};
use opentelemetry_otlp::{SpanExporter, WithTonicConfig, tonic_types::transport::ClientTlsConfig};
use opentelemetry_sdk::{
    Resource,
    error::OTelSdkResult,
    resource::{EnvResourceDetector, TelemetryResourceDetector},
    trace::{Sampler, SdkTracerProvider, SpanData},
};

use super::settings::{Settings, Transport};

/// How long the last spans may delay the end of a process.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);

static PROVIDER: OnceLock<SdkTracerProvider> = OnceLock::new();

/// Spans wait in a bounded queue for a thread of their own, and are dropped when it is full.
pub(super) fn start(
    service_name: &str,
    settings: &Settings,
) -> Result<BoxedTracer, Box<dyn Error>> {
    // The HTTP client takes the process's default. It is an error only if there is one already.
    #[expect(deprecated, reason = "ring is the provider of the other TLS clients")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    // Whichever sampler is named, it decides only where a trace begins.
    let sampler = Sampler::ParentBased(Box::new(Sampler::TraceIdRatioBased(settings.ratio)));
    let builder = SpanExporter::builder();
    let exporter = match settings.transport {
        Transport::Http => builder.with_http().build(),
        Transport::Grpc => builder.with_tonic().build(),
        Transport::GrpcOverTls => {
            let tls = ClientTlsConfig::new().with_enabled_roots();
            builder.with_tonic().with_tls_config(tls).build()
        }
    }?;
    let provider = SdkTracerProvider::builder()
        .with_resource(resource(service_name))
        .with_sampler(sampler)
        .with_batch_exporter(Reporting {
            exporter,
            failing: AtomicBool::new(false),
        })
        .build();
    let tracer = provider.tracer("knockon");
    let _ = PROVIDER.set(provider);
    Ok(BoxedTracer::new(Box::new(tracer)))
}

pub(super) async fn flush() {
    if let Some(provider) = PROVIDER.get() {
        let shut_down = || provider.shutdown_with_timeout(FLUSH_TIMEOUT);
        let _ = tokio::task::spawn_blocking(shut_down).await;
    }
}

/// Later attributes replace earlier ones.
fn resource(service_name: &str) -> Resource {
    let renamed = env::var("OTEL_SERVICE_NAME")
        .ok()
        .filter(|it| !it.is_empty());
    Resource::builder_empty()
        .with_service_name(service_name.to_owned())
        .with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")))
        .with_detector(Box::new(TelemetryResourceDetector))
        .with_detector(Box::new(EnvResourceDetector::new()))
        .with_attributes(renamed.map(|name| KeyValue::new("service.name", name)))
        .build()
}

/// Logs when exports begin to fail, and when they work again.
#[derive(Debug)]
struct Reporting {
    exporter: SpanExporter,
    failing: AtomicBool,
}

impl opentelemetry_sdk::trace::SpanExporter for Reporting {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        let result = self.exporter.export(batch).await;
        match (
            self.failing.swap(result.is_err(), Ordering::Relaxed),
            &result,
        ) {
            (false, Err(error)) => tracing::warn!(%error, "cannot export spans; dropping them"),
            (true, Ok(())) => tracing::info!("exporting spans again"),
            _ => {}
        }
        result
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.exporter.set_resource(resource);
    }
}
