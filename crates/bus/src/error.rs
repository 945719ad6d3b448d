//! What goes wrong on the bus.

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
pub(crate) trait Action<T> {
    fn to(self, action: &'static str) -> Result<T, Error>;
}

impl<T, E: Into<async_nats::Error>> Action<T> for Result<T, E> {
    fn to(self, action: &'static str) -> Result<T, Error> {
        self.map_err(|error| Error::Nats(action, error.into()))
    }
}
