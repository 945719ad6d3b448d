//! One run at a time, across replicas.

use std::{sync::Arc, time::Duration};

use knockon_core::CLAIM_LENGTH;
use serde_json::json;
use tokio::sync::Semaphore;

use super::{
    scripted::{Script, read_value},
    targets::shared_stack,
};
use crate::support::consistently;

/// Starts a replica in which every Widget reads the ConfigMap `s`, and `a` then waits at `gate`.
async fn start_gated(script: &Script<'_>, gate: &Arc<Semaphore>) {
    let (gate, notes) = (gate.clone(), script.notes.clone());
    script
        .start(move |_, run| {
            let (gate, notes) = (gate.clone(), notes.clone());
            async move {
                let value = read_value(&run, "s").await?;
                if run.name() == "a" {
                    notes.add(format!("a starts {value}"));
                    gate.acquire().await?.forget();
                }
                Ok(value)
            }
        })
        .await;
}

#[tokio::test]
async fn case_33_exclusion() {
    let stack = shared_stack().await;
    let (script, gate) = (Script::new(&stack).await, Arc::new(Semaphore::new(0)));
    for _ in 0..2 {
        start_gated(&script, &gate).await;
    }
    script.widget("a", json!({})).await;
    script.widget("b", json!({})).await;
    script.expect(&["a starts absent", "b absent"]).await;

    script.map("s", "1").await;
    script.expect(&["b 1"]).await;
    let beyond_one_claim = CLAIM_LENGTH + Duration::from_secs(1);
    consistently("the claim is renewed", beyond_one_claim, async || {
        script.notes.take().is_empty()
    })
    .await;

    gate.add_permits(2);
    script.expect(&["a absent", "a starts 1", "a 1"]).await;
}

#[tokio::test]
async fn case_34_coalescing() {
    let stack = shared_stack().await;
    let (script, gate) = (Script::new(&stack).await, Arc::new(Semaphore::new(0)));
    start_gated(&script, &gate).await;
    script.widget("a", json!({})).await;
    script.expect(&["a starts absent"]).await;

    for value in 1..=100 {
        script.map("s", &value.to_string()).await;
    }
    script.expect(&[]).await;
    gate.add_permits(100);
    script.expect(&["a absent", "a starts 100", "a 100"]).await;
}

#[tokio::test]
async fn a_requeue_runs_the_primary_again_with_nothing_changed() {
    let stack = shared_stack().await;
    let script = Script::new(&stack).await;
    let notes = script.notes.clone();
    script
        .start(move |_, run| {
            let first = notes.count("a first") == 0;
            if first {
                run.requeue_after(Duration::from_millis(300));
            }
            std::future::ready(Ok(if first { "first" } else { "second" }.into()))
        })
        .await;
    script.widget("a", json!({})).await;
    script.expect(&["a first", "a second"]).await;
}
