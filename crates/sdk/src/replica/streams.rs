//! gRPC streams to one indexer. Each carries one run at a time, and is then kept for the next.

use std::sync::Arc;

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
        let idle = self.idle.lock().pop();
        if let Some(mut stream) = idle {
            stream.requests.send(Request::Begin(begin.clone()));
            // The indexer may have closed it meanwhile.
            if let Ok(answer) = stream.receive().await {
                return Ok((answer, stream));
            }
        }
        let (requests, outgoing) = mpsc::unbounded_channel();
        let (requests, mut indexer) = (Requests(requests), self.indexer.clone());
        requests.send(Request::Begin(begin));
        let call = indexer.run(UnboundedReceiverStream::new(outgoing)).await?;
        let mut stream = Stream {
            requests,
            responses: call.into_inner(),
        };
        Ok((stream.receive().await?, stream))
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
