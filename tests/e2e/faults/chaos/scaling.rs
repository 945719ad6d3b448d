//! Changes that are no faults: they lose nothing and repeat nothing.

use std::collections::HashSet;

use super::{
    journal::Entry,
    recorder,
    rig::{Rig, Setup},
};
use crate::support::Replica;

const SERVICES: [&str; 3] = ["watcher", "indexer", recorder::NAME];
const EDITS: usize = 8;

#[tokio::test(flavor = "multi_thread")]
async fn replicas_are_restarted_added_and_removed_and_nothing_is_lost_or_repeated() {
    let rig = Rig::start(Setup::default()).await;
    rig.editor.deletes.set(false);
    let audit = rig.stack.audit();
    rig.editing(async {
        for replica in SERVICES.iter().flat_map(|service| rig.running(service)) {
            rig.editor.wait_for(EDITS).await;
            replica.restart().await;
        }
        let added = [
            rig.add_watcher().await,
            rig.add_indexer().await,
            rig.add_recorder().await,
        ];
        for replica in &added {
            replica.ready().await;
        }
        // In the end only the new replicas can be doing the work.
        for service in SERVICES {
            for old in &rig.running(service)[..2] {
                rig.editor.wait_for(EDITS).await;
                old.stop().await;
            }
        }
        rig.editor.wait_for(EDITS).await;
    })
    .await;
    rig.judge_at_rest().await;

    // A run that changes the child which it has read is followed by one more.
    let (mut idle, mut owed) = (rig.journal.since(0), HashSet::new());
    idle.sort_by_key(|entry| entry.run.started);
    idle.retain(|Entry { run, .. }| {
        let was_owed = owed.remove(&run.primary);
        if run.writes.iter().any(|write| write.what == "child") {
            owed.insert(run.primary.clone());
        }
        run.writes.is_empty() && !was_owed
    });
    assert!(idle.is_empty(), "runs with nothing to do: {idle:?}");
    assert_every_run_succeeded(&rig);
    let mut lists = audit.requests("watcher");
    lists.retain(|request| request.verb == "list");
    assert_eq!(lists, []);
}

/// No run of the recorder failed, met a conflict or lost its claim.
pub fn assert_every_run_succeeded(rig: &Rig) {
    let replicas = rig.stack.replicas_of(recorder::NAME);
    let ended = replicas
        .iter()
        .flat_map(Replica::logs)
        .filter(|it| it["cause"].is_string());
    let (succeeded, others): (Vec<_>, Vec<_>) = ended.partition(|it| it["outcome"] == "succeeded");
    assert!(others.is_empty(), "{others:?}");
    assert_eq!(succeeded.len(), rig.journal.since(0).len());
}
