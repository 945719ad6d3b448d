//! Opening a watch, in the encoding that costs the API server least.

use std::{io, time::Duration};

use futures::{AsyncBufReadExt, StreamExt, TryStreamExt, future::ready, stream::BoxStream};
use http_body_util::BodyDataStream;
use knockon_model::{TypeKey, Version};
use knockon_service::kubernetes::{Api, ApiError, Call};
use tokio::time::timeout;
use tokio_util::{
    codec::{FramedRead, LengthDelimitedCodec},
    io::StreamReader,
};

use crate::{plan::Plan, protobuf};

const PROTOBUF: &str = "application/vnd.kubernetes.protobuf";
const OBJECTS: &str = "application/vnd.kubernetes.protobuf,application/json";
const METADATA: &str = "application/vnd.kubernetes.protobuf;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,\
                        application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
const REFUSAL_PATIENCE: Duration = Duration::from_secs(10);

/// Each event as JSON. An error of the kind `InvalidData` calls for a watch without protobuf.
pub(crate) type Events = BoxStream<'static, io::Result<String>>;

pub(crate) async fn open(
    api: &Api,
    type_key: &TypeKey,
    plan: &Plan,
    from: &Version,
    allow_protobuf: bool,
) -> Result<Events, ApiError> {
    let call = Call::collection(type_key, "")
        .parameter("watch", "true")
        .parameter("allowWatchBookmarks", "true")
        .parameter("resourceVersion", &from.0);
    let call = match (plan.needs_bodies(), allow_protobuf) {
        (true, true) if protobuf::knows(type_key) => call.accept(OBJECTS),
        (true, _) => call,
        (false, true) => call.accept(METADATA),
        (false, false) => call.metadata(),
    };
    let (head, body) = api.open(call).await?.into_parts();
    if !head.status.is_success() {
        let body = timeout(REFUSAL_PATIENCE, body.collect_bytes()).await??;
        let status = protobuf::status(&body).unwrap_or_else(|_| body.into());
        return Err(ApiError::refusal(head.status, &status));
    }
    let chunks = BodyDataStream::new(body).map_err(io::Error::other);
    let media_type = head.headers.get("content-type");
    let protobuf = media_type.is_some_and(|it| it.as_bytes().starts_with(PROTOBUF.as_bytes()));
    tracing::info!(protobuf, "watching");
    if protobuf {
        let frames = FramedRead::new(StreamReader::new(chunks), LengthDelimitedCodec::new());
        return Ok(frames.and_then(|it| ready(protobuf::event(&it))).boxed());
    }
    Ok(chunks.into_async_read().lines().boxed())
}
