//! `knockon why` and `knockon impact`, after a change to a Secret.

use anyhow::{Result, ensure};
use knockon_api::explain::{State, Why};
use kube::{Api, api::DynamicObject};
use serde_json::{Value, json};

use super::step::{DemoCluster, Step, apply, retry, show, until};
use knockon_local::terminal::say;

const API_VERSION: &str = "example.knockon.dev/v1";
const TARGETS: [&str; 2] = ["a", "b"];

pub(super) const STEP: Step = Step {
    title: "Knockon says why a primary ran, and what a change would wake",
    operator: "example",
    settings: &[],
    run: |cluster| Box::pin(run(cluster)),
    things_to_try: &[
        "knockon status",
        "knockon graph target/a",
        "knockon trigger target/a",
        "knockon why target/a",
    ],
};

async fn run(cluster: &DemoCluster) -> Result<()> {
    let targets = cluster.objects(API_VERSION, "Target").await?;
    let secrets = cluster.objects("v1", "Secret").await?;

    show("have a and b read the Secret db", async || {
        apply(&secrets, secret(&json!({"user": "demo"}))).await?;
        for name in TARGETS {
            apply(&targets, target(name)).await?;
        }
        keys_become(&targets, &["user"]).await
    })
    .await?;
    until_idle(cluster).await?;
    show("add a key to the Secret", async || {
        apply(&secrets, secret(&json!({"user": "demo", "host": "db"}))).await?;
        keys_become(&targets, &["host", "user"]).await
    })
    .await?;
    until_idle(cluster).await?;

    for args in [["why", "target/b"], ["impact", "secret/db"]] {
        say(format_args!("\n$ knockon {}", args.join(" ")));
        retry(args[0], async || {
            let status = cluster.knockon(&args)?.status().await?;
            ensure!(status.success(), "it ended with {status}");
            Ok(())
        })
        .await?;
    }
    Ok(())
}

fn target(name: &str) -> Value {
    json!({"apiVersion": API_VERSION, "kind": "Target", "metadata": {"name": name}, "spec": {"secretName": "db"}})
}

fn secret(data: &Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, "stringData": data})
}

async fn keys_become(targets: &Api<DynamicObject>, keys: &[&str]) -> Result<String> {
    for name in TARGETS {
        until(async || {
            let seen = &targets.get(name).await?.data["status"]["secretKeys"];
            Ok((*seen == json!(keys)).then_some(()))
        })
        .await?;
    }
    Ok(format!("both list the keys {keys:?}"))
}

/// A run's receipt comes a moment after its last write.
async fn until_idle(cluster: &DemoCluster) -> Result<()> {
    for name in TARGETS {
        let idle = async || until(async || Ok(is_idle(cluster, name).await?.then_some(()))).await;
        retry("wait for the receipts", idle).await?;
    }
    Ok(())
}

async fn is_idle(cluster: &DemoCluster, target: &str) -> Result<bool> {
    let mut why = cluster.knockon(&["why", "target", target, "-o", "json"])?;
    let output = why.output().await?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{}", complaint.trim());
    let why: Why = serde_json::from_slice(&output.stdout)?;
    Ok(why.explanations.iter().all(|it| it.state == State::Idle))
}
