//! Each kind of trouble, as `status`, `why`, the declaration's status and the metrics tell it.

use k8s_openapi::api::core::v1::ConfigMap;
use knockon_sdk::{Cleanup, Input, Operator, Selector};
use serde_json::json;

use super::{User, put_secret, stack};
use crate::{
    pipeline::scripted::{Script, read_value, widget_kind},
    support::{Stack, eventually},
};

/// Waits until all four name this trouble, and returns the message of the Healthy condition.
async fn all_tell(stack: &Stack, primary: &str, reason: &str) -> String {
    let (admin, name) = (User::admin(stack), stack.namespace());
    let declarations = stack.objects("knockon.dev/v1alpha1", "OperatorInputs");
    declarations
        .wait_for(name, "/status/conditions/1/reason", json!(reason))
        .await;
    admin
        .until(&format!("status {name}"), &[&format!(" {reason} ")])
        .await;
    admin
        .until(&format!("why {primary}"), &[&format!("Trouble: {reason}")])
        .await;
    let series = format!("knockon_indexer_trouble{{operator=\"{name}\",reason=\"{reason}\"}} 1");
    eventually(&series, async || {
        let page = stack.replica("indexer-0").probe("/metrics").await;
        page.is_ok_and(|page| page.contains(&series))
    })
    .await;
    let healthy = declarations.get(name).await["status"]["conditions"][1].take();
    assert_eq!([&healthy["type"], &healthy["status"]], ["Healthy", "False"]);
    healthy["message"].as_str().unwrap().to_owned()
}

#[tokio::test]
async fn a_primary_that_never_rests() {
    let stack = stack().await;
    let script = Script::new(&stack).await;
    script
        .start(async |_, run| {
            run.again();
            Ok(String::new())
        })
        .await;
    script.widget("w", json!({})).await;
    all_tell(&stack, "widget/w", "Restless").await;
}

#[tokio::test]
async fn due_primaries_and_no_replica() {
    let stack = stack().await;
    let name = stack.namespace();
    let spec = json!({
        "serviceAccount": {"namespace": "knockon", "name": "knockon-example"},
        "primary": {"version": "v1", "resource": "secrets", "namespaces": [name]},
    });
    put_secret(&stack, "s", "key").await;
    stack
        .objects("knockon.dev/v1alpha1", "OperatorInputs")
        .apply(json!({"metadata": {"name": name}, "spec": spec}))
        .await;
    all_tell(&stack, "secret/s", "NoReplica").await;
}

#[tokio::test]
async fn a_revision_that_no_replica_has_is_named_while_the_old_one_works() {
    let stack = stack().await;
    let script = Script::new(&stack).await;
    script
        .start(async |_, run| read_value(&run, "s").await)
        .await;
    script.widget("w", json!({})).await;
    script.expect(&["w absent"]).await;

    stack
        .objects("knockon.dev/v1alpha1", "OperatorInputs")
        .patch(script.name(), json!({"spec": {"revision": "2"}}))
        .await;
    let message = all_tell(&stack, "widget/w", "OtherRevision").await;
    assert!(
        message.contains(r#""2""#) && message.contains(r#""1""#),
        "{message}"
    );
    User::admin(&stack).until("why widget/w", &[&message]).await;
    script.map("s", "edited").await;
    script.expect(&["w edited"]).await;
}

#[tokio::test]
async fn why_tells_what_holds_a_deletion_and_what_a_filter_hides() {
    let stack = stack().await;
    let (admin, script) = (User::admin(&stack), Script::new(&stack).await);
    let here = [stack.namespace()];
    let labelled = Input::<ConfigMap>::all().labels(Selector::from_iter([("in", "")]));
    let primaries = Input::of(widget_kind()).namespaces(here);
    let declaration = Operator::named(script.name(), "1", primaries)
        .reads(labelled.namespaces(here))
        .cleanup("test.knockon.dev/ours", async |_, _| Ok(Cleanup::Waiting));
    script
        .start_as(declaration, &[], async |_, run| read_value(&run, "s").await)
        .await;
    script.widget("w", json!({})).await;
    admin
        .until("why widget/w", &["configmap/s (absent, or filtered out)"])
        .await;

    // Another operator's input brings the object into the index.
    let other = format!("other-{}", script.name());
    let account = json!({"namespace": "knockon", "name": format!("knockon-{}", script.name())});
    let maps = json!({"version": "v1", "resource": "configmaps", "namespaces": here});
    stack.objects("knockon.dev/v1alpha1", "OperatorInputs")
        .apply(json!({"metadata": {"name": other}, "spec": {"serviceAccount": account, "inputs": [maps]}}))
        .await;
    script.map("s", "hidden").await;
    admin
        .until("why widget/w", &["configmap/s (filtered out)"])
        .await;

    script.widgets.delete("w").await;
    admin
        .until(
            "why widget/w",
            &["Terminating: held by test.knockon.dev/ours"],
        )
        .await;
}
