//! A run's reads and writes, as functions on JSON. `Run` and `Objects` add the Rust types.
//!
//! `request` sends every write. `adoption`, `applied`, `emptied`, `merge_patch` and `normalized`
//! are pure.

mod adoption;
mod applied;
pub(crate) mod apply;
pub(crate) mod delete;
pub(crate) mod discovery;
mod emptied;
pub(crate) mod events;
pub(crate) mod live;
mod merge_patch;
mod normalized;
mod observations;
pub(crate) mod ownership;
pub(crate) mod raw;
pub(crate) mod read;
pub(crate) mod request;
pub(crate) mod status;
pub(crate) mod write;
