//! Log output.

use std::io::{self, IsTerminal};

use tracing::level_filters::LevelFilter;
use tracing_subscriber::{Layer, Registry, filter::Targets};

/// How log lines are written.
#[derive(Clone, Copy, Debug, clap::ValueEnum)]
#[expect(missing_docs, reason = "clap would print each variant's in the help")]
pub enum LogFormat {
    Text,
    Json,
}

/// Which lines are written.
pub type LogFilter = Targets;

/// Reads a level, or levels by target.
pub fn parse_filter(text: &str) -> Result<LogFilter, String> {
    // A bare word would otherwise be taken for a target, and silence everything else.
    for level in text.split(',').filter(|part| !part.contains('=')) {
        level.parse::<LevelFilter>().map_err(|e| e.to_string())?;
    }
    text.parse::<Targets>().map_err(|error| error.to_string())
}

pub(crate) fn layer(format: LogFormat, filter: LogFilter) -> impl Layer<Registry> {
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
    output.with_filter(filter.with_targets([
        ("kube_client", LevelFilter::OFF),
        ("async_nats", LevelFilter::OFF),
    ]))
}
