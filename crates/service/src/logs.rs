//! Log output.

use std::io::{self, IsTerminal};

use tracing::level_filters::LevelFilter;
use tracing_subscriber::{Layer, filter::Targets, layer::SubscriberExt, util::SubscriberInitExt};

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub(crate) enum LogFormat {
    Text,
    Json,
}

pub(crate) fn parse_filter(text: &str) -> Result<Targets, String> {
    // A bare word would otherwise be taken for a target, and silence everything else.
    for level in text.split(',').filter(|part| !part.contains('=')) {
        level.parse::<LevelFilter>().map_err(|e| e.to_string())?;
    }
    text.parse::<Targets>().map_err(|error| error.to_string())
}

pub(crate) fn init(format: LogFormat, filter: Targets) {
    let output = tracing_subscriber::fmt::layer().with_writer(io::stderr);
    let output = match format {
        LogFormat::Text => output.with_ansi(io::stderr().is_terminal()).boxed(),
        LogFormat::Json => output
            .json()
            .flatten_event(true)
            .with_span_list(false)
            .boxed(),
    };
    // These clients log each failed attempt, which the services report once and with its context.
    // Kube's logs can also quote a response, and so a Secret.
    let filter = filter.with_targets([
        ("kube_client", LevelFilter::OFF),
        ("async_nats", LevelFilter::OFF),
    ]);
    // A program that embeds the SDK may have installed its own subscriber, which then stays.
    let _ = tracing_subscriber::registry()
        .with(output)
        .with(filter)
        .try_init();
}
