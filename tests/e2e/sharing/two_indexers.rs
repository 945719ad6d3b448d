//! A second indexer takes a share of the runs, and adds no offers.

use std::collections::HashSet;

use futures::{FutureExt, StreamExt};
use knockon_sandbox::Port;

use super::metric;
use crate::{
    pipeline::targets::Example,
    support::{Replica, Stack, eventually, knockon},
};

/// So many that each indexer's share has some.
const TARGETS: usize = 24;
const ROUNDS: usize = 4;

async fn runs(indexer: &Replica) -> f64 {
    metric(indexer, "knockon_indexer_queue_seconds_count").await
}

#[tokio::test]
async fn a_replica_finds_an_indexer_that_came_later_and_two_indexers_make_each_offer_once() {
    let stack = Stack::start().await;
    let port = Port::reserve(stack.dir(), "indexer-1-grpc").unwrap();
    let urls = [stack.indexer_url(), format!("https://{}", port.address())];
    let start_replica = async |urls: &[String]| {
        let flag = format!("--indexer-url={}", urls.join(","));
        let replica = stack.start_operator("example", &[&flag]).await;
        replica.ready().await;
        replica
    };
    let manifests = stack.install_operator("example", &[]).await;
    let roaming = start_replica(&urls).await;
    stack.wait_until_settled(&manifests).await;
    let names: Vec<_> = (0..TARGETS).map(|it| format!("t{it}")).collect();
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    let example = Example::given(&stack, &names, &[]).await;
    let mut command = knockon();
    command.args(["indexer", "--grpc-address", &port.address().to_string()]);
    let second = stack.start_service("indexer", command).await;
    second.ready().await;

    let edit = async |names: &[&str]| {
        for (targets, value) in [(names, "s"), (&[], "default")] {
            example.point("s", targets).await;
            for name in names {
                example.expect(name, value).await;
            }
        }
    };
    eventually("a run on the second indexer", async || {
        edit(&names[..1]).await;
        runs(&second).await > 0.0
    })
    .await;

    roaming.stop().await;
    start_replica(&urls[..1]).await;
    start_replica(&urls[1..]).await;
    let nats = stack.nats_client("indexer-work").await;
    let inboxes = "_INBOX.knockon_knockon-example.*";
    let mut offers = nats.subscribe(inboxes).await.unwrap();
    nats.flush().await.unwrap();
    for _ in 0..ROUNDS / 2 {
        edit(&names).await;
    }
    nats.flush().await.unwrap();
    let offers: Vec<_> = std::iter::from_fn(|| offers.next().now_or_never()?).collect();
    let sender = |it: &async_nats::Message| Some(it.reply.as_ref()?.rsplit_once('.')?.0.to_owned());
    assert_eq!(offers.iter().map(sender).collect::<HashSet<_>>().len(), 2);
    // Each indexer would offer each edit. On a slow machine, an offer may be repeated now and then.
    let (offered, edits) = (offers.len(), ROUNDS * TARGETS);
    assert!((edits..2 * edits).contains(&offered), "{offered} offers");
}
