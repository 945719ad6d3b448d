//! A SOCKS5 proxy that asks for a password, and leads to one server only.

use std::{
    io,
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional},
    net::{TcpListener, TcpStream},
};

const PASSWORD_METHOD: u8 = 2;

pub struct Socks {
    address: SocketAddr,
    connections: Arc<AtomicUsize>,
}

impl Socks {
    pub async fn before(server: &http::Uri) -> Self {
        let server = server.authority().unwrap().as_str().parse().unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (address, connections) = (listener.local_addr().unwrap(), Arc::default());
        let count: Arc<AtomicUsize> = Arc::clone(&connections);
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                count.fetch_add(1, Ordering::Relaxed);
                tokio::spawn(relay(client, server));
            }
        });
        Self {
            address,
            connections,
        }
    }

    pub fn url(&self) -> String {
        format!("socks5://user:p%40ss@{}", self.address)
    }

    pub fn connections(&self) -> usize {
        self.connections.load(Ordering::Relaxed)
    }
}

async fn relay(mut client: TcpStream, server: SocketAddr) -> io::Result<()> {
    assert_eq!(client.read_u8().await?, 5);
    assert!(counted(&mut client).await?.contains(&PASSWORD_METHOD));
    client.write_all(&[5, PASSWORD_METHOD]).await?;
    assert_eq!(client.read_u8().await?, 1);
    assert_eq!(counted(&mut client).await?, b"user");
    assert_eq!(counted(&mut client).await?, b"p@ss");
    client.write_all(&[1, 0]).await?;
    // Connect, to an IPv4 address.
    assert_eq!(client.read_u32().await?.to_be_bytes(), [5, 1, 0, 1]);
    let (ip, port) = (client.read_u32().await?, client.read_u16().await?);
    assert_eq!(SocketAddr::from((ip.to_be_bytes(), port)), server);
    let mut server = TcpStream::connect(server).await?;
    client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).await?;
    client.set_nodelay(true).and(server.set_nodelay(true))?;
    copy_bidirectional(&mut client, &mut server).await.map(drop)
}

/// Bytes that follow their number.
async fn counted(client: &mut TcpStream) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; client.read_u8().await?.into()];
    client.read_exact(&mut bytes).await?;
    Ok(bytes)
}
