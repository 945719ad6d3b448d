//! One replica of a Knockon service, as a process.

use std::{path::Path, process::Command};

use anyhow::{Context, Result, ensure};
use knockon_sandbox::{Port, Process, wait_for};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

/// A watcher, indexer or operator process, and its probes.
pub struct Service {
    process: Process,
    admin: Port,
}

impl Service {
    /// Starts `command` as the process `name` of `dir`, with an admin address of its own.
    pub fn start(dir: &Path, name: &str, mut command: Command) -> Result<Self> {
        let admin = Port::reserve(dir, name)?;
        command
            .arg("--admin-address")
            .arg(admin.address().to_string());
        let process = Process::start(dir, name, command)?;
        Ok(Self { process, admin })
    }

    /// Its process.
    pub fn process(&self) -> &Process {
        &self.process
    }

    /// The body at `path` of its admin address. Any status but 200 is an error with that body.
    pub async fn probe(&self, path: &str) -> Result<String> {
        let connection = TcpStream::connect(self.admin.address()).await;
        let mut connection = connection.context("it is not listening")?;
        // In HTTP/1.0 the body is simply the rest of the stream.
        connection
            .write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes())
            .await?;
        let mut response = String::new();
        connection.read_to_string(&mut response).await?;
        let (head, body) = response
            .split_once("\r\n\r\n")
            .context("it sent no response")?;
        ensure!(head.split(' ').nth(1) == Some("200"), "{}", body.trim());
        Ok(body.to_owned())
    }

    /// Waits until it is ready, and fails if it ends first.
    pub async fn ready(&self) -> Result<()> {
        let ready = wait_for(self.process.name(), || self.probe("/readyz"));
        self.process.while_running(ready).await.map(drop)
    }
}
