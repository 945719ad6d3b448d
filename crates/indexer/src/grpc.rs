//! The gRPC service.

mod coalescing;
mod needs;
mod preview;
mod stream;

use std::{net::SocketAddr, path::Path, sync::Arc, time::Duration};

use futures::{SinkExt, StreamExt, TryStreamExt, channel, stream::BoxStream};
use knockon_core::{Query, RunKey, Trigger, TypeKey};
use knockon_index::{Index, Readiness, Trouble};
use knockon_proto::in_parts;
use knockon_proto::v1::{
    GetOperatorRequest, GetOperatorResponse, LookRequest, LookResponse, PreviewRequest,
    PreviewResponse, RunRequest, RunResponse, TriggerRequest, TriggerResponse,
    run_response::Item,
    run_service_server::{RunService, RunServiceServer},
};
use knockon_runtime::tls::{self, TlsListener};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response, Status, Streaming, transport::Server};

use self::{coalescing::Coalescing, preview::Relay, stream::Stream};
use crate::{
    Context, SharedIndex,
    backend::OnNats,
    session::{self, stated_revision},
};

/// The JSON of the largest object that Kubernetes stores fits, with every character escaped.
const MAX_MESSAGE_BYTES: usize = 16 << 20;
const RESPONSES_BUFFERED: usize = 4;
/// A connection whose other end has vanished is closed after about this long.
const KEEP_ALIVE: Duration = Duration::from_mins(1);

struct Handler(Arc<Context>);

pub(crate) async fn listen(
    address: SocketAddr,
    tls_dir: &Path,
) -> Result<TlsListener, knockon_runtime::Error> {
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
        RunServiceServer::new(Handler(context)).max_decoding_message_size(MAX_MESSAGE_BYTES);
    let server = Server::builder().http2_keepalive_interval(Some(KEEP_ALIVE));
    let connections = listener.connections().map_ok(Coalescing::new);
    server
        .serve_with_incoming_shutdown(service, connections, stopping.cancelled())
        .await
}

/// What an operator's runs wait for; empty if they can start.
fn waiting_for(index: &Index, operator: &str) -> String {
    if !index.is_current() {
        let cause = index.explain().outage().map(|cause| format!(": {cause}"));
        return format!("the declarations to sync{}", cause.unwrap_or_default());
    }
    match index
        .explain()
        .report(operator)
        .map(|report| report.readiness)
    {
        None => format!("the OperatorInputs {operator:?}, which `manifests` prints"),
        Some(Readiness::Ready | Readiness::PrimaryNotServed(_)) => String::new(),
        Some(Readiness::Waiting {
            types,
            trouble,
            cause,
        }) => {
            let types: Vec<_> = types.iter().map(ToString::to_string).collect();
            match trouble {
                Trouble::Forbidden => format!("a right: {cause}"),
                _ if cause.is_empty() => format!("{} to sync", types.join(", ")),
                _ => format!("{} to sync: {cause}", types.join(", ")),
            }
        }
        // It names no ServiceAccount that could be told more.
        Some(Readiness::Invalid(_)) => {
            format!("the OperatorInputs {operator:?} to be valid; its status has the fault")
        }
    }
}

impl Handler {
    fn shared_index(&self) -> Result<Arc<SharedIndex>, Status> {
        if self.0.service.stopping().is_cancelled() {
            return Err(Status::unavailable("it is stopping"));
        }
        self.0
            .shared_index()
            .ok_or_else(|| Status::unavailable("it waits for NATS"))
    }
}

#[tonic::async_trait]
impl RunService for Handler {
    type RunStream = channel::mpsc::Receiver<Result<RunResponse, Status>>;
    type LookStream = BoxStream<'static, Result<LookResponse, Status>>;
    type PreviewStream = ReceiverStream<Result<PreviewResponse, Status>>;

