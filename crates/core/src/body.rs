//! Object bodies, which stay compressed from the watcher to the run that reads them.

/// As much of an object's JSON as the bus carries, compressed with Zstandard.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Body {
    /// Nothing: the reader asks the API server.
    #[default]
    Absent,
    /// `{"metadata": …}` alone.
    Metadata(Box<[u8]>),
    /// The whole object.
    Full(Box<[u8]>),
}

impl Body {
    /// The compressed bytes; empty when absent.
    pub fn compressed(&self) -> &[u8] {
        match self {
            Self::Absent => &[],
            Self::Metadata(bytes) | Self::Full(bytes) => bytes,
        }
    }
}
