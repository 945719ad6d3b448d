//! A 404 alone empties no type.

use knockon_sdk::Input;
use serde_json::json;

use super::gadgets::{Gadgets, input_becomes, shared_stack};
use crate::support::account_of;

#[tokio::test]
async fn a_retired_version_is_warned_of_once_and_then_fails_and_keeps_its_objects() {
    let stack = shared_stack().await;
    let gadgets = Gadgets::install(&stack).await;
    let script = gadgets.read_by(&stack, Input::of(gadgets.kind())).await;

    // The list and the watch have both had the warning.
    let warning = format!("{}/v1 Gadget is deprecated", gadgets.group);
    let mut logs = stack.replica("watcher-0").logs();
    logs.retain(|line| line.to_string().contains(&warning));
    assert_eq!(logs.len(), 1, "{logs:?}");
    assert_eq!(logs[0]["level"], "WARN");

    let serve =
        |served: bool| gadgets.redefine(move |it| it["versions"][0]["served"] = json!(served));

    serve(false).await;
    input_becomes(&stack, script.name(), "gadgets", "Failing", "only in v2").await;
    script.widget("b", json!({})).await;
    serve(true).await;
    script.expect(&[r#"b {"size":1}"#]).await;
}

#[tokio::test]
async fn a_singular_in_place_of_the_plural_names_the_plural() {
    let stack = shared_stack().await;
    for service in ["watcher", "singular"] {
        let role = format!("{service}-lists-a-singular");
        stack.allow_reading(service, &role, "", "configmap").await;
    }
    let input = json!({"version": "v1", "resource": "configmap"});
    let spec = json!({"serviceAccount": account_of("singular"), "inputs": [input]});
    let declarations = stack.objects("knockon.dev/v1alpha1", "OperatorInputs");
    let declaration = json!({"metadata": {"name": "singular"}, "spec": spec});
    declarations.apply(declaration).await;
    let advice = r#"use "configmaps""#;
    input_becomes(&stack, "singular", "configmap", "Failing", advice).await;
    declarations.delete("singular").await;
}
