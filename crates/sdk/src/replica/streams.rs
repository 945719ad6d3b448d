//! gRPC streams to one indexer. Each carries one run at a time, and is then kept for the next.

use std::sync::Arc;

use futures::{FutureExt, StreamExt, TryFutureExt, channel::mpsc, stream::BoxStream};
use knockon_client::{Request, Response, Transport};
use knockon_proto::v1::{RunRequest, RunResponse, run_service_client::RunServiceClient};
use parking_lot::Mutex;
use tonic::{Status, service::interceptor::InterceptedService, transport::Channel};

use super::credentials::Bearer;

pub(super) type Indexer = RunServiceClient<InterceptedService<Channel, Bearer>>;

/// Dropping it closes the idle streams.
pub(super) struct Streams {
    indexer: Indexer,
    idle: Mutex<Vec<Stream>>,
}

pub(super) struct Stream {
    requests: mpsc::UnboundedSender<RunRequest>,
    responses: BoxStream<'static, Result<RunResponse, Status>>,
}

impl Streams {
    pub fn new(indexer: Indexer) -> Arc<Self> {
        let idle = Mutex::default();
        Arc::new(Self { indexer, idle })
    }

    pub fn indexer(&self) -> Indexer {
        self.indexer.clone()
    }

    /// An idle stream that the indexer has not closed, or else a new one.
    pub fn take(&self) -> Stream {
        let mut idle = self.idle.lock();
        let open = |mut it: Stream| it.receive().now_or_never().is_none().then_some(it);
        std::iter::from_fn(|| idle.pop())
            .find_map(open)
            .unwrap_or_else(|| self.open())
    }

    /// The call is made at the first `receive`, so `Begin` travels with it.
    fn open(&self) -> Stream {
        // Tokio's channel would set aside room for 32 messages.
        let ((requests, outgoing), mut indexer) = (mpsc::unbounded(), self.indexer.clone());
        let call = async move { indexer.run(outgoing).await };
        let responses = call
            .map_ok(tonic::Response::into_inner)
            .try_flatten_stream()
            .boxed();
        Stream {
            requests,
            responses,
        }
    }

    /// Takes back a stream whose run is over.
    pub fn keep(&self, stream: Stream) {
        self.idle.lock().push(stream);
    }
}

impl Transport for Stream {
    fn send(&mut self, kind: Request) {
        let _ = self
            .requests
            .unbounded_send(RunRequest { kind: Some(kind) });
    }

    async fn receive(&mut self) -> Result<Response, Status> {
        loop {
            match self.responses.next().await.transpose()? {
                Some(RunResponse { kind: Some(kind) }) => return Ok(kind),
                // From a later release.
                Some(RunResponse { kind: None }) => {}
                None => return Err(Status::aborted("the indexer closed the stream")),
            }
        }
    }
}
