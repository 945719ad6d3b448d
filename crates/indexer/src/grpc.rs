//! The gRPC service.

use std::sync::Arc;

use knockon_index::Readiness;
use knockon_proto::v1::{
    GetOperatorRequest, GetOperatorResponse, RunRequest, RunResponse,
    indexer_service_server::{IndexerService, IndexerServiceServer},
};
use tokio::{net::TcpListener, sync::mpsc};
use tokio_stream::wrappers::ReceiverStream;
use tonic::{
    Request, Response, Status, Streaming,
    transport::{Server, server::TcpIncoming},
};

use crate::{Context, replica::Replica, session, status};

const RESPONSES_BUFFERED: usize = 4;

struct Handler(Arc<Context>);

/// Serves until the service stops and the open runs have ended.
pub(crate) async fn serve(
    context: Arc<Context>,
    listener: TcpListener,
) -> Result<(), tonic::transport::Error> {
    if let Ok(address) = listener.local_addr() {
        tracing::info!(%address, "serving gRPC");
    }
    let stopping = context.service.stopping().clone();
    let connections = TcpIncoming::from(listener).with_nodelay(Some(true));
    let service = IndexerServiceServer::new(Handler(context));
    (Server::builder().serve_with_incoming_shutdown(service, connections, stopping.cancelled()))
        .await
}

impl Handler {
    fn replica(&self) -> Result<Arc<Replica>, Status> {
        if self.0.service.stopping().is_cancelled() {
            return Err(Status::unavailable("it is stopping"));
        }
        (self.0.replica()).ok_or_else(|| Status::unavailable("it waits for NATS"))
    }
}

#[tonic::async_trait]
impl IndexerService for Handler {
    type RunStream = ReceiverStream<Result<RunResponse, Status>>;

    async fn get_operator(
        &self,
        request: Request<GetOperatorRequest>,
    ) -> Result<Response<GetOperatorResponse>, Status> {
        let (operator, replica) = (request.into_inner().operator, self.replica()?);
        let index = replica.index.lock();
        let waiting_for = match index.report(&operator).map(|report| report.readiness) {
            _ if !index.is_current() => "the declarations to sync".into(),
            None => format!("the OperatorInputs {operator:?}, which `manifests` prints"),
            Some(Readiness::Ready | Readiness::PrimaryNotServed(_)) => String::new(),
            Some(Readiness::Waiting(types)) => format!("{} to sync", status::list(&types)),
            Some(Readiness::Invalid(fault)) => format!("a valid declaration: {fault}"),
        };
        Ok(Response::new(GetOperatorResponse {
            waiting_for,
            pull_subject: self.0.bus.pull_subject(&operator),
        }))
    }

    async fn run(
        &self,
        request: Request<Streaming<RunRequest>>,
    ) -> Result<Response<Self::RunStream>, Status> {
        let (context, replica) = (self.0.clone(), self.replica()?);
        let (responses, stream) = mpsc::channel(RESPONSES_BUFFERED);
        tokio::spawn(async move {
            let run = session::serve(&context, &replica, request.into_inner(), &responses);
            let result = replica.abandoned.run_until_cancelled(run).await;
            if let Err(status) =
                result.unwrap_or(Err(Status::unavailable("the index is being rebuilt")))
            {
                // The reconciler may have gone.
                let _ = responses.send(Err(status)).await;
            }
        });
        Ok(Response::new(ReceiverStream::new(stream)))
    }
}
