//! Connections with keepalives, so that a dead one is noticed.
//!
//! Kube's default client has no keepalives and no way to add them, so this puts kube's TLS and
//! credentials on a connector of its own. HTTP/2 pings reach the API server's process, through any
//! TCP proxy. TCP keepalives cover a gateway that speaks only HTTP/1.1.

use std::{sync::Arc, time::Duration};

use http::{HeaderValue, Request, Uri, header::USER_AGENT};
use hyper::rt::{Read, Write};
use hyper_rustls::{
    DefaultServerNameResolver, FixedServerNameResolver, HttpsConnector, ResolveServerName,
};
use hyper_timeout::TimeoutConnector;
use hyper_util::{
    client::{
        legacy::{
            self,
            connect::{Connection, HttpConnector, proxy::Tunnel},
        },
        proxy::matcher::Matcher,
    },
    rt::{TokioExecutor, TokioTimer},
};
use kube::{
    Client, Config, Error,
    client::{Body, ConfigExt},
};
use rustls::pki_types::ServerName;
use tower::{BoxError, Service, ServiceBuilder};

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

/// A client that retries nothing.
pub(crate) fn client(mut config: Config) -> Result<Client, Error> {
    if !config.headers.iter().any(|(name, _)| name == USER_AGENT) {
        config
            .headers
            .push((USER_AGENT, HeaderValue::from_static(AGENT)));
    }
    let Some(url) = &config.proxy_url else {
        return assemble(&config, |tcp| tcp);
    };
    let matcher = Matcher::builder().all(url.to_string()).build();
    let proxy = matcher
        .intercept(&config.cluster_url)
        .filter(|_| matches!(url.scheme_str(), Some("http" | "https")))
        .ok_or_else(|| Error::ProxyProtocolUnsupported {
            proxy_url: Box::new(url.clone()),
        })?;
    let tls = Arc::new(config.rustls_client_config()?);
    assemble(&config, |tcp| {
        let tunnel = Tunnel::new(
            proxy.uri().clone(),
            HttpsConnector::from((tcp, tls.clone())),
        );
        match proxy.basic_auth() {
            Some(credentials) => tunnel.with_auth(credentials.clone()),
            None => tunnel,
        }
    })
}

/// `route` leads from a TCP connector to one that reaches the API server.
fn assemble<C>(config: &Config, route: impl Fn(HttpConnector) -> C) -> Result<Client, Error>
where
    C: Service<Uri> + Clone + Send + Sync + 'static,
    C::Response: Connection + Read + Write + Send + Unpin + 'static,
    C::Future: Send + 'static,
    C::Error: Into<BoxError>,
{
    let mut tls = config.rustls_client_config()?;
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
    let send = move |request: Request<Body>| {
        let is_single = request.extensions().get::<OwnConnection>().is_some();
        let client = if is_single { &single } else { &shared };
        client.request(request)
    };
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(tower::service_fn(send));
    Ok(Client::new(service, &config.default_namespace))
}
