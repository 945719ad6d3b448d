//! An OTLP receiver, over both gRPC and HTTP.

use std::{collections::BTreeMap, fmt::Write as _, sync::Arc};

use axum::{Router, body::Bytes, routing::post};
use opentelemetry_proto::tonic::{
    collector::trace::v1::{
        ExportTraceServiceRequest as Export, ExportTraceServiceResponse as Exported,
        trace_service_server::{TraceService, TraceServiceServer},
    },
    common::v1::{KeyValue, any_value::Value},
};
use parking_lot::Mutex;
use prost::Message;
use tokio::net::TcpListener;
use tonic::transport::{Server, server::TcpIncoming};

use crate::support::eventually;

/// What a test needs of a span. IDs are hexadecimal.
#[derive(Clone, Debug)]
pub struct Span {
    pub service: String,
    pub name: String,
    pub trace: String,
    pub id: String,
    pub parent: String,
    pub links: Vec<String>,
    pub attributes: BTreeMap<String, String>,
}

impl Span {
    pub fn has(&self, key: &str, value: &str) -> bool {
        self.attributes.get(key).is_some_and(|it| it == value)
    }
}

#[derive(Clone, Default)]
struct Received {
    spans: Arc<Mutex<Vec<Span>>>,
    bytes: Arc<Mutex<Vec<u8>>>,
}

pub struct Collector {
    /// Host and port.
    pub grpc: String,
    pub http: String,
    received: Received,
}

impl Collector {
    pub async fn start() -> Self {
        let bind = async || TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (grpc, http) = (bind().await, bind().await);
        let collector = Self {
            grpc: grpc.local_addr().unwrap().to_string(),
            http: http.local_addr().unwrap().to_string(),
            received: Received::default(),
        };
        let received = collector.received.clone();
        let service = TraceServiceServer::new(received.clone());
        tokio::spawn(Server::builder().serve_with_incoming(service, TcpIncoming::from(grpc)));
        let export = async move |body: Bytes| received.add(Export::decode(body).unwrap());
        let routes = Router::new().route("/v1/traces", post(export));
        tokio::spawn(axum::serve(http, routes).into_future());
        collector
    }

    pub fn all(&self, wanted: impl Fn(&Span) -> bool) -> Vec<Span> {
        let spans = self.received.spans.lock();
        spans.iter().filter(|span| wanted(span)).cloned().collect()
    }

    pub async fn wait_for(&self, what: &str, wanted: impl Fn(&Span) -> bool) -> Span {
        eventually(what, async || self.all(&wanted).pop()).await
    }

    pub async fn child(&self, parent: &Span, name: &str) -> Span {
        let is_child = |it: &Span| it.parent == parent.id && it.trace == parent.trace;
        let what = format!("{name:?} under {parent:?}");
        self.wait_for(&what, |it| is_child(it) && it.name == name)
            .await
    }

    /// The last of a line of descendants with these names.
    pub async fn descend(&self, from: &Span, names: &[&str]) -> Span {
        let mut span = from.clone();
        for name in names {
            span = self.child(&span, name).await;
        }
        span
    }

    /// Whether this text was anywhere in what was sent.
    pub fn received(&self, text: &str) -> bool {
        String::from_utf8_lossy(&self.received.bytes.lock()).contains(text)
    }
}

impl Received {
    fn add(&self, export: Export) {
        self.bytes.lock().extend(export.encode_to_vec());
        for batch in export.resource_spans {
            let resource = attributes(batch.resource.unwrap_or_default().attributes);
            let spans = batch.scope_spans.into_iter().flat_map(|scope| scope.spans);
            self.spans.lock().extend(spans.map(|span| Span {
                service: resource["service.name"].clone(),
                name: span.name,
                trace: hex(&span.trace_id),
                id: hex(&span.span_id),
                parent: hex(&span.parent_span_id),
                links: span.links.iter().map(|link| hex(&link.span_id)).collect(),
                attributes: attributes(span.attributes),
            }));
        }
    }
}

#[tonic::async_trait]
impl TraceService for Received {
    async fn export(
        &self,
        request: tonic::Request<Export>,
    ) -> tonic::Result<tonic::Response<Exported>> {
        self.add(request.into_inner());
        Ok(Exported::default().into())
    }
}

fn attributes(pairs: Vec<KeyValue>) -> BTreeMap<String, String> {
    let text = |pair: KeyValue| match pair.value?.value? {
        Value::StringValue(text) => Some((pair.key, text)),
        Value::IntValue(number) => Some((pair.key, number.to_string())),
        _ => None,
    };
    pairs.into_iter().filter_map(text).collect()
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().fold(String::new(), |mut text, byte| {
        write!(text, "{byte:02x}").unwrap();
        text
    })
}
