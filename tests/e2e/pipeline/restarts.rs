//! Services and the bus going down and coming back.

use async_nats::jetstream;
use serde_json::json;

use super::targets::{Example, own_stack};
use crate::support::{Replica, Stack, account_of, eventually, eventually_eq};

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

    let nats = jetstream::new(stack.nats_client("indexer").await);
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
async fn watchers_share_the_types_and_take_over_without_a_list() {
    let stack = own_stack().await;
    let example = Example::given(&stack, &["a"], &[]).await;
    let (first, audit) = (stack.replica("watcher-0"), stack.audit());
    let count = |watcher: &Replica, message: &str| {
        watcher
            .logs()
            .iter()
            .filter(|line| line["message"] == message)
            .count()
    };
    let second = stack.start_watcher(&[]).await;
    eventually("the second watcher to take a share", async || {
        let handed_over = count(&first, "handed over");
        (1..4).contains(&handed_over) && count(&second, "took over") == handed_over
    })
    .await;
    assert_eq!(example.ran().await, [""; 0]);

    for (watcher, config) in [(&first, "t"), (&second, "s")] {
        watcher.kill().await;
        example.point(config, &["a"]).await;
        example.expect("a", config).await;
        assert_eq!(example.ran().await, ["a"]);
        watcher.start();
    }
    assert!(
        audit
            .requests("watcher")
            .iter()
            .all(|request| request.verb != "list")
    );
}

#[tokio::test]
async fn churn_leaves_nothing_behind_on_the_bus() {
    let stack = own_stack().await;
    let example = Example::given(&stack, &[], &[]).await;
    let nats = jetstream::new(stack.nats_client("indexer").await);
    let stored = async || {
        nats.get_stream("knockon_STATE")
            .await
            .unwrap()
            .cached_info()
            .state
            .messages
    };
    let at_rest = stored().await;

    let declarations = stack.objects("knockon.dev/v1alpha1", "OperatorInputs");
    let inputs = json!([{"version": "v1", "resource": "namespaces"}]);
    for service in ["watcher", "passing"] {
        stack
            .allow_reading(service, service, "", "namespaces")
            .await;
    }
    let spec = json!({"serviceAccount": account_of("passing"), "inputs": inputs});
    declarations
        .create(json!({"metadata": {"name": "passing"}, "spec": spec}))
        .await;
    declarations
        .wait_for_condition("passing", "Ready", "True")
        .await;
    declarations.delete("passing").await;
    for name in (0..20).map(|n| format!("passing-{n}")) {
        example
            .targets
            .create(json!({"metadata": {"name": name}}))
            .await;
        example.point(&name, &[&name]).await;
        example.expect(&name, &name).await;
        example.targets.delete(&name).await;
        example.configs.delete(&name).await;
    }
    assert!(stored().await > at_rest);
    eventually_eq("the messages in STATE", at_rest, stored).await;
    assert_eq!(
        example
            .ran()
            .await
            .iter()
            .find(|name| !name.starts_with("passing")),
        None
    );
}
