//! Connections with keepalives, so that a dead one is noticed.
//!
//! Kube's default client has no keepalives and no way to add them, so this puts kube's TLS and
//! credentials on a connector of its own. HTTP/2 pings reach the API server's process, through any
//! TCP proxy. TCP keepalives cover a gateway that speaks only HTTP/1.1.

use std::{sync::Arc, time::Duration};

use http::{
    HeaderValue, Request, Uri,
    header::{AUTHORIZATION, USER_AGENT},
};
use hyper::rt::{Read, Write};
use hyper_rustls::{
    DefaultServerNameResolver, FixedServerNameResolver, HttpsConnector, ResolveServerName,
};
use hyper_timeout::TimeoutConnector;
use hyper_util::{
    client::{
        legacy::{
            self,
            connect::{
                Connection, HttpConnector,
                proxy::{SocksV5, Tunnel},
            },
        },
        proxy::matcher::{Intercept, Matcher},
    },
    rt::{TokioExecutor, TokioTimer},
};
use kube::{
    Client, Config, Error,
    client::{Body, ConfigExt},
};
use rustls::{ClientConfig, pki_types::ServerName};
use tower::{BoxError, Service, ServiceBuilder};

use crate::{ClientSettings, client_certificate::tls_config, is_loopback, oidc::Oidc};

const SOCKS_PORT: u16 = 1080;
const AGENT: &str = concat!("knockon/", env!("CARGO_PKG_VERSION"));
/// For TCP, any proxy and TLS together.
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(20);
/// How much of one answer may arrive before it is read.
const STREAM_WINDOW: u32 = 1 << 20;
/// So large that unread answers hold up no other.
const CONNECTION_WINDOW: u32 = 1 << 30;

/// When a connection counts as dead.
#[derive(Clone, Copy)]
pub struct Keepalive {
    /// The silence after which a ping is sent.
    interval: Duration,
    /// How long its answer may take.
    timeout: Duration,
}

impl Keepalive {
    /// For requests, whose outcome is unknown once they are given up.
    const REQUEST: Self = Self {
        interval: Duration::from_secs(10),
        timeout: Duration::from_secs(10),
    };

    /// For watches, which are cheap to resume.
    pub const WATCH: Self = Self {
        interval: Duration::from_secs(3),
        timeout: Duration::from_secs(4),
    };

    /// How long a connection may have been dead by the time that it fails.
    pub const fn detection_time(self) -> Duration {
        self.interval.saturating_add(self.timeout)
    }

    fn connector(self) -> HttpConnector {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_connect_timeout(Some(self.detection_time()));
        tcp.set_keepalive(Some(self.interval));
        tcp.set_keepalive_interval(Some(self.timeout / 4));
        tcp.set_keepalive_retries(Some(4));
        // No keepalive is sent while data awaits its acknowledgement.
        #[cfg(target_os = "linux")]
        tcp.set_tcp_user_timeout(Some(self.detection_time()));
        tcp
    }

    fn builder(self) -> legacy::Builder {
        let mut builder = legacy::Builder::new(TokioExecutor::new());
        builder
            .timer(TokioTimer::new())
            .pool_timer(TokioTimer::new())
            .http2_keep_alive_interval(self.interval)
            .http2_keep_alive_timeout(self.timeout)
            .http2_keep_alive_while_idle(true)
            .http2_initial_stream_window_size(STREAM_WINDOW)
            .http2_initial_connection_window_size(CONNECTION_WINDOW);
        builder
    }
}

/// Marks a request for a new connection, which it shares with no other.
#[derive(Clone)]
pub(crate) struct OwnConnection;

/// Makes clients that retry nothing, and share their connections. Each has a task of its own, on
/// the runtime where it is made.
pub(crate) type Clients = Arc<dyn Fn() -> Client + Send + Sync>;

pub(crate) fn clients(settings: ClientSettings) -> Result<Clients, Error> {
    let ClientSettings { mut config, origin } = settings;
    if !config.headers.iter().any(|(name, _)| name == USER_AGENT) {
        config
            .headers
            .push((USER_AGENT, HeaderValue::from_static(AGENT)));
    }
    let oidc = Oidc::take(&mut config.auth_info, origin);
    let proxy = config.proxy_url.as_ref().map(|url| {
        let matcher = Matcher::builder().all(url.to_string()).build();
        matcher
            .intercept(&config.cluster_url)
            .ok_or_else(unsupported_proxy)
    });
    through(proxy.transpose()?, &config, oidc)
}

