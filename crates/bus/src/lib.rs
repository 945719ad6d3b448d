//! Knockon's subjects and streams. This is the only crate that knows NATS.
//!
//! | Stream | Subjects, after the installation's name | Keeps |
//! |---|---|---|
//! | STATE | `type.<type>.object.<namespace>.<name>`, `type.<type>.checkpoint`, `run.<operator>.<namespace>.<name>` | the last message of each, on disk |
//! | WORK, one for each ServiceAccount | `work.<its NATS user>.<operator>.<namespace>.<name>` | one message of each until acknowledged, in memory |
//! | none | `relist.<type>`, `watcher.alive`, `watcher.leaving`, `reconciler` | nothing |
//!
//! `<type>` is four tokens: cluster, group, version and resource.

mod connection;
mod copies;
mod feed;
mod names;
mod routes;
mod signals;
mod slot;
mod state;
mod storage;
mod work;

pub use connection::{Connection, NatsOptions};
pub use feed::{Entry, Feed, Scope};
pub use names::user_of;
pub use signals::Presence;
pub use slot::Slot;
pub use storage::{Usage, stored_size};
pub use work::{Permissions, Queues, Work, WorkOptions};

use crate::names::Names;

/// The flags of a service that uses the streams.
#[derive(Clone, Debug, clap::Args)]
#[group(id = "bus")]
#[command(next_help_heading = "Bus")]
pub struct Options {
    /// Where NATS is.
    #[command(flatten)]
    pub nats: NatsOptions,

    /// Keeps apart installations that share a NATS account
    #[arg(long, env = "KNOCKON_INSTALLATION", value_name = "NAME", default_value = "knockon", value_parser = Names::parse)]
    installation: Names,

    /// How many copies NATS keeps of each stream [default: 3 on a cluster, else 1]
    #[arg(long, env = "KNOCKON_STREAM_REPLICAS", value_name = "N", value_parser = clap::value_parser!(u8).range(1..=5))]
    stream_replicas: Option<u8>,
}

/// One installation's STATE stream and signals.
#[derive(Clone)]
pub struct Bus {
    connection: Connection,
    jetstream: async_nats::jetstream::Context,
    names: Names,
    fixed_copies: Option<u8>,
}

impl Bus {
    /// Connects once; after that, the connection restores itself.
    pub async fn connect(options: &Options) -> Result<Self, Error> {
        let connection = Connection::open(&options.nats).await?;
        let bus = Self {
            fixed_copies: options.stream_replicas,
            jetstream: async_nats::jetstream::new(connection.client.clone()),
            names: options.installation.clone(),
            connection,
        };
        bus.wanted_copies()?;
        Ok(bus)
    }
}

/// What went wrong on the bus.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A compare-and-set found another message on its subject.
    #[error("someone else has written to {0}")]
    Refused(String),
    /// Two runs of one primary could overlap on this cluster.
    #[error(
        "NATS {0} cannot be trusted with compare-and-set in a cluster; use 2.15 or later, or a single server"
    )]
    OldCluster(String),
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
