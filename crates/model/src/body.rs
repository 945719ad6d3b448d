//! Object bodies, which stay compressed from the watcher to the run that reads them.

use std::io;

use bytes::Bytes;

/// As much of an object's JSON as the bus carries, compressed with Zstandard.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Body {
    /// Nothing: the reader asks the API server.
    #[default]
    Absent,
    /// `{"metadata": …}` alone.
    Metadata(Bytes),
    /// The whole object.
    Full(Bytes),
}

impl Body {
    /// The compressed bytes; empty when absent.
    pub fn compressed(&self) -> &[u8] {
        match self {
            Self::Absent => &[],
            Self::Metadata(bytes) | Self::Full(bytes) => bytes,
        }
    }

    /// The JSON text; empty when absent.
    pub fn json(&self) -> io::Result<Vec<u8>> {
        match self {
            Self::Absent => Ok(Vec::new()),
            Self::Metadata(bytes) | Self::Full(bytes) => zstd::decode_all(&bytes[..]),
        }
    }
}

pub(crate) fn compress(json: &[u8]) -> io::Result<Bytes> {
    zstd::bulk::compress(json, 1).map(Bytes::from)
}
