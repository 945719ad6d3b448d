//! Looking objects up by the value of a field.

use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use knockon_sdk::Input;
use serde_json::json;

use super::{scripted::Script, targets::shared_stack};

const NODE: &str = "$.spec.nodeName";

#[tokio::test]
async fn only_pods_with_the_value_wake_the_reader() {
    let stack = shared_stack().await;
    let script = Script::new(&stack).await;
    stack
        .objects("v1", "ServiceAccount")
        .apply(json!({"metadata": {"name": "default"}}))
        .await;
    let pods = Input::<Pod>::all()
        .namespaces([stack.namespace()])
        .indexed_by(NODE);
    script
        .start_as(script.declaration().reads(pods), &[], async |_, run| {
            let reader = if run.name() == "polled" {
                run.polled(Duration::from_hours(1))
            } else {
                run
            };
            let pods = reader.list_by::<Pod>(NODE, "here").await?;
            Ok(pods
                .into_iter()
                .filter_map(|it| it.metadata.name)
                .collect::<Vec<_>>()
                .join(","))
        })
        .await;
    let schedule = async |name: &str, node: &str| {
        let spec = json!({"nodeName": node, "containers": [{"name": "a", "image": "a"}]});
        stack
            .objects("v1", "Pod")
            .create(json!({"metadata": {"name": name}, "spec": spec}))
            .await;
    };
    script.widget("a", json!({})).await;
    script.expect(&["a "]).await;

    for number in 0..20 {
        schedule(&format!("other-{number}"), "elsewhere").await;
    }
    // It follows the others in one watch, so a run for any of them would come no later.
    schedule("own", "here").await;
    script.expect(&["a own"]).await;

    script.widget("polled", json!({})).await;
    script.expect(&["polled own"]).await;
}
