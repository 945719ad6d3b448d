//! A watcher that is far from NATS.

use std::time::Duration;

use futures::{FutureExt, StreamExt};
use serde_json::json;

use super::metric;
use crate::{
    faults::link::Link,
    pipeline::targets::Example,
    support::{Stack, eventually},
};

const CONFIGS: usize = 30;
const UNREAD_FOR: Duration = Duration::from_secs(2);
const LAG: &str = "knockon_indexer_delta_lag_seconds_sum";

#[tokio::test]
async fn changes_are_published_together_and_their_lag_includes_the_time_unread() {
    let stack = Stack::bare().await;
    let link = Link::start(&stack.nats().url(), Duration::ZERO).await;
    super::start(&stack, &["--nats-url", &link.url()], &[]).await;
    let example = Example::given(&stack, &["a", "b"], &[]).await;
    let (watcher, indexer) = (stack.replica("watcher-0"), stack.replica("indexer-0"));
    let nats = stack.nats_client("indexer").await;
    let subject = "knockon.type.*.*.*.configs.object.>";
    let mut publishes = nats.subscribe(subject).await.unwrap();
    let (lag_before, audit) = (metric(&indexer, LAG).await, stack.audit());

    watcher.pause();
    let configs = example.configs.api().await;
    for n in 0..CONFIGS {
        // One object keeps changing among the others.
        for name in [format!("c{n}"), "hot".into()] {
            let targets = Vec::from_iter((name == "hot").then_some("a"));
            let spec = json!({"targetNames": targets, "value": n.to_string()});
            let config = json!({"metadata": {"name": name}, "spec": spec});
            let config = kube::api::Patch::Apply(example.configs.typed(config));
            let as_test = kube::api::PatchParams::apply("e2e");
            configs.patch(&name, &as_test, &config).await.unwrap();
        }
    }
    tokio::time::sleep(UNREAD_FOR).await;
    link.step();
    watcher.resume();
    // What arrives between two steps was sent without an answer to any of it.
    let mut in_flight = Vec::new();
    eventually("every Config to be published", async || {
        let arrived = std::iter::from_fn(|| publishes.next().now_or_never()).count();
        in_flight.push(arrived);
        link.step();
        in_flight.iter().sum::<usize>() > CONFIGS
    })
    .await;
    link.flow();
    assert!(in_flight.iter().any(|it| *it >= 5), "{in_flight:?}");

    example.expect("a", &(CONFIGS - 1).to_string()).await;
    assert!(example.ran().await.iter().all(|it| it == "a"));
    let lag = metric(&indexer, LAG).await - lag_before;
    assert!(lag >= 10.0 * UNREAD_FOR.as_secs_f64(), "{lag} s in all");

    // What was published agrees with what was said about it, so a successor needs no list.
    watcher.restart().await;
    example.point("s", &["b"]).await;
    example.expect("b", "s").await;
    assert!(audit.requests("watcher").iter().all(|it| it.verb != "list"));
    assert!(metric(&indexer, "knockon_indexer_replays_total").await < 2.0);
}
