//! Comparisons with what Open Cluster Management's own programs made, under its own CRDs.

use std::{collections::BTreeMap, path::PathBuf};

use serde_json::{Value, json};

use super::{hub::*, takeover::take_over};
use crate::support::{Stack, eventually, knockon, read_yaml, upstream};

fn data(path: &str) -> PathBuf {
    upstream(&format!("cluster-manager/{path}"))
}

fn recorded(case: &str, file: &str) -> Vec<Value> {
    read_yaml(&data(&format!("recorded/{case}/{file}.yaml")))
}

/// A cluster with the case's input, and no operator yet.
async fn with_input(case: &str) -> Hub {
    let hub = Hub::on(Stack::start().await);
    hub.stack.install_crds(read_yaml(&data("crds"))).await;
    hub.stack.create_namespace(OPERATOR_NAMESPACE).await;
    for object in recorded(case, "input") {
        hub.stack.apply(object).await;
    }
    hub
}

async fn start_operator(hub: &Hub, case: &str, more_flags: &[&str]) {
    let settings = recorded(case, "operator").remove(0);
    let crds = format!("--hub-crds={}", data("hub-crds").display());
    let mut flags = vec![crds.as_str()];
    flags.extend(items(&settings["flags"]).iter().filter_map(Value::as_str));
    flags.extend(more_flags);
    hub.stack.install_operator(OPERATOR, &flags).await;

    let mut command = knockon();
    command.args(["run", OPERATOR]).args(flags);
    command.env(
        "AGENT_IMAGE",
        settings["env"]["AGENT_IMAGE"].as_str().unwrap_or_default(),
    );
    hub.stack.start_service(OPERATOR, command).await;
}

fn remove(object: &mut Value, pointer: &str, unwanted: impl Fn(&str) -> bool) {
    if let Some(Value::Object(fields)) = object.pointer_mut(pointer) {
        fields.retain(|field, _| !unwanted(field));
    }
}

/// Takes from an object what the recordings leave out.
fn as_recorded(mut object: Value) -> Value {
    let volatile = [
        "uid",
        "resourceVersion",
        "creationTimestamp",
        "managedFields",
        "generation",
    ];
    remove(&mut object, "/metadata", |field| volatile.contains(&field));
    remove(&mut object, "", |field| field == "status");
    match object["kind"].as_str().unwrap() {
        "Namespace" => remove(&mut object, "", |field| field == "spec"),
        "Service" => remove(&mut object, "/spec", |field| {
            field.starts_with("clusterIP") || field.starts_with("ipFamil")
        }),
        CRD => {
            remove(&mut object, "/spec", |field| field != "conversion");
            object["metadata"]["annotations"][CRD_VERSION] = json!("the operator's");
        }
        _ => {}
    }
    for holder in ["/webhooks/0", "/spec/conversion/webhook"] {
        if let Some(bundle) = object.pointer_mut(&format!("{holder}/clientConfig/caBundle")) {
            *bundle = json!("REDACTED");
        }
    }
    if let Some(Value::Object(data)) = object.get_mut("data") {
        data.values_mut()
            .for_each(|value| *value = json!("REDACTED"));
    }
    object
}

/// Knockon labels the objects that the original leaves bare, and gives CRDs the same labels.
fn assert_same_objects(ours: Vec<Value>, theirs: Vec<Value>) {
    assert_eq!(ids(&ours), ids(&theirs));
    let by_id = |objects: Vec<Value>| -> BTreeMap<_, _> {
        objects
            .into_iter()
            .map(|object| (ids(std::slice::from_ref(&object)), as_recorded(object)))
            .collect()
    };
    for (mut ours, mut theirs) in by_id(ours).into_values().zip(by_id(theirs).into_values()) {
        if theirs["kind"] == CRD || theirs["metadata"]["labels"].is_null() {
            remove(&mut ours, "/metadata", |field| field == "labels");
            remove(&mut theirs, "/metadata", |field| field == "labels");
        }
        assert_eq!(ours, theirs);
    }
}

fn unordered(list: &Value) -> Vec<String> {
    let mut entries = items(list).to_vec();
    for entry in &mut entries {
        remove(entry, "", |field| {
            field == "message" || field == "lastTransitionTime"
        });
        entry.sort_all_objects();
    }
    let mut entries: Vec<_> = entries.iter().map(Value::to_string).collect();
    entries.sort();
    entries
}

