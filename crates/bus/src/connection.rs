//! The connection to NATS.

use std::{
    ffi::OsStr,
    fmt, io,
    path::{Path, PathBuf},
    time::Duration,
};

use async_nats::{Auth, AuthError, ConnectOptions, Event, ServerAddr, ServerError};
use clap::{builder::TypedValueParser, error::ErrorKind};
use knockon_runtime::{read_credential, tls};
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::{
    error::{Action, Error},
    names::inbox_prefix,
    routes::{self, Departure},
};

const RECONNECT_INTERVAL: Duration = Duration::from_millis(250);
const PING_INTERVAL: Duration = Duration::from_secs(5);

/// The flags that lead to NATS. It displays as the servers' addresses.
#[derive(Clone, Debug, clap::Args)]
#[group(id = "nats")]
pub struct NatsOptions {
    /// The NATS servers, separated by commas
    #[arg(
        long = "nats-url",
        env = "KNOCKON_NATS_URL",
        hide_env_values = true,
        value_name = "URL",
        value_delimiter = ',',
        default_value = "nats://127.0.0.1:4222",
        value_parser = UrlParser
    )]
    servers: Vec<ServerAddr>,

    /// The authorities that vouch for NATS, as PEM; with it, TLS is required
    #[arg(
        long = "nats-ca-file",
        env = "KNOCKON_NATS_CA_FILE",
        value_name = "FILE"
    )]
    ca_file: Option<PathBuf>,

    /// The NATS user
    #[arg(long = "nats-user", env = "KNOCKON_NATS_USER", value_name = "NAME", requires = "password_file", value_parser = parse_user)]
    user: Option<String>,

    /// Holds its password; read for each connection
    #[arg(
        long = "nats-password-file",
        env = "KNOCKON_NATS_PASSWORD_FILE",
        value_name = "FILE",
        requires = "user"
    )]
    password_file: Option<PathBuf>,
}

impl NatsOptions {
    /// The same servers, as another user.
    pub(crate) fn with_login(&self, user: &str, password_file: PathBuf) -> Self {
        Self {
            user: Some(user.to_owned()),
            password_file: Some(password_file),
            ..self.clone()
        }
    }

    fn login(&self) -> ConnectOptions {
        let Some((user, file)) = self.user.clone().zip(self.password_file.clone()) else {
            return ConnectOptions::new();
        };
        let prefix = inbox_prefix(&user);
        let options = ConnectOptions::with_auth_callback(move |_| {
            let login = read_credential(&file).map(|password| {
                let mut auth = Auth::new();
                (auth.username, auth.password) = (Some(user.clone()), Some(password));
                auth
            });
            std::future::ready(login.map_err(AuthError::new))
        });
        options.custom_inbox_prefix(prefix)
    }
}

impl fmt::Display for NatsOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let address = |server: &ServerAddr| format!("{}:{}", server.host(), server.port());
        let addresses: Vec<_> = self.servers.iter().map(address).collect();
        write!(f, "NATS at {}", addresses.join(", "))
    }
}

/// The client reads the file for each connection. It passes over what it does not understand, and
/// would then trust nobody without saying why.
fn check_authorities(file: &Path) -> io::Result<()> {
    tls::read_certificates(file)?;
    if std::fs::read(file)?.starts_with("\u{feff}-".as_bytes()) {
        let file = file.display();
        let message = format!("{file} starts with a byte-order mark; save it without one");
        return Err(io::Error::other(message));
    }
    Ok(())
}

/// The name becomes part of a subject.
pub(crate) fn parse_user(name: &str) -> Result<String, &'static str> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_@".contains(c);
    let is_valid = !name.is_empty() && name.chars().all(is_allowed);
    is_valid
        .then(|| name.to_owned())
        .ok_or("use letters, digits, hyphens, underscores and @")
}

/// Unlike clap's own parsers, it does not repeat a bad value, which could hold a password.
#[derive(Clone)]
struct UrlParser;

impl TypedValueParser for UrlParser {
    type Value = ServerAddr;

    fn parse_ref(
        &self,
        _: &clap::Command,
        _: Option<&clap::Arg>,
        value: &OsStr,
    ) -> Result<ServerAddr, clap::Error> {
        let url = value.to_str().filter(|url| !url.contains('@'));
        url.and_then(|url| url.trim().parse().ok()).ok_or_else(|| {
            let message = "--nats-url takes URLs like nats://127.0.0.1:4222; \
                           credentials go in --nats-user and --nats-password-file\n";
            clap::Error::raw(ErrorKind::ValueValidation, message)
        })
    }
}

/// A connection that restores itself, and leaves a server that is cut off from its cluster.
#[derive(Clone)]
pub struct Connection {
    pub(crate) client: async_nats::Client,
    /// Changes each time the connection is lost.
    pub(crate) losses: watch::Receiver<()>,
}

impl Connection {
    /// Makes one attempt to connect.
    pub async fn open(nats: &NatsOptions) -> Result<Self, Error> {
        let (lost, departure) = (watch::Sender::new(()), Departure::default());
        let connection = Self::connect(nats, lost.clone(), departure.clone()).await?;
        let monitor = routes::leave_isolated_servers(connection.client.clone(), departure);
        // Its client would keep the connection open after the last user has gone.
        tokio::spawn(async move {
            tokio::select! {
                () = lost.closed() => {}
                Err(error) = monitor => tracing::debug!(%error, "the NATS client has shut down"),
            }
        });
        Ok(connection)
    }

    /// For a client that belongs to one server, whether or not that is cut off.
    #[cfg(feature = "callout")]
    pub(crate) async fn open_to_stay(nats: &NatsOptions) -> Result<Self, Error> {
        Self::connect(nats, watch::Sender::new(()), Departure::default()).await
    }

    async fn connect(
        nats: &NatsOptions,
        lost: watch::Sender<()>,
        departure: Departure,
    ) -> Result<Self, Error> {
        let losses = lost.subscribe();
        let last_refusal = Mutex::new(None);
        let is_news = move |error: &ServerError| {
            last_refusal.lock().replace(error.clone()).as_ref() != Some(error)
        };
        let mut options = nats
            .login()
            .name("knockon")
            .ping_interval(PING_INTERVAL)
            .reconnect_delay_callback(|attempts| RECONNECT_INTERVAL * u32::from(attempts > 1))
            .reconnect_to_server_callback(move |servers, _| {
                std::future::ready(departure.destination(&servers))
            })
            .event_callback(move |event| {
                match event {
                    Event::Disconnected => lost.send_replace(()),
                    // A user that lacks a permission hears of it in no other way.
                    Event::ServerError(error) if is_news(&error) => {
                        tracing::warn!(%error, "NATS refused something");
                    }
                    _ => {}
                }
                std::future::ready(())
            });
        if let Some(file) = nats.ca_file.clone() {
            check_authorities(&file).to("connect")?;
            options = options.add_root_certificates(file).require_tls(true);
        }
        let client = Box::pin(options.connect(&nats.servers)).await;
        let client = client.to("connect")?;
        Ok(Self { client, losses })
    }

    /// Whether a server is reachable right now.
    pub fn is_up(&self) -> bool {
        self.client.connection_state() == async_nats::connection::State::Connected
    }
}
