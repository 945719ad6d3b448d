//! What a declaration's status says while no change can reach the index.

use std::time::Duration;

use serde_json::{Value, json};

use super::scripted::Script;
use crate::support::{Stack, consistently, eventually};

/// Waits for the Ready condition to have this reason, and returns the whole status.
async fn status_when(script: &Script<'_>, reason: &str) -> Value {
    let declarations = script
        .stack
        .objects("knockon.dev/v1alpha1", "OperatorInputs");
    let pointer = "/status/conditions/0/reason";
    declarations
        .wait_for(script.name(), pointer, json!(reason))
        .await;
    declarations.get(script.name()).await["status"].take()
}

#[tokio::test]
async fn without_a_watcher_or_nats_the_status_says_so_and_nothing_runs() {
    let stack = Stack::start().await;
    let script = Script::new(&stack).await;
    script
        .start(async |_, run| {
            run.requeue_after(Duration::from_millis(100));
            Ok("runs".into())
        })
        .await;
    script.widget("a", json!({})).await;
    script.notes.wait_for("a runs").await;

    let (watcher, indexer) = (stack.replica("watcher-0"), stack.replica("indexer-0"));
    watcher.pause();
    let status = eventually("every input to be stale", async || {
        let status = status_when(&script, "Stale").await;
        let mut inputs = status["inputs"].as_array().unwrap().iter();
        inputs
            .all(|it| it["state"] == "Stale")
            .then(|| status.clone())
    })
    .await;
    let ready = &status["conditions"][0];
    assert_eq!(ready["status"], "False");
    assert!(
        ready["message"].as_str().unwrap().contains("no watcher"),
        "{ready}"
    );

    // A new index must not take the last checkpoints for fresh ones.
    indexer.stop().await;
    script.notes.take();
    indexer.start();
    let stale = format!(
        "knockon_indexer_trouble{{operator=\"{}\",reason=\"Stale\"}} 1",
        script.name()
    );
    eventually("the metric", async || {
        indexer
            .probe("/metrics")
            .await
            .is_ok_and(|page| page.contains(&stale))
    })
    .await;
    consistently("no timer runs", Duration::from_secs(1), async || {
        script.notes.take().is_empty()
    })
    .await;

    watcher.resume();
    status_when(&script, "Synced").await;
    script.notes.wait_for("a runs").await;

    stack.nats().process().kill().await;
    let status = status_when(&script, "Stale").await;
    let message = status["conditions"][0]["message"].as_str().unwrap();
    assert!(message.contains("NATS"), "{message}");
}

#[tokio::test]
async fn a_replica_that_serves_webhooks_stays_ready_while_it_cannot_run() {
    let stack = Stack::start().await;
    stack.install_operator("control-plane", &[]).await;
    let certificates = stack.setting_of("indexer", "KNOCKON_TLS_DIR").await;
    let flags = [
        "--webhook-address=127.0.0.1:0",
        "--webhook-cert-dir",
        &certificates,
    ];
    let replica = stack.start_operator("control-plane", &flags).await;
    replica.ready().await;

    let earlier = replica.logs().len();
    stack.replica("indexer-0").kill().await;
    let waits = |line: &Value| line["message"].as_str().unwrap().contains("the indexer at");
    eventually("the replica to miss the indexer", async || {
        replica.logs()[earlier..].iter().any(waits)
    })
    .await;
    assert_eq!(replica.probe("/readyz").await.unwrap(), "ok\n");
}
