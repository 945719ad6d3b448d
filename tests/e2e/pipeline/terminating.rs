//! A terminating primary that waits for something which no watch reports.

use std::time::Duration;

use knockon_sdk::Cleanup;
use serde_json::json;

use super::{scripted::Script, targets::shared_stack};
use crate::support::eventually;

#[tokio::test]
async fn a_waiting_cleanup_runs_again_with_nothing_changed() {
    let stack = shared_stack().await;
    let script = Script::new(&stack).await;
    let notes = script.notes.clone();
    let cleanup = move |_, _| {
        notes.add("cleanup");
        let is_first = notes.count("cleanup") == 1;
        std::future::ready(Ok(if is_first {
            Cleanup::Waiting
        } else {
            Cleanup::Done
        }))
    };
    let declaration = script
        .declaration()
        .cleanup("test.knockon.dev/ours", cleanup);
    script
        .start_as(declaration, &[], async |_, _| Ok("runs".into()))
        .await;
    script.widget("a", json!({})).await;
    script.notes.wait_for("a runs").await;

    script.widgets.delete("a").await;
    eventually("the Widget to go", async || {
        script.widgets.list("").await.is_empty()
    })
    .await;
    assert_eq!(script.notes.count("cleanup"), 2);
}

#[tokio::test]
async fn a_timer_holds_while_terminating_with_no_declared_finalizer() {
    let stack = shared_stack().await;
    let script = Script::new(&stack).await;
    let notes = script.notes.clone();
    script
        .start(move |widget, run| {
            let note = if widget.metadata.deletion_timestamp.is_none() {
                "lives"
            } else if notes.count("a waits") == 0 {
                run.requeue_after(Duration::from_millis(200));
                "waits"
            } else {
                "is done"
            };
            std::future::ready(Ok(note.into()))
        })
        .await;
    let held = json!({"metadata": {"name": "a", "finalizers": ["test.knockon.dev/by-hand"]}});
    script.widgets.create(held).await;
    script.expect(&["a lives"]).await;
    script.widgets.delete("a").await;
    script.expect(&["a waits", "a is done"]).await;
}
