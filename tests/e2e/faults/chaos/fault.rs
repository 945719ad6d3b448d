//! The faults. Each strikes during edits, and the cluster must come right before it is mended.

use std::time::{Duration, Instant};

use futures::{StreamExt, TryStreamExt};
use k8s_openapi::api::core::v1::ConfigMap;
use knockon_sandbox::Nats;
use kube::{
    Api, ResourceExt,
    api::{WatchEvent, WatchParams},
};

use super::{
    recorder::{self, API_VERSION},
    rig::{Rig, UNTOUCHED},
    streams,
};
use crate::support::{Replica, eventually};

/// Made before a fault, after it, and after it is mended. Many more would repair, by waking a
/// primary again, the very damage that is looked for.
const EDITS: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Watcher,
    Indexer,
    Reconciler,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    /// Shows how much of a recovery time is only the last edits and their runs.
    Nothing,
    Killed(Role),
    Paused(Role),
    NatsRestarted,
    NatsWiped,
    StateMessagesDeleted,
    NatsDiskFull,
    NatsLeaderKilled,
    NatsLeaderCutOff,
    /// They come back with their files, and without STATE, which was in memory.
    EveryNatsServerKilled,
    /// From three servers to one, and back.
    NatsResized,
    ApiServerRestarted,
    WatchExpired,
    WatchSilent,
    EtcdRestored,
    RevisionRolled,
    OnlyWatcherPaused,
    ConversionWebhookDown,
    StorageLimitReached,
    TypeFlooded,
    NeighbourRedeclared,
    PagesThrottled,
    WritesRefused,
    TokenReviewsSlow,
    AccessReviewsFail,
}

impl Fault {
    /// A counter that it must raise. That shows that a test without faults would notice the same.
    fn sign(self) -> Option<&'static str> {
        match self {
            Self::Killed(Role::Reconciler) => Some("lapses"),
            Self::NatsRestarted => Some("replays"),
            Self::WatchExpired => Some("relists"),
            _ => None,
        }
    }
}

/// What a fault leaves to be mended or checked, once the others have made up for it.
enum Damage<'a> {
    None,
    Dead(Vec<Replica>),
    Paused(Vec<Replica>),
    DeadServer(&'a Nats),
    Missing(Vec<String>),
    Routes,
    OneServer,
    Hardship,
}

impl Rig {
    /// Judges the system under a fault. Returns how long after the strike the cluster was right.
    pub async fn suffer(&self, fault: Fault) -> Duration {
        self.stack.expect_faults();
        self.wait_until_nothing_is_amiss().await;
        eprintln!("{fault:?}, at note {}", self.journal.now());
        let episode = Box::pin(self.strike_and_mend(fault));
        let recovery = self.without_silent_stalls(episode).await;
        self.judge().await;
        if let Some(sign) = fault.sign() {
            let signs = self.stack.healing().signs();
            assert!(signs.iter().any(|it| it.contains(sign)), "{signs:?}");
        }
        recovery
    }

    async fn strike_and_mend(&self, fault: Fault) -> Duration {
        let strike = async {
            self.editor.wait_for(EDITS).await;
            let struck = (self.strike(fault).await, Instant::now());
            self.editor.wait_for(EDITS).await;
            struck
        };
        let (damage, struck_at) = self.editing(Box::pin(strike)).await;
        self.converge().await;
        let recovery = struck_at.elapsed();
        eprintln!("{fault:?}: right again after {recovery:.1?}");
        let mend = async {
            self.mend(damage).await;
            self.ready().await;
            self.editor.wait_for(EDITS).await;
        };
        self.editing(Box::pin(mend)).await;
        self.converge().await;
        recovery
    }

