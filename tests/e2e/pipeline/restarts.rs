//! Services and the bus going down and coming back.

use async_nats::jetstream;
use serde_json::json;

use super::targets::{Example, own_stack};
use crate::support::{Stack, eventually};

const SERVICES: [&str; 3] = ["example-0", "indexer-0", "watcher-0"];

async fn start_all(stack: &Stack) {
    for name in SERVICES {
        stack.replica(name).start();
    }
    for name in SERVICES {
        stack.replica(name).ready().await;
    }
}

#[tokio::test]
async fn a_clean_restart_of_any_service_runs_nothing_and_lists_nothing() {
    let stack = own_stack().await;
    let example = Example::given(&stack, &["a", "b"], &[("s", &["a"])]).await;
    let audit = stack.audit();

    for name in SERVICES {
        stack.replica(name).restart().await;
        assert_eq!(example.ran().await, [""; 0], "after {name}");
    }
    stack.nats().restart().await.unwrap();
    assert_eq!(example.ran().await, [""; 0], "after NATS");

    let requests = ["watcher", "indexer", "example"].map(|service| audit.requests(service));
    assert!(
        requests[0].iter().any(|request| request.verb == "watch"),
        "the audit sees the watcher"
    );
    assert_eq!(
        requests
            .iter()
            .flatten()
            .find(|request| request.verb == "list"),
        None
    );
    assert_eq!(audit.writes("indexer"), []);
}

#[tokio::test]
async fn a_reference_moved_while_every_service_is_down_wakes_both_primaries() {
    let stack = own_stack().await;
    let example = Example::given(&stack, &["a", "b", "c"], &[("s", &["a"])]).await;

    for name in SERVICES {
        stack.replica(name).stop().await;
    }
    stack.nats().process().stop().await;
    example.point("s", &["b"]).await;
    stack.nats().process().start_again().unwrap();
    start_all(&stack).await;
    example.expect("a", "default").await;
    example.expect("b", "s").await;
    assert_eq!(example.ran().await, ["a", "b"]);

    let audit = stack.audit();
    for name in SERVICES {
        stack.replica(name).kill().await;
    }
    example.point("s", &["c"]).await;
    start_all(&stack).await;
    example.expect("b", "default").await;
    example.expect("c", "s").await;
    assert_eq!(example.ran().await, ["b", "c"]);
    assert_eq!(
        audit
            .requests("watcher")
            .iter()
            .find(|request| request.verb == "list"),
        None
    );
}

#[tokio::test]
async fn a_wiped_or_damaged_bus_is_rebuilt() {
    let stack = own_stack().await;
    let example = Example::given(&stack, &["a", "b"], &[("s", &["a"])]).await;

    let audit = stack.audit();
    stack.nats().wipe().await.unwrap();
    example.wait_for_run("a").await;
    example.wait_for_run("b").await;
    assert_eq!(example.ran().await, ["a", "b"]);
    assert!(
        audit
            .writes("example")
            .iter()
            .all(|write| write.name == "fence")
    );

    let nats = jetstream::new(async_nats::connect(stack.nats().url()).await.unwrap());
    let state = nats.get_stream("knockon_STATE").await.unwrap();
    let subject = format!("knockon.type.*.*.v1.configs.object.{}.s", stack.namespace());
    assert_eq!(state.purge().filter(&subject).await.unwrap().purged, 1);
    stack.replica("indexer-0").restart().await;
    let is_back = async || state.get_last_raw_message_by_subject(&subject).await;
    eventually("the lost Config to be published again", is_back).await;
    assert_eq!(
        example.ran().await,
        [""; 0],
        "no run saw the Config missing"
    );
}

#[tokio::test]
async fn a_second_watcher_stands_by_and_takes_over_without_a_list() {
    let stack = own_stack().await;
    let example = Example::given(&stack, &["a"], &[]).await;
    let audit = stack.audit();
    stack.start_watcher(&[]).await.ready().await;
    example.ran().await;
    assert_eq!(audit.requests("watcher"), []);

    stack.replica("watcher-0").kill().await;
    example.point("s", &["a"]).await;
    example
        .targets
        .wait_for("a", "/status/value", json!("s"))
        .await;
    assert_eq!(example.ran().await, ["a"]);
    assert!(
        audit
            .requests("watcher")
            .iter()
            .all(|request| request.verb == "watch")
    );
}
