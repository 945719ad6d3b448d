//! One replica of a Knockon service, as a process.

use std::{path::Path, process::Command};

use anyhow::Result;
use knockon_sandbox::{Port, Process, wait_for};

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
        self.admin.http_get(path).await
    }

    /// Waits until it is ready, and fails if it ends first.
    pub async fn ready(&self) -> Result<()> {
        let ready = wait_for(self.process.name(), || self.probe("/readyz"));
        self.process.while_running(ready).await.map(drop)
    }
}
