//! Serving over TLS, with a certificate that can be replaced while the service runs.

use std::{
    io,
    net::SocketAddr,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use tokio::{
    net::{TcpListener, TcpStream},
    task::JoinSet,
    time::timeout,
};
pub use tokio_rustls::rustls;
use tokio_rustls::{
    TlsAcceptor,
    rustls::{
        ServerConfig,
        crypto::{CryptoProvider, ring},
        pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
        server::{ClientHello, NoClientAuth, ResolvesServerCert, danger::ClientCertVerifier},
        sign::CertifiedKey,
    },
    server::TlsStream,
};

use crate::{Error, read_credential};

const HANDSHAKE_LIMIT: Duration = Duration::from_secs(10);

type Cause = Box<dyn std::error::Error + Send + Sync>;

/// The cryptography behind every TLS connection.
pub fn provider() -> Arc<CryptoProvider> {
    #[expect(deprecated, reason = "ring is the provider of the TLS clients here")]
    Arc::new(ring::default_provider())
}

/// Serves the `tls.crt` and `tls.key` that are in `dir` when a client connects, and asks for no
/// certificate in return.
pub fn server_config(dir: &Path) -> Result<ServerConfig, Error> {
    server_config_verifying(dir, Arc::new(NoClientAuth))
}

/// Like [`server_config`], with `clients` judging their certificates.
pub fn server_config_verifying(
    dir: &Path,
    clients: Arc<dyn ClientCertVerifier>,
) -> Result<ServerConfig, Error> {
    let configure = || {
        let certificate = Reloading {
            dir: dir.to_owned(),
            last_good: Mutex::new(load(dir)?),
        };
        Ok(ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(clients)
            .with_cert_resolver(Arc::new(certificate)))
    };
    let files = format!("tls.crt and tls.key in {}", dir.display());
    configure().map_err(|cause| Error::Credentials(files, cause))
}

/// The certificates in a PEM file, of which there must be at least one.
pub fn read_certificates(file: &Path) -> io::Result<Vec<CertificateDer<'static>>> {
    let pem = read_credential(file)?;
    let certificates = CertificateDer::pem_slice_iter(pem.as_bytes());
    match certificates.collect::<Result<Vec<_>, _>>() {
        Ok(certificates) if !certificates.is_empty() => Ok(certificates),
        _ => Err(io::Error::other(format!(
            "{} holds no valid PEM certificate",
            file.display()
        ))),
    }
}

fn load(dir: &Path) -> Result<Arc<CertifiedKey>, Cause> {
    let chain = read_certificates(&dir.join("tls.crt"))?;
    let key = PrivateKeyDer::from_pem_slice(read_credential(&dir.join("tls.key"))?.as_bytes())?;
    Ok(Arc::new(CertifiedKey::from_der(chain, key, &provider())?))
}

/// Reads the files for each handshake, which is rare: clients keep their connections.
#[derive(Debug)]
struct Reloading {
    dir: PathBuf,
    /// Serves while the files are being replaced and do not match.
    last_good: Mutex<Arc<CertifiedKey>>,
}

impl ResolvesServerCert for Reloading {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        let mut last_good = self.last_good.lock();
        match load(&self.dir) {
            Ok(loaded) => *last_good = loaded,
            Err(error) => {
                tracing::warn!(dir = %self.dir.display(), %error, "keeping the last certificate");
            }
        }
        Some(last_good.clone())
    }
}

/// Shakes hands in the background, so that one slow client keeps no other waiting.
pub struct TlsListener {
    tcp: TcpListener,
    acceptor: TlsAcceptor,
    handshakes: JoinSet<(io::Result<TlsStream<TcpStream>>, SocketAddr)>,
}

impl TlsListener {
    /// Binds a listener.
    pub async fn bind(address: SocketAddr, config: ServerConfig) -> Result<Self, Error> {
        Ok(Self {
            tcp: crate::listen(address).await?,
            acceptor: Arc::new(config).into(),
            handshakes: JoinSet::new(),
        })
    }

    /// Each connection that completes its handshake.
    pub fn connections(self) -> impl futures::Stream<Item = io::Result<TlsStream<TcpStream>>> {
        futures::stream::unfold(self, async |mut listener| {
            Some((Ok(listener.accept().await.0), listener))
        })
    }

    /// The next such connection.
    pub async fn accept(&mut self) -> (TlsStream<TcpStream>, SocketAddr) {
        loop {
            tokio::select! {
                (stream, peer) = crate::accept(&self.tcp) => {
                    let _ = stream.set_nodelay(true);
                    let handshake = timeout(HANDSHAKE_LIMIT, self.acceptor.accept(stream));
                    self.handshakes.spawn(async move {
                        (handshake.await.unwrap_or_else(|late| Err(late.into())), peer)
                    });
                }
                Some(Ok((handshake, peer))) = self.handshakes.join_next() => match handshake {
                    Ok(stream) => return (stream, peer),
                    Err(error) => tracing::debug!(%peer, %error, "no TLS handshake"),
                },
            }
        }
    }
}

#[cfg(feature = "axum")]
impl axum::serve::Listener for TlsListener {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        Self::accept(self).await
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.tcp.local_addr()
    }
}
