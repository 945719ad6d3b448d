//! An operator's own writes: seen by its next read, and a reason to run only if its code had
//! read what they change.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use k8s_openapi::api::core::v1::ConfigMap;
use knockon_sdk::{RawWrite, Result, Run, Selector, Verb};
use kube::api::DynamicObject;
use serde_json::json;

use super::{
    scripted::{Script, config_map, intrude, read_value, widget_kind},
    targets::shared_stack,
};
use crate::support::Stack;

#[tokio::test]
async fn case_28_read_your_writes() {
    let stack = Stack::start().await;
    let script = Script::new(&stack).await;
    let (watcher, turn) = (stack.replica("watcher-0"), Arc::new(AtomicUsize::new(0)));
    script
        .start(move |widget, run| {
            let (watcher, turn) = (watcher.clone(), turn.fetch_add(1, Ordering::Relaxed));
            async move {
                if turn == 0 {
                    watcher.pause();
                    run.delete(&run.get::<ConfigMap>("old").await?.unwrap())
                        .await?;
                    run.objects(&widget_kind())
                        .set_status(&widget, json!({"n": 1}))
                        .await?;
                }
                if run.referrers::<ConfigMap>().await?.is_empty() {
                    let child =
                        json!({"metadata": {"generateName": "child-", "labels": {"child": ""}}});
                    let mut child: ConfigMap = serde_json::from_value(child)?;
                    run.own(&mut child);
                    run.create(&child).await?;
                }
                run.apply(&config_map("s", "new")).await?;
                if turn < 2 {
                    run.again();
                }
                let children = run
                    .list::<ConfigMap>(&Selector::from_iter([("child", "")]))
                    .await?;
                let (new, old) = (read_value(&run, "s").await?, read_value(&run, "old").await?);
                Ok(format!(
                    "{turn}: {new} {old} {} {}",
                    children.len(),
                    widget.data["status"]["n"]
                ))
            }
        })
        .await;
    script.map("old", "old").await;
    script.expect(&[]).await;
    script.widget("a", json!({})).await;

    script.notes.wait_for("a 2: new absent 1 1").await;
    stack.replica("watcher-0").resume();
    script
        .expect(&[
            "a 0: new absent 1 null",
            "a 1: new absent 1 1",
            "a 2: new absent 1 1",
        ])
        .await;
    assert_eq!(script.maps.list("child").await.len(), 1);
}

/// Starts an operator whose Widgets write their `spec.write`, if any, to the ConfigMap `s`, copy
/// what they then read there to their status, and note it.
async fn start_writers(script: &Script<'_>) {
    script
        .start(async |widget, run| {
            if let Some(value) = widget.data["spec"]["write"].as_str() {
                run.apply(&config_map("s", value)).await?;
            }
            let value = read_value(&run, "s").await?;
            let widgets = run.objects(&widget_kind());
            widgets.set_status(&widget, json!({"value": value})).await?;
            Ok(value)
        })
        .await;
}

#[tokio::test]
async fn case_29_echo() {
    let stack = shared_stack().await;
    let script = Script::new(&stack).await;
    start_writers(&script).await;
    for value in ["created", "updated"] {
        script.widget("a", json!({"write": value})).await;
        script.expect(&[&format!("a {value}")]).await;
    }
}

/// Reports whether the ConfigMap of its name exists, and only then applies it.
async fn report_then_apply(widget: DynamicObject, run: Run) -> Result<String> {
    let maps = match run.name() {
        "polls" => run.polled(Duration::from_hours(1)),
        _ => run.clone(),
    };
    let found = match run.name() {
        "refers" => maps.referrers::<ConfigMap>().await?.pop(),
        name => maps.get::<ConfigMap>(name).await?,
    };
    let state = found.map_or("missing", |_| "present");
    let widgets = run.objects(&widget_kind());
    widgets.set_status(&widget, json!({"child": state})).await?;
    let mut child = config_map(run.name(), "");
    run.own(&mut child);
    maps.apply(&child).await?;
    Ok(state.into())
}

