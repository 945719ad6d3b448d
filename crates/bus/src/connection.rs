//! The connection to NATS.

use std::{fmt, time::Duration};

use async_nats::{ConnectOptions, Event, ServerAddr};
use tokio::sync::watch;

use crate::{Action, Error};

const RECONNECT_INTERVAL: Duration = Duration::from_millis(250);
const PING_INTERVAL: Duration = Duration::from_secs(5);

/// The `--nats-url` flag. It displays without credentials.
#[derive(Clone, Debug, clap::Args)]
pub struct NatsUrl {
    /// The NATS servers, separated by commas
    #[arg(
        long = "nats-url",
        env = "KNOCKON_NATS_URL",
        hide_env_values = true,
        value_name = "URL",
        value_delimiter = ',',
        default_value = "nats://127.0.0.1:4222"
    )]
    servers: Vec<ServerAddr>,
}

impl fmt::Display for NatsUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let address = |server: &ServerAddr| format!("{}:{}", server.host(), server.port());
        let addresses: Vec<_> = self.servers.iter().map(address).collect();
        write!(f, "NATS at {}", addresses.join(", "))
    }
}

/// A connection that restores itself.
#[derive(Clone)]
pub struct Connection {
    pub(crate) client: async_nats::Client,
    /// Changes each time the connection is lost.
    pub(crate) losses: watch::Receiver<()>,
}

impl Connection {
    /// Makes one attempt to connect.
    pub async fn open(url: &NatsUrl) -> Result<Self, Error> {
        let (lost, losses) = watch::channel(());
        let mut options = ConnectOptions::new()
            .name("knockon")
            .ping_interval(PING_INTERVAL)
            .reconnect_delay_callback(|attempts| RECONNECT_INTERVAL * u32::from(attempts > 1))
            .event_callback(move |event| {
                if event == Event::Disconnected {
                    lost.send_replace(());
                }
                std::future::ready(())
            });
        // The client parses credentials in a URL but does not use them.
        if let Some(server) = url.servers.first()
            && let Some((user, password)) = server.username().zip(server.password())
        {
            let decode = |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy();
            options = options.user_and_password(decode(user).into(), decode(password).into());
        }
        let client = Box::pin(options.connect(&url.servers))
            .await
            .to("connect")?;
        Ok(Self { client, losses })
    }

    /// Whether a server is reachable right now.
    pub fn is_up(&self) -> bool {
        self.client.connection_state() == async_nats::connection::State::Connected
    }
}
