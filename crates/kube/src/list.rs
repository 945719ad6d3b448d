//! Lists, page by page.

use bytes::Bytes;
use futures::{
    StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use http_body_util::BodyDataStream;
use knockon_core::Version;
use kube::client::Body;
use tokio::time::{sleep, timeout};

use crate::{Api, ApiError, Backoff, Call, api::REQUEST_TIMEOUT, items};

const PAGE_SIZE: u32 = 500;
const SMALLEST_PAGE: u32 = 10;

/// How far a list has got.
pub struct Pages {
    call: Call,
    size: u32,
    token: String,
    /// Whether the last attempt failed after the answer had begun.
    broke_off: bool,
}

impl Pages {
    /// A list that has not begun.
    pub fn of(call: Call) -> Self {
        Self::of_size(call, PAGE_SIZE)
    }

    /// Like [`of`](Self::of), with at most `size` objects on a page.
    pub fn of_size(call: Call, size: u32) -> Self {
        Self {
            call,
            size,
            token: String::new(),
            broke_off: false,
        }
    }

    /// Whether the last page failed after it had begun to arrive.
    pub fn broke_off(&self) -> bool {
        self.broke_off
    }

    /// Whether a page has been read, and another follows it.
    pub fn has_more(&self) -> bool {
        !self.token.is_empty()
    }
}

impl Api {
    /// Lists page by page, passing each object's JSON to `visit`. A page is asked for again as
    /// [`send`](Self::send) would. After an error, what was visited is only part of the list.
    pub async fn list(&self, call: &Call, mut visit: impl FnMut(&[u8])) -> Result<(), ApiError> {
        let (mut pages, mut backoff) = (Pages::of(call.clone()), Backoff::default());
        loop {
            match self.page(&mut pages, &mut visit).await {
                Ok(_) if pages.has_more() => backoff = Backoff::default(),
                Ok(_) => return Ok(()),
                Err(error) => sleep(backoff.retry(&error).ok_or(error)?).await,
            }
        }
    }

    /// Asks once for the next page, and returns the list's resource version. After an error the same
    /// page is next, although part of it may have been visited.
    pub async fn page(
        &self,
        pages: &mut Pages,
        visit: &mut impl FnMut(&[u8]),
    ) -> Result<Version, ApiError> {
        if std::mem::take(&mut pages.broke_off) {
            // The API server allows a page one minute, however large its objects are.
            pages.size = (pages.size / 4).max(SMALLEST_PAGE).min(pages.size);
        }
        let call = pages
            .call
            .clone()
            .parameter("limit", &pages.size.to_string())
            .parameter("continue", &pages.token);
        let broke_off = &mut pages.broke_off;
        let exchange = self.exchange(call, move |body| {
            *broke_off = true;
            items::read(chunks(body), visit)
        });
        let (_, metadata) = exchange.await?;
        pages.broke_off = false;
        pages.token = metadata.continue_.unwrap_or_default();
        Ok(Version(metadata.resource_version.unwrap_or_default()))
    }
}

fn chunks(body: Body) -> BoxStream<'static, Result<Bytes, ApiError>> {
    let chunks = stream::try_unfold(BodyDataStream::new(body), |mut body| async move {
        let chunk = timeout(REQUEST_TIMEOUT, body.try_next()).await??;
        Ok::<_, ApiError>(chunk.map(|chunk| (chunk, body)))
    });
    chunks.fuse().boxed()
}
