//! Knockon's subjects and streams. This is the only crate that knows NATS.
//!
//! | Stream | Subjects, after the installation's name | Keeps |
//! |---|---|---|
//! | STATE | `type.<type>.object.<namespace>.<name>`, `type.<type>.checkpoint`, `run.<operator>.<namespace>.<name>` | the last message of each, on disk |
//! | WORK | `work.<operator>.<namespace>.<name>` | one message of each until acknowledged, in memory |
//!
//! `<type>` is four tokens: cluster, group, version and resource.

mod connection;
mod feed;
mod names;
mod state;
mod work;

pub use connection::{Connection, NatsUrl};
pub use feed::{Entry, Feed, Scope};
pub use work::Slot;

use crate::names::Names;

/// The flags of a service that uses the streams.
#[derive(Clone, Debug, clap::Args)]
#[group(id = "bus")]
#[command(next_help_heading = "Bus")]
pub struct Options {
    /// Where NATS is.
    #[command(flatten)]
    pub url: NatsUrl,

    /// Keeps apart installations that share a NATS account
    #[arg(long, env = "KNOCKON_INSTALLATION", value_name = "NAME", default_value = "knockon", value_parser = Names::parse)]
    installation: Names,
}

/// One installation's streams.
#[derive(Clone)]
pub struct Bus {
    connection: Connection,
    jetstream: async_nats::jetstream::Context,
    names: Names,
}

impl Bus {
    /// Connects once; after that, the connection restores itself.
    pub async fn connect(options: &Options) -> Result<Self, Error> {
        let connection = Connection::open(&options.url).await?;
        Ok(Self {
            jetstream: async_nats::jetstream::new(connection.client.clone()),
            names: options.installation.clone(),
            connection,
        })
    }
}

/// What went wrong on the bus.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A compare-and-set found another message on its subject.
    #[error("someone else has written to {0}")]
    Refused(String),
    /// A reader may have missed messages.
    #[error("the STATE stream was interrupted: {0}")]
    Interrupted(&'static str),
    /// A request failed. If it was a write, it may still have landed.
    #[error("cannot {0}")]
    Nats(&'static str, #[source] async_nats::Error),
}

/// Names the action that an error from NATS interrupted.
trait Action<T> {
    fn to(self, action: &'static str) -> Result<T, Error>;
}

impl<T, E: Into<async_nats::Error>> Action<T> for Result<T, E> {
    fn to(self, action: &'static str) -> Result<T, Error> {
        self.map_err(|error| Error::Nats(action, error.into()))
    }
}
