//! gRPC streams to one indexer. Each carries one run at a time, and is then kept for the next.

use std::sync::Arc;

use futures::FutureExt;
use knockon_proto::v1::{
    RunRequest, RunResponse,
    run_request::{Begin, Kind as Request},
    run_response::Kind as Response,
};
use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::{Status, Streaming};

use super::indexers::Indexer;

/// Dropping it closes the idle streams.
pub(super) struct Streams {
    indexer: Indexer,
    idle: Mutex<Vec<Stream>>,
}

pub(super) struct Stream {
    pub requests: Requests,
    responses: Streaming<RunResponse>,
}

#[derive(Clone)]
pub(super) struct Requests(mpsc::UnboundedSender<RunRequest>);

impl Streams {
    pub fn new(indexer: Indexer) -> Arc<Self> {
        let idle = Mutex::default();
        Arc::new(Self { indexer, idle })
    }

    /// Returns the answer to `begin`, and the stream that it came on.
    pub async fn begin(&self, begin: Begin) -> Result<(Response, Stream), Status> {
        let mut stream = match self.take_idle() {
            Some(stream) => {
                stream.requests.send(Request::Begin(begin));
                stream
            }
            None => self.open(begin).await?,
        };
        Ok((stream.receive().await?, stream))
    }

    /// Passes over those that the indexer has closed.
    fn take_idle(&self) -> Option<Stream> {
        let mut idle = self.idle.lock();
        std::iter::from_fn(|| idle.pop())
            .find_map(|mut it| it.receive().now_or_never().is_none().then_some(it))
    }

    async fn open(&self, begin: Begin) -> Result<Stream, Status> {
        let (requests, outgoing) = mpsc::unbounded_channel();
        let (requests, mut indexer) = (Requests(requests), self.indexer.clone());
        requests.send(Request::Begin(begin));
        let call = indexer.run(UnboundedReceiverStream::new(outgoing)).await?;
        Ok(Stream {
            requests,
            responses: call.into_inner(),
        })
    }

    /// Takes back a stream on which its last run can no longer send.
    pub fn keep(&self, stream: Stream) {
        self.idle.lock().push(stream);
    }
}

impl Stream {
    pub async fn receive(&mut self) -> Result<Response, Status> {
        loop {
            match self.responses.message().await? {
                Some(RunResponse { kind: Some(kind) }) => return Ok(kind),
                // From a later release.
                Some(RunResponse { kind: None }) => {}
                None => return Err(Status::aborted("the indexer closed the stream")),
            }
        }
    }
}

impl Requests {
    /// A request that cannot be sent means a broken stream, which [`Stream::receive`] reports.
    pub fn send(&self, kind: Request) {
        let _ = self.0.send(RunRequest { kind: Some(kind) });
    }
}
