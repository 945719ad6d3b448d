//! `/livez`, `/readyz` and `/metrics`.

use std::{
    collections::BTreeMap,
    fmt::Write as _,
    future::ready,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use hyper::{Response, StatusCode, header, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use knockon_telemetry::metrics::{self, Registry};
use parking_lot::Mutex;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

const TEXT: &str = "text/plain; charset=utf-8";

#[derive(Clone, Default)]
pub(crate) struct Probes {
    waits: Arc<Mutex<BTreeMap<usize, Wait>>>,
    next_id: Arc<AtomicUsize>,
}

struct Wait {
    what: String,
    logged: bool,
}

/// Something that a service needs. While it is waited for, `/readyz` fails and names it. Dropping
/// it ends the wait.
pub struct Dependency {
    id: usize,
    probes: Probes,
}

impl Probes {
    pub fn dependency(&self, what: &str) -> Dependency {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        let (what, logged) = (what.to_owned(), false);
        self.waits.lock().insert(id, Wait { what, logged });
        let probes = self.clone();
        Dependency { id, probes }
    }

    pub fn serve(&self, listener: TcpListener, registry: &Registry, stopping: CancellationToken) {
        if let Ok(address) = listener.local_addr() {
            tracing::info!(%address, "serving /livez and /readyz");
        }
        let probes = self.clone();
        registry.measure(move |gauges| {
            let ready = probes.waits.lock().is_empty();
            gauges.add("ready", "Whether it lacks nothing.", [([], ready.into())]);
        });
        let (probes, registry) = (self.clone(), registry.clone());
        let answer = service_fn(move |request| {
            let (status, content_type, page) = match request.uri().path() {
                "/livez" => (StatusCode::OK, TEXT, "ok\n".into()),
                "/readyz" => {
                    let (status, reasons) = probes.readiness(stopping.is_cancelled());
                    (status, TEXT, reasons)
                }
                "/metrics" => (StatusCode::OK, metrics::CONTENT_TYPE, registry.render()),
                _ => (StatusCode::NOT_FOUND, TEXT, String::new()),
            };
            let head = Response::builder().status(status);
            ready(head.header(header::CONTENT_TYPE, content_type).body(page))
        });
        tokio::spawn(async move {
            loop {
                let connection = TokioIo::new(crate::accept(&listener).await.0);
                tokio::spawn(http1::Builder::new().serve_connection(connection, answer.clone()));
            }
        });
    }

    fn readiness(&self, stopping: bool) -> (StatusCode, String) {
        let mut reasons = String::from(if stopping { "stopping\n" } else { "" });
        for wait in self.waits.lock().values() {
            let _ = writeln!(reasons, "waiting for {}", wait.what);
        }
        if reasons.is_empty() {
            (StatusCode::OK, "ok\n".into())
        } else {
            (StatusCode::SERVICE_UNAVAILABLE, reasons)
        }
    }
}

impl Dependency {
    /// Says what is missing. It is logged when it differs from the last time.
    pub fn waiting(&self, what: impl Into<String>) {
        let (what, logged) = (what.into(), true);
        let mut waits = self.probes.waits.lock();
        if !waits
            .get(&self.id)
            .is_some_and(|wait| wait.logged && wait.what == what)
        {
            tracing::info!("waiting for {what}");
            waits.insert(self.id, Wait { what, logged });
        }
    }

    /// Says that nothing is missing.
    pub fn met(&self) {
        let mut waits = self.probes.waits.lock();
        if waits.remove(&self.id).is_some() && waits.is_empty() {
            tracing::info!("ready");
        }
    }
}

impl Drop for Dependency {
    fn drop(&mut self) {
        self.probes.waits.lock().remove(&self.id);
    }
}
