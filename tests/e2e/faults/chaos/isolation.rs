//! One operator's or one primary's trouble stays its own.

use futures::StreamExt;
use knockon_core::Record;
use knockon_index::WINDOW;
use serde_json::json;

use super::{
    recorder::{self, FATAL},
    rig::{Rig, Setup},
    scaling::assert_every_run_succeeded,
    streams,
};
use crate::support::{eventually, knockon};

#[tokio::test(flavor = "multi_thread")]
async fn a_stopped_operator_and_a_fatal_primary_hold_up_nobody_else() {
    let rig = Rig::start(Setup::default()).await;
    stopped_operator(&rig).await;
    fatal_primary(&rig).await;
}

/// The example operator is paused, with more due primaries than may be on offer.
async fn stopped_operator(rig: &Rig) {
    rig.stack.install_operator("example", &[]).await;
    let mut command = knockon();
    command.args(["run", "example"]);
    let example = rig.add_reconciler("example", command).await;
    example.ready().await;
    example.pause();
    let targets = rig.stack.objects("example.knockon.dev/v1", "Target");
    let create = async |n| {
        let target = json!({"metadata": {"name": format!("t{n}")}});
        targets.create(target).await;
    };
    let backlog = futures::stream::iter(0..WINDOW + 32).for_each_concurrent(4, create);
    rig.editing(async {
        backlog.await;
        rig.editor.wait_for(24).await;
    })
    .await;
    rig.judge().await;
    let declarations = rig.stack.objects("knockon.dev/v1alpha1", "OperatorInputs");
    eventually("its status to say so", async || {
        let status = declarations.get("example").await["status"].take();
        status["conditions"][1]["reason"] == "NoReplica"
    })
    .await;

    example.resume();
    eventually("the backlog to be worked off", async || {
        let targets = targets.list("").await;
        targets.iter().all(|it| it["status"]["value"] == "default")
    })
    .await;
    assert_every_run_succeeded(rig);
}

async fn fatal_primary(rig: &Rig) {
    rig.stack.expect_faults();
    let streams = rig.streams().await;
    let subject = streams::run(recorder::NAME, FATAL);
    let failures = async || match streams.read(&subject).await.1 {
        Record::Claim(_, claim) => claim.counters.failures,
        other => panic!("a run of it has ended: {other:?}"),
    };
    let scenario = async {
        rig.editor.create_mirror(FATAL).await.unwrap();
        // Each failure on record doubles the wait for the next run.
        let backed_off = eventually("two deaths to count", async || failures().await >= 2);
        rig.editing(backed_off).await;
        rig.judge().await;
    };
    let kubelet = async {
        loop {
            for replica in rig.stack.replicas_of(recorder::NAME) {
                if replica.process().exit_status().is_some() {
                    replica.start();
                }
            }
            tokio::time::sleep(std::time::Duration::from_millis(100)).await;
        }
    };
    tokio::select! {
        () = scenario => {}
        () = kubelet => {}
    }
    let mut deaths = rig.journal.since(0);
    deaths.retain(|entry| entry.run.primary == FATAL);
    assert!(deaths.len() >= 2, "{deaths:?}");
    assert!(deaths.len() <= failures().await as usize + 1, "{deaths:?}");
}
