use serde_json::{Value, json};

use super::*;

pub(crate) fn declare(inputs: &Value, outputs: &Value) -> Result<Declaration> {
    let inputs = json!({"applyConfigurationResources": inputs});
    Declaration::parse(
        inputs.to_string().as_bytes(),
        outputs.to_string().as_bytes(),
    )
}

pub(crate) fn config_map(name: &str) -> Value {
    json!({"version": "v1", "resource": "configmaps", "namespace": "n", "name": name})
}

fn reference(path: &str) -> Value {
    json!({
        "type": "ImplicitNamespacedReference",
        "referringResource": config_map("a"),
        "implicitNamespacedReference":
            {"version": "v1", "resource": "secrets", "namespace": "n", "nameJSONPath": path},
    })
}

#[test]
fn any_key_may_be_missing_empty_or_null() {
    let documents = [
        "",
        "# nothing\n",
        "null",
        "{}",
        "---\napplyConfigurationResources:\noperandResources: {}\n---\n",
        "applyConfigurationResources: {exactResources: null, resourceReferences: []}",
    ];
    for document in documents {
        let declaration = Declaration::parse(document.as_bytes(), b"managementResources:");
        assert_eq!(declaration.unwrap().resources().count(), 0, "{document}");
    }
}

#[test]
fn line_ends_and_a_byte_order_mark_change_nothing() {
    let clean = "applyConfigurationResources:\n  exactResources:\n  \
                 - {group: null, version: v1, resource: nodes, name: 123}\n";
    let saved = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    for document in [clean, &saved] {
        let inputs = Declaration::parse(document.as_bytes(), b"").unwrap().inputs;
        assert_eq!(inputs.exact.first().unwrap().to_string(), "nodes 123");
    }
}

#[test]
fn each_fault_is_named() {
    let without = |mut entry: Value, pointer: &str| {
        entry.pointer_mut(pointer).unwrap().take();
        entry
    };
    let exact = |key| json!({"exactResources": [config_map("a"), without(config_map("b"), key)]});
    let references = |entry: Value| json!({"resourceReferences": [entry]});
    let lacking = |pointer| references(without(reference("$.a"), pointer));
    let expression = json!({"matchExpressions": [{"key": "a", "operator": "Exists"}]});
    let labelled = json!({"version": "v1", "resource": "pods", "labelSelector": expression});
    let cluster_scoped = json!({"type": "ClusterScopedReference", "clusterScopedReference": {}});
    let faults = [
        (exact("/version"), "exactResources[1]: version is required"),
        (exact("/resource"), "resource is required"),
        (exact("/name"), "name is required"),
        (json!({"exactResource": []}), "exactResource"),
        (
            json!({"labelSelectedResources": [labelled]}),
            "matchExpressions",
        ),
        (references(cluster_scoped), "not \"ClusterScopedReference\""),
        (
            lacking("/implicitNamespacedReference"),
            "Reference is required",
        ),
        (
            lacking("/implicitNamespacedReference/namespace"),
            "namespace is",
        ),
        (
            lacking("/referringResource/name"),
            "referringResource: name is",
        ),
        (references(reference(".spec.name")), "does not parse"),
        (
            references(reference(&format!("$[?{}", "(".repeat(99)))),
            "at most",
        ),
    ];
    for (inputs, cause) in faults {
        let error = format!("{:#}", declare(&inputs, &json!({})).unwrap_err());
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_type_has_one_version_across_inputs_and_outputs() {
    let mut other = config_map("b");
    other["version"] = json!("v2");
    let outputs = json!({"managementResources": {"exactResources": [other]}});
    let error = declare(&json!({"exactResources": [config_map("a")]}), &outputs).unwrap_err();
    assert_eq!(
        error.to_string(),
        "configmaps is declared in two versions, v1 and v2"
    );
}

#[test]
fn a_path_yields_a_name_a_list_or_nothing() {
    let object = json!({"spec": {
        "one": {"name": "a"},
        "list": ["a", "b", "", 7],
        "routes": [
            {"name": "r", "namespace": "x", "secret": {"name": "a"}},
            {"name": "r", "namespace": "y", "secret": {"name": "b"}},
            {"name": "s"},
        ],
    }});
    let cases: [(&str, &[&str]); 5] = [
        ("$.spec.one.name", &["a"]),
        ("$.spec.unset.name", &[]),
        ("$.spec.list", &["a", "b"]),
        ("$.spec.routes[*].secret.name", &["a", "b"]),
        (
            r#"$.spec.routes[?(@.name == "r" && @.namespace == "y")].secret.name"#,
            &["b"],
        ),
    ];
    for (path, expected) in cases {
        let inputs = json!({"resourceReferences": [reference(path)]});
        let targets = declare(&inputs, &json!({})).unwrap().inputs.references[0].targets(&object);
        let names: Vec<_> = targets.iter().map(|target| &target.name).collect();
        assert_eq!(names, expected, "{path}");
    }
}

#[test]
fn an_output_is_read_where_it_is_written() {
    let outputs = json!({
        "managementResources": {"exactResources": [config_map("both")]},
        "userWorkloadResources": {"exactResources": [config_map("both"), config_map("written")]},
    });
    let inputs = json!({"exactResources": [config_map("read"), config_map("written")]});
    let declaration = declare(&inputs, &outputs).unwrap();
    let clusters = Clusters {
        management: Some("hub".into()),
        user_workload: Some("guest".into()),
        ..Default::default()
    };
    let homes: Vec<_> = declaration
        .inputs
        .exact
        .iter()
        .map(|object| declaration.homes_of(object, &clusters))
        .collect();
    assert_eq!(homes, [&["hub", "guest"][..], &["hub"], &["guest"]]);
}
