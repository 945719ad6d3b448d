//! History's streams at their bounds, and under NATS's limits. It needs no Kubernetes.

use std::time::Duration;

use knockon_bus::{
    Bus,
    history::{self, Bounds, Mirror, Part},
    storage::server_limit,
};
use knockon_local::Identities;
use knockon_proto::v1::HistoryBatch;
use knockon_sandbox::{Nats, NatsCluster, ScratchDir};
use serde_json::json;

use super::{copies::connect, storage::configure};
use crate::support::eventually;

const MIB: u64 = 1 << 20;

async fn resize(bus: &Bus, mib: u64, age: Duration) {
    let bytes = mib * MIB;
    eventually("a resize", async || {
        history::resize(bus, Bounds { bytes, age }).await
    })
    .await;
}

/// Stores batches of 100 kB that are told apart by these times.
async fn append(bus: &Bus, part: Part, times: std::ops::Range<u64>) {
    for ended_at in times {
        let batch = HistoryBatch {
            ended_at,
            packed_runs: vec![0; 100_000].into(),
            tags: Vec::new(),
        };
        history::append(bus, part, &batch).await.unwrap();
    }
}

async fn read(mirror: &mut Mirror, bus: &Bus, part: Part) -> Vec<u64> {
    Box::pin(mirror.refresh(bus, part)).await.unwrap();
    mirror.batches().map(|it| it.ended_at).collect()
}

#[tokio::test]
async fn each_stream_of_a_cluster_keeps_to_its_own_bounds_and_a_reader_follows() {
    let dir = ScratchDir::new().unwrap();
    let identities = Identities::open(dir.path(), "knockon").unwrap();
    let config = identities.nats_config();
    let cluster = NatsCluster::start(dir.path(), &config, async |_, address| address).await;
    let cluster = cluster.unwrap();
    let bus = connect(&identities, &cluster.url(), "knockon").await;
    let (hour, mut main) = (Duration::from_hours(1), Mirror::default());
    resize(&bus, 2, hour).await;
    append(&bus, Part::Main, 0..3).await;
    append(&bus, Part::Routine, 0..30).await;
    assert_eq!(read(&mut main, &bus, Part::Main).await, [2, 1, 0]);
    let routine = read(&mut Mirror::default(), &bus, Part::Routine).await;
    assert_eq!(routine, [29, 28, 27, 26, 25]);

    append(&bus, Part::Main, 3..10).await;
    assert_eq!(read(&mut main, &bus, Part::Main).await.len(), 10);
    resize(&bus, 1, hour).await;
    assert_eq!(
        read(&mut main, &bus, Part::Main).await,
        [9, 8, 7, 6, 5, 4, 3]
    );

    // A new stream reuses the sequence numbers.
    resize(&bus, 0, hour).await;
    append(&bus, Part::Main, 99..100).await;
    resize(&bus, 2, hour).await;
    append(&bus, Part::Main, 100..112).await;
    assert_eq!(read(&mut main, &bus, Part::Main).await.len(), 12);

    resize(&bus, 2, Duration::from_secs(1)).await;
    // Each server expires its own copy. A reader forgets by the leader's, and may read another's.
    eventually("the batches to expire", async || {
        read(&mut main, &bus, Part::Main).await.is_empty() && main.exists()
    })
    .await;
    let fresh = read(&mut Mirror::default(), &bus, Part::Main).await;
    assert!(fresh.is_empty());
}

#[tokio::test]
async fn history_takes_nothing_from_state_even_when_a_limit_is_lowered() {
    let dir = ScratchDir::new().unwrap();
    let identities = Identities::open(dir.path(), "knockon").unwrap();
    configure(&identities, |it| {
        it["jetstream"] = json!({"max_file_store": 64 * MIB});
    });
    let nats = Nats::start(dir.path(), &identities.nats_config())
        .await
        .unwrap();
    let bus = connect(&identities, &nats.url(), "knockon").await;
    let limit_account = async |limits: serde_json::Value| {
        configure(&identities, |it| {
            it["accounts"]["STATE"]["jetstream"] = limits;
        });
        nats.reload();
        let other = connect(&identities, &nats.url(), "other").await;
        let more = Bounds {
            bytes: MIB,
            age: Duration::ZERO,
        };
        eventually("the new limit", async || {
            let is_refused = history::resize(&other, more).await.is_err();
            history::resize(&other, Bounds::NONE).await.unwrap();
            is_refused
        })
        .await;
    };
    let exists = async |part| {
        let mut mirror = Mirror::default();
        read(&mut mirror, &bus, part).await;
        mirror.exists()
    };
    let hour = Duration::from_hours(1);
    resize(&bus, 32, hour).await;
    let limit = server_limit(&bus).await.unwrap().unwrap();
    assert!((63 * MIB..=64 * MIB).contains(&limit), "{limit}");

    limit_account(json!({"max_file": 20 * MIB})).await;
    resize(&bus, 1, hour).await;
    resize(&bus, 1, hour).await;
    let limit = server_limit(&bus).await.unwrap().unwrap();
    assert!((19 * MIB..=20 * MIB).contains(&limit), "{limit}");

    limit_account(json!({"max_streams": 2})).await;
    eventually("STATE", async || bus.ensure_state().await).await;
    assert!(
        history::resize(
            &bus,
            Bounds {
                bytes: MIB,
                age: hour
            }
        )
        .await
        .is_err()
    );
    assert!(!exists(Part::Main).await && !exists(Part::Routine).await);
}
