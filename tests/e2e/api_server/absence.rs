//! A 404 alone empties no type.

use axum::{
    http::StatusCode,
    response::{Html, IntoResponse},
};
use knockon_sdk::Input;
use serde_json::json;

use super::{
    gadgets::{Gadgets, input_becomes, shared_stack},
    gateway::{Gateway, asks},
};
use crate::{pipeline::targets::Example, support::account_of};

#[tokio::test]
async fn a_retired_version_fails_and_keeps_its_objects() {
    let stack = shared_stack().await;
    let gadgets = Gadgets::install(&stack).await;
    let script = gadgets.read_by(&stack, Input::of(gadgets.kind())).await;
    let serve =
        |served: bool| gadgets.redefine(move |it| it["versions"][0]["served"] = json!(served));

    serve(false).await;
    input_becomes(&stack, script.name(), "gadgets", "Failing", "only in v2").await;
    script.widget("b", json!({})).await;
    serve(true).await;
    script.expect(&[r#"b {"size":1}"#]).await;
}

#[tokio::test]
async fn a_warning_of_the_api_server_is_logged_once() {
    let stack = shared_stack().await;
    let gadgets = Gadgets::install(&stack).await;
    gadgets.read_by(&stack, Input::of(gadgets.kind())).await;

    // The list and the watch have both had it.
    let warning = format!("{}/v1 Gadget is deprecated", gadgets.group);
    let mut logs = stack.replica("watcher-0").logs();
    logs.retain(|line| line.to_string().contains(&warning));
    assert_eq!(logs.len(), 1, "{logs:?}");
    assert_eq!(logs[0]["level"], "WARN");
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

#[tokio::test]
async fn the_404_of_a_gateway_empties_nothing() {
    let (stack, gateway) = Gateway::with_example(&[]).await;
    let example = Example::given(&stack, &["a"], &[("s", &["a"])]).await;

    for (lost, cause) in [
        ("/configs", "although discovery lists"),
        ("/apis?", "discovery does not answer"),
    ] {
        gateway.intercept(move |request| {
            let page = (StatusCode::NOT_FOUND, Html("<h1>No route</h1>"));
            (asks(request, &["/configs"]) || asks(request, &[lost])).then(|| page.into_response())
        });
        gateway.cut();
        input_becomes(&stack, "example", "configs", "Failing", cause).await;
    }
    gateway.heal();
    assert_eq!(example.ran().await, [""; 0]);
}
