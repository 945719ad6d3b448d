//! Runs that go wrong, each without harm to the others.

use std::{sync::Arc, time::Duration};

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use knockon_sdk::{Input, Kind};
use kube::core::{NotUsed, Object};
use serde_json::json;
use tokio::sync::Semaphore;

use super::{
    scripted::{Script, config_map, intrude, read_value},
    targets::shared_stack,
};
use crate::support::Stack;

#[tokio::test]
async fn a_panic_or_a_timeout_fails_that_run_alone() {
    let stack = shared_stack().await;
    let script = Script::new(&stack).await;
    script
        .start_as(
            script.declaration(),
            &["--run-timeout", "3s"],
            async |widget, _| match widget.data["spec"]["do"].as_str() {
                Some("panic") => panic!("on purpose"),
                Some("hang") => std::future::pending().await,
                _ => Ok("fine".into()),
            },
        )
        .await;
    script.widget("panics", json!({"do": "panic"})).await;
    script.widget("hangs", json!({"do": "hang"})).await;
    assert!(script.failure_of("panics").await.contains("on purpose"));
    assert_eq!(script.failure_of("hangs").await, "timed out after 3s");

    for name in ["other", "panics", "hangs"] {
        script.widget(name, json!({})).await;
    }
    script
        .expect(&["other fine", "panics fine", "hangs fine"])
        .await;
}

#[tokio::test]
async fn an_object_that_does_not_parse_fails_only_the_runs_that_read_it() {
    #[derive(Clone, serde::Serialize, serde::Deserialize)]
    struct Spec {
        size: u8,
    }
    let typed =
        || Kind::<Object<Spec, NotUsed>>::namespaced("test.knockon.dev/v1", "Widget", "widgets");
    let stack = shared_stack().await;
    let script = Script::new(&stack).await;
    script
        .start(move |_, run| async move {
            let itself = run.objects(&typed()).get(run.name()).await?;
            Ok(format!("{:?}", itself.map(|widget| widget.spec.size)))
        })
        .await;
    script.widget("odd", json!({"size": "large"})).await;
    script.widget("even", json!({"size": 2})).await;
    let error = script.failure_of("odd").await;
    let expected = format!(
        "cannot parse Widget {}/odd: spec.size: invalid type",
        script.name()
    );
    assert!(error.starts_with(&expected), "{error}");

    script.widget("odd", json!({"size": 1})).await;
    script.expect(&["even Some(2)", "odd Some(1)"]).await;
}

#[tokio::test]
async fn an_error_about_a_secret_does_not_quote_it() {
    let stack = shared_stack().await;
    let script = Script::new(&stack).await;
    let secrets = Input::<Secret>::all().namespaces([script.name()]);
    script
        .start_as(
            script.declaration().manages(secrets),
            &[],
            async |_, run| {
                let secret = json!({"metadata": {"name": "s", "labels": {"copy": "hunter2 !"}}});
                run.apply(&serde_json::from_value::<Secret>(secret)?)
                    .await?;
                Ok("applied".into())
            },
        )
        .await;
    script.widget("a", json!({})).await;
    let error = script.failure_of("a").await;
    assert!(
        error.contains("Invalid metadata.labels") && !error.contains("hunter2"),
        "{error}"
    );
}

#[tokio::test]
async fn a_write_that_can_never_work_is_a_failure_that_says_why() {
    let stack = shared_stack().await;
    let script = Script::new(&stack).await;
    let declaration = script.declaration().allow(
        serde_json::from_value(json!({
            "apiGroups": [""], "resources": ["configmaps/status"], "verbs": ["patch"],
        }))
        .unwrap(),
    );
    script
        .start_as(declaration, &[], async |_, run| {
            let mut map = config_map("s", "");
            if run.name() == "status" {
                run.set_status(&run.apply(&map).await?, json!({"a": 1}))
                    .await?;
            }
            run.own(&mut map);
            run.namespace("default").create(&map).await?;
            Ok("wrote".into())
        })
        .await;
    for (widget, reason) in [
        ("status", "may lack that subresource"),
        ("owner", "another namespace"),
    ] {
        script.widget(widget, json!({})).await;
        let error = script.failure_of(widget).await;
        assert!(error.contains(reason), "{error}");
        script.widgets.delete(widget).await;
    }
}

