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

use opentelemetry::{KeyValue, trace::TracerProvider};
use opentelemetry_otlp::{SpanExporter, WithTonicConfig, tonic_types::transport::ClientTlsConfig};
use opentelemetry_sdk::{
    Resource,
    error::OTelSdkResult,
    resource::{EnvResourceDetector, TelemetryResourceDetector},
    trace::{SdkTracer, SdkTracerProvider, SpanData},
};

use super::settings::{Settings, Transport};

/// How long the last spans may delay the end of a process.
const FLUSH_PATIENCE: Duration = Duration::from_secs(2);

static TRACING: OnceLock<(SdkTracerProvider, SdkTracer)> = OnceLock::new();

pub(super) fn tracer() -> Option<&'static SdkTracer> {
    TRACING.get().map(|(_, tracer)| tracer)
}

/// Whether this process exports spans.
pub fn enabled() -> bool {
    TRACING.get().is_some()
}

/// Starts exporting if an endpoint is set. Spans wait in a bounded queue for a thread of their own,
/// and are dropped when it is full.
pub(crate) fn init(service_name: &str) -> Result<(), Box<dyn Error + Send + Sync>> {
    let Some(settings) = Settings::parse(|name| env::var(name).ok())? else {
        return Ok(());
    };
    // The HTTP client takes the process's default. It is an error only if there is one already.
    let _ = (*crate::tls::provider()).clone().install_default();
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
        .with_sampler(settings.sampler())
        .with_batch_exporter(Reporting {
            exporter,
            failing: AtomicBool::new(false),
        })
        .build();
    let tracer = provider.tracer("knockon");
    let _ = TRACING.set((provider, tracer));
    Ok(())
}

/// Sends the spans that are waiting, and takes no more.
pub async fn flush() {
    if let Some((provider, _)) = TRACING.get() {
        let shut_down = || provider.shutdown_with_timeout(FLUSH_PATIENCE);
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
