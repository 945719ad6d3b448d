//! Loopback ports that stay ours while their listener starts, dies and starts again.

use std::{
    fs,
    net::{Ipv4Addr, SocketAddr, UdpSocket},
    ops::Range,
    path::Path,
};

use anyhow::{Context, Result, ensure};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpSocket, TcpStream},
};

/// Below the range from which the kernel gives ports to outgoing connections.
const CANDIDATES: Range<u16> = 15_000..30_000;

/// A TCP port on 127.0.0.1 that no other sandbox on this machine will take.
///
/// The UDP port of the same number is the lock. It needs no file, and ends with this program.
pub struct Port {
    address: SocketAddr,
    _lock: UdpSocket,
}

impl Port {
    /// Reserves the port that `name` last had in `dir` or, failing that, any free one.
    pub fn reserve(dir: &Path, name: &str) -> Result<Self> {
        let record = dir.join("ports").join(name);
        let last = fs::read_to_string(&record)
            .ok()
            .and_then(|text| text.trim().parse().ok());
        let random = std::iter::repeat_with(|| fastrand::u16(CANDIDATES)).take(1000);
        let port = last
            .into_iter()
            .chain(random)
            .find_map(|number| Self::take(number).ok())
            .context("no free port on 127.0.0.1")?;
        fs::create_dir_all(dir.join("ports"))
            .and_then(|()| fs::write(&record, format!("{}\n", port.address.port())))
            .with_context(|| format!("cannot write {}", record.display()))?;
        Ok(port)
    }

    fn take(number: u16) -> std::io::Result<Self> {
        let address = SocketAddr::from((Ipv4Addr::LOCALHOST, number));
        let lock = UdpSocket::bind(address)?;
        // Binding without listening finds another listener, and cannot obstruct the real one even
        // if a concurrent fork holds this socket for a moment.
        let probe = TcpSocket::new_v4()?;
        probe.set_reuseaddr(true)?;
        probe.bind(address)?;
        Ok(Self {
            address,
            _lock: lock,
        })
    }

    /// The address to listen on.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The body that its listener serves at `path`. Any status but 200 is an error with that body.
    pub async fn http_get(&self, path: &str) -> Result<String> {
        let connection = TcpStream::connect(self.address).await;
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
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reserved_port_is_not_given_out_again() {
        let dir = tempfile::tempdir().unwrap();
        let first = Port::reserve(dir.path(), "a").unwrap();
        let second = Port::reserve(dir.path(), "a").unwrap();
        assert_ne!(first.address(), second.address());
    }

    #[test]
    fn a_remembered_port_that_another_program_took_is_replaced() {
        let dir = tempfile::tempdir().unwrap();
        let address = Port::reserve(dir.path(), "a").unwrap().address();
        let _other = std::net::TcpListener::bind(address).unwrap();
        assert_ne!(Port::reserve(dir.path(), "a").unwrap().address(), address);
    }
}
