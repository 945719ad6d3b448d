//! What a process tells of itself: logs, metrics and traces.

pub mod logs;
pub mod metrics;
pub mod traces;

use tracing_subscriber::{layer::SubscriberExt, util::SubscriberInitExt};

use crate::logs::{LogFilter, LogFormat};

/// Starts logging and, if the `OTEL_*` variables name a collector, exporting spans.
pub fn init(service_name: &str, format: LogFormat, filter: LogFilter) {
    // A program that embeds the SDK may have installed its own subscriber, which then stays.
    let _ = tracing_subscriber::registry()
        .with(logs::layer(format, filter))
        .with(traces::bridge::layer())
        .try_init();
    traces::init(service_name);
}
