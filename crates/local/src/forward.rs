//! A loopback port that stands in for a Service.

use std::{
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
};

/// Gives each connection to the next replica that accepts it.
pub(crate) async fn forward(
    listener: TcpListener,
    mut replicas: Vec<SocketAddr>,
    was_called: Arc<AtomicBool>,
) {
    while !replicas.is_empty() {
        let (mut caller, _) = knockon_runtime::accept(&listener).await;
        was_called.store(true, Ordering::Relaxed);
        replicas.rotate_left(1);
        if let Ok(mut replica) = TcpStream::connect(&replicas[..]).await {
            let _ = (caller.set_nodelay(true), replica.set_nodelay(true));
            tokio::spawn(async move { copy_bidirectional(&mut caller, &mut replica).await });
        }
    }
}
