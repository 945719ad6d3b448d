//! Taking etcd's history away: by compaction, or by going back to a snapshot.

use std::{fs, io, path::Path};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use super::Cluster;
use crate::Signal;

/// A copy of etcd's data, which is removed when this is dropped.
pub struct Snapshot(TempDir);

impl Cluster {
    /// Copies etcd's data. It is paused meanwhile, so the copy is what a crash would have left.
    pub fn snapshot(&self) -> Result<Snapshot> {
        let copy = TempDir::new_in(&self.state).context("cannot create a snapshot")?;
        self.etcd.signal(Signal::SIGSTOP);
        let copied = copy_tree(&self.state.join("etcd"), copy.path());
        self.etcd.signal(Signal::SIGCONT);
        copied.context("cannot copy etcd's data")?;
        Ok(Snapshot(copy))
    }

    /// Kills the control plane and starts it on `snapshot`. Resource versions go back with it.
    pub async fn restore(&self, snapshot: &Snapshot) -> Result<()> {
        for process in self.processes() {
            process.kill().await;
        }
        let data = self.state.join("etcd");
        fs::remove_dir_all(&data)
            .and_then(|()| copy_tree(snapshot.0.path(), &data))
            .context("cannot replace etcd's data")?;
        self.etcd.start_again()?;
        self.etcd.while_running(self.restart_api_server()).await?;
        self.controller_manager.start_again()
    }

    /// Discards every revision but the last. That expires the watches of a type only if the API
    /// server does not cache it, as after `--watch-cache-sizes=configmaps#0`.
    pub async fn compact(&self) -> Result<()> {
        let status = self.ask_etcd("maintenance/status", &json!({})).await?;
        let request = json!({"revision": status["header"]["revision"], "physical": true});
        self.ask_etcd("kv/compaction", &request).await.map(drop)
    }

    async fn ask_etcd(&self, method: &str, request: &Value) -> Result<Value> {
        let body = request.to_string();
        let length = body.len();
        // In HTTP/1.0 the answer's body is simply the rest of the stream.
        let request =
            format!("POST /v3/{method} HTTP/1.0\r\nContent-Length: {length}\r\n\r\n{body}");
        let mut connection = TcpStream::connect(self.ports.etcd.address()).await?;
        connection.write_all(request.as_bytes()).await?;
        let mut answer = String::new();
        connection.read_to_string(&mut answer).await?;
        let (head, body) = answer.split_once("\r\n\r\n").unwrap_or_default();
        ensure!(
            head.split(' ').nth(1) == Some("200"),
            "etcd refused {method}: {answer}"
        );
        Ok(serde_json::from_str(body)?)
    }
}

fn copy_tree(from: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir_all(to)?;
    for entry in from.read_dir()? {
        let entry = entry?;
        let target = to.join(entry.file_name());
        if entry.file_type()?.is_dir() {
            copy_tree(&entry.path(), &target)?;
        } else {
            fs::copy(entry.path(), target)?;
        }
    }
    Ok(())
}