    /// Returns with every server that has no stand-in running again.
    async fn strike(&self, fault: Fault) -> Damage<'_> {
        let (cluster, nats) = (self.stack.cluster(), self.stack.nats());
        match fault {
            Fault::Nothing => {}
            Fault::Killed(role) => {
                let victims = self.pause_busy(role).await;
                for victim in &victims {
                    victim.kill().await;
                }
                return Damage::Dead(victims);
            }
            Fault::Paused(role) => return Damage::Paused(self.pause_busy(role).await),
            Fault::NatsRestarted => {
                nats.process().kill().await;
                self.editor.wait_for(EDITS).await;
                nats.restart().await.unwrap();
            }
            Fault::NatsWiped => nats.wipe().await.unwrap(),
            Fault::StateMessagesDeleted => return Damage::Missing(self.delete_messages().await),
            Fault::NatsLeaderKilled => {
                let (_, leader) = self.nats_leader().await;
                leader.process().kill().await;
                return Damage::DeadServer(leader);
            }
            Fault::NatsDiskFull => self.fill_nats_disk().await,
            Fault::NatsLeaderCutOff => {
                self.cut_off_nats_leader().await;
                return Damage::Routes;
            }
            Fault::EveryNatsServerKilled => self.kill_every_nats_server().await,
            Fault::NatsResized => {
                self.shrink_nats().await;
                return Damage::OneServer;
            }
            Fault::ApiServerRestarted => cluster.restart_api_server().await.unwrap(),
            Fault::WatchExpired => self.expire_watch().await,
            Fault::WatchSilent => self.proxy.silence(),
            Fault::EtcdRestored => {
                let snapshot = cluster.snapshot().unwrap();
                self.editor.set(UNTOUCHED, "to be undone").await.unwrap();
                self.editor.wait_for(3 * EDITS).await;
                cluster.restore(&snapshot).await.unwrap();
                self.restores.borrow_mut().push(self.journal.now());
                let sources = self.stack.objects("v1", "ConfigMap");
                assert_eq!(sources.get(UNTOUCHED).await["data"]["value"], "first");
            }
            Fault::RevisionRolled => self.roll_revision().await,
            Fault::OnlyWatcherPaused => self.stop_the_only_watcher().await,
            Fault::ConversionWebhookDown => self.break_the_conversion_webhook().await,
            Fault::StorageLimitReached => self.outgrow_the_storage_limit().await,
            Fault::TypeFlooded => self.flood_one_type().await,
            Fault::WritesRefused => self.refuse_writes().await,
            Fault::NeighbourRedeclared => {
                self.edit_a_neighbours_declaration().await;
                return Damage::Hardship;
            }
            Fault::PagesThrottled => {
                self.throttle_pages().await;
                return Damage::Hardship;
            }
            Fault::TokenReviewsSlow => {
                self.slow_token_reviews().await;
                return Damage::Hardship;
            }
            Fault::AccessReviewsFail => {
                self.fail_access_reviews().await;
                return Damage::Hardship;
            }
        }
        Damage::None
    }

    async fn mend(&self, damage: Damage<'_>) {
        match damage {
            Damage::None => {}
            Damage::Dead(victims) => victims.iter().for_each(Replica::start),
            Damage::Paused(victims) => victims.iter().for_each(Replica::resume),
            Damage::DeadServer(server) => {
                server.restart().await.unwrap();
                self.streams().await.leader().await;
            }
            Damage::Routes => {
                self.three_servers().mend_routes();
                self.nats_leader().await;
            }
            Damage::Hardship => self.end_hardships().await,
            Damage::OneServer => self.grow_nats().await,
            Damage::Missing(subjects) => {
                let streams = self.streams().await;
                for subject in subjects {
                    streams.read(&subject).await;
                }
            }
        }
    }

    /// Sends SIGSTOP to a replica that has work in hand; for reconcilers, to one of each operator.
    async fn pause_busy(&self, role: Role) -> Vec<Replica> {
        let victims = match role {
            Role::Watcher => {
                let owner = self.streams().await.owner_of("configmaps").await;
                vec![self.stack.replica(&owner)]
            }
            Role::Indexer => vec![self.gather_on_one_indexer().await],
            Role::Reconciler => {
                let recorder = self.pause_recorder_in_a_run().await;
                let tenants = self.operators().into_iter().skip(1);
                let others = tenants.map(|operator| self.running(operator).remove(0));
                others.chain([recorder]).collect()
            }
        };
        victims.iter().for_each(Replica::pause);
        victims
    }

    /// Reconcilers pick an indexer at random and keep to it, so the other may have none.
    async fn gather_on_one_indexer(&self) -> Replica {
        let indexers = self.running("indexer");
        indexers[1].stop().await;
        let stopped = self.journal.now();
        for recorder in self.running(recorder::NAME) {
            let pid = recorder.process().pid();
            let has_moved = async || self.journal.since(stopped).iter().any(|it| it.pid == pid);
            eventually("a run on the remaining indexer", has_moved).await;
        }
        indexers[1].start();
        indexers[1].ready().await;
        indexers[0].clone()
    }

    /// Sends SIGSTOP to a replica with a run that has yet to write.
    pub async fn pause_recorder_in_a_run(&self) -> Replica {
        let victim = self.running(recorder::NAME).remove(0);
        let pid = victim.process().pid();
        eventually("a replica in the middle of a run", async || {
            let since = self.journal.now();
            tokio::time::sleep(Duration::from_millis(30)).await;
            victim.pause();
            let runs = self.journal.since(since);
            let is_caught = runs
                .iter()
                .any(|it| it.pid == pid && it.run.writes.is_empty());
            if !is_caught {
                victim.resume();
            }
            is_caught
        })
        .await;
        victim
    }

    /// An indexer that believed what is left would find no input, no child and no receipt.
    async fn delete_messages(&self) -> Vec<String> {
        let copies = self.stack.objects(API_VERSION, "Copy").list("").await;
        let mut names = copies
            .iter()
            .map(|it| it["metadata"]["name"].as_str().unwrap());
        let copy = names.find(|name| name.starts_with(UNTOUCHED)).unwrap();
        let subjects = vec![
            streams::object("configmaps", UNTOUCHED),
            streams::object("copies", copy),
            streams::run(recorder::NAME, UNTOUCHED),
        ];
        let streams = self.streams().await;
        for subject in &subjects {
            streams.delete(subject).await;
        }
        // A running indexer has read them already.
        for indexer in self.running("indexer") {
            indexer.kill().await;
            indexer.start();
        }
        subjects
    }

    /// Compacts etcd while no watcher runs, so that they resume from a version that it has dropped.
    pub async fn expire_watch(&self) {
        let watchers = self.running("watcher");
        for watcher in &watchers {
            watcher.stop().await;
        }
        let sources = Api::<ConfigMap>::namespaced(self.stack.client(), self.stack.namespace());
        let marker = format!("compacted-{}", self.journal.now());
        self.editor.set(&marker, "").await.unwrap();
        let version = sources.get(&marker).await.unwrap().resource_version();
        self.editor.wait_for(EDITS).await;
        self.stack.cluster().compact().await.unwrap();

        let (params, version) = (WatchParams::default(), version.unwrap());
        let mut events = sources.watch(&params, &version).await.unwrap().boxed();
        let first = events.try_next().await.unwrap();
        assert!(
            matches!(&first, Some(WatchEvent::Error(status)) if status.code == 410),
            "a watch from before the compaction began with {first:?}"
        );
        watchers.iter().for_each(Replica::start);
    }

    /// As a Deployment does: the declaration first, and then one replica after the other.
    async fn roll_revision(&self) {
        self.revision.update(|revision| revision + 1);
        let manifests = recorder::manifests(self.revision.get());
        self.stack.install(&manifests).await;
        for old in self.running(recorder::NAME) {
            self.add_recorder().await.ready().await;
            self.editor.wait_for(EDITS).await;
            old.stop().await;
        }
    }
}
