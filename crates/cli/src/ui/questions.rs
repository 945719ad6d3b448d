//! What the page may ask. None of it changes anything.

use std::sync::Arc;

use anyhow::{Context, bail};
use axum::{
    Json, Router,
    extract::State,
    response::{IntoResponse, Response},
    routing::post,
};
use http::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::task::spawn_blocking;

use knockon_api::explain::ObjectRef;

use super::drawing::{Drawing, draw};
use crate::{
    client::{Client, Unanswered},
    command::one_line,
};

pub(super) const PREFIX: &str = "/api/";
/// The indexer's questions whose answers the page takes as they are.
const PASSED_ON: [&str; 4] = ["status", "primaries", "why", "history"];

type Cluster = State<Arc<Client>>;
type Answer<T> = Result<Json<T>, Failure>;

pub(super) fn routes(client: Client) -> Router {
    let mut routes = Router::new()
        .route(&format!("{PREFIX}cluster"), post(cluster))
        .route(&format!("{PREFIX}find"), post(find))
        .route(&format!("{PREFIX}graph"), post(graph));
    for name in PASSED_ON {
        let ask = move |State(client): Cluster, Json(question): Json<Value>| async move {
            Answer::<Value>::Ok(Json(client.ask(name, &question).await?))
        };
        routes = routes.route(&format!("{PREFIX}{name}"), post(ask));
    }
    routes.with_state(Arc::new(client))
}

async fn cluster(State(client): Cluster) -> Answer<Value> {
    let types = client.rediscovered().await?.kinds.spellings();
    Ok(Json(json!({"server": client.server, "types": types})))
}

#[derive(Deserialize)]
struct Typed {
    text: String,
}

/// The object that is named as on a command line.
async fn find(State(client): Cluster, Json(Typed { text }): Json<Typed>) -> Answer<ObjectRef> {
    let (word, namespace) = split(&text)?;
    let mut object = client.rediscovered().await?.object(&[word.to_owned()])?;
    if let Some(namespace) = namespace
        && (!object.namespace.is_empty() || !object.type_.cluster.is_empty())
    {
        namespace.clone_into(&mut object.namespace);
    }
    Ok(Json(object))
}

fn split(text: &str) -> anyhow::Result<(&str, Option<&str>)> {
    match text.split_whitespace().collect::<Vec<_>>()[..] {
        [word] => Ok((word, None)),
        [word, "-n" | "--namespace", namespace] | ["-n" | "--namespace", namespace, word] => {
            Ok((word, Some(namespace)))
        }
        _ => bail!("{text:?} is not TYPE/NAME [-n NAMESPACE]"),
    }
}

async fn graph(State(client): Cluster, Json(object): Json<ObjectRef>) -> Answer<Drawing> {
    let graph = client.ask("graph", &object).await?;
    let drawn = spawn_blocking(|| draw(graph)).await;
    Ok(Json(drawn.context("cannot lay out the graph")?))
}

struct Failure(anyhow::Error);

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        Self(error)
    }
}

/// The page keeps what it last knew through a 502, and shows a refusal in its place.
impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let status = if self.0.is::<Unanswered>() {
            StatusCode::BAD_GATEWAY
        } else {
            StatusCode::UNPROCESSABLE_ENTITY
        };
        (status, one_line(&self.0)).into_response()
    }
}
