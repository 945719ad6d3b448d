//! The network between the watchers and the API server, or between two NATS servers.

use std::{io, net::SocketAddr, time::Duration};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{
        TcpListener, TcpStream,
        tcp::{ReadHalf, WriteHalf},
    },
    sync::watch,
};

/// Passes TCP connections on, until the test ends.
pub struct Proxy {
    address: SocketAddr,
    /// Each change silences the open connections. While it is true, new ones are silent too.
    silences: watch::Sender<bool>,
}

impl Proxy {
    /// Whatever the server sends is held back for `lag`.
    pub async fn start(server: SocketAddr, lag: Duration) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (address, silences) = (listener.local_addr().unwrap(), watch::Sender::new(false));
        let signal = silences.clone();
        tokio::spawn(async move {
            loop {
                let (client, _) = listener.accept().await.unwrap();
                tokio::spawn(connect(client, server, lag, signal.subscribe()));
            }
        });
        Self { address, silences }
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The connections that are open stay open, and never pass another byte. New ones work.
    pub fn silence(&self) {
        self.silences.send_replace(false);
    }

    /// Silences new connections too. When the block is lifted, those that it met are closed.
    pub fn block(&self, blocked: bool) {
        self.silences
            .send_if_modified(|was| std::mem::replace(was, blocked) != blocked);
    }
}

async fn connect(
    mut client: TcpStream,
    server: SocketAddr,
    lag: Duration,
    mut silenced: watch::Receiver<bool>,
) -> io::Result<()> {
    let mut server = TcpStream::connect(server).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let ((from_client, to_client), (from_server, to_server)) = (client.split(), server.split());
    if *silenced.borrow() {
        silenced.mark_changed();
    }
    tokio::select! {
        biased;
        _ = silenced.changed() => {}
        closed = pass(from_client, to_server, Duration::ZERO) => return closed,
        closed = pass(from_server, to_client, lag) => return closed,
    }
    if *silenced.borrow() {
        let _ = silenced.wait_for(|blocked| !blocked).await;
        return Ok(());
    }
    let until_it_gives_up = tokio::io::copy(&mut client, &mut tokio::io::sink()).await;
    until_it_gives_up.map(drop)
}

async fn pass(mut from: ReadHalf<'_>, mut to: WriteHalf<'_>, lag: Duration) -> io::Result<()> {
    let mut bytes = Vec::with_capacity(1 << 20);
    while from.read_buf(&mut bytes).await? > 0 {
        if !lag.is_zero() {
            tokio::time::sleep(lag).await;
        }
        to.write_all(&bytes).await?;
        bytes.clear();
    }
    Ok(())
}
