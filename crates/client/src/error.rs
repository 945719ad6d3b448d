//! Why a session cannot do something.

use knockon_core::ObjectName;

/// Why a read or a write did not happen.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The run is over, or has lost its claim.
    #[error("the run has ended")]
    Ended,
    /// The query is invalid, or outside the declaration.
    #[error("{0}")]
    Refused(String),
    /// The indexer sent a body that does not unpack.
    #[error("the indexer's copy of {0} is damaged")]
    Damaged(ObjectName),
    /// The indexer's reply does not fit the request.
    #[error("the indexer's reply does not fit the request")]
    Unexpected,
}
