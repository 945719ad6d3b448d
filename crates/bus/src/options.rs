//! The flags of a service that uses the streams.

use async_nats::jetstream::stream::StorageType;

use crate::{connection::NatsOptions, names::Names};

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
    pub(crate) installation: Names,

    /// How many copies NATS keeps of each stream [default: 3 on a cluster, else 1]
    #[arg(long, env = "KNOCKON_STREAM_REPLICAS", value_name = "N", value_parser = clap::value_parser!(u8).range(1..=5))]
    pub(crate) stream_replicas: Option<u8>,

    /// Where NATS keeps STATE; a stream that exists stays where it is
    #[arg(
        long,
        env = "KNOCKON_STATE_STORAGE",
        value_name = "KIND",
        default_value = "file"
    )]
    pub(crate) state_storage: Storage,
}

/// Where NATS keeps a stream.
#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub(crate) enum Storage {
    /// It outlasts a restart of every server
    File,
    /// It costs less, and outlasts the loss of one server in three
    Memory,
}

impl From<Storage> for StorageType {
    fn from(storage: Storage) -> Self {
        match storage {
            Storage::File => Self::File,
            Storage::Memory => Self::Memory,
        }
    }
}
