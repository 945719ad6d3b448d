//! Finalizers, and the last run of a primary that has gone.

use k8s_openapi::api::core::v1::ConfigMap;
use knockon_sdk::{Cleanup, Input, Operator, Selector};
use kube::ResourceExt;
use serde_json::json;

use super::{
    scripted::{Notes, Script, launch, read_value},
    targets::shared_stack,
};

use crate::support::eventually;

const OURS: &str = "test.knockon.dev/ours";
const THEIRS: &str = "test.knockon.dev/theirs";

/// Starts an operator whose cleanup fails while the ConfigMap `s` says so, and waits until it goes.
async fn start_with_cleanup(script: &Script<'_>) {
    let notes = script.notes.clone();
    let declaration = script.declaration().cleanup(OURS, move |_, run| {
        let notes = notes.clone();
        async move {
            let value = read_value(&run, "s").await?;
            notes.add(format!("{} cleanup {value}", run.name()));
            match value.as_str() {
                "absent" => Ok(Cleanup::Done),
                "fail" => Err("told to fail".into()),
                _ => {
                    // Only a change shall wake it.
                    run.requeue_after(std::time::Duration::from_hours(1));
                    Ok(Cleanup::Waiting)
                }
            }
        }
    });
    script
        .start_as(declaration, &[], async |widget, run| {
            read_value(&run, "s").await?;
            Ok(format!(
                "holds {}",
                widget.finalizers().contains(&OURS.into())
            ))
        })
        .await;
}

#[tokio::test]
async fn case_39_add_first() {
    let stack = shared_stack().await;
    let script = Script::new(&stack).await;
    start_with_cleanup(&script).await;
    script.widget("a", json!({})).await;
    script.expect(&["a holds true"]).await;
}

#[tokio::test]
async fn case_40_cleanup() {
    let stack = shared_stack().await;
    let script = Script::new(&stack).await;
    script.map("s", "fail").await;
    script
        .widgets
        .create(json!({"metadata": {"name": "a", "finalizers": [THEIRS]}}))
        .await;
    start_with_cleanup(&script).await;
    script.expect(&["a holds true"]).await;
    let finalizers = async || script.widgets.get("a").await["metadata"]["finalizers"].take();

    script.widgets.delete("a").await;
    eventually("a retry", async || {
        script.notes.count("a cleanup fail") >= 2
    })
    .await;
    assert_eq!(finalizers().await, json!([THEIRS, OURS]));

    script.map("s", "busy").await;
    script.notes.wait_for("a cleanup busy").await;
    script.notes.take();
    script.expect(&[]).await;
    assert_eq!(finalizers().await, json!([THEIRS, OURS]));

    script.maps.delete("s").await;
    script
        .widgets
        .wait_for("a", "/metadata/finalizers", json!([THEIRS]))
        .await;
    script.expect(&["a cleanup absent"]).await;
}

#[tokio::test]
async fn case_41_someone_elses_finalizer() {
    let stack = shared_stack().await;
    let script = Script::new(&stack).await;
    script
        .widgets
        .create(json!({"metadata": {"name": "a", "finalizers": [THEIRS]}}))
        .await;
    start_with_cleanup(&script).await;
    script.expect(&["a holds true"]).await;
    script.widgets.delete("a").await;
    script
        .widgets
        .wait_for("a", "/metadata/finalizers", json!([THEIRS]))
        .await;
    script.expect(&["a cleanup absent"]).await;

    let audit = stack.audit();
    script.map("s", "changed").await;
    script.widget("a", json!({"changed": true})).await;
    script.expect(&[]).await;
    assert_eq!(audit.writes(script.name()), []);
}

#[tokio::test]
async fn a_last_run_follows_a_deletion_but_not_leaving_the_filter() {
    let stack = shared_stack().await;
    let (name, notes) = (stack.namespace(), Notes::default());
    let note = |what: &'static str| {
        let notes = notes.clone();
        move |run: knockon_sdk::Run| {
            notes.add(format!("{} {what}", run.name()));
            std::future::ready(Ok(()))
        }
    };
    let primaries = Input::<ConfigMap>::all()
        .namespaces([name])
        .labels(Selector::from_iter([("in", "")]));
    let runs = note("runs");
    let operator = Operator::named(name, "1", primaries).after_deletion(note("gone"));
    launch(
        &stack,
        name,
        operator.reconcile(move |_, run| runs(run)),
        &["--concurrency", "1"],
    )
    .await;
    let maps = stack.objects("v1", "ConfigMap");
    for map in ["leaves", "dies"] {
        maps.create(json!({"metadata": {"name": map, "labels": {"in": ""}}}))
            .await;
        notes.wait_for(&format!("{map} runs")).await;
    }

    maps.patch("leaves", json!({"metadata": {"labels": null}}))
        .await;
    maps.delete("dies").await;
    notes.wait_for("dies gone").await;
    maps.create(json!({"metadata": {"name": "last", "labels": {"in": ""}}}))
        .await;
    notes.wait_for("last runs").await;
    assert_eq!(
        notes.take(),
        ["leaves runs", "dies runs", "dies gone", "last runs"]
    );
}