async fn assert_hub_matches(hub: &Hub, case: &str) {
    hub.roll_out().await;
    assert_same_objects(hub.inventory().await, recorded(case, "objects"));
    let (ours, theirs) = (
        hub.managers().get(NAME).await,
        recorded(case, "result").remove(0),
    );
    for field in [
        "/spec",
        "/metadata/finalizers",
        "/metadata/labels",
        "/status/observedGeneration",
    ] {
        assert_eq!(ours.pointer(field), theirs.pointer(field), "{field}");
    }
    for list in ["conditions", "generations", "relatedResources"] {
        assert_eq!(
            unordered(&ours["status"][list]),
            unordered(&theirs["status"][list])
        );
    }
    let audit = hub.stack.audit();
    hub.pass().await;
    assert_eq!(audit.writes(OPERATOR), []);
}

#[tokio::test]
#[ignore = "needs the upstream data"]
async fn scenario_01_minimal() {
    let hub = with_input("minimal").await;
    start_operator(&hub, "minimal", &[]).await;
    assert_hub_matches(&hub, "minimal").await;
}

#[tokio::test]
#[ignore = "needs the upstream data"]
async fn scenario_02_labels_and_gates_and_scenario_19_managed_cluster() {
    let hub = with_input("labels-and-gates").await;
    start_operator(&hub, "labels-and-gates", &["--manage-cluster-access"]).await;
    hub.condition("Applied", "True").await;

    // Like the recording, this comes before the admission webhooks.
    hub.stack
        .apply(recorded("managed-cluster", "input").remove(0))
        .await;
    let clusters = hub.objects("ManagedCluster");
    clusters
        .wait_for_condition("cluster1", ACCEPTED, "True")
        .await;
    let theirs = recorded("managed-cluster", "objects");
    let ours = eventually("the shared roles too", async || {
        Some(labelled(&hub.stack.client(), CLUSTER_NAME).await)
            .filter(|ours| ours.len() >= theirs.len())
    })
    .await;
    assert_same_objects(ours, theirs);
    let (ours, theirs) = (
        clusters.get("cluster1").await,
        recorded("managed-cluster", "result").remove(0),
    );
    assert_eq!(
        unordered(&ours["status"]["conditions"]),
        unordered(&theirs["status"]["conditions"])
    );
    assert_eq!(
        items(&ours["metadata"]["finalizers"]),
        &items(&theirs["metadata"]["finalizers"])[1..]
    );

    assert_hub_matches(&hub, "labels-and-gates").await;
}

#[tokio::test]
#[ignore = "needs the upstream data"]
async fn the_recorded_hub_is_taken_over() {
    let case = "labels-and-gates";
    let hub = with_input(case).await;
    let files = read_yaml(&data("hub-crds"));
    let mut objects = recorded(case, "objects");
    for crd in objects.iter_mut().filter(|object| object["kind"] == CRD) {
        let mut spec = files.iter().find(|file| name(file) == name(crd)).unwrap()["spec"].clone();
        spec["conversion"] = crd["spec"]["conversion"].take();
        crd["spec"] = spec;
    }
    let result = recorded(case, "result").remove(0);
    hub.managers()
        .patch(
            NAME,
            json!({"metadata": {"finalizers": result["metadata"]["finalizers"]}}),
        )
        .await;
    take_over(&hub, objects, async || {
        start_operator(&hub, case, &[]).await;
    })
    .await;
}

/// The path of every field that a schema keeps, with its default if that is a scalar.
fn fields(schema: &Value, path: &str, found: &mut BTreeMap<String, Value>) {
    let default = Some(&schema["default"]).filter(|default| !default.is_object() && *default != "");
    found.insert(
        path.to_owned(),
        json!([schema["type"], schema["enum"], default]),
    );
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        fields(property, &format!("{path}.{name}"), found);
    }
    if let Some(item) = schema.get("items") {
        fields(item, &format!("{path}[]"), found);
    }
}

#[test]
#[ignore = "needs the upstream data"]
fn the_generated_crd_has_the_originals_fields_and_defaults() {
    let printed = knockon()
        .args(["manifests", OPERATOR])
        .output()
        .unwrap()
        .stdout;
    let manifests: Vec<Value> = serde_saphyr::from_slice_multiple(&printed).unwrap();
    let ours = manifests
        .iter()
        .find(|object| object["kind"] == CRD)
        .unwrap();
    let [ours, theirs] = [ours, &read_yaml(&data("crds"))[0]].map(|crd| {
        let mut found = BTreeMap::new();
        for part in ["spec", "status"] {
            fields(
                &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"][part],
                part,
                &mut found,
            );
        }
        found
    });
    assert_eq!(
        ours.keys().collect::<Vec<_>>(),
        theirs.keys().collect::<Vec<_>>()
    );
    // Conditions are the standard type, whose generated schema is looser.
    for (path, theirs) in theirs
        .into_iter()
        .filter(|(path, _)| !path.contains("conditions[]"))
    {
        assert_eq!(ours[&path], theirs, "{path}");
    }
}
