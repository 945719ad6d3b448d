//! Knockon's subjects and streams. This is the only crate that knows NATS.
//!
//! | Stream | Subjects, after the installation's name | Keeps |
//! |---|---|---|
//! | STATE | `type.<type>.object.<namespace>.<name>`, `type.<type>.checkpoint`, `run.<operator>.<namespace>.<name>` | the last message of each, in memory or on disk |
//! | HISTORY and ROUTINE | `history.main` and `history.routine` | batches of ended runs, up to an age and a size, on disk |
//! | none | `relist.<type>`, `watcher.alive`, `watcher.leaving`, `reconciler`, `preview.<operator>` | nothing |
//! | none, in the account WORK | `pull.<NATS user>.<operator>.<indexer>` | nothing |
//!
//! `<type>` is four tokens: cluster, group, version and resource. A watcher's heartbeat is stored as
//! the checkpoint of `_heartbeat.<replica>._._`.

mod bus;
#[cfg(feature = "callout")]
pub mod callout;
mod connection;
mod error;
mod feed;
mod hedge;
pub mod history;
mod names;
mod options;
mod pipe;
mod routes;
mod signals;
mod slot;
pub mod storage;
mod streams;
mod work;

pub use bus::Bus;
pub use connection::{Connection, NatsOptions};
pub use error::Error;
pub use feed::{Entry, Feed, Scope};
pub use names::user_of;
pub use options::Options;
pub use pipe::{Pipe, PreviewOffer};
pub use signals::{Presence, Signals};
pub use slot::{PULL_INTERVAL, Slot};
pub use work::{Demand, Inbox, Permissions, Work, WorkOptions};
