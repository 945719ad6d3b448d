//! `/livez`, `/readyz` and `/metrics`.

use std::{
    collections::BTreeMap,
    fmt::Write as _,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use axum::{
    Router,
    http::{StatusCode, header},
    routing::get,
};
use parking_lot::Mutex;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::metrics::{self, Metrics};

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

    pub fn serve(&self, listener: TcpListener, metrics: &Metrics, stopping: CancellationToken) {
        if let Ok(address) = listener.local_addr() {
            tracing::info!(%address, "serving /livez and /readyz");
        }
        let probes = self.clone();
        metrics.measure(move |gauges| {
            let ready = probes.waits.lock().is_empty();
            gauges.add("ready", "Whether it lacks nothing.", [([], ready.into())]);
        });
        let metrics = metrics.clone();
        let page = move || {
            let content_type = [(header::CONTENT_TYPE, metrics::CONTENT_TYPE)];
            std::future::ready((content_type, metrics.render()))
        };
        let probes = self.clone();
        let readiness = move || std::future::ready(probes.readiness(stopping.is_cancelled()));
        let routes = Router::new()
            .route("/livez", get(|| async { "ok\n" }))
            .route("/readyz", get(readiness))
            .route("/metrics", get(page));
        tokio::spawn(axum::serve(listener, routes).into_future());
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
        if !(waits.get(&self.id)).is_some_and(|wait| wait.logged && wait.what == what) {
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
