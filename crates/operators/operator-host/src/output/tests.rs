use knockon_sdk::Verb;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::*;
use crate::declaration::tests::{config_map, declare};

struct Directory(TempDir);

impl Directory {
    fn complete() -> Self {
        let dir = Self(tempfile::tempdir().unwrap());
        dir.file(RESULTS, "controllerResults: null");
        dir
    }

    fn file(&self, path: &str, content: &str) {
        let path = self.0.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// A request for the ConfigMap `n/a`, except as `changes` says.
    fn request(&self, under: &str, changes: &Value, body: &str) {
        let mut metadata = json!({
            "action": under.split('/').nth(1),
            "resourceType": {"Group": "", "Version": "v1", "Resource": "configmaps"},
            "namespace": "n",
            "name": "a",
        });
        for (key, value) in changes.as_object().unwrap() {
            metadata[key] = value.clone();
        }
        self.file(
            &format!("{under}/00ff-metadata-a-body-b.yaml"),
            &metadata.to_string(),
        );
        self.file(&format!("{under}/00ff-body-a-body-b.yaml"), body);
    }

    fn read(&self) -> Output {
        read(self.0.path()).unwrap().unwrap()
    }
}

fn of_type(group: &str, version: &str, resource: &str) -> Value {
    json!({"resourceType": {"Group": group, "Version": version, "Resource": resource}})
}

#[test]
fn without_the_results_file_there_is_no_output() {
    let dir = Directory(tempfile::tempdir().unwrap());
    dir.request("Management/Create", &json!({}), "{}");
    assert!(read(dir.0.path()).unwrap().is_none());
}

#[test]
fn requests_are_ordered_by_type_then_verb_then_path() {
    let dir = Directory::complete();
    let merge = json!({"patchType": "application/merge-patch+json"});
    let crds = of_type("apiextensions.k8s.io", "v1", "customresourcedefinitions");
    dir.request("Management/Apply/crd", &crds, "{}");
    dir.request(
        "Management/Create/event",
        &of_type("", "v1", "events"),
        "{}",
    );
    dir.request(
        "UserWorkload/Create/ns",
        &of_type("", "v1", "namespaces"),
        "{}",
    );
    dir.request(
        "Configuration/Create",
        &json!({"name": null, "mame": "first"}),
        "{}",
    );
    let verbs = "Create Update UpdateStatus Patch PatchStatus Apply ApplyStatus Delete".split(' ');
    for verb in verbs.clone() {
        dir.request(&format!("Management/{verb}"), &merge, "{}");
    }
    let mut expected = vec![
        "Create of namespaces n/a".to_owned(),
        "Apply of customresourcedefinitions.apiextensions.k8s.io n/a".into(),
        "Create of configmaps n/first".into(),
    ];
    expected.extend(verbs.map(|verb| format!("{verb} of configmaps n/a")));
    expected.push("Create of events n/a".into());
    let requests = dir.read().requests;
    assert_eq!(
        requests.iter().map(ToString::to_string).collect::<Vec<_>>(),
        expected
    );
}

#[test]
fn options_become_parameters_and_scalars_keep_their_types() {
    let dir = Directory::complete();
    let body = "data: {a: \"1\", b: 1, c: 'no', d: true, e: nan, f: 2024-01-01T00:00:00Z, g: inf, h: Infinity}";
    dir.request("Management/Apply", &json!({"fieldManager": "m"}), body);
    let options = "force: true\ndryRun: [All]\nfieldValidation: Strict";
    dir.file("Management/Apply/00ff-options-a-body-b.yaml", options);
    let request = dir.read().requests.remove(0);
    assert_eq!(request.verb, Verb::Apply);
    let parameters = [
        ["fieldManager", "m"],
        ["force", "true"],
        ["fieldValidation", "Strict"],
        ["dryRun", "All"],
    ];
    assert_eq!(json!(request.options), json!(parameters));
    let data = json!({
        "a": "1", "b": 1, "c": "no", "d": true, "e": "nan", "f": "2024-01-01T00:00:00Z",
        "g": "inf", "h": "Infinity",
    });
    assert_eq!(request.body["data"], data);
}

#[test]
fn a_faulty_file_is_named_and_costs_no_other_request() {
    let dir = Directory::complete();
    dir.request("Management/Create", &json!({}), "{}");
    dir.request("Management/Apply", &json!({}), "password: [hunter2");
    dir.request("Management/Patch", &json!({}), "{}");
    dir.request("Management/Update", &json!({"action": "Delete"}), "{}");
    dir.request("Other/Create", &json!({}), "{}");
    dir.request("Unspecified/Create", &json!({}), "{}");
    dir.file("Management/Delete/0000-body-lone.yaml", "{}");
    dir.file("notes.txt", "");
    dir.file("stderr.log", "");
    std::os::unix::fs::symlink(RESULTS, dir.0.path().join("link")).unwrap();
    let output = dir.read();
    assert_eq!(output.requests.len(), 1);
    let expected = [
        "link is not a regular file",
        "notes.txt is not part of a request",
        "Management/Apply/00ff-a-body-b was not sent: its body is not valid YAML",
        "Management/Delete/0000-lone was not sent: it has no metadata file",
        "Management/Patch/00ff-a-body-b was not sent: the patchType \"\" is unknown",
        "Management/Update/00ff-a-body-b was not sent: its metadata says Delete",
        "Other/Create/00ff-a-body-b was not sent: it is under no cluster type",
        "Unspecified/Create/00ff-a-body-b was not sent: it fits none of the declared outputs",
    ];
    assert_eq!(output.faults, expected);
}

#[test]
fn only_success_and_skipping_are_not_failures() {
    let dir = Directory::complete();
    let results = json!({"controllerResults": [
        {"controllerName": "a", "status": "Succeeded"},
        {"controllerName": "b", "status": "Skipped"},
        {"controllerName": "c", "status": "Failed", "errors": [{"message": "x"}, {"message": "y"}]},
        {"controllerName": "d", "status": "Panicked", "panicStack": "main.go:1"},
        {"controllerName": "e", "status": "Unknown"},
    ]});
    dir.file(RESULTS, &results.to_string());
    let failures: Vec<_> = dir.read().results.failures().collect();
    assert_eq!(
        failures,
        ["c Failed: x: y", "d Panicked: main.go:1", "e Unknown"]
    );
}

#[test]
fn the_allow_list_holds_for_metadata_and_body() {
    let outputs = json!({"managementResources": {
        "exactResources": [config_map("a")],
        "generatedNameResources": [config_map("g-")],
        "eventingNamespaces": ["n"],
    }});
    let declaration = declare(&json!({}), &outputs).unwrap();
    let (plain, named) = (json!({}), "metadata: {name: a}");
    let (generated, prefixed) = (
        json!({"name": "", "generateName": "g-"}),
        "metadata: {generateName: g-}",
    );
    let json_patch = json!({"patchType": "application/json-patch+json"});
    let mut elsewhere = of_type("", "v1", "events");
    elsewhere["namespace"] = json!("other");
    #[rustfmt::skip]
    let cases = [
        (true, "Management/Create", &plain, named),
        (true, "Management/Delete", &plain, "apiVersion: meta.k8s.io/v1"),
        (true, "Management/Update", &of_type("", "v2", "configmaps"), named),
        (true, "Management/Create", &generated, prefixed),
        (true, "Management/Create", &of_type("events.k8s.io", "v1", "events"), named),
        (true, "Management/Patch", &json_patch, "[{op: add, path: /metadata/n, value: b}]"),
        (false, "UserWorkload/Create", &plain, named),
        (false, "Management/Create", &json!({"name": "b"}), "metadata: {name: b}"),
        (false, "Management/Create", &json!({"namespace": "other"}), named),
        (false, "Management/Create", &of_type("x.io", "v1", "configmaps"), named),
        (false, "Management/Create", &of_type("x.io", "v1", "events"), named),
        (false, "Management/Create", &elsewhere, named),
        (false, "Management/Create", &json!({"generateName": "g-"}), named),
        (false, "Management/Update", &generated, prefixed),
        (false, "Management/Create", &plain, "metadata: {name: b}"),
        (false, "Management/Create", &plain, prefixed),
        (false, "Management/Create", &generated, "metadata: {name: b, generateName: g-}"),
        (false, "Management/Create", &generated, "metadata: {generateName: h-}"),
        (false, "Management/Apply", &plain, "metadata: {name: a, namespace: other}"),
        (false, "Management/Apply", &plain, "{apiVersion: apps/v1, metadata: {name: a}}"),
        (false, "Management/Patch", &json_patch, "[{op: add, path: /metadata/name, value: b}]"),
        (false, "Management/Patch", &json_patch, "[{op: add, path: /metadata, value: {name: b}}]"),
    ];
    for (allowed, under, changes, body) in cases {
        let dir = Directory::complete();
        dir.request(under, changes, body);
        let request = dir.read().requests.remove(0);
        assert_eq!(
            allow::check(&request, &declaration).is_ok(),
            allowed,
            "{under} {changes} {body}"
        );
    }
}
