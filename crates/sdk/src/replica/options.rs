//! A reconciler's flags.

use std::{num::NonZeroU16, time::Duration};

use clap::builder::BoolishValueParser;
use knockon_bus::{Connection, NatsOptions, WorkOptions};
use knockon_runtime::Service;
use tonic::transport::Endpoint;

use super::credentials;
#[cfg(feature = "admission")]
use crate::webhook::server::ServerOptions;

/// How long an indexer may take to accept a connection or to answer.
pub(super) const INDEXER_TIMEOUT: Duration = Duration::from_secs(5);

/// The flags of a reconciler.
#[derive(Clone, Debug, clap::Args)]
#[group(id = "reconciler")]
#[command(next_help_heading = "Reconciler")]
pub struct Options {
    #[command(flatten)]
    pub(super) nats: NatsOptions,

    #[command(flatten)]
    pub(super) work: WorkOptions,

    /// The indexers, separated by commas; one is used at a time, each in turn
    #[arg(
        long = "indexer-url",
        env = "KNOCKON_INDEXER_URL",
        value_name = "URL",
        value_delimiter = ',',
        default_value = "https://127.0.0.1:7420",
        value_parser = parse_url
    )]
    pub(super) indexers: Vec<Endpoint>,

    #[command(flatten)]
    pub(super) credentials: credentials::Options,

    /// How many primaries of one type this replica runs at a time
    #[arg(
        long,
        env = "KNOCKON_CONCURRENCY",
        value_name = "N",
        default_value = "8"
    )]
    pub(super) concurrency: NonZeroU16,

    /// How long a run may take before it fails
    #[arg(long, env = "KNOCKON_RUN_TIMEOUT", value_name = "DURATION", default_value = "2m", value_parser = humantime::parse_duration)]
    pub(super) run_timeout: Duration,

    /// The revision to state, if `manifests` was given one [default: from the version and settings]
    #[arg(long, env = "KNOCKON_REVISION", value_name = "TEXT", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub(super) revision: Option<String>,

    /// Run every primary once with dry runs for its writes, print them, and exit; needs only a kubeconfig
    #[arg(long, env = "KNOCKON_DRY_RUN", value_parser = BoolishValueParser::new())]
    pub(super) dry_run: bool,

    /// With --dry-run, also run an operator that does not declare that it can be previewed
    #[arg(long, env = "KNOCKON_ALLOW_SIDE_EFFECTS", value_parser = BoolishValueParser::new())]
    pub(super) allow_side_effects: bool,

    /// How --dry-run prints the writes
    #[arg(
        short,
        long,
        env = "KNOCKON_OUTPUT",
        value_name = "FORMAT",
        default_value = "text"
    )]
    pub(super) output: Format,

    #[cfg(feature = "admission")]
    #[command(flatten)]
    pub(super) webhooks: ServerOptions,

    #[command(flatten)]
    pub(super) service: knockon_runtime::Options,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub(super) enum Format {
    Text,
    Json,
}

impl Options {
    /// Waits for NATS; `None` if the service stops first.
    pub(super) async fn connect(&self, service: &Service) -> Option<Connection> {
        let nats = self.work.on(&self.nats);
        let open = || Connection::open(&nats);
        service.wait_for(&nats.to_string(), open).await
    }
}

fn parse_url(url: &str) -> Result<Endpoint, String> {
    let endpoint = Endpoint::from_shared(url.to_owned()).ok();
    let endpoint = endpoint.filter(|endpoint| endpoint.uri().scheme_str() == Some("https"));
    Ok(endpoint
        .ok_or("expected a URL like https://127.0.0.1:7420")?
        .connect_timeout(INDEXER_TIMEOUT)
        .http2_keep_alive_interval(INDEXER_TIMEOUT)
        .keep_alive_timeout(INDEXER_TIMEOUT))
}