#[tokio::test]
async fn case_29_a_write_to_what_the_code_had_read_runs_it_again() {
    let stack = shared_stack().await;
    let script = Script::new(&stack).await;
    script.start(report_then_apply).await;
    for name in ["gets", "refers", "polls"] {
        script.widget(name, json!({})).await;
        let notes = ["missing", "present"].map(|state| format!("{name} {state}"));
        script.expect(&[&notes[0], &notes[1]]).await;
        assert_eq!(script.widgets.get(name).await["status"]["child"], "present");
    }
}

#[tokio::test]
async fn case_29_a_write_to_the_primary_outside_its_status_runs_it_again() {
    let stack = shared_stack().await;
    let script = Script::new(&stack).await;
    let rule =
        json!({"apiGroups": ["test.knockon.dev"], "resources": ["widgets"], "verbs": ["patch"]});
    let declaration = script
        .declaration()
        .allow(serde_json::from_value(rule).unwrap());
    script
        .start_as(declaration, &[], async |widget, run| {
            let default = json!({"spec": {"size": 1}});
            run.objects(&widget_kind()).patch(&widget, default).await?;
            Ok(widget.data["spec"]["size"].to_string())
        })
        .await;
    script.widget("a", json!({})).await;
    script.expect(&["a null", "a 1"]).await;
}

#[tokio::test]
async fn case_29_what_only_the_sdk_had_read_wakes_nothing() {
    let stack = shared_stack().await;
    let script = Script::new(&stack).await;
    script
        .start(async |widget, run| {
            run.list::<ConfigMap>(&Selector::from_iter([("other", "")]))
                .await?;
            run.prune_owned::<ConfigMap>().await?;
            let name = widget.data["spec"]["child"].as_str().unwrap();
            let mut child = config_map(name, "");
            run.own(&mut child);
            run.apply(&child).await?;
            Ok(name.into())
        })
        .await;
    for child in ["first", "second"] {
        script.widget("a", json!({"child": child})).await;
        script.expect(&[&format!("a {child}")]).await;
    }
    assert_eq!(script.maps.find("first").await, None);
}

#[tokio::test]
async fn case_29_an_operator_may_opt_out() {
    let stack = shared_stack().await;
    let script = Script::new(&stack).await;
    let declaration = script.declaration().ignore_own_writes();
    script.start_as(declaration, &[], report_then_apply).await;
    for name in ["gets", "polls"] {
        script.widget(name, json!({})).await;
        script.expect(&[&format!("{name} missing")]).await;
    }
}

#[tokio::test]
async fn case_30_echo_with_other_readers() {
    let stack = shared_stack().await;
    let script = Script::new(&stack).await;
    start_writers(&script).await;
    script.widget("b", json!({})).await;
    script.expect(&["b absent"]).await;
    for value in ["created", "updated"] {
        script.widget("a", json!({"write": value})).await;
        script
            .expect(&[&format!("a {value}"), &format!("b {value}")])
            .await;
    }
}

#[tokio::test]
async fn case_31_foreign_write_beside_an_own_write() {
    let stack = shared_stack().await;
    let script = Script::new(&stack).await;
    let maps = script.maps.api().await;
    let declaration = script.declaration().ignore_own_writes();
    script
        .start_as(declaration, &[], move |_, run| {
            let maps = maps.clone();
            async move {
                let name = run.name();
                if let Some(found) = run.get::<ConfigMap>(name).await? {
                    return Ok(format!("sees {}", json!(found.data)));
                }
                // The SDK's one write without a precondition: a raw one of what it saw as absent.
                if name == "before" {
                    intrude(&maps, name, json!({"foreign": name})).await?;
                }
                let apply = RawWrite::new(Verb::Apply, name, json!(config_map(name, "own")));
                run.of::<ConfigMap>().send(apply).await?;
                if name == "after" {
                    intrude(&maps, name, json!({"foreign": name})).await?;
                }
                Ok("wrote".into())
            }
        })
        .await;
    for when in ["before", "after"] {
        script.widget(when, json!({})).await;
        let second = format!(r#"{when} sees {{"foreign":"{when}","value":"own"}}"#);
        script.expect(&[&format!("{when} wrote"), &second]).await;
    }
}
