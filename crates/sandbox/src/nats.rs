//! One NATS server with JetStream.

use std::{
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use nix::sys::signal::Signal;
use tokio::{io::AsyncReadExt, net::TcpStream, time::sleep};

use crate::{
    port::Port,
    process::Process,
    programs::{programs, server_command},
    wait::wait_for,
};

const HEALTH_INTERVAL: Duration = Duration::from_secs(3);

/// A NATS server on loopback, with JetStream and the default payload limit of 1 MiB.
pub struct Nats {
    process: Process,
    port: Port,
    monitor: Port,
    store: PathBuf,
}

impl Nats {
    /// How far, in percent, the server's heap may grow between garbage collections.
    pub const GOGC: &str = "25";

    /// What the chart's `values-small.yaml` sets: a tighter heap, and one core.
    pub const SMALL: [(&str, &str); 2] = [("GOGC", "10"), ("GOMAXPROCS", "1")];

    /// Starts a server on one core, with its store in `dir/nats` and its TLS and users from `config`,
    /// and waits until it answers.
    pub async fn start(dir: &Path, config: &Path) -> Result<Self> {
        Self::start_with(dir, config, &[("GOMAXPROCS", "1")]).await
    }

    /// Like [`start`](Self::start), with these variables for Go's runtime.
    pub async fn start_with(dir: &Path, config: &Path, variables: &[(&str, &str)]) -> Result<Self> {
        let set = |command: &mut Command| _ = command.envs(variables.iter().copied());
        Self::start_as(dir, config, "nats-0", dir.join("nats"), set).await
    }

    pub(crate) async fn start_as(
        dir: &Path,
        config: &Path,
        name: &str,
        store: PathBuf,
        adjust: impl FnOnce(&mut Command),
    ) -> Result<Self> {
        let [program] = programs(["nats-server"]).await?;
        let port = Port::reserve(dir, name)?;
        let monitor = Port::reserve(dir, &format!("{name}-monitor"))?;
        let mut command = server_command(&program);
        command.env("GOGC", Self::GOGC);
        command.arg("--config").arg(config);
        command.args(["--jetstream", "--addr", "127.0.0.1"]);
        command.arg("--port").arg(port.address().port().to_string());
        command.arg(format!("--http_port={}", monitor.address().port()));
        command.arg("--store_dir").arg(&store);
        adjust(&mut command);

        let process = Process::start(dir, name, command)?;
        let nats = Self {
            process,
            port,
            monitor,
            store,
        };
        nats.ready().await?;
        Ok(nats)
    }

    /// Where clients connect.
    pub fn url(&self) -> String {
        format!("nats://{}", self.port.address())
    }

    /// The server's process.
    pub fn process(&self) -> &Process {
        &self.process
    }

    /// Where it serves `/healthz`, `/connz` and the like.
    pub fn monitor(&self) -> &Port {
        &self.monitor
    }

    /// Waits until a write to its disk has failed, and returns its report. The stream then takes no
    /// more messages until the server restarts, even if there is room again.
    pub async fn write_failure(&self) -> String {
        loop {
            sleep(HEALTH_INTERVAL).await;
            let report = self.monitor.http_get("/healthz").await.err();
            if let Some(report) = report.map(|error| error.to_string())
                && report.contains("write error")
            {
                return report;
            }
        }
    }

    /// Waits until the server greets a client.
    pub async fn ready(&self) -> Result<()> {
        let greeted = wait_for("NATS", || async {
            let mut greeting = [0; 4];
            let mut connection = TcpStream::connect(self.port.address()).await?;
            connection.read_exact(&mut greeting).await?;
            ensure!(&greeting == b"INFO", "another program has its port");
            Ok(())
        });
        self.process.while_running(greeted).await
    }

    /// Makes the server read its configuration again, in a moment.
    pub fn reload(&self) {
        self.process.signal(Signal::SIGHUP);
    }

    /// Stops the server if it is running, and starts it on the same store and port.
    pub async fn restart(&self) -> Result<()> {
        self.process.stop().await;
        self.process.start_again()?;
        self.ready().await
    }

    /// Kills the server and starts it with an empty store.
    pub async fn wipe(&self) -> Result<()> {
        self.process.kill().await;
        std::fs::remove_dir_all(&self.store)
            .with_context(|| format!("cannot remove {}", self.store.display()))?;
        self.restart().await
    }
}
