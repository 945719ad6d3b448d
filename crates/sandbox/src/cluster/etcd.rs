//! Requests to etcd, and copies of its data.

use std::{fs, io, path::Path};

use anyhow::{Result, ensure};
use serde_json::Value;
use tempfile::TempDir;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use crate::port::Port;

/// A copy of etcd's data, which is removed when this is dropped.
pub struct Snapshot(pub(super) TempDir);

pub(super) fn copy_tree(from: &Path, to: &Path) -> io::Result<()> {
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

pub(super) async fn ask_etcd(port: &Port, method: &str, request: &Value) -> Result<Value> {
    let body = request.to_string();
    let length = body.len();
    // In HTTP/1.0 the answer's body is simply the rest of the stream.
    let request = format!("POST /v3/{method} HTTP/1.0\r\nContent-Length: {length}\r\n\r\n{body}");
    let mut connection = TcpStream::connect(port.address()).await?;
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
