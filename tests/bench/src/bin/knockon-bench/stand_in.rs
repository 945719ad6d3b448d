//! Lists and watches of more objects than the sandbox's API server could be filled with in time.
//!
//! Lists give every object's first revision, so nothing may change until each type is watched.

use std::{
    collections::HashMap,
    convert::Infallible,
    fs,
    path::PathBuf,
    sync::{Arc, OnceLock},
};

use anyhow::Result;
use axum::{
    Json, Router,
    body::Body,
    extract::{Path, Query, State},
    response::{IntoResponse, Response},
    routing::get,
};
use knockon_bench::{SYNTHETIC, checksum, group_of, journal};
use knockon_sandbox::ScratchDir;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::{net::TcpListener, sync::mpsc, task::JoinSet};
use tokio_stream::{StreamExt, wrappers::UnboundedReceiverStream};

use crate::{
    changes::Change,
    workload::{self, Input, Kind},
};

const FIRST_VERSION: u64 = 1;

pub struct StandIn {
    cluster: Arc<Cluster>,
    dir: ScratchDir,
    _server: JoinSet<std::io::Result<()>>,
}

#[derive(Default)]
struct Cluster {
    objects: usize,
    first_listed_at: OnceLock<u64>,
    log: Mutex<Log>,
}

#[derive(Default)]
struct Log {
    /// Each event with its resource, after [`FIRST_VERSION`].
    events: Vec<(&'static str, String)>,
    watches: HashMap<String, mpsc::UnboundedSender<String>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Parameters {
    watch: bool,
    resource_version: usize,
    limit: usize,
    r#continue: usize,
}

impl StandIn {
    /// Serves this many each of Apps, ConfigMaps and Secrets.
    pub async fn serve(objects: usize) -> Result<Self> {
        let cluster = Arc::new(Cluster {
            objects,
            ..Cluster::default()
        });
        let apps = format!("/apis/{}/v1/{{resource}}", group_of(SYNTHETIC));
        let routes = Router::new()
            .route("/api/v1/{resource}", get(collection))
            .route(&apps, get(collection))
            .with_state(cluster.clone());
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let server = format!("http://{}", listener.local_addr()?);
        let kubeconfig = json!({
            "clusters": [{"name": SYNTHETIC, "cluster": {"server": server}}],
            "contexts": [{"name": SYNTHETIC, "context": {"cluster": SYNTHETIC}}],
            "current-context": SYNTHETIC,
        });
        let this = Self {
            cluster,
            dir: ScratchDir::new()?,
            _server: JoinSet::from_iter([axum::serve(listener, routes).into_future()]),
        };
        fs::write(this.kubeconfig(), kubeconfig.to_string())?;
        Ok(this)
    }

    pub fn kubeconfig(&self) -> PathBuf {
        self.dir.path().join("kubeconfig")
    }

    pub fn first_listed_at(&self) -> Option<u64> {
        self.cluster.first_listed_at.get().copied()
    }

    pub fn change(&self, input: Input) -> Change {
        let revision = journal::now();
        let checksum = checksum(&input.content(revision));
        self.publish(input.kind().plural(), input.object(revision));
        Change {
            input,
            checksum,
            at: revision,
            answered_at: journal::now(),
        }
    }

    /// Has an App find its ConfigMap with a selector that no other App uses.
    pub fn select_by_labels(&self, number: usize) {
        let mut app = workload::app(SYNTHETIC, number);
        app["spec"]["bySelector"] = json!(true);
        self.publish("apps", app);
    }

    fn publish(&self, resource: &'static str, object: Value) {
        let mut log = self.cluster.log.lock();
        let version = FIRST_VERSION + log.events.len() as u64 + 1;
        let event = json!({"type": "MODIFIED", "object": stored(object, version)});
        let line = format!("{event}\n");
        if let Some(watch) = log.watches.get(resource) {
            // A watcher that has left gets the event when it comes back.
            let _ = watch.send(line.clone());
        }
        log.events.push((resource, line));
    }
}

/// Adds what the API server would.
fn stored(mut object: Value, version: u64) -> Value {
    let metadata = &mut object["metadata"];
    let unique = checksum(metadata["name"].to_string().as_bytes());
    metadata["uid"] = json!(format!("{unique}-{unique}-000"));
    metadata["resourceVersion"] = json!(version.to_string());
    metadata["creationTimestamp"] = json!("2026-01-01T00:00:00Z");
    object
}

async fn collection(
    State(cluster): State<Arc<Cluster>>,
    Path(resource): Path<String>,
    Query(parameters): Query<Parameters>,
) -> Response {
    if parameters.watch {
        let (events, watch) = mpsc::unbounded_channel();
        let mut log = cluster.log.lock();
        let missed = log
            .events
            .iter()
            .skip(parameters.resource_version.saturating_sub(1));
        for (_, line) in missed.filter(|(of, _)| *of == resource) {
            let _ = events.send(line.clone());
        }
        log.watches.insert(resource, events);
        let lines = UnboundedReceiverStream::new(watch).map(Ok::<_, Infallible>);
        return Body::from_stream(lines).into_response();
    }
    cluster.first_listed_at.get_or_init(journal::now);
    let end = cluster
        .objects
        .min(parameters.r#continue + parameters.limit);
    let items = (parameters.r#continue..end).map(|number| match resource.as_str() {
        "apps" => workload::app(SYNTHETIC, number),
        "configmaps" => Input::Read(Kind::ConfigMap, number).object(0),
        _ => json!({"metadata": Input::Read(Kind::Secret, number).object(0)["metadata"]}),
    });
    let items: Vec<_> = items.map(|item| stored(item, FIRST_VERSION)).collect();
    let next = (end < cluster.objects).then(|| end.to_string());
    let metadata = json!({"resourceVersion": FIRST_VERSION.to_string(), "continue": next});
    Json(json!({"metadata": metadata, "items": items})).into_response()
}
