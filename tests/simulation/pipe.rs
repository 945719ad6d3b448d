//! A run's stream, as two queues.

use std::task::Poll;

use knockon_client::{Request, Response, Transport};
use knockon_indexer::session::Peer;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tonic::Status;

pub struct End<Out, In>(UnboundedSender<Out>, UnboundedReceiver<In>);

pub fn pipe() -> (End<Request, Response>, End<Response, Request>) {
    let (requests, responses) = (unbounded_channel(), unbounded_channel());
    (End(requests.0, responses.1), End(responses.0, requests.1))
}

/// Gives up the rest of this turn, so that the others and the faults can get in between.
pub async fn next_turn() {
    let mut has_waited = false;
    std::future::poll_fn(|context| {
        if std::mem::replace(&mut has_waited, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}

impl Transport for End<Request, Response> {
    fn send(&mut self, request: Request) {
        let _ = self.0.send(request);
    }

    async fn receive(&mut self) -> Result<Response, Status> {
        self.1.recv().await.ok_or(Status::aborted("closed"))
    }
}

impl Peer for End<Response, Request> {
    async fn receive(&mut self) -> Result<Request, Status> {
        self.1.recv().await.ok_or(Status::aborted("closed"))
    }

    async fn send(&mut self, response: Response) -> Result<(), Status> {
        self.0.send(response).map_err(|_| Status::aborted("closed"))
    }
}