/// A client for an OIDC issuer, whose proxy only the environment names.
pub(crate) fn issuer_client(config: &Config) -> Result<Client, Error> {
    let proxy = Matcher::from_env().intercept(&config.cluster_url);
    through(
        proxy.filter(|_| !is_loopback(&config.cluster_url)),
        config,
        None,
    )
    .map(|make| make())
}

/// Does not quote the URL, which may hold a password.
fn unsupported_proxy() -> Error {
    Error::Service("the proxy's URL must start with http://, https:// or socks5://".into())
}

fn through(
    proxy: Option<Intercept>,
    config: &Config,
    oidc: Option<Oidc>,
) -> Result<Clients, Error> {
    let tls = tls_config(config)?;
    let Some(proxy) = proxy else {
        return assemble(config, tls, oidc, |tcp| tcp);
    };
    let url = proxy.uri();
    match url.scheme_str() {
        Some("http" | "https") => {
            let to_proxy = Arc::new(tls.clone());
            assemble(config, tls, oidc, |tcp| {
                let tunnel =
                    Tunnel::new(url.clone(), HttpsConnector::from((tcp, to_proxy.clone())));
                match proxy.basic_auth() {
                    Some(credentials) => tunnel.with_auth(credentials.clone()),
                    None => tunnel,
                }
            })
        }
        // As in kubectl, the proxy resolves names with either.
        Some("socks5" | "socks5h") => {
            let (host, port) = (url.host().unwrap_or_default(), url.port_u16());
            let address = format!("socks5://{host}:{}", port.unwrap_or(SOCKS_PORT));
            let address: Uri = address.parse().map_err(|_| unsupported_proxy())?;
            assemble(config, tls, oidc, |tcp| {
                let socks = SocksV5::new(address.clone(), tcp);
                match proxy.raw_auth() {
                    Some((user, password)) => socks.with_auth(user.into(), password.into()),
                    None => socks,
                }
            })
        }
        _ => Err(unsupported_proxy()),
    }
}

/// `route` leads from a TCP connector to one that reaches the API server.
fn assemble<C>(
    config: &Config,
    mut tls: ClientConfig,
    oidc: Option<Oidc>,
    route: impl Fn(HttpConnector) -> C,
) -> Result<Clients, Error>
where
    C: Service<Uri> + Clone + Send + Sync + 'static,
    C::Response: Connection + Read + Write + Send + Unpin + 'static,
    C::Future: Send + 'static,
    C::Error: Into<BoxError>,
{
    tls.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    let names: Arc<dyn ResolveServerName + Send + Sync> = match config.tls_server_name.clone() {
        Some(name) => {
            let name = ServerName::try_from(name).map_err(|error| Error::Service(error.into()))?;
            Arc::new(FixedServerNameResolver::new(name))
        }
        None => Arc::new(DefaultServerNameResolver::default()),
    };
    let tls = Arc::new(tls);
    let connector = |keepalive: Keepalive| {
        let route = route(keepalive.connector());
        let secure = HttpsConnector::new(route, tls.clone(), false, names.clone());
        let mut connector = TimeoutConnector::new(secure);
        connector.set_connect_timeout(
            config
                .connect_timeout
                .into_iter()
                .chain([HANDSHAKE_TIMEOUT])
                .min(),
        );
        connector.set_write_timeout(config.write_timeout);
        connector
    };
    let shared = Keepalive::REQUEST
        .builder()
        .build::<_, Body>(connector(Keepalive::REQUEST));
    let single = Keepalive::WATCH
        .builder()
        .pool_max_idle_per_host(0)
        .build::<_, Body>(connector(Keepalive::WATCH));
    let (shared, single) = (Arc::new(shared), Arc::new(single));
    let send = move |mut request: Request<Body>| {
        let is_single = request.extensions().get::<OwnConnection>().is_some();
        let client = if is_single { &single } else { &shared }.clone();
        let oidc = oidc.clone();
        async move {
            if let Some(oidc) = oidc {
                let token = oidc.authorization().await?;
                request.headers_mut().insert(AUTHORIZATION, token);
            }
            Ok::<_, BoxError>(client.request(request).await?)
        }
    };
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .service(tower::service_fn(send));
    let namespace = config.default_namespace.clone();
    Ok(Arc::new(move || Client::new(service.clone(), &namespace)))
}
