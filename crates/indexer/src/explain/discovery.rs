//! What the API server asks of an aggregated API. It is the same for everyone.

use axum::{Json, Router, routing::get};
use knockon_api::{
    explain as api,
    explain::{GROUP, PAUSES, QUESTIONS, RUNS, TRIGGERS, VERSION},
    plan::PLANS,
};
use serde_json::{Value, json};

pub(super) fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    Router::new()
        .route(&api::path(""), get(async || Json(resources())))
        .route("/openapi/v2", get(async || Json(schema())))
}

fn resources() -> Value {
    let resource = |name: &str, kind: &str, verb: &str| {
        let singular = kind.to_lowercase();
        json!({"name": name, "singularName": singular, "kind": kind, "namespaced": false, "verbs": [verb]})
    };
    json!({
        "apiVersion": "v1",
        "kind": "APIResourceList",
        "groupVersion": format!("{GROUP}/{VERSION}"),
        "resources": [
            resource(PAUSES, "KnockonPause", "create"),
            resource(PLANS, "KnockonPlan", "create"),
            resource(QUESTIONS, "KnockonQuestion", "create"),
            resource(RUNS, "KnockonRun", "watch"),
            resource(TRIGGERS, "KnockonTrigger", "create"),
        ],
    })
}

/// Nothing here is an object for kubectl to validate, but without a schema the API server logs errors.
fn schema() -> Value {
    json!({"swagger": "2.0", "info": {"title": GROUP, "version": VERSION}, "paths": {}})
}
