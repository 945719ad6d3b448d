//! A run's stream within one process, for the test kit and the simulation.

use knockon_client::{Request, Response, Transport};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tonic::Status;

use super::io::Peer;

struct End<Out, In>(UnboundedSender<Out>, UnboundedReceiver<In>);

/// The replica's end and the indexer's. Dropping one breaks the stream for the other.
pub fn pipe() -> (impl Transport + Send, impl Peer) {
    let (requests, responses) = (unbounded_channel(), unbounded_channel());
    (End(requests.0, responses.1), End(responses.0, requests.1))
}

fn closed() -> Status {
    Status::aborted("the stream is closed")
}

impl Transport for End<Request, Response> {
    fn send(&mut self, request: Request) {
        let _ = self.0.send(request);
    }

    async fn receive(&mut self) -> Result<Response, Status> {
        self.1.recv().await.ok_or_else(closed)
    }
}

impl Peer for End<Response, Request> {
    async fn receive(&mut self) -> Result<Request, Status> {
        self.1.recv().await.ok_or_else(closed)
    }

    async fn send(&mut self, response: Response) -> Result<(), Status> {
        self.0.send(response).map_err(|_| closed())
    }
}
