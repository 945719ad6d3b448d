//! What every Knockon process has: its common flags, probes, shutdown and TLS.

mod probes;
mod retry;
pub mod tls;

use std::{
    io,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    path::{Path, PathBuf},
};

use knockon_core::describe;
use knockon_kube::{Clusters, ConfigError};
use knockon_telemetry::{
    logs::{self, LogFilter, LogFormat},
    metrics::Registry,
};
use tokio::{
    net::{TcpListener, TcpStream},
    runtime::Builder,
    signal::unix::{SignalKind, signal},
};
use tokio_util::sync::CancellationToken;

use crate::probes::Probes;
pub use crate::{probes::Dependency, retry::Retry};

/// The flags of every service.
#[derive(Clone, Debug, clap::Args)]
#[group(id = "service")]
#[command(next_help_heading = "Service")]
pub struct Options {
    /// The kubeconfig to use [default: as kubectl, or the pod's ServiceAccount]
    #[arg(long, env = "KNOCKON_KUBECONFIG", value_name = "FILE")]
    kubeconfig: Option<PathBuf>,

    /// A further cluster, which inputs refer to by its name; may be repeated
    #[arg(long = "cluster", env = "KNOCKON_CLUSTER", value_name = "NAME=KUBECONFIG", value_delimiter = ',', value_parser = parse_cluster)]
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
    log_level: LogFilter,
}

impl Options {
    /// Starts logs and traces under this name.
    pub fn start_logging(&self, name: &str) {
        knockon_telemetry::init(name, self.log_format, self.log_level.clone());
    }

    /// Reads the credentials for each API server.
    pub async fn clusters(&self) -> Result<Clusters, ConfigError> {
        Box::pin(Clusters::configure(
            self.kubeconfig.as_deref(),
            &self.clusters,
        ))
        .await
    }
}

/// The threads of a service. Passing its small messages between several costs more than it gains,
/// so it gets one, unless it `computes` there or `TOKIO_WORKER_THREADS` is set.
pub fn threads(computes: bool) -> Builder {
    if computes || std::env::var_os("TOKIO_WORKER_THREADS").is_some() {
        Builder::new_multi_thread()
    } else {
        Builder::new_current_thread()
    }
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
    /// A cluster cannot be configured.
    #[error(transparent)]
    Cluster(#[from] ConfigError),
    /// A certificate is missing or unusable.
    #[error("cannot use {0}")]
    Credentials(String, #[source] Box<dyn std::error::Error + Send + Sync>),
}

/// A running process. It is ready when none of its [`Dependency`]s is being waited for.
#[derive(Clone)]
pub struct Service {
    clusters: Clusters,
    probes: Probes,
    registry: Registry,
    stopping: CancellationToken,
}

impl Service {
    /// Sets up logs, traces, probes, signals and the Kubernetes client. The service is not ready
    /// until the returned guard is dropped, which gives the caller time to name its dependencies.
    pub async fn start(name: &str, options: &Options) -> Result<(Self, Dependency), Error> {
        options.start_logging(name);
        let stopping = stop_on_signal().map_err(Error::Signals)?;
        Self::embed(options, stopping).await
    }

    /// Like [`start`](Self::start), within a process whose logs, traces and signals are another's.
    pub async fn embed(
        options: &Options,
        stopping: CancellationToken,
    ) -> Result<(Self, Dependency), Error> {
        let clusters = options.clusters().await?;
        let probes = Probes::default();
        let starting = probes.dependency("start-up");
        let (listener, registry) = (listen(options.admin_address).await?, Registry::default());
        probes.serve(listener, &registry, stopping.clone());
        let service = Self {
            clusters,
            probes,
            registry,
            stopping,
        };
        Ok((service, starting))
    }

    /// The API servers.
    pub fn clusters(&self) -> &Clusters {
        &self.clusters
    }

    /// What `/metrics` serves.
    pub fn registry(&self) -> &Registry {
        &self.registry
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
            let mut retry = Retry::default();
            loop {
                match attempt().await {
                    Ok(value) => return value,
                    Err(error) => dependency.waiting(format!("{what}: {}", describe(&error))),
                }
                retry.pause().await;
            }
        };
        let value = self.stopping.run_until_cancelled(attempts).await?;
        dependency.met();
        Some(value)
    }
}

fn parse_cluster(text: &str) -> Result<(String, PathBuf), &'static str> {
    match text.split_once('=') {
        Some((name, file)) if knockon_core::is_dns_label(name) && !file.is_empty() => {
            Ok((name.to_owned(), file.into()))
        }
        _ => Err("expected NAME=KUBECONFIG, with a name of lower-case letters, digits and hyphens"),
    }
}

/// Binds a listener. `[::]` means every address, even on a machine that has no IPv6.
pub async fn listen(address: SocketAddr) -> Result<TcpListener, Error> {
    let mut listener = TcpListener::bind(address).await;
    let lacks_ipv6 = |error: &io::Error| error.kind() != io::ErrorKind::AddrInUse;
    if address.ip() == Ipv6Addr::UNSPECIFIED && listener.as_ref().is_err_and(lacks_ipv6) {
        listener = TcpListener::bind((Ipv4Addr::UNSPECIFIED, address.port())).await;
    }
    listener.map_err(|error| Error::Listen(address, error))
}

/// The next connection. An error means one lost connection, or no file descriptor for now.
pub async fn accept(listener: &TcpListener) -> (TcpStream, SocketAddr) {
    let mut retry = Retry::default();
    loop {
        match listener.accept().await {
            Ok(accepted) => return accepted,
            Err(_) => retry.pause().await,
        }
    }
}

/// The text of a token, password or PEM file, without what an editor may put around it.
pub fn read_credential(file: &Path) -> io::Result<String> {
    let unreadable = |error| io::Error::other(format!("cannot read {}: {error}", file.display()));
    let text = std::fs::read_to_string(file).map_err(unreadable)?;
    Ok(text.trim_start_matches('\u{feff}').trim().to_owned())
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
