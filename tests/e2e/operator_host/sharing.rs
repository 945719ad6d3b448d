//! Operators on one watch, and when they may start.

use knockon_sandbox::crd::{Scope, StandIn};
use serde_json::json;

use super::{
    host::{self, DECLARATIONS, config_map},
    operator::entry,
};
use crate::support::{Stack, eventually_eq};

#[tokio::test]
async fn scenario_10_sharing_and_readiness() {
    let stack = Stack::start().await;
    let (config_maps, namespace) = (stack.objects("v1", "ConfigMap"), stack.namespace());
    let watches_before = stack.metrics().await.watches("configmaps");
    let [a, b] = ["a", "b"].map(|name| entry("v1/configmaps", namespace, name));
    let widget = entry("late.test/v1/widgets", "", "w");
    let first = host::operator(&stack, "first", &json!({"exactResources": [a]}), &json!({}));
    let second = host::operator(
        &stack,
        "second",
        &json!({"exactResources": [b, widget]}),
        &json!({}),
    );
    for name in ["a", "b"] {
        config_maps.create(config_map(name, &json!({}))).await;
    }

    host::grant(&stack, &[], &stack).await;
    let bindings = stack.objects("rbac.authorization.k8s.io/v1", "ClusterRoleBinding");
    let watchers_right = format!("knockon-{}:inputs", host::service_of(&stack));
    bindings.delete(&watchers_right).await;
    let replica = host::launch(&stack, host::command(&stack, "run", &[])).await;
    for operator in [&first, &second] {
        let declarations = stack.objects(DECLARATIONS.0, DECLARATIONS.1);
        let reason = "/status/conditions/0/reason";
        declarations
            .wait_for(&operator.declaration(), reason, json!("Forbidden"))
            .await;
    }
    tokio::join!(first.stays_idle(), second.stays_idle());
    replica.ready().await;

    host::grant(&stack, &[], &stack).await;
    let (held, call) = (first.next_call().await, second.next_call().await);
    assert_eq!(
        (held.names(&a), call.names(&b)),
        (vec!["a".to_owned()], vec!["b".to_owned()])
    );
    assert_eq!(call.get(&widget), None);
    call.succeed();
    eventually_eq(
        "the watches of ConfigMaps",
        watches_before + 1,
        async || stack.metrics().await.watches("configmaps"),
    )
    .await;

    for change in 1..=50 {
        config_maps
            .patch("a", json!({"data": {"change": change.to_string()}}))
            .await;
    }
    // This change follows the fifty through the one watch, so its run shows that they have arrived.
    config_maps
        .patch("b", json!({"data": {"change": "1"}}))
        .await;
    second.next_call().await.succeed();
    first.stays_idle().await;
    held.succeed();
    let call = first.next_call().await;
    assert_eq!(call.get(&a).unwrap()["data"]["change"], "50");
    call.succeed();
    tokio::join!(first.stays_idle(), second.stays_idle());

    stack
        .install_crds([StandIn::new("late.test", "v1", "Widget", "widgets", Scope::Cluster).crd()])
        .await;
    stack
        .objects("late.test/v1", "Widget")
        .create(json!({"metadata": {"name": "w"}}))
        .await;
    loop {
        let call = second.next_call().await;
        let found = call.get(&widget);
        call.succeed();
        if let Some(widget) = found {
            break assert_eq!(widget["kind"], "Widget");
        }
    }
}
