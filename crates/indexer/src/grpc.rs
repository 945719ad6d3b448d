//! The gRPC service.

use std::{net::SocketAddr, path::Path, sync::Arc, time::Duration};

use knockon_index::{Readiness, Report};
use knockon_model::resource::InputState;
use knockon_proto::v1::{
    GetOperatorRequest, GetOperatorResponse, RunRequest, RunResponse,
    indexer_service_server::{IndexerService, IndexerServiceServer},
};
use knockon_service::tls::{self, TlsListener};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response, Status, Streaming, transport::Server};

use crate::{Context, allowance::MAX_MESSAGE_BYTES, replica::Replica, session, status};

const RESPONSES_BUFFERED: usize = 4;
/// A connection whose other end has vanished is closed after about this long.
const KEEP_ALIVE: Duration = Duration::from_mins(1);

struct Handler(Arc<Context>);

pub(crate) async fn listen(
    address: SocketAddr,
    tls_dir: &Path,
) -> Result<TlsListener, knockon_service::Error> {
    let mut config = tls::server_config(tls_dir)?;
    config.alpn_protocols = vec![b"h2".to_vec()];
    let listener = TlsListener::bind(address, config).await?;
    tracing::info!(%address, "serving gRPC");
    Ok(listener)
}

/// Serves until the service stops and the open runs have ended.
pub(crate) async fn serve(
    context: Arc<Context>,
    listener: TlsListener,
) -> Result<(), tonic::transport::Error> {
    let stopping = context.service.stopping().clone();
    let service =
        IndexerServiceServer::new(Handler(context)).max_decoding_message_size(MAX_MESSAGE_BYTES);
    let server = Server::builder().http2_keepalive_interval(Some(KEEP_ALIVE));
    server
        .serve_with_incoming_shutdown(service, listener.connections(), stopping.cancelled())
        .await
}

/// What an operator's runs wait for; empty if they can start.
fn waiting_for(operator: &str, report: Option<Report>) -> String {
    let Some(Report {
        readiness, inputs, ..
    }) = report
    else {
        return format!("the OperatorInputs {operator:?}, which `manifests` prints");
    };
    let forbidden = inputs.iter().find(|it| it.state == InputState::Forbidden);
    match (readiness, forbidden) {
        (Readiness::Ready | Readiness::PrimaryNotServed(_), _) => String::new(),
        (Readiness::Waiting(_), Some(input)) => format!("a right: {}", input.message),
        (Readiness::Waiting(types), None) => format!("{} to sync", status::list(&types)),
        // It names no ServiceAccount that could be told more.
        (Readiness::Invalid(_), _) => {
            format!("the OperatorInputs {operator:?} to be valid; its status has the fault")
        }
    }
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
        let caller = self.0.callers.identify(request.metadata()).await?;
        let (call, replica) = (request.into_inner(), self.replica()?);
        let operator = &call.operator;
        let (waiting_for, is_declared) = {
            let index = replica.index.lock();
            caller.speak_for(operator, &index)?;
            let waiting_for = if index.is_current() {
                waiting_for(operator, index.report(operator))
            } else {
                "the declarations to sync".into()
            };
            (waiting_for, index.declaration(operator).is_some())
        };
        if is_declared {
            // The next call makes up for a lost report.
            let _ = self.0.bus.report_call(&call).await;
        }
        Ok(Response::new(GetOperatorResponse {
            waiting_for,
            pull_subject: self.0.work.pull_subject(&caller.account, operator),
        }))
    }

    async fn run(
        &self,
        request: Request<Streaming<RunRequest>>,
    ) -> Result<Response<Self::RunStream>, Status> {
        let caller = self.0.callers.identify(request.metadata()).await?;
        let (context, replica) = (self.0.clone(), self.replica()?);
        let (responses, stream) = mpsc::channel(RESPONSES_BUFFERED);
        tokio::spawn(async move {
            let requests = request.into_inner();
            let result = tokio::select! {
                biased;
                () = replica.abandoned.cancelled() => Err(Status::unavailable("the index is being rebuilt")),
                result = session::serve(&context, &replica, &caller, requests, &responses) => result,
                refusal = context.callers.revocation(&caller) => Err(refusal),
            };
            if let Err(status) = result {
                // The reconciler may have gone.
                let _ = responses.send(Err(status)).await;
            }
        });
        Ok(Response::new(ReceiverStream::new(stream)))
    }
}
