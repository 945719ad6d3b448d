//! CRD edits, which change content under one resource version.

use knockon_sandbox::Port;
use knockon_sdk::{Input, Operator, Run};
use kube::core::DynamicObject;
use serde_json::{Value, json};

use super::gadgets::{Gadgets, input_becomes, lists, shared_stack};
use crate::{
    pipeline::scripted::{Script, launch},
    support::{Stack, eventually},
};

const COLOURED: &str = r#"a {"colour":"blue","size":1}"#;

/// Replaces the properties of the spec, in both versions.
fn properties(properties: Value) -> impl FnOnce(&mut Value) {
    move |crd| {
        for version in crd["versions"].as_array_mut().unwrap() {
            let schema = &mut version["schema"]["openAPIV3Schema"];
            schema["properties"]["spec"]["properties"] = properties.clone();
        }
    }
}

fn with_a_default() -> impl FnOnce(&mut Value) {
    let colour = json!({"type": "string", "default": "blue"});
    properties(json!({"size": {"type": "integer"}, "colour": colour}))
}

#[tokio::test]
async fn crd_edits_wake_readers_once_and_a_broken_conversion_fails_the_type() {
    let stack = Stack::start().await;
    let gadgets = Gadgets::install(&stack).await;
    let input = Input::of(gadgets.kind()).wake_on_generation();
    let script = gadgets.read_by(&stack, input).await;

    gadgets.redefine(with_a_default()).await;
    script.expect(&[COLOURED]).await;

    // Neither a change of status, nor a restart, nor a list that finds the same is news.
    let status = json!({"phase": "Up"});
    gadgets.objects.patch_status("g", status).await;
    stack.replica("watcher-0").restart().await;
    script.expect(&[]).await;
    let before = lists(&stack);
    let describe = |crd: &mut Value| {
        crd["versions"][0]["schema"]["openAPIV3Schema"]["description"] = json!("A gadget");
    };
    gadgets.redefine(describe).await;
    eventually("a list", async || lists(&stack) > before).await;
    script.expect(&[]).await;

    gadgets.redefine(properties(json!({}))).await;
    script.expect(&["a {}"]).await;

    a_conversion_webhook_that_is_down_fails_the_type(&stack, &gadgets, &script).await;
}

async fn a_conversion_webhook_that_is_down_fails_the_type(
    stack: &Stack,
    gadgets: &Gadgets,
    script: &Script<'_>,
) {
    let closed = Port::reserve(stack.dir(), "no-webhook").unwrap();

    let webhook = json!({
        "clientConfig": {"url": format!("https://{}", closed.address())},
        "conversionReviewVersions": ["v1"],
    });
    let convert = |to: Value| gadgets.redefine(move |crd| crd["conversion"] = to);
    convert(json!({"strategy": "Webhook", "webhook": webhook})).await;
    let cause = "conversion webhook";
    input_becomes(stack, script.name(), "gadgets", "Failing", cause).await;

    convert(json!({"strategy": "None", "webhook": null})).await;
    input_becomes(stack, script.name(), "gadgets", "Synced", "").await;
    script.expect(&[]).await;
}

/// A write just after the CRD's edit takes the watch past the version at which the API server's new
/// cache starts, so that resuming is not refused.
#[tokio::test]
async fn a_new_default_is_noticed_in_a_busy_type() {
    let stack = shared_stack().await;
    let gadgets = Gadgets::install(&stack).await;
    let script = gadgets.read_by(&stack, Input::of(gadgets.kind())).await;

    let old_version = stack.objects(&format!("{}/v1", gadgets.group), "Gadget");
    let churn = async {
        for size in 0_u64.. {
            let busy = json!({"metadata": {"name": "busy"}, "spec": {"size": size}});
            old_version.apply(busy).await;
        }
    };
    let edit = async {
        gadgets.redefine(with_a_default()).await;
        script.notes.wait_for(COLOURED).await;
    };
    tokio::select! {
        () = churn => {}
        () = edit => {}
    }
}

#[tokio::test]
async fn a_status_write_after_a_new_default_does_not_wake_its_author() {
    let stack = shared_stack().await;
    let (gadgets, script) = (Gadgets::install(&stack).await, Script::new(&stack).await);
    let primary = Input::of(gadgets.kind()).wake_on_generation();
    let (notes, kind) = (script.notes.clone(), gadgets.kind());
    let operator = Operator::named(script.name(), "1", primary).reconcile(
        move |gadget: DynamicObject, run: Run| {
            let (notes, objects) = (notes.clone(), run.objects(&kind));
            async move {
                notes.add(format!("{} {}", run.name(), gadget.data["spec"]));
                objects.set_status(&gadget, &gadget.data["spec"]).await?;
                Ok(())
            }
        },
    );
    launch(&stack, script.name(), operator, &[]).await;
    gadgets
        .objects
        .wait_for("g", "/status/size", json!(1))
        .await;

    gadgets.redefine(with_a_default()).await;
    gadgets
        .objects
        .wait_for("g", "/status/colour", json!("blue"))
        .await;
    for fence in ["first", "second"] {
        let gadget = json!({"metadata": {"name": fence}, "spec": {"size": 2}});
        gadgets.objects.create(gadget).await;
        gadgets
            .objects
            .wait_for(fence, "/status/size", json!(2))
            .await;
    }
    assert_eq!(script.notes.count(r#"g {"colour":"blue","size":1}"#), 1);
}
