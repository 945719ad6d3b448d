//! Who may use the page, and what the browser lets it do.

use std::{net::SocketAddr, sync::Arc};

use anyhow::{Context, Result};
use axum::{
    extract::{ConnectInfo, Request, State, connect_info::Connected},
    middleware::Next,
    response::{IntoResponse, Response},
    serve::IncomingStream,
};
use http::{HeaderMap, HeaderValue, StatusCode, uri::Authority};
use subtle::ConstantTimeEq;
use tokio::{net::TcpListener, sync::OnceCell, task::spawn_blocking};

use super::{questions::PREFIX, socket_owner};

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

const HEADERS: [(&str, &str); 6] = [
    ("content-security-policy", POLICY),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "same-origin"),
    ("cache-control", "no-store"),
];

type Refusal = (StatusCode, &'static str);

pub(super) struct Guard {
    address: SocketAddr,
    token: String,
}

/// The other end of one connection.
#[derive(Clone)]
pub(super) struct Peer {
    address: SocketAddr,
    is_ours: Arc<OnceCell<bool>>,
}

impl Connected<IncomingStream<'_, TcpListener>> for Peer {
    fn connect_info(stream: IncomingStream<'_, TcpListener>) -> Self {
        Self {
            address: *stream.remote_addr(),
            is_ours: Arc::default(),
        }
    }
}

impl Guard {
    pub fn new(address: SocketAddr) -> Result<Self> {
        let mut random = [0; 16];
        getrandom::fill(&mut random).context("the system gives no random numbers")?;
        let token = format!("{:032x}", u128::from_ne_bytes(random));
        Ok(Self { address, token })
    }

    /// A browser sends a fragment to no server.
    pub fn link(&self) -> String {
        format!("http://{}/#token={}", self.address, self.token)
    }

    /// The page's own files hold no secret, so a link from anywhere may lead to them.
    fn check(&self, path: &str, headers: &HeaderMap) -> Result<(), Refusal> {
        let header = |name| headers.get(name).map(|it| it.to_str().unwrap_or_default());
        // Another site's name could be made to lead here. Any port will do, for `ssh -L`.
        let host = header("host").and_then(|it| it.parse::<Authority>().ok());
        let host = host.filter(|it| ["127.0.0.1", "localhost", "[::1]"].contains(&it.host()));
        let host = host.ok_or((StatusCode::FORBIDDEN, "This page is only for 127.0.0.1."))?;
        if !path.starts_with(PREFIX) {
            return Ok(());
        }
        if header("origin").is_some_and(|it| it != format!("http://{host}"))
            || header("sec-fetch-site").is_some_and(|it| it != "same-origin")
        {
            return Err((StatusCode::FORBIDDEN, "Only the page itself may ask."));
        }
        let token = header("authorization").and_then(|it| it.strip_prefix("Bearer "));
        if token.is_some_and(|it| it.as_bytes().ct_eq(self.token.as_bytes()).into()) {
            return Ok(());
        }
        let message = "Open the whole link that knockon ui printed. Each start prints a new one.";
        Err((StatusCode::UNAUTHORIZED, message))
    }

    /// A link that is clicked in a terminal passes through a command line, where others can see it.
    async fn check_user(&self, peer: &Peer) -> Result<(), Refusal> {
        let (client, server) = (peer.address, self.address);
        let look_up = async || {
            let is_ours = spawn_blocking(move || socket_owner::is_ours(client, server));
            is_ours.await.unwrap_or(false)
        };
        if *peer.is_ours.get_or_init(look_up).await {
            return Ok(());
        }
        Err((
            StatusCode::FORBIDDEN,
            "This page is only for the user who started it.",
        ))
    }
}

pub(super) async fn admit(
    State(guard): State<Arc<Guard>>,
    ConnectInfo(peer): ConnectInfo<Peer>,
    request: Request,
    next: Next,
) -> Response {
    let user = guard.check_user(&peer).await;
    let mut response = match user.and(guard.check(request.uri().path(), request.headers())) {
        Ok(()) => next.run(request).await,
        Err(refusal) => refusal.into_response(),
    };
    for (name, value) in HEADERS {
        response
            .headers_mut()
            .insert(name, HeaderValue::from_static(value));
    }
    response
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_question_needs_this_host_this_page_and_the_secret() {
        let guard = Guard::new("127.0.0.1:80".parse().unwrap()).unwrap();
        let bearer = format!("Bearer {}", guard.token);
        let status = |path, name: &'static str, value: &str| {
            let mut headers = HeaderMap::new();
            for (name, value) in [
                ("host", "127.0.0.1:80"),
                ("authorization", &bearer),
                (name, value),
            ] {
                headers.insert(name, value.parse().unwrap());
            }
            guard
                .check(path, &headers)
                .map_or_else(|it| it.0.as_u16(), |()| 200)
        };
        for (name, value, for_question, for_file) in [
            ("origin", "http://127.0.0.1:80", 200, 200),
            ("host", "localhost:8080", 200, 200),
            ("host", "rebound.test:80", 403, 403),
            ("host", "127.0.0.1.rebound.test", 403, 403),
            ("host", "", 403, 403),
            ("origin", "http://127.0.0.1:81", 403, 200),
            ("origin", "null", 403, 200),
            ("sec-fetch-site", "same-site", 403, 200),
            ("authorization", "Bearer ", 401, 200),
            ("authorization", &bearer[..bearer.len() - 1], 401, 200),
        ] {
            let statuses = ["/api/status", "/main.js"].map(|path| status(path, name, value));
            assert_eq!(statuses, [for_question, for_file], "{name}: {value}");
        }
    }
}
