//! A Config moves from one Target to another, and both follow.

use anyhow::Result;
use kube::{Api, api::DynamicObject};
use serde_json::{Value, json};

use super::step::{DemoCluster, Step, apply, show, until};

const API_VERSION: &str = "example.knockon.dev/v1";

pub(super) const STEP: Step = Step {
    title: "A reference moves from one primary to another",
    operator: "example",
    settings: &[],
    run: |cluster| Box::pin(run(cluster)),
    things_to_try: &[
        r#"kubectl patch configs.example.knockon.dev greeting --type merge -p '{"spec":{"targetNames":["a"]}}'"#,
        "kubectl get targets -o custom-columns=NAME:.metadata.name,VALUE:.status.value",
    ],
};

async fn run(cluster: &DemoCluster) -> Result<()> {
    let targets = cluster.objects(API_VERSION, "Target").await?;
    let configs = cluster.objects(API_VERSION, "Config").await?;

    show("create Targets a and b", async || {
        apply(&targets, target("a")).await?;
        apply(&targets, target("b")).await?;
        values_become(&targets, "default", "default").await
    })
    .await?;
    show("create a Config that names a", async || {
        apply(&configs, greeting_for("a")).await?;
        values_become(&targets, "hello", "default").await
    })
    .await?;
    show("edit the Config to name b instead", async || {
        apply(&configs, greeting_for("b")).await?;
        values_become(&targets, "default", "hello").await
    })
    .await
}

fn target(name: &str) -> Value {
    json!({"apiVersion": API_VERSION, "kind": "Target", "metadata": {"name": name}, "spec": {}})
}

fn greeting_for(target: &str) -> Value {
    json!({
        "apiVersion": API_VERSION,
        "kind": "Config",
        "metadata": {"name": "greeting"},
        "spec": {"targetNames": [target], "value": "hello"},
    })
}

async fn values_become(targets: &Api<DynamicObject>, a: &str, b: &str) -> Result<String> {
    for (name, value) in [("a", a), ("b", b)] {
        until(async || {
            Ok((targets.get(name).await?.data["status"]["value"] == value).then_some(()))
        })
        .await?;
    }
    Ok(format!("a is {a:?}, b is {b:?}"))
}
