//! The two recovery targets. They are printed and not asserted, since they depend on the machine.

use std::time::{Duration, Instant, SystemTime};

use futures::{StreamExt, TryStreamExt};
use knockon_core::{CLAIM_LENGTH, Cause, Record, SyncState};
use serde_json::json;

use super::{
    long::{conditions, setting},
    recorder::{self, API_VERSION},
    rig::{Rig, Setup, UNTOUCHED},
    streams,
};
use crate::support::Replica;

const REPEATS: usize = 3;
const OBJECT_BYTES: usize = 2048;

/// With no hardship but the fault.
fn plain() -> Setup {
    Setup {
        uncached: false,
        watch_lag: Duration::ZERO,
        watch_silence: "90s",
        ..Setup::default()
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "a measurement; run it with `just chaos`"]
async fn measure_a_killed_reconciler() {
    let rig = Rig::start(plain()).await;
    println!("\nA reconciler is killed. Target: its runs restart within 5 s, and no other pauses.");
    for _ in 0..REPEATS {
        let kill = async {
            tokio::time::sleep(CLAIM_LENGTH).await;
            let victim = rig.pause_recorder_in_a_run().await;
            let (pid, at) = (victim.process().pid(), SystemTime::now());
            victim.kill().await;
            tokio::time::sleep(CLAIM_LENGTH).await;
            (victim, pid, at)
        };
        let (logged, start) = (lapsed_primaries(&rig), rig.journal.now());
        let (victim, pid, killed_at) = rig.editing(kill).await;
        rig.judge().await;

        let runs = rig.journal.since(start);
        let wait_of = |primary: &str, from: SystemTime| {
            let next = runs
                .iter()
                .find(|it| it.run.primary == primary && it.at > from);
            next?.at.duration_since(from).ok()
        };
        let mut held = lapsed_primaries(&rig);
        held.retain(|primary| !logged.contains(primary));
        let restarts = held.iter().map(|primary| {
            let mut later = runs.iter().filter(|it| it.pid != pid && it.at > killed_at);
            let next = later.find(|it| it.run.primary == *primary).unwrap();
            next.at.duration_since(killed_at).unwrap()
        });
        let longest_wait = |from: SystemTime| {
            let edits = rig.editor.accepted.borrow();
            let edits = edits.iter().filter(|(name, at)| {
                !held.contains(name) && (from..from + CLAIM_LENGTH).contains(at)
            });
            edits
                .filter_map(|(name, at)| wait_of(name, *at))
                .max()
                .unwrap()
        };
        println!(
            "  its {} runs restarted within {:.1?}; others waited at most {:.2?} from an edit to a run ({:.2?} before the kill)",
            held.len(),
            restarts.max().unwrap(),
            longest_wait(killed_at),
            longest_wait(killed_at - CLAIM_LENGTH),
        );
        victim.start();
        rig.ready().await;
    }
    println!("  ({})", conditions());
}

/// The Mirrors that have run because a claim on them lapsed.
fn lapsed_primaries(rig: &Rig) -> Vec<String> {
    let lapsed = Cause::Lapsed.to_string();
    let replicas = rig.stack.replicas_of(recorder::NAME);
    let lines = replicas.iter().flat_map(Replica::logs);
    lines
        .filter(|line| line["cause"] == lapsed)
        .filter_map(|line| Some(line["primary"].as_str()?.rsplit('/').next()?.to_owned()))
        .collect()
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "a measurement; run it with `just chaos`"]
async fn measure_a_wiped_bus() {
    let objects: u64 = setting("KNOCKON_CHAOS_OBJECTS").unwrap_or(20_000);
    let rig = Rig::start(plain()).await;
    // Outside the rig's namespace, which every survey lists.
    let bulk = rig.stack.objects("v1", "ConfigMap").in_namespace("default");
    let (bulk, params) = (bulk.api().await, kube::api::PostParams::default());
    let create = async |n| {
        let text = std::iter::repeat_with(fastrand::alphanumeric).take(OBJECT_BYTES);
        let data = json!({"text": text.collect::<String>()});
        let object = json!({"metadata": {"name": format!("bulk-{n}")}, "data": data});
        let object = serde_json::from_value(object).unwrap();
        bulk.create(&params, &object).await.map(drop)
    };
    let creating = futures::stream::iter(0..objects).map(Ok);
    creating.try_for_each_concurrent(16, create).await.unwrap();
    let round_trip = async |value: &str| {
        rig.editor.set(UNTOUCHED, value).await.unwrap();
        let wanted = recorder::wanted(1, Some(value));
        let mirrors = rig.stack.objects(API_VERSION, "Mirror");
        mirrors
            .wait_for(UNTOUCHED, "/status/value", json!(wanted))
            .await;
    };
    round_trip("loaded").await;

    println!("\nNATS is wiped, with {objects} ConfigMaps of 2 KB. Target: rebuilt within 10 s.");
    for n in 0..REPEATS {
        rig.stack.nats().wipe().await.unwrap();
        let wiped_at = Instant::now();
        round_trip(&n.to_string()).await;
        println!("  an edit was reconciled after {:.1?}", wiped_at.elapsed());
        let streams = rig.streams().await;
        let (_, checkpoint) = streams.read(&streams::checkpoint("configmaps")).await;
        assert!(
            matches!(&checkpoint, Record::Checkpoint(_, it)
                if it.state == SyncState::Synced && it.progress.summary.count > objects),
            "it ran before the bus was rebuilt: {checkpoint:?}"
        );
        rig.ready().await;
    }
    println!("  ({})", conditions());
    rig.judge().await;
}
