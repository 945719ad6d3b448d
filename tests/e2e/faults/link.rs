//! A long or halting way to NATS.

use std::{io, net::SocketAddr, time::Duration};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{
        TcpListener, TcpStream,
        tcp::{ReadHalf, WriteHalf},
    },
    sync::{mpsc, watch},
    time::{Instant, sleep_until},
};

/// A TCP proxy that holds back what the server sends, without limiting how much is under way.
pub struct Link {
    address: SocketAddr,
    /// If set, only what the server had sent by then may pass.
    cutoff: watch::Sender<Option<Instant>>,
}

impl Link {
    /// Adds `latency` to each round trip to the server at a `nats://` URL.
    pub async fn start(url: &str, latency: Duration) -> Self {
        let server: SocketAddr = url.trim_start_matches("nats://").parse().unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (address, cutoff) = (listener.local_addr().unwrap(), watch::Sender::new(None));
        let gate = cutoff.clone();
        tokio::spawn(async move {
            loop {
                let (client, _) = listener.accept().await.unwrap();
                tokio::spawn(carry(client, server, latency, gate.subscribe()));
            }
        });
        Self { address, cutoff }
    }

    pub fn url(&self) -> String {
        format!("nats://{}", self.address)
    }

    /// Passes on what the server has sent so far, and holds the rest. So each call is one round trip.
    pub fn step(&self) {
        self.cutoff.send_replace(Some(Instant::now()));
    }

    /// Undoes [`Link::step`].
    pub fn flow(&self) {
        self.cutoff.send_replace(None);
    }
}

async fn carry(
    mut client: TcpStream,
    server: SocketAddr,
    latency: Duration,
    cutoff: watch::Receiver<Option<Instant>>,
) -> io::Result<()> {
    let mut server = TcpStream::connect(server).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let ((mut from_client, to_client), (from_server, mut to_server)) =
        (client.split(), server.split());
    let (sent, under_way) = mpsc::unbounded_channel();
    tokio::select! {
        closed = tokio::io::copy(&mut from_client, &mut to_server) => closed.map(drop),
        closed = receive(from_server, sent) => closed,
        closed = deliver(under_way, to_client, latency, cutoff) => closed,
    }
}

async fn receive(
    mut from: ReadHalf<'_>,
    sent: mpsc::UnboundedSender<(Instant, Vec<u8>)>,
) -> io::Result<()> {
    let mut bytes = Vec::with_capacity(1 << 16);
    while from.read_buf(&mut bytes).await? > 0 {
        sent.send((Instant::now(), bytes.clone())).unwrap();
        bytes.clear();
    }
    Ok(())
}

async fn deliver(
    mut under_way: mpsc::UnboundedReceiver<(Instant, Vec<u8>)>,
    mut to: WriteHalf<'_>,
    latency: Duration,
    mut cutoff: watch::Receiver<Option<Instant>>,
) -> io::Result<()> {
    while let Some((sent_at, bytes)) = under_way.recv().await {
        sleep_until(sent_at + latency).await;
        let may_pass = |cutoff: &Option<Instant>| cutoff.is_none_or(|it| sent_at <= it);
        drop(cutoff.wait_for(may_pass).await);
        to.write_all(&bytes).await?;
    }
    Ok(())
}
