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

/// How far a list has got. The default is its beginning.
pub struct Cursor {
    /// The most objects to ask for at a time.
    pub limit: u32,
    /// The `continue` token of the next page. It is empty before the first page and after the last.
    pub token: String,
    /// Whether the last page failed after it had begun to arrive.
    pub broke_off: bool,
}

impl Default for Cursor {
    fn default() -> Self {
        Self {
            limit: PAGE_SIZE,
            token: String::new(),
            broke_off: false,
        }
    }
}

impl Cursor {
    /// Whether a page has been read, and another follows it.
    pub fn has_more(&self) -> bool {
        !self.token.is_empty()
    }
}

/// Lists page by page, passing each object's JSON to `visit`. A page is asked for again as
/// [`Api::send`] would. After an error, what was visited is only part of the list.
pub async fn all(api: &Api, call: &Call, mut visit: impl FnMut(&[u8])) -> Result<(), ApiError> {
    let (mut cursor, mut backoff) = (Cursor::default(), Backoff::default());
    loop {
        match page(api, call, &mut cursor, &mut visit).await {
            Ok(_) if cursor.has_more() => backoff = Backoff::default(),
            Ok(_) => return Ok(()),
            Err(error) => sleep(backoff.retry(&error).ok_or(error)?).await,
        }
    }
}

/// Asks once for the next page, and returns the list's resource version. After an error the same
/// page is next, although part of it may have been visited.
pub async fn page(
    api: &Api,
    call: &Call,
    cursor: &mut Cursor,
    visit: &mut impl FnMut(&[u8]),
) -> Result<Version, ApiError> {
    if std::mem::take(&mut cursor.broke_off) {
        // The API server allows a page one minute, however large its objects are.
        cursor.limit = (cursor.limit / 4).max(SMALLEST_PAGE).min(cursor.limit);
    }
    let call = call
        .clone()
        .parameter("limit", &cursor.limit.to_string())
        .parameter("continue", &cursor.token);
    let broke_off = &mut cursor.broke_off;
    let exchange = api.exchange(call, move |body| {
        *broke_off = true;
        items::read(chunks(body), visit)
    });
    let (_, metadata) = exchange.await?;
    cursor.broke_off = false;
    cursor.token = metadata.continue_.unwrap_or_default();
    Ok(Version::from(metadata.resource_version.unwrap_or_default()))
}

fn chunks(body: Body) -> BoxStream<'static, Result<Bytes, ApiError>> {
    let chunks = stream::try_unfold(BodyDataStream::new(body), |mut body| async move {
        let chunk = timeout(REQUEST_TIMEOUT, body.try_next()).await??;
        Ok::<_, ApiError>(chunk.map(|chunk| (chunk, body)))
    });
    chunks.fuse().boxed()
}

#[cfg(test)]
mod tests {
    use std::{convert::Infallible, sync::Arc};

    use http::{Request, Response};
    use knockon_core::TypeKey;
    use parking_lot::Mutex;

    use super::*;
    use crate::Clusters;

    #[tokio::test]
    async fn a_page_that_broke_off_is_asked_for_again_in_a_smaller_size() {
        let queries = Arc::<Mutex<Vec<String>>>::default();
        let seen = queries.clone();
        let server = tower::service_fn(move |request: Request<Body>| {
            seen.lock().extend(request.uri().query().map(str::to_owned));
            let body = Body::from(br#"{"items": [{}"#.to_vec());
            std::future::ready(Ok::<_, Infallible>(Response::new(body)))
        });
        let api = Api::from_client(kube::Client::new(server, "default"));
        let api = Clusters::new(api, []).named("");
        let (call, mut cursor) = (
            Call::collection(&TypeKey::declarations(), ""),
            Cursor::default(),
        );
        for _ in 0..4 {
            assert!(
                page(&api, &call, &mut cursor, &mut |_: &[u8]| {})
                    .await
                    .is_err()
            );
        }
        assert_eq!(
            *queries.lock(),
            ["limit=500", "limit=125", "limit=31", "limit=10"]
        );
    }
}
