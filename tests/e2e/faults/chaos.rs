//! Real processes under continuous edits and faults. These tests are the short set; `just chaos`
//! runs [`long`].

mod alerts;
mod editor;
mod fault;
mod hardships;
mod isolation;
mod journal;
mod long;
mod nats;
mod proxy;
mod recorder;
mod rig;
mod scaling;
mod stalls;
mod streams;
mod targets;
mod tenants;

use self::{
    fault::{
        Fault,
        Role::{Indexer, Reconciler, Watcher},
    },
    rig::{Rig, Setup},
};

const OF_SERVICES: [Fault; 7] = [
    Fault::Killed(Watcher),
    Fault::Killed(Indexer),
    Fault::Killed(Reconciler),
    Fault::Paused(Watcher),
    Fault::Paused(Indexer),
    Fault::Paused(Reconciler),
    Fault::RevisionRolled,
];
const OF_ONE_NATS_SERVER: [Fault; 3] = [
    Fault::NatsRestarted,
    Fault::NatsWiped,
    Fault::StateMessagesDeleted,
];
const OF_THREE_NATS_SERVERS: [Fault; 4] = [
    // First, so that clients must later move to servers that have once refused them.
    Fault::EveryNatsServerKilled,
    Fault::NatsLeaderKilled,
    Fault::NatsLeaderCutOff,
    Fault::NatsResized,
];
const OF_KUBERNETES: [Fault; 4] = [
    Fault::WatchSilent,
    Fault::WatchExpired,
    Fault::ApiServerRestarted,
    Fault::EtcdRestored,
];

/// They need [`Setup::detours`].
const HARDSHIPS: [Fault; 10] = [
    Fault::NeighbourRedeclared,
    Fault::AccessReviewsFail,
    Fault::PagesThrottled,
    Fault::TokenReviewsSlow,
    Fault::OnlyWatcherPaused,
    Fault::TypeFlooded,
    Fault::WritesRefused,
    Fault::StorageLimitReached,
    Fault::ConversionWebhookDown,
    Fault::NatsDiskFull,
];

async fn survive(setup: Setup, faults: &[Fault]) {
    let rig = Rig::start(setup).await;
    for fault in faults {
        rig.suffer(*fault).await;
    }
    rig.judge_at_rest().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn each_service_is_killed_and_paused_and_the_revision_rolls() {
    survive(Setup::default(), &OF_SERVICES).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn nats_and_kubernetes_are_restarted_and_lose_data() {
    let faults = [&OF_ONE_NATS_SERVER[..], &OF_KUBERNETES].concat();
    survive(Setup::default(), &faults).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn three_nats_servers_are_killed_and_then_their_leader_is_killed_and_cut_off() {
    let setup = Setup {
        three_nats_servers: true,
        ..Setup::default()
    };
    survive(setup, &OF_THREE_NATS_SERVERS[..3]).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stall_is_explained_and_a_neighbours_trouble_causes_none() {
    let setup = Setup {
        detours: true,
        ..Setup::default()
    };
    let faults = [Fault::NeighbourRedeclared, Fault::OnlyWatcherPaused];
    survive(setup, &faults).await;
}