#[tokio::test]
async fn a_conflict_runs_the_primary_again_on_fresh_state() {
    let stack = shared_stack().await;
    let script = Script::new(&stack).await;
    script.map("s", "first").await;
    let maps = script.maps.api().await;
    script
        .start(move |_, run| {
            let maps = maps.clone();
            async move {
                let Some(read) = run.get::<ConfigMap>("s").await? else {
                    return Ok("finds nothing".into());
                };
                let value = read.data.as_ref().unwrap()["value"].clone();
                if value == "first" {
                    intrude(&maps, "s", json!({"value": "second"})).await?;
                }
                let conflict = matches!(
                    run.delete(&read).await,
                    Err(knockon_sdk::Error::Conflict { .. })
                );
                Ok(format!("deletes {value}, conflict {conflict}"))
            }
        })
        .await;
    script.widget("a", json!({})).await;
    let runs = [
        "a deletes first, conflict true",
        "a deletes second, conflict false",
        "a finds nothing",
    ];
    script.expect(&runs).await;
}

#[tokio::test]
async fn apply_does_not_undo_an_edit_that_came_after_the_runs_first_read() {
    let stack = shared_stack().await;
    let script = Script::new(&stack).await;
    script.map("s", "first").await;
    let maps = script.maps.api().await;
    script
        .start(move |_, run| {
            let maps = maps.clone();
            async move {
                let value = read_value(&run, "s").await?;
                if value == "first" {
                    intrude(&maps, "s", json!({"value": "second"})).await?;
                    while read_value(&run, "s").await? != "second" {
                        tokio::time::sleep(Duration::from_millis(10)).await;
                    }
                }
                let applied = run.apply(&config_map("s", &value)).await;
                let conflict = matches!(applied, Err(knockon_sdk::Error::Conflict { .. }));
                Ok(format!("keeps {value}, conflict {conflict}"))
            }
        })
        .await;
    script.widget("a", json!({})).await;
    let runs = [
        "a keeps first, conflict true",
        // The first of these becomes a manager of the value, which changes what it had read.
        "a keeps second, conflict false",
        "a keeps second, conflict false",
    ];
    script.expect(&runs).await;
    assert_eq!(script.maps.get("s").await["data"]["value"], "second");
}

#[tokio::test]
async fn a_run_that_loses_its_claim_writes_no_more_and_the_next_reads_live() {
    let stack = Stack::start().await;
    let (script, gate) = (Script::new(&stack).await, Arc::new(Semaphore::new(0)));
    let (notes, leaked_gate, watcher) = (
        script.notes.clone(),
        gate.clone(),
        stack.replica("watcher-0"),
    );
    script
        .start(move |_, run| {
            let (notes, gate, watcher) = (notes.clone(), leaked_gate.clone(), watcher.clone());
            async move {
                if read_value(&run, "s").await? != "absent" {
                    return Ok("sees the write".into());
                }
                watcher.pause();
                run.create(&config_map("s", "unreceipted")).await?;
                notes.add("written");
                // A task that outlives its run.
                tokio::spawn(async move {
                    drop(gate.acquire().await);
                    let late = run.create(&config_map("late", "")).await;
                    notes.add(format!("late write: {}", late.unwrap_err()));
                });
                std::future::pending().await
            }
        })
        .await;
    script.widget("a", json!({})).await;
    script.notes.wait_for("written").await;

    let indexer = stack.replica("indexer-0");
    indexer.kill().await;
    indexer.start();
    script.notes.wait_for("a sees the write").await;
    gate.add_permits(1);
    stack.replica("watcher-0").resume();
    script
        .expect(&[
            "written",
            "a sees the write",
            "late write: the run has ended",
        ])
        .await;
    assert_eq!(script.maps.find("late").await, None);
}
