//! A run's reads and writes, as functions on JSON. `Run` and `Objects` add the Rust types.
//!
//! `request` sends every write. `adoption`, `applied`, `emptied` and `normalized`
//! are pure.

mod adoption;
mod applied;
pub(crate) mod apply;
pub(crate) mod delete;
pub(crate) mod discovery;
mod emptied;
pub(crate) mod events;
pub(crate) mod live;
mod normalized;
mod observations;
pub(crate) mod ownership;
mod previewed;
pub(crate) mod raw;
pub(crate) mod read;
pub(crate) mod request;
pub(crate) mod status;
pub(crate) mod write;

use knockon_kube::merge_patch;
