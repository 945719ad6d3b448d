//! The API calls that a list-and-watch makes.

use std::{
    io,
    time::{Duration, SystemTime},
};

use futures::stream::BoxStream;
use knockon_core::{Time, Version};
use knockon_kube::{ApiError, discovery::Absent, list::Cursor};
use tokio::time::Instant;

/// The API server starts a watch's clock before its answer arrives.
const TIMING_SLACK: Duration = Duration::from_secs(2);

/// The API server, as far as one type is concerned. The caller retries lists and watches.
pub(crate) trait TypeApi: Send + Sync + 'static {
    /// Passes the JSON of each object on the next page to `visit`, moves `cursor` on, and returns
    /// the list's version. After an error, part of the page may have been visited.
    fn list_page(
        &self,
        cursor: &mut Cursor,
        visit: &mut (impl FnMut(&[u8]) + Send),
    ) -> impl Future<Output = Result<Version, ApiError>> + Send;

    /// The version that the etcd which holds this type has reached.
    fn current_version(&self) -> impl Future<Output = Result<Version, ApiError>> + Send;

    /// Opens a watch of the changes after `from`.
    fn watch(
        &self,
        from: &Version,
        allow_protobuf: bool,
    ) -> impl Future<Output = Result<Watch, ApiError>> + Send;

    /// Whether discovery lists the type.
    fn is_served(&self) -> impl Future<Output = Result<bool, ApiError>> + Send;

    /// What a 404 proves to be absent. If it proves nothing, the error says why.
    fn confirm_absence(
        &self,
        error: ApiError,
    ) -> impl Future<Output = Result<Absent, ApiError>> + Send;
}

/// One event of a watch.
pub(crate) struct Line {
    pub json: String,
    pub seen_at: Time,
}

impl From<String> for Line {
    fn from(json: String) -> Self {
        let seen_at = SystemTime::now().into();
        Self { json, seen_at }
    }
}

/// An open watch.
pub(crate) struct Watch {
    /// An error of the kind `InvalidData` calls for a watch without protobuf.
    pub events: BoxStream<'static, io::Result<Line>>,
    pub opened_at: Instant,
    /// After how long the API server was asked to end it.
    pub lifetime: Duration,
}

impl Watch {
    /// Whether something other than its timeout has ended it.
    pub fn ended_early(&self) -> bool {
        self.opened_at.elapsed() + TIMING_SLACK < self.lifetime
    }
}
