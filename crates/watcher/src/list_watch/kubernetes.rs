//! The calls of a list-and-watch, made to a real API server.

use std::{io, ops::Range, time::Duration};

use futures::{AsyncBufReadExt, StreamExt, TryStreamExt, future::ready};
use http_body_util::BodyDataStream;
use knockon_core::{Detail, TypeKey, Version};
use knockon_kube::{
    Api, ApiError, Call,
    discovery::{self, Absent},
    list::{self, Cursor},
};
use tokio::time::{Instant, timeout};
use tokio_util::{
    bytes::BytesMut,
    codec::{FramedRead, LengthDelimitedCodec},
    io::StreamReader,
};

use super::{
    api::{Line, TypeApi, Watch},
    cadence::Cadence,
    gather::gather,
    protobuf::{self, SCHEMA},
};

const PROTOBUF: &str = "application/vnd.kubernetes.protobuf";
const WHOLE: &str = "application/vnd.kubernetes.protobuf,application/json";
const METADATA: &str = "application/vnd.kubernetes.protobuf;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,\
                        application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
const REFUSAL_TIMEOUT: Duration = Duration::from_secs(10);
/// The seconds after which a watch is to end: the API server's own default.
const LIFETIME: Range<u64> = 1800..3600;

/// One type on a real API server.
pub(crate) struct Kubernetes {
    pub api: Api,
    pub type_key: TypeKey,
    /// If not, only metadata is asked for.
    pub needs_bodies: bool,
    /// How much of each object is published.
    pub detail: Detail,
    /// The same for all types.
    pub cadence: Cadence,
}

impl Kubernetes {
    /// Whether whole objects in protobuf can be turned into this server's own JSON.
    async fn is_in_schema(&self) -> Result<bool, ApiError> {
        if !SCHEMA.has(&self.type_key) {
            return Ok(false);
        }
        let minor = discovery::minor_version(&self.api).await?;
        Ok(minor.is_some_and(|it| SCHEMA.describes(it)))
    }
}

impl TypeApi for Kubernetes {
    async fn list_page(
        &self,
        cursor: &mut Cursor,
        visit: &mut (impl FnMut(&[u8]) + Send),
    ) -> Result<Version, ApiError> {
        let mut call = Call::collection(&self.type_key, "");
        if !self.needs_bodies {
            call = call.metadata_list();
        }
        list::page(&self.api, &call, cursor, visit).await
    }

    async fn current_version(&self) -> Result<Version, ApiError> {
        // The shared connection may have died with the watch's, and not have timed out yet.
        let call = Call::collection(&self.type_key, "").on_own_connection();
        let mut cursor = Cursor {
            limit: 1,
            ..Cursor::default()
        };
        list::page(
            &self.api,
            &call.metadata_list(),
            &mut cursor,
            &mut |_: &[u8]| {},
        )
        .await
    }

    /// Metadata and built-in types come in protobuf, which costs the API server less.
    async fn watch(&self, from: &Version, allow_protobuf: bool) -> Result<Watch, ApiError> {
        let lifetime = Duration::from_secs(fastrand::u64(LIFETIME));
        let call = Call::collection(&self.type_key, "")
            .parameter("watch", "true")
            .parameter("allowWatchBookmarks", "true")
            .parameter("timeoutSeconds", &lifetime.as_secs().to_string())
            .parameter("resourceVersion", &from.to_string());
        let call = match (self.needs_bodies, allow_protobuf) {
            (true, true) if self.is_in_schema().await? => call.accept(WHOLE),
            (true, _) => call,
            (false, true) => call.accept(METADATA),
            (false, false) => call.metadata(),
        };
        let (head, body) = self.api.open(call).await?.into_parts();
        if !head.status.is_success() {
            let body = timeout(REFUSAL_TIMEOUT, body.collect_bytes()).await??;
            let status = protobuf::object(&body).map_or_else(|_| body.into(), String::into_bytes);
            return Err(ApiError::refusal(&head, &status));
        }
        let chunks = BodyDataStream::new(body).map_err(io::Error::other);
        let media_type = head.headers.get("content-type");
        let protobuf = media_type.is_some_and(|it| it.as_bytes().starts_with(PROTOBUF.as_bytes()));
        tracing::info!(protobuf, "watching");
        let events = if protobuf {
            let frames = FramedRead::new(StreamReader::new(chunks), LengthDelimitedCodec::new());
            let detail = self.detail;
            let event = move |frame: BytesMut| ready(protobuf::event(&frame, detail));
            frames.and_then(event).boxed()
        } else {
            chunks.into_async_read().lines().boxed()
        };
        Ok(Watch {
            events: gather(events.map_ok(Line::from).boxed(), self.cadence.clone()).boxed(),
            opened_at: Instant::now(),
            lifetime,
        })
    }

    async fn is_served(&self) -> Result<bool, ApiError> {
        discovery::is_served(&self.api, &self.type_key).await
    }

    async fn confirm_absence(&self, error: ApiError) -> Result<Absent, ApiError> {
        discovery::confirm_absence(&self.api, &self.type_key, error).await
    }
}
