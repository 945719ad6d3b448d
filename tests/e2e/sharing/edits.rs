//! Declarations of a shared type that call for a new list.

use axum::http::{StatusCode, Uri};
use serde_json::{Value, json};

use crate::{
    pipeline::targets::Example,
    support::{
        Objects, Stack, account_of,
        gateway::{Fault, Gateway, is_list_of},
    },
};

fn lists_configs(uri: &Uri) -> bool {
    is_list_of("configs", uri)
}

/// Declares an operator that follows references at `path` in Configs, and waits until the indexer
/// has seen that.
async fn declare(declarations: &Objects, name: &str, revision: &str, path: &str) {
    let input = json!({"group": "example.knockon.dev", "version": "v1", "resource": "configs", "references": [{"name": path}]});
    let primary = json!({"group": "example.knockon.dev", "version": "v1", "resource": "targets"});
    let spec = json!({"serviceAccount": account_of("example"), "revision": revision, "primary": primary, "inputs": [input]});
    let declared = declarations.apply(json!({"metadata": {"name": name}, "spec": spec}));
    let generation = declared.await["metadata"]["generation"].take();
    let observed = declarations.wait_for(name, "/status/observedGeneration", generation);
    observed.await;
}

async fn configs_become(declarations: &Objects, name: &str, state: &str) -> Value {
    let stored = declarations.wait_for(name, "/status/inputs/0/state", json!(state));
    let input = stored.await["status"]["inputs"][0].take();
    assert_eq!(input["resource"], "configs");
    input
}

#[tokio::test]
async fn covered_operators_are_served_while_another_waits_for_a_list() {
    let stack = Stack::bare().await;
    let gateway = Gateway::start(&stack).await;
    super::start(&stack, &gateway.flags(), &[]).await;
    let example = Example::given(&stack, &["a", "b", "c", "d"], &[("old", &["d"])]).await;
    let declarations = stack.objects("knockon.dev/v1alpha1", "OperatorInputs");
    let is_served = async |config: &str, target: &str| {
        example.point(config, &[target]).await;
        example.expect(target, config).await;
        assert_eq!(example.ran().await, [target]);
    };
    // The Ready condition has the time at which it last changed.
    let status = async || {
        let mut status = declarations.get("example").await["status"].take();
        [status["conditions"][0].take(), status["inputs"].take()]
    };
    let undisturbed = status().await;

    gateway.inject(lists_configs, Fault::Hold);
    declare(&declarations, "patient", "1", "$.spec.value").await;
    gateway.wait_for_hit().await;
    for path in ["$.spec.one", "$.spec.two", "$.spec.three"] {
        declare(&declarations, "editor", "1", path).await;
    }
    is_served("s", "a").await;

    // The list that began before the edits ends, and each later one fails.
    let failure = Fault::Refuse(StatusCode::INTERNAL_SERVER_ERROR);
    gateway.inject(lists_configs, failure);
    configs_become(&declarations, "patient", "Synced").await;
    let waiting = configs_become(&declarations, "editor", "Failing").await;
    let message = waiting["message"].as_str().unwrap();
    assert!(message.contains("(500)"), "{message}");
    is_served("t", "b").await;
    assert_eq!(status().await, undisturbed);

    // A new revision that wants nothing new needs no list.
    declare(&declarations, "patient", "2", "$.spec.value").await;
    configs_become(&declarations, "patient", "Synced").await;
    declarations.delete("editor").await;
    declare(&declarations, "editor", "1", "$.spec.four").await;
    configs_become(&declarations, "editor", "Failing").await;
    assert_eq!(status().await, undisturbed);

    // Nor does a successor, for those that were covered.
    stack.replica("watcher-0").restart().await;
    is_served("u", "c").await;
    gateway.heal();
    configs_become(&declarations, "editor", "Synced").await;
    assert_eq!(example.ran().await, [""; 0]);
}
