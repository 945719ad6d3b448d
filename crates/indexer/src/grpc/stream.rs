//! One `Run` call: a session over gRPC and NATS, for one run after another.

use std::time::Duration;

use futures::{SinkExt, channel::mpsc};
use knockon_proto::v1::{
    RunRequest, RunResponse,
    run_request::{Begin, Kind as Request},
    run_response::Kind as Response,
};
use tokio::time::timeout;
use tonic::{Status, Streaming};

use crate::{
    Context, SharedIndex,
    backend::OnNats,
    callers::Caller,
    session::{self, Peer},
};

/// A live replica renews far more often, and reads its answers.
const LONGEST_SILENCE: Duration = Duration::from_secs(30);

pub(super) struct Stream {
    pub requests: Streaming<RunRequest>,
    pub responses: mpsc::Sender<Result<RunResponse, Status>>,
}

impl Stream {
    /// Returns when the replica leaves or the indexer stops.
    pub async fn serve(
        mut self,
        context: &Context,
        shared: &SharedIndex,
        caller: &Caller,
    ) -> Result<(), Status> {
        let Request::Begin(first) = self.receive().await? else {
            return Err(Status::invalid_argument("a run starts with Begin"));
        };
        let (backend, mut next) = (OnNats::for_replica(context, caller), Some(first));
        while let Some(begin) = next {
            context.callers.confirm(caller).await?;
            // Boxed, so that an idle stream is small.
            Box::pin(session::serve(
                &backend,
                shared,
                context.clock,
                &mut self,
                begin,
            ))
            .await?;
            let stopping = context.service.stopping();
            next = stopping
                .run_until_cancelled(self.next_begin())
                .await
                .flatten();
        }
        Ok(())
    }

    /// Passes over what a replica sent before it heard that its run was over.
    async fn next_begin(&mut self) -> Option<Begin> {
        loop {
            if let Request::Begin(begin) = self.receive().await.ok()? {
                return Some(begin);
            }
        }
    }
}

impl Peer for Stream {
    async fn receive(&mut self) -> Result<Request, Status> {
        let request = timeout(LONGEST_SILENCE, self.requests.message()).await;
        let request =
            request.map_err(|_| Status::deadline_exceeded("the claim was not renewed"))??;
        let request = request.ok_or_else(|| Status::aborted("the stream closed before End"))?;
        let unknown = || Status::unimplemented("this indexer does not know that request");
        request.kind.ok_or_else(unknown)
    }

    async fn send(&mut self, kind: Response) -> Result<(), Status> {
        let response = Ok(RunResponse { kind: Some(kind) });
        match timeout(LONGEST_SILENCE, self.responses.feed(response)).await {
            Ok(Ok(())) => Ok(()),
            _ => Err(Status::cancelled("the replica is not listening")),
        }
    }
}
