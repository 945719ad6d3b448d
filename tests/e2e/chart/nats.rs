//! The chart's NATS servers under faults. No other pod is ever restarted.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{
    helm::{Helm, NAMESPACE},
    node::{Node, Probe},
    operators,
};
use crate::support::{SmallDisk, consistently, eventually, eventually_eq};

const SINGLE: &str = "knockon-nats-0";
const CLUSTER: [&str; 3] = [
    "knockon-nats-cluster-0",
    "knockon-nats-cluster-1",
    "knockon-nats-cluster-2",
];
const MONITOR: i32 = 8222;

fn values(servers: usize) -> Value {
    json!({
        "operators": {"example": {"enabled": true}},
        "indexer": {"replicas": 1},
        "explainAPI": {"enabled": false},
        "nats": {"replicas": servers},
    })
}

async fn install() -> (Node, Helm) {
    let mut node = Node::start(&[NAMESPACE]).await;
    let helm = Helm::new(node.stack.kubeconfig());
    let install = ["install", "--create-namespace"];
    helm.with_values(&install, &values(1)).await.unwrap();
    node.sync().await;
    operators::example(&node.stack, "installed").await;
    (node, helm)
}

async fn report(node: &Node, server: &str, path: &str) -> Value {
    let port = node.port_of(server, MONITOR);
    let page = eventually(path, async || port.http_get(path).await).await;
    serde_json::from_str(&page).unwrap()
}

async fn clients_of(node: &Node, server: &str) -> Value {
    report(node, server, "/connz").await["num_connections"].take()
}

/// Waits until a server holds STATE and the example operator's WORK, each as one of `copies`.
async fn wait_for_copies(node: &Node, server: &str, copies: u64) {
    eventually_eq("the streams' copies", [copies; 2], async || {
        let page = report(node, server, "/jsz?streams=true&config=true").await;
        let accounts = page["account_details"].as_array().into_iter().flatten();
        accounts
            .filter_map(|account| account["stream_detail"].as_array())
            .flatten()
            .filter_map(|stream| stream["config"]["num_replicas"].as_u64())
            .collect::<Vec<_>>()
    })
    .await;
}

async fn wait_for_failure(node: &Node, server: &str, probe: Probe, cause: &str) {
    eventually(
        &format!("the {probe:?} probe to say {cause}"),
        async || match node.probe(server, probe).await {
            Err(report) if report.contains(cause) => Ok(()),
            other => Err(format!("{other:?}")),
        },
    )
    .await;
}

/// Like the kubelet, it gives up at the fourth failure in a row. `/healthz` allows the server one
/// millisecond to show that it is listening, so a busy machine fails it now and then.
async fn ensure_live(node: &Node, server: &str) -> Result<(), String> {
    let mut verdict = Ok(());
    for _ in 0..4 {
        verdict = node.probe(server, Probe::Liveness).await;
        if verdict.is_ok() {
            break;
        }
    }
    verdict
}

/// Plays the kubelet, once the server's next write has failed.
async fn restart_for_liveness(node: &Node) {
    wait_for_failure(node, SINGLE, Probe::Liveness, "no space left on device").await;
    node.process(SINGLE).stop().await;
    node.process(SINGLE).start_again().unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_full_disk_heals_once_it_is_freed_or_at_once_if_the_streams_filled_it() {
    let (node, _helm) = install().await;
    let (server, store) = (node.process(SINGLE), node.path_in(SINGLE, "var/lib/nats"));
    server.stop().await;
    let disk = SmallDisk::under(&store).await;
    server.start_again().unwrap();
    operators::example(&node.stack, "moved").await;

    disk.fill();
    let kubelet = async {
        restart_for_liveness(&node).await;
        let waits = async || server.log_tail(1).contains("is full; waiting");
        eventually("the server to wait for room", waits).await;
        assert!(node.probe(SINGLE, Probe::Readiness).await.is_err());
        disk.free();
    };
    // Too long for what is left of the file's last page.
    let [first, second] = ["a", "b"].map(|letter| letter.repeat(8192));
    tokio::join!(operators::example(&node.stack, &first), kubelet);
    let first_runs = || node.causes().iter().filter(|it| *it == "new").count();
    assert_eq!(first_runs(), 1, "the streams were kept");
    let limit = &report(&node, SINGLE, "/jsz").await["config"]["max_storage"];
    assert_eq!(*limit, 48 << 20);

    SmallDisk::fill_with(&store.join("jetstream/STATE/ballast"));
    tokio::join!(
        operators::example(&node.stack, &second),
        restart_for_liveness(&node)
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn copies_follow_the_servers_and_clients_leave_one_that_is_cut_off() {
    let (mut node, helm) = install().await;
    let clients = clients_of(&node, SINGLE).await;
    assert_eq!(clients, 4, "the watcher, the operator, the indexer twice");
    let [crowded, other, _] = CLUSTER;

    node.network.send_clients_to(Some(crowded));
    helm.with_values(&["upgrade"], &values(3)).await.unwrap();
    assert_eq!(node.sync().await, CLUSTER);
    operators::example(&node.stack, "three servers").await;
    wait_for_copies(&node, other, 3).await;

    assert_eq!(clients_of(&node, crowded).await, clients);
    node.network.send_clients_to(None);
    node.network.cut_routes_of(Some(crowded));
    let cut_at = Instant::now();
    let moved = async {
        eventually_eq("its clients", 0, async || clients_of(&node, crowded).await).await;
        eprintln!("its clients had left after {:.1?}", cut_at.elapsed());
    };
    let unready = async {
        wait_for_failure(&node, crowded, Probe::Readiness, "meta leader").await;
        eprintln!("its probe failed after {:.1?}", cut_at.elapsed());
    };
    let reconciled = async {
        operators::example(&node.stack, "cut off").await;
        eprintln!("an edit was reconciled after {:.1?}", cut_at.elapsed());
    };
    let all_live = consistently("no server is killed", Duration::from_hours(1), async || {
        for server in CLUSTER {
            ensure_live(&node, server).await?;
        }
        Ok::<_, String>(())
    });
    tokio::select! {
        _ = async { tokio::join!(moved, unready, reconciled) } => {}
        () = all_live => {}
    }

    node.network.cut_routes_of(None);
    helm.with_values(&["upgrade"], &values(1)).await.unwrap();
    assert_eq!(node.sync().await, [SINGLE]);
    operators::example(&node.stack, "one server").await;
    wait_for_copies(&node, SINGLE, 1).await;
}
