//! Watches of metadata and of built-in types are in protobuf, and every list is in JSON.

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use knockon_sdk::{Input, Operator};
use serde_json::json;

use super::scripted::{Script, widget_kind};
use crate::support::{Stack, eventually};

const AWKWARD: &str = "<a> & \"b\" \\ \n\t\u{1}\u{8}\u{7f} é \u{2028}\u{2029} 🙂";
const TYPES: [&str; 3] = ["configmaps.v1", "secrets.v1", "widgets.v1.test.knockon.dev"];

#[tokio::test]
async fn a_watch_publishes_the_very_bytes_that_a_list_would() {
    let stack = Stack::start().await;
    let (script, here) = (Script::new(&stack).await, [stack.namespace()]);
    let widgets = Input::of(widget_kind()).namespaces(here).metadata_only();
    let operator = Operator::named(script.name(), "1", widgets)
        .reads(Input::<ConfigMap>::all().namespaces(here).managed_fields())
        .reads(Input::<Secret>::all().namespaces(here));
    let describe = async |_, run: knockon_sdk::Run| {
        let map = run.get::<ConfigMap>("full").await?;
        let secret = run.objects(&knockon_sdk::Kind::<Secret>::of());
        Ok(json!([map, secret.get_metadata("full").await?.is_some()]).to_string())
    };
    script.start_as(operator, &[], describe).await;

    let widget = json!({"metadata": {"name": "a", "annotations": {"note": AWKWARD}}});
    let owner = script.widgets.create(widget).await;
    let metadata = json!({
        "name": "full",
        "generateName": "ful",
        "labels": {"empty": "", "app": "x"},
        "annotations": {"note": AWKWARD, "empty": ""},
        "finalizers": ["test.knockon.dev/hold"],
        "ownerReferences": [{
            "apiVersion": owner["apiVersion"], "kind": "Widget", "name": "a",
            "uid": owner["metadata"]["uid"], "controller": true, "blockOwnerDeletion": false,
        }],
    });
    let map = json!({
        "metadata": metadata,
        "data": {"text": AWKWARD, "empty": "", "Upper": "x"},
        "binaryData": {"bytes": "AP/+", "none": ""},
        "immutable": false,
    });
    script.maps.create(map).await;
    script.maps.delete("full").await;
    let secrets = stack.objects("v1", "Secret");
    secrets.create(json!({"metadata": metadata})).await;
    let mut stored = script.maps.get("full").await;
    assert!(stored["metadata"]["deletionTimestamp"].is_string());
    stored = json!(serde_json::from_value::<ConfigMap>(stored).unwrap());
    script
        .notes
        .wait_for(&format!("a {}", json!([stored, true])))
        .await;

    let logs = stack.replica("watcher-0").logs();
    let watches = logs.iter().filter(|it| it["message"] == "watching");
    for type_key in TYPES {
        let mut own = watches
            .clone()
            .filter(|it| it["span"]["type_key"] == type_key);
        assert_eq!(own.next_back().unwrap()["protobuf"], true, "{type_key}");
    }

    // A new filter costs a list, of which only the differences are published.
    let declarations = stack.objects("knockon.dev/v1alpha1", "OperatorInputs");
    let mut spec = declarations.get(script.name()).await["spec"].take();
    let selector = json!({"matchExpressions": [{"key": "absent", "operator": "DoesNotExist"}]});
    spec["primary"]["labelSelector"] = selector.clone();
    for input in spec["inputs"].as_array_mut().unwrap() {
        input["labelSelector"] = selector.clone();
    }
    let lists = counts(&stack, "lists").await;
    let edited = declarations
        .patch(script.name(), json!({"spec": spec}))
        .await;
    eventually("the new declaration to be served", async || {
        let status = declarations.get(script.name()).await["status"].take();
        status["observedGeneration"] == edited["metadata"]["generation"]
            && status["conditions"][0]["status"] == "True"
    })
    .await;
    assert_eq!(counts(&stack, "lists").await, lists.map(|it| it + 1));
    assert_eq!(counts(&stack, "deltas").await, [2, 1, 1]);
}

async fn counts(stack: &Stack, what: &str) -> [u64; 3] {
    let page = stack.replica("watcher-0").probe("/metrics").await.unwrap();
    TYPES.map(|type_key| {
        let series = format!("knockon_watcher_{what}_total{{type=\"{type_key}\"}} ");
        let count = page.lines().find_map(|line| line.strip_prefix(&series));
        count.unwrap().parse().unwrap()
    })
}