    async fn get_operator(
        &self,
        request: Request<GetOperatorRequest>,
    ) -> Result<Response<GetOperatorResponse>, Status> {
        let caller = self.0.callers.identify(request.metadata()).await?;
        let (mut call, shared) = (request.into_inner(), self.shared_index()?);
        if !self.0.work.is_up() {
            return Err(Status::unavailable("it waits for NATS"));
        }
        let needs = needs::parse(&std::mem::take(&mut call.needs))?;
        let operator = &call.operator;
        stated_revision(&call.revision, &call.build)?;
        let (waiting_for, warning, is_declared) = {
            let index = shared.index.lock();
            caller.authorize(operator, &index)?;
            if let Some(needs) = &needs {
                needs::check(&index, operator, needs)?;
            }
            let warning = index
                .explain()
                .operator_trouble(operator)
                .filter(|it| *it == Trouble::OtherRevision)
                .map(|it| index.explain().describe(operator, it));
            let is_declared = index.knows_operators() && index.declaration(operator).is_some();
            (waiting_for(&index, operator), warning, is_declared)
        };
        let pull_subject = self.0.work.pull_subject(&caller.account, operator);
        if is_declared {
            self.0.queues.lock().open(&pull_subject);
            // The next call makes up for a lost report.
            let _ = self.0.bus.signals().report_call(&call).await;
        }
        Ok(Response::new(GetOperatorResponse {
            waiting_for,
            warning: warning.unwrap_or_default(),
            pull_subject,
        }))
    }

    async fn trigger(
        &self,
        request: Request<TriggerRequest>,
    ) -> Result<Response<TriggerResponse>, Status> {
        let caller = self.0.callers.identify(request.metadata()).await?;
        let (request, shared) = (request.into_inner(), self.shared_index()?);
        let key = RunKey::from(request.key.unwrap_or_default());
        let trigger = Trigger::new(&key.operator, &request.reason);
        let backend = OnNats::for_replica(&self.0, &caller);
        let found = session::trigger(&backend, &shared, key, trigger).await?;
        Ok(Response::new(TriggerResponse { found }))
    }

    async fn look(
        &self,
        request: Request<LookRequest>,
    ) -> Result<Response<Self::LookStream>, Status> {
        let caller = self.0.callers.identify(request.metadata()).await?;
        let (request, shared) = (request.into_inner(), self.shared_index()?);
        let type_key = TypeKey::from(request.type_key.unwrap_or_default());
        let query = Query::try_from(request.query.unwrap_or_default())
            .map_err(|malformed| Status::invalid_argument(malformed.to_string()))?;
        let objects = {
            let index = shared.index.lock();
            caller.authorize(&request.operator, &index)?;
            index.look(&request.operator, &type_key, &query)
        };
        let objects = objects.ok_or_else(|| {
            Status::failed_precondition("the query is not declared, or its type is not synced")
        })?;
        let items: Vec<_> = objects.iter().map(|it| Item::from(&**it)).collect();
        let parts = in_parts(items).map(|(items, _)| Ok(LookResponse { items }));
        Ok(Response::new(futures::stream::iter(parts).boxed()))
    }

    async fn preview(
        &self,
        request: Request<Streaming<PreviewRequest>>,
    ) -> Result<Response<Self::PreviewStream>, Status> {
        let caller = self.0.callers.identify(request.metadata()).await?;
        let (context, shared) = (self.0.clone(), self.shared_index()?);
        let (responses, stream) = mpsc::channel(RESPONSES_BUFFERED);
        tokio::spawn(async move {
            let relay = Relay::serve(&context, &shared, &caller, request.into_inner(), &responses);
            let result = tokio::select! {
                () = shared.abandoned.cancelled() => Ok(()),
                () = context.service.stopping().cancelled() => Ok(()),
                result = relay => result,
                refusal = context.callers.revocation(&caller) => Err(refusal),
            };
            if let Err(status) = result {
                let _ = responses.try_send(Err(status));
            }
        });
        Ok(Response::new(ReceiverStream::new(stream)))
    }

    async fn run(
        &self,
        request: Request<Streaming<RunRequest>>,
    ) -> Result<Response<Self::RunStream>, Status> {
        let caller = self.0.callers.identify(request.metadata()).await?;
        let (context, shared) = (self.0.clone(), self.shared_index()?);
        // Tokio's channel would set aside room for 32 messages.
        let (mut responses, stream) = channel::mpsc::channel(RESPONSES_BUFFERED);
        tokio::spawn(async move {
            let stream = Stream {
                requests: request.into_inner(),
                responses: responses.clone(),
            };
            let result = tokio::select! {
                biased;
                () = shared.abandoned.cancelled() => Err(Status::unavailable("the index is being rebuilt")),
                result = stream.serve(&context, &shared, &caller) => result,
                refusal = context.callers.revocation(&caller) => Err(refusal),
            };
            if let Err(status) = result {
                // The reconciler may have gone.
                let _ = responses.feed(Err(status)).await;
            }
        });
        Ok(Response::new(stream))
    }
}
