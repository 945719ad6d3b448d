//! One `Run` call: a session over gRPC and NATS, for one run after another.

use std::time::Duration;

use knockon_bus::Error as BusError;
use knockon_core::{Cause, Record, RunKey, Time, describe};
use knockon_index::{Index, RunRecorder};
use knockon_proto::v1::{
    RunRequest, RunResponse,
    run_request::{Begin, Kind as Request},
    run_response::Kind as Response,
};
use tokio::{sync::mpsc, time::timeout};
use tonic::{Status, Streaming};

use crate::{
    Context, SharedIndex,
    callers::Caller,
    session::{self, Backend, Peer},
};

/// A live replica renews far more often, and reads its answers.
const LONGEST_SILENCE: Duration = Duration::from_secs(30);

pub(super) struct Stream {
    pub requests: Streaming<RunRequest>,
    pub responses: mpsc::Sender<Result<RunResponse, Status>>,
}

struct OnNats<'a> {
    context: &'a Context,
    caller: &'a Caller,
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
        let (backend, mut next) = (OnNats { context, caller }, Some(first));
        while let Some(begin) = next {
            context.callers.confirm(caller).await?;
            session::serve(&backend, shared, context.clock, &mut self, begin).await?;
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
        let sent = self.responses.send_timeout(response, LONGEST_SILENCE).await;
        sent.map_err(|_| Status::cancelled("the replica is not listening"))
    }
}

impl Backend for OnNats<'_> {
    fn authorize(&self, operator: &str, index: &Index) -> Result<(), Status> {
        self.caller.authorize(operator, index)
    }

    async fn publish(&self, record: &Record, replaces: u64) -> Result<Option<u64>, Status> {
        match self.context.bus.publish(record, replaces).await {
            Ok(sequence) => Ok(Some(sequence)),
            Err(BusError::Refused(_)) => Ok(None),
            Err(error) => Err(Status::unavailable(describe(&error))),
        }
    }

    async fn last_run(&self, key: &RunKey) -> Result<u64, Status> {
        let last = self.context.bus.last_run(key).await;
        last.map_err(|error| Status::unavailable(describe(&error)))
    }

    fn fits(&self, record: &Record) -> bool {
        self.context.bus.fits(record)
    }

    async fn offer(&self, key: &RunKey) {
        let _ = self.context.work.offer(&self.caller.account, key).await;
    }

    fn claimed(&self, key: &RunKey, recorder: &RunRecorder, now: Time) {
        let metrics = &self.context.metrics;
        metrics.claimed(&key.operator, recorder.due_since(), now);
        metrics
            .lapses
            .inc_by((*recorder.cause() == Cause::Lapsed).into());
    }
}
