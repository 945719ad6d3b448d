//! A reconciler's side of a run, as `docs/protocol.md` describes it.
//!
//! ```text
//! the operator ──▶ Session ──requests──▶ Driver ◀──▶ Transport ◀──▶ the indexer
//!                     └──▶ ApiReader ──▶ the API server, for what the index cannot give
//! ```
//!
//! [`begin`] claims a primary. The operator reads and writes through the [`Session`], while the
//! [`Driver`] renews the claim and passes messages on. All I/O is behind the two traits, so the
//! same code runs over gRPC, in the simulation and on a paused clock.

mod claim;
mod document;
mod driver;
mod error;
mod prefetches;
mod read;
mod session;
mod state;
#[cfg(test)]
mod tests;

pub use document::{Document, Part};
pub use driver::{Driver, Started, Transport, begin};
pub use error::Error;
pub use knockon_proto::v1::{run_request::Kind as Request, run_response::Kind as Response};
pub use read::{ApiReader, fetch, read, read_live};
pub use session::{Permit, Session};
