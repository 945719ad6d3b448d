//! Serving webhooks over TLS.

use std::{
    io,
    net::SocketAddr,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use axum::{
    Router,
    extract::DefaultBodyLimit,
    routing::{MethodRouter, post},
    serve::Listener,
};
use knockon_service::{Service, kubernetes::Api};
use parking_lot::Mutex;
use tokio::{
    net::{TcpListener, TcpStream},
    task::JoinSet,
    time::timeout,
};
use tokio_rustls::{
    TlsAcceptor,
    rustls::{
        ServerConfig,
        crypto::{CryptoProvider, ring},
        pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
        server::{ClientHello, ResolvesServerCert},
        sign::CertifiedKey,
    },
    server::TlsStream,
};

use super::{
    Hook,
    review::{self, Verdict},
};
use crate::{Operator, Result};

const HANDSHAKE_LIMIT: Duration = Duration::from_secs(10);
/// A review holds two objects, each of at most the API server's 3 MiB.
const BODY_LIMIT: usize = 7 << 20;

/// The flags of a replica's webhook server.
#[derive(Clone, Debug, clap::Args)]
#[group(id = "webhook-server")]
#[command(next_help_heading = "Admission")]
pub(crate) struct Listening {
    /// Where to serve the operator's admission webhooks, if it has any [default: nowhere]
    #[arg(
        long,
        env = "KNOCKON_WEBHOOK_ADDRESS",
        value_name = "ADDRESS",
        requires = "webhook_cert_dir"
    )]
    webhook_address: Option<SocketAddr>,

    /// The directory with their tls.crt and tls.key; a new connection gets what is there then
    #[arg(long, env = "KNOCKON_WEBHOOK_CERT_DIR", value_name = "DIR")]
    webhook_cert_dir: Option<PathBuf>,
}

/// Starts listening, if the flags ask for that. The server lasts as long as the process, because
/// runs that are finishing may still write their primaries.
pub(crate) async fn serve(
    service: &Service,
    options: &Listening,
    operators: &[Operator],
) -> Result {
    let mut routes = Router::new();
    for Operator { needs, .. } in operators {
        if let Some(hook) = needs.webhooks.mutate.clone() {
            routes = routes.route(
                &format!("/mutate/{}", needs.name),
                route(hook, review::patch, service.clusters().named("")),
            );
        }
        if let Some(hook) = needs.webhooks.validate.clone() {
            routes = routes.route(
                &format!("/validate/{}", needs.name),
                route(hook, review::judgement, service.clusters().named("")),
            );
        }
    }
    let (Some(address), Some(dir), true) = (
        options.webhook_address,
        &options.webhook_cert_dir,
        routes.has_routes(),
    ) else {
        return Ok(());
    };
    #[expect(
        deprecated,
        reason = "ring is the provider of the other TLS clients here"
    )]
    let provider = Arc::new(ring::default_provider());
    let builder = ServerConfig::builder_with_provider(provider.clone())
        .with_safe_default_protocol_versions()?;
    let certificate = Reloading {
        dir: dir.clone(),
        last_good: Mutex::new(load(dir, &provider)?),
        provider,
    };
    let config = builder
        .with_no_client_auth()
        .with_cert_resolver(Arc::new(certificate));
    let listener = TlsListener {
        tcp: knockon_service::listen(address).await?,
        acceptor: Arc::new(config).into(),
        handshakes: JoinSet::new(),
    };
    tracing::info!(address = %listener.local_addr()?, "serving admission webhooks");
    tokio::spawn(
        axum::serve(listener, routes.layer(DefaultBodyLimit::max(BODY_LIMIT))).into_future(),
    );
    Ok(())
}

fn route<T: Send + 'static>(hook: Hook<T>, verdict: Verdict<T>, api: Api) -> MethodRouter {
    post(move |body| review::answer(hook, verdict, api, body))
}

fn load(dir: &Path, provider: &CryptoProvider) -> Result<Arc<CertifiedKey>, String> {
    let read = || -> Result<CertifiedKey> {
        let chain =
            CertificateDer::pem_file_iter(dir.join("tls.crt"))?.collect::<Result<_, _>>()?;
        let key = PrivateKeyDer::from_pem_file(dir.join("tls.key"))?;
        Ok(CertifiedKey::from_der(chain, key, provider)?)
    };
    read().map(Arc::new).map_err(|error| {
        format!(
            "cannot use tls.crt and tls.key in {}: {error}",
            dir.display()
        )
    })
}

/// Reads the files for each handshake, which is rare: the API server keeps its connections.
#[derive(Debug)]
struct Reloading {
    dir: PathBuf,
    provider: Arc<CryptoProvider>,
    /// Serves while the files are being replaced and do not match.
    last_good: Mutex<Arc<CertifiedKey>>,
}

impl ResolvesServerCert for Reloading {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        let mut last_good = self.last_good.lock();
        match load(&self.dir, &self.provider) {
            Ok(loaded) => *last_good = loaded,
            Err(error) => tracing::warn!(error, "keeping the last webhook certificate"),
        }
        Some(last_good.clone())
    }
}

/// Shakes hands in the background, so that one slow client keeps no other waiting.
struct TlsListener {
    tcp: TcpListener,
    acceptor: TlsAcceptor,
    handshakes: JoinSet<(io::Result<TlsStream<TcpStream>>, SocketAddr)>,
}

impl Listener for TlsListener {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            tokio::select! {
                (stream, peer) = Listener::accept(&mut self.tcp) => {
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

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.tcp.local_addr()
    }
}
