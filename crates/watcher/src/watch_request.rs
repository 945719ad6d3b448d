//! Opening a watch, in the encoding that costs the API server least.

use std::{io, ops::Range, time::Duration};

use futures::{AsyncBufReadExt, StreamExt, TryStreamExt, future::ready, stream::BoxStream};
use http_body_util::BodyDataStream;
use knockon_core::{TypeKey, Version};
use knockon_kube::{Api, ApiError, Call};
use tokio::time::{Instant, timeout};
use tokio_util::{
    codec::{FramedRead, LengthDelimitedCodec},
    io::StreamReader,
};

use crate::{plan::Plan, protobuf};

const PROTOBUF: &str = "application/vnd.kubernetes.protobuf";
const OBJECTS: &str = "application/vnd.kubernetes.protobuf,application/json";
const METADATA: &str = "application/vnd.kubernetes.protobuf;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,\
                        application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
const REFUSAL_TIMEOUT: Duration = Duration::from_secs(10);
/// The seconds after which a watch is to end: the API server's own default.
const LIFETIME: Range<u64> = 1800..3600;
/// The API server starts a watch's clock before its answer arrives.
const TIMING_SLACK: Duration = Duration::from_secs(2);

pub(crate) struct Watch {
    /// Each event as JSON. An error of the kind `InvalidData` calls for a watch without protobuf.
    pub events: BoxStream<'static, io::Result<String>>,
    pub opened_at: Instant,
    lifetime: Duration,
}

impl Watch {
    /// Whether something other than its timeout has ended it.
    pub fn ended_early(&self) -> bool {
        self.opened_at.elapsed() + TIMING_SLACK < self.lifetime
    }
}

pub(crate) async fn open(
    api: &Api,
    type_key: &TypeKey,
    plan: &Plan,
    from: &Version,
    allow_protobuf: bool,
) -> Result<Watch, ApiError> {
    let lifetime = Duration::from_secs(fastrand::u64(LIFETIME));
    let call = Call::collection(type_key, "")
        .parameter("watch", "true")
        .parameter("allowWatchBookmarks", "true")
        .parameter("timeoutSeconds", &lifetime.as_secs().to_string())
        .parameter("resourceVersion", &from.0);
    let call = match (plan.needs_bodies(), allow_protobuf) {
        (true, true) if protobuf::knows(type_key) => call.accept(OBJECTS),
        (true, _) => call,
        (false, true) => call.accept(METADATA),
        (false, false) => call.metadata(),
    };
    let (head, body) = api.open(call).await?.into_parts();
    if !head.status.is_success() {
        let body = timeout(REFUSAL_TIMEOUT, body.collect_bytes()).await??;
        let status = protobuf::status(&body).unwrap_or_else(|_| body.into());
        return Err(ApiError::refusal(&head, &status));
    }
    let chunks = BodyDataStream::new(body).map_err(io::Error::other);
    let media_type = head.headers.get("content-type");
    let protobuf = media_type.is_some_and(|it| it.as_bytes().starts_with(PROTOBUF.as_bytes()));
    tracing::info!(protobuf, "watching");
    let events = if protobuf {
        let frames = FramedRead::new(StreamReader::new(chunks), LengthDelimitedCodec::new());
        frames.and_then(|it| ready(protobuf::event(&it))).boxed()
    } else {
        chunks.into_async_read().lines().boxed()
    };
    Ok(Watch {
        events,
        opened_at: Instant::now(),
        lifetime,
    })
}
