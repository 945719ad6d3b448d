//! Triggers, background tasks and an operator's own metrics.

use std::sync::Arc;

use knockon_sandbox::Port;
use knockon_sdk::{
    Cause, NoRetry, Replicas, Trigger,
    prometheus_client::{metrics::counter::Counter, registry::Registry},
};
use serde_json::json;
use tokio::sync::Semaphore;

use super::{
    scripted::{Notes, Script},
    targets::shared_stack,
};
use crate::support::eventually;

#[tokio::test]
async fn a_trigger_on_either_replica_during_a_run_makes_one_more_run() {
    let stack = shared_stack().await;
    let script = Script::new(&stack).await;
    let (triggers, gate) = (
        [Trigger::new(), Trigger::new()],
        Arc::new(Semaphore::new(0)),
    );
    for trigger in &triggers {
        let (notes, gate) = (script.notes.clone(), gate.clone());
        let declaration = script.declaration().triggered_by(trigger);
        let reconcile = move |_, run: knockon_sdk::Run| {
            let (notes, gate) = (notes.clone(), gate.clone());
            async move {
                if matches!(run.cause(), Cause::Triggered { .. }) {
                    return Ok("triggered".to_owned());
                }
                notes.add("a waits");
                drop(gate.acquire().await?);
                Ok("ends".to_owned())
            }
        };
        script.start_as(declaration, &[], reconcile).await;
    }
    script.widget("a", json!({})).await;
    script.notes.wait_for("a waits").await;
    for trigger in &triggers {
        trigger.wake(stack.namespace(), "a").await.unwrap();
    }
    gate.add_permits(1);
    script.expect(&["a waits", "a ends", "a triggered"]).await;
}

#[tokio::test]
async fn a_task_runs_on_every_replica_or_on_the_holder_of_the_lease() {
    let stack = shared_stack().await;
    let (script, tasks) = (Script::new(&stack).await, Notes::default());
    for _ in 0..2 {
        let note = |text: &'static str| {
            let tasks = tasks.clone();
            move |_| {
                tasks.add(text);
                std::future::pending()
            }
        };
        let declaration = script
            .declaration()
            .task("all", Replicas::All, note("all"))
            .task("one", Replicas::One, note("one"));
        script
            .start_as(declaration, &[], async |_, _| Ok(String::new()))
            .await;
    }
    eventually("both replicas' tasks", async || tasks.count("all") == 2).await;
    tasks.wait_for("one").await;

    // By the next renewal, the second replica has had its chance at the Lease.
    let leases = stack
        .objects("coordination.k8s.io/v1", "Lease")
        .in_namespace("knockon");
    let name = format!("knockon-{}", script.name());
    let first = leases.get(&name).await["spec"].take();
    let renewed = eventually("a renewal", async || {
        Some(leases.get(&name).await["spec"].take()).filter(|spec| *spec != first)
    })
    .await;
    assert_eq!(renewed["holderIdentity"], first["holderIdentity"]);
    assert_eq!(tasks.count("one"), 1);
}

#[tokio::test]
async fn a_failure_without_a_retry_waits_for_a_change() {
    let stack = shared_stack().await;
    let script = Script::new(&stack).await;
    script
        .start(
            async |widget, run| match widget.data["spec"]["size"].as_u64() {
                Some(_) => Ok(format!("retry={}", *run.cause() == Cause::Retry)),
                None => Err(NoRetry::new("spec.size is missing").into()),
            },
        )
        .await;
    script.widget("a", json!({})).await;
    assert_eq!(script.failure_of("a").await, "spec.size is missing");
    script.expect(&[]).await;
    script.widget("a", json!({"size": 1})).await;
    script.expect(&["a retry=false"]).await;
}

#[tokio::test]
async fn own_metrics_share_the_page_and_keep_their_names() {
    let stack = shared_stack().await;
    let script = Script::new(&stack).await;
    let (mut registry, polished) = (Registry::default(), Counter::<u64>::default());
    registry.register("widgets_polished", "Widgets polished", polished.clone());
    let operator = script
        .declaration()
        .metrics(registry)
        .with_state(polished)
        .reconcile(async |_, _, polished: Arc<Counter>| {
            polished.inc();
            Ok(())
        });
    let port = Port::reserve(stack.dir(), &format!("{}-admin", script.name())).unwrap();
    let flag = format!("--admin-address={}", port.address());
    super::scripted::launch(&stack, script.name(), operator, &[&flag]).await;
    script.widget("a", json!({})).await;
    let page = eventually("both kinds of series", async || {
        let page = port.http_get("/metrics").await.ok()?;
        let series = ["\nwidgets_polished_total 1\n", "\nknockon_runs_total{"];
        series.iter().all(|it| page.contains(it)).then_some(page)
    })
    .await;
    assert_eq!(page.matches("# EOF").count(), 1);
}
