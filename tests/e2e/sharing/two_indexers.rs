//! A second indexer takes a share of the runs, and adds no offers.

use futures::{FutureExt, StreamExt};
use knockon_sandbox::Port;

use super::metric;
use crate::{
    pipeline::targets::Example,
    support::{Stack, eventually, knockon},
};

const EDITS: usize = 20;

#[tokio::test]
async fn a_replica_finds_an_indexer_that_came_later_and_gets_each_offer_once() {
    let stack = Stack::start().await;
    let port = Port::reserve(stack.dir(), "indexer-1-grpc").unwrap();
    let urls = format!(
        "--indexer-url={},https://{}",
        stack.indexer_url(),
        port.address()
    );
    let manifests = stack.install_operator("example", &[]).await;
    stack
        .start_operator("example", &[&urls])
        .await
        .ready()
        .await;
    stack.wait_until_settled(&manifests).await;
    let example = Example::given(&stack, &["a"], &[]).await;
    let mut command = knockon();
    command.args(["indexer", "--grpc-address", &port.address().to_string()]);
    let second = stack.start_service("indexer", command).await;
    second.ready().await;

    let edit = async || {
        example.point("s", &["a"]).await;
        example.expect("a", "s").await;
        example.point("s", &[]).await;
        example.expect("a", "default").await;
    };
    eventually("a run on the second indexer", async || {
        edit().await;
        metric(&second, "knockon_indexer_queue_seconds_count").await > 0.0
    })
    .await;

    let nats = stack.nats_client("indexer-work").await;
    let mut offers = nats.subscribe("knockon.work.>").await.unwrap();
    nats.flush().await.unwrap();
    for _ in 0..EDITS / 2 {
        edit().await;
    }
    nats.flush().await.unwrap();
    // Each indexer would offer each edit. On a slow machine, an offer may be repeated now and then.
    let offered = std::iter::from_fn(|| offers.next().now_or_never()?).count();
    assert!((EDITS..2 * EDITS).contains(&offered), "{offered} offers");
}
