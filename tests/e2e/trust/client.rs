//! The indexer's protocol with no SDK in between, as a reconciler in another language speaks it.

use knockon_core::{ObjectName, RunKey, TypeKey};
use knockon_proto::v1::{
    self, GetOperatorRequest, GetOperatorResponse, RunRequest, RunResponse,
    run_request::{self, Kind as Request},
    run_response::Kind as Response,
    run_service_client::RunServiceClient,
};
use tokio::sync::mpsc;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::{
    Status, Streaming,
    transport::{Certificate, Channel, ClientTlsConfig, Endpoint},
};

use crate::support::{Stack, eventually};

pub struct Client {
    indexer: RunServiceClient<Channel>,
    token: Option<String>,
}

pub struct OpenRun {
    requests: mpsc::UnboundedSender<RunRequest>,
    responses: Streaming<RunResponse>,
}

impl Client {
    pub fn new(stack: &Stack, token: Option<&str>) -> Self {
        let authority = std::fs::read(stack.identities().ca_file()).unwrap();
        let tls = ClientTlsConfig::new().ca_certificate(Certificate::from_pem(authority));
        let endpoint = Endpoint::from_shared(stack.indexer_url()).unwrap();
        Self::at(&endpoint.tls_config(tls).unwrap(), token)
    }

    pub fn at(endpoint: &Endpoint, token: Option<&str>) -> Self {
        Self {
            indexer: RunServiceClient::new(endpoint.connect_lazy()),
            token: token.map(str::to_owned),
        }
    }

    pub async fn get_operator(&self, operator: &str) -> Result<GetOperatorResponse, Status> {
        let operator = operator.to_owned();
        let request = self.signed(GetOperatorRequest {
            operator,
            ..Default::default()
        });
        let answer = self.indexer.clone().get_operator(request).await;
        Ok(answer?.into_inner())
    }

    /// Begins a singleton's run; `None` if that is skipped.
    pub async fn begin(&self, operator: &str) -> Result<Option<OpenRun>, Status> {
        let (requests, stream) = mpsc::unbounded_channel();
        let request = self.signed(UnboundedReceiverStream::new(stream));
        let responses = self.indexer.clone().run(request).await?.into_inner();
        let mut run = OpenRun {
            requests,
            responses,
        };
        Ok(run.begin(operator).await?.then_some(run))
    }

    /// Waits until the singleton is due, and begins its run.
    pub async fn run(&self, operator: &str) -> OpenRun {
        eventually("a run", async || self.begin(operator).await.unwrap()).await
    }

    fn signed<T>(&self, message: T) -> tonic::Request<T> {
        let mut request = tonic::Request::new(message);
        if let Some(token) = &self.token {
            let header = format!("Bearer {token}").parse().unwrap();
            request.metadata_mut().insert("authorization", header);
        }
        request
    }
}

impl OpenRun {
    /// Begins a singleton's run on this stream; false if that is skipped.
    pub async fn begin(&mut self, operator: &str) -> Result<bool, Status> {
        let key = RunKey {
            operator: operator.into(),
            primary: ObjectName::default(),
        };
        self.send(Request::Begin(run_request::Begin {
            key: Some((&key).into()),
            revision: "1".into(),
            ..Default::default()
        }));
        Ok(matches!(self.receive().await?, Response::Started(_)))
    }

    pub fn send(&self, kind: Request) {
        // If the stream has ended, `receive` says why.
        let _ = self.requests.send(RunRequest { kind: Some(kind) });
    }

    pub async fn receive(&mut self) -> Result<Response, Status> {
        let response = self.responses.message().await?;
        Ok(response.expect("an answer").kind.unwrap())
    }

    pub fn ask(&self, resource: &str, question: v1::query::Question) {
        self.send(Request::Read(run_request::Read {
            id: 1,
            live: false,
            no_objects: false,
            type_key: Some((&TypeKey::local("", "v1", resource)).into()),
            query: Some(v1::Query {
                question: Some(question),
            }),
        }));
    }

    /// The `namespace/name` of each object that the indexer hands out for a list of a core resource.
    pub async fn list(&mut self, resource: &str, namespace: &str) -> Result<Vec<String>, Status> {
        let list = v1::query::List {
            namespace: namespace.into(),
            selector: Vec::new(),
        };
        self.ask(resource, v1::query::Question::List(list));
        let Response::Found(found) = self.receive().await? else {
            return Ok(Vec::new());
        };
        let names = found.items.into_iter().filter_map(|object| object.name);
        Ok(names
            .map(|it| format!("{}/{}", it.namespace, it.name))
            .collect())
    }
}
