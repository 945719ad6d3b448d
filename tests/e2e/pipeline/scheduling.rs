//! One run at a time, across replicas.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use knockon_core::CLAIM_LENGTH;
use knockon_sdk::{Cause, Run};
use serde_json::json;
use tokio::sync::Semaphore;

use super::{
    scripted::{Script, read_value},
    targets::shared_stack,
};
use crate::support::{consistently, eventually};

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
async fn a_long_run_among_short_ones_leaves_the_backlog_to_another_slot() {
    const WIDGETS: usize = 60;
    let stack = shared_stack().await;
    let (script, gate) = (Script::new(&stack).await, Arc::new(Semaphore::new(0)));
    let (notes, turns, held) = (
        script.notes.clone(),
        Arc::new(AtomicUsize::new(0)),
        gate.clone(),
    );
    let reconcile = move |_, run: Run| {
        let (notes, turns, gate) = (notes.clone(), turns.clone(), held.clone());
        async move {
            let value = read_value(&run, "s").await?;
            // By then, the batches have grown.
            if value == "1" && turns.fetch_add(1, Ordering::Relaxed) == WIDGETS / 4 {
                gate.acquire().await?.forget();
            }
            if *run.cause() != Cause::Lapsed {
                notes.add(&value);
            }
            Ok(value)
        }
    };
    script
        .start_as(script.declaration(), &["--concurrency=2"], reconcile)
        .await;
    for number in 0..WIDGETS {
        script.widget(&format!("w{number}"), json!({})).await;
    }
    let have_run = async |note: &str, count| {
        eventually(note, async || script.notes.count(note) == count).await;
    };
    have_run("absent", WIDGETS).await;

    script.map("s", "1").await;
    have_run("1", WIDGETS - 1).await;
    gate.add_permits(1);
    have_run("1", WIDGETS).await;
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
