//! What every Knockon process has: telemetry, probes, shutdown and a way to the API server.

pub mod access;
mod clusters;
pub mod kubernetes;
mod logs;
pub mod metrics;
mod probes;
pub mod rbac;
pub mod tls;
pub mod traces;

use std::{
    fmt::Write as _,
    io,
    net::SocketAddr,
    path::{Path, PathBuf},
    time::Duration,
};

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

pub use crate::{clusters::Clusters, probes::Dependency};
use crate::{logs::LogFormat, metrics::Metrics, probes::Probes};

const RETRY_INTERVAL: Duration = Duration::from_millis(500);

/// The flags of every service.
#[derive(Clone, Debug, clap::Args)]
#[group(id = "service")]
#[command(next_help_heading = "Service")]
pub struct Options {
    /// The kubeconfig to use [default: as kubectl, or the pod's ServiceAccount]
    #[arg(long, env = "KNOCKON_KUBECONFIG", value_name = "FILE")]
    kubeconfig: Option<PathBuf>,

    /// A further cluster, which inputs refer to by its name; may be repeated
    #[arg(long = "cluster", env = "KNOCKON_CLUSTER", value_name = "NAME=KUBECONFIG", value_delimiter = ',', value_parser = clusters::parse_flag)]
    clusters: Vec<(String, PathBuf)>,

    /// Where to serve /livez, /readyz and /metrics; port 0 picks a free one
    #[arg(
        long,
        env = "KNOCKON_ADMIN_ADDRESS",
        value_name = "ADDRESS",
        default_value = "127.0.0.1:0"
    )]
    admin_address: SocketAddr,

    /// How to write logs, which go to standard error
    #[arg(
        long,
        env = "KNOCKON_LOG_FORMAT",
        value_name = "FORMAT",
        default_value = "text"
    )]
    log_format: LogFormat,

    /// A level, or a filter such as "warn,knockon_watcher=debug"
    #[arg(long, env = "KNOCKON_LOG_LEVEL", value_name = "FILTER", default_value = "info", value_parser = logs::parse_filter)]
    log_level: tracing_subscriber::filter::Targets,
}

/// Why a service cannot start.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// An address is taken or not local.
    #[error("cannot listen on {0}")]
    Listen(SocketAddr, #[source] io::Error),
    /// The operating system refused a signal handler.
    #[error("cannot handle signals")]
    Signals(#[source] io::Error),
    /// An `OTEL_*` variable is wrong.
    #[error("cannot export traces")]
    Traces(#[source] Box<dyn std::error::Error + Send + Sync>),
    /// Two flags name one cluster.
    #[error("--cluster names {0:?} twice")]
    ClusterRepeated(String),
    /// A kubeconfig or a certificate is missing or unusable.
    #[error("cannot use {0}")]
    Credentials(String, #[source] Box<dyn std::error::Error + Send + Sync>),
}

/// A running process. It is ready when none of its [`Dependency`]s is being waited for.
#[derive(Clone)]
pub struct Service {
    clusters: Clusters,
    probes: Probes,
    metrics: Metrics,
    stopping: CancellationToken,
}

impl Service {
    /// Sets up logs, traces, probes, signals and the Kubernetes client. The service is not ready
    /// until the returned guard is dropped, which gives the caller time to name its dependencies.
    pub async fn start(name: &str, options: &Options) -> Result<(Self, Dependency), Error> {
        logs::init(options.log_format, options.log_level.clone());
        traces::init(name).map_err(Error::Traces)?;
        let stopping = stop_on_signal().map_err(Error::Signals)?;
        Self::embed(options, stopping).await
    }

    /// Like [`start`](Self::start), within a process whose logs, traces and signals are another's.
    pub async fn embed(
        options: &Options,
        stopping: CancellationToken,
    ) -> Result<(Self, Dependency), Error> {
        let clusters = Clusters::configure(options.kubeconfig.as_deref(), &options.clusters);
        let clusters = Box::pin(clusters).await?;
        let probes = Probes::default();
        let starting = probes.dependency("start-up");
        let (listener, metrics) = (listen(options.admin_address).await?, Metrics::new());
        probes.serve(listener, &metrics, stopping.clone());
        let service = Self {
            clusters,
            probes,
            metrics,
            stopping,
        };
        Ok((service, starting))
    }

    /// The API servers.
    pub fn clusters(&self) -> &Clusters {
        &self.clusters
    }

    /// What `/metrics` serves.
    pub fn metrics(&self) -> &Metrics {
        &self.metrics
    }

    /// Cancelled when the service should stop.
    pub fn stopping(&self) -> &CancellationToken {
        &self.stopping
    }

    /// Names something that the service needs and does not have yet.
    pub fn dependency(&self, what: &str) -> Dependency {
        self.probes.dependency(what)
    }

    /// Tries until `attempt` succeeds, saying that it waits for `what`; `None` if told to stop.
    pub async fn wait_for<T, E: std::error::Error, Attempt: Future<Output = Result<T, E>>>(
        &self,
        what: &str,
        attempt: impl Fn() -> Attempt,
    ) -> Option<T> {
        let dependency = self.dependency(what);
        let attempts = async {
            loop {
                match attempt().await {
                    Ok(value) => return value,
                    Err(error) => dependency.waiting(format!("{what}: {}", describe(&error))),
                }
                tokio::time::sleep(RETRY_INTERVAL).await;
            }
        };
        let value = self.stopping.run_until_cancelled(attempts).await?;
        dependency.met();
        Some(value)
    }
}

/// Binds a listener.
pub async fn listen(address: SocketAddr) -> Result<tokio::net::TcpListener, Error> {
    let listener = tokio::net::TcpListener::bind(address).await;
    listener.map_err(|error| Error::Listen(address, error))
}

/// The text of a token, password or PEM file, without what an editor may put around it.
pub fn read_credential(file: &Path) -> io::Result<String> {
    let unreadable = |error| io::Error::other(format!("cannot read {}: {error}", file.display()));
    let text = std::fs::read_to_string(file).map_err(unreadable)?;
    Ok(text.trim_start_matches('\u{feff}').trim().to_owned())
}

/// An error and its causes on one line, leaving out causes that it already quotes.
pub fn describe(error: &dyn std::error::Error) -> String {
    let mut text = error.to_string();
    for cause in std::iter::successors(error.source(), |cause| cause.source()) {
        let cause = cause.to_string();
        if !text.contains(&cause) {
            let _ = write!(text, ": {cause}");
        }
    }
    text
}

/// The first signal asks for a graceful stop; a second one ends the process.
fn stop_on_signal() -> io::Result<CancellationToken> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let stopping = CancellationToken::new();
    let token = stopping.clone();
    tokio::spawn(async move {
        loop {
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
            if token.is_cancelled() {
                std::process::exit(1);
            }
            tracing::info!("stopping");
            token.cancel();
        }
    });
    Ok(stopping)
}
