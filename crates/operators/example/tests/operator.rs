//! The example operator on the SDK's test kit.

#![cfg(test)]

use k8s_openapi::api::core::v1::Secret;
use knockon_sdk::Kind;
use knockon_sdk::testing::{Fault, TestCluster, TestObjects};
use serde_json::{Value, json};

fn objects(cluster: &TestCluster, kind: &str, plural: &str) -> TestObjects<Value> {
    let kind: Kind = Kind::namespaced("example.knockon.dev/v1", kind, plural);
    cluster.objects(&kind).json()
}

/// A cluster at rest with the Targets `a` and `b`, of which `a` names the Secret `login`.
async fn two_targets() -> (TestCluster, TestObjects<Value>, TestObjects<Value>) {
    let cluster = TestCluster::new(knockon_example::operator());
    let targets = objects(&cluster, "Target", "targets");
    targets.apply_json("a", json!({"spec": {"secretName": "login"}}));
    targets.apply_json("b", json!({"spec": {}}));
    cluster.settle().await;
    let configs = objects(&cluster, "Config", "configs");
    (cluster, targets, configs)
}

fn config(target: &str, value: &str) -> Value {
    json!({"spec": {"targetNames": [target], "value": value}})
}

#[tokio::test]
async fn a_config_wakes_the_targets_that_it_names_or_named() {
    let (cluster, targets, configs) = two_targets().await;
    configs.apply_json("config", config("a", "one"));
    assert_eq!(cluster.settle().await.woken(), ["a"]);
    targets.assert_field("a", "/status/value", "one");

    configs.apply_json("config", config("b", "one"));
    assert_eq!(cluster.settle().await.woken(), ["a", "b"]);
    targets.assert_field("a", "/status/value", "default");
    targets.assert_field("b", "/status/value", "one");
}

#[tokio::test]
async fn the_first_config_by_name_wins() {
    let (cluster, targets, configs) = two_targets().await;
    configs.apply_json("second", config("a", "two"));
    configs.apply_json("first", config("a", "one"));
    cluster.settle().await;
    targets.assert_field("a", "/status/value", "one");

    configs.delete("first");
    cluster.settle().await;
    targets.assert_field("a", "/status/value", "two");
}

#[tokio::test]
async fn only_the_named_secret_wakes_its_target() {
    let (cluster, targets, _) = two_targets().await;
    let (secrets, data) = (
        cluster.of::<Secret>(),
        json!({"stringData": {"user": "me"}}),
    );
    secrets.apply_json("unrelated", &data);
    assert!(cluster.due().is_empty());

    secrets.apply_json("login", &data);
    assert_eq!(cluster.settle().await.woken(), ["a"]);
    targets.assert_field("a", "/status/secretKeys", ["user"]);
}

#[tokio::test]
async fn a_failed_write_is_tried_again() {
    let (cluster, targets, configs) = two_targets().await;
    cluster.inject(Fault::failed_write());
    configs.apply_json("config", config("a", "one"));
    assert_eq!(cluster.settle().await.errors().len(), 1);
    targets.assert_field("a", "/status/value", "one");
}
