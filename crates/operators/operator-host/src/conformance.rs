//! The declarations and runs recorded from multi-operator-manager's sample operator.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use knockon_sdk::Verb;
use serde_json::{Value, json};

use crate::declaration::{Declaration, Named, Resource};
use crate::input;
use crate::output::{self, allow};

fn upstream(path: &str) -> PathBuf {
    let beside = || Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../../shared/upstream");
    let root = std::env::var_os("KNOCKON_UPSTREAM_DIR").map_or_else(beside, PathBuf::from);
    root.join("operator-host").join(path)
}

fn declaration() -> Declaration {
    let read = |name| fs::read(upstream(name)).unwrap();
    Declaration::parse(
        &read("input-resources.yaml"),
        &read("output-resources.yaml"),
    )
    .unwrap()
}

/// The YAML files under `root`, by their relative paths.
fn files(root: &Path) -> BTreeMap<PathBuf, Value> {
    let (mut found, mut pending) = (BTreeMap::new(), vec![root.to_owned()]);
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
        } else {
            let content = serde_saphyr::from_slice(&fs::read(&path).unwrap()).unwrap();
            found.insert(path.strip_prefix(root).unwrap().to_owned(), content);
        }
    }
    found
}

#[test]
#[ignore = "needs the upstream data"]
fn the_sample_declaration_is_valid_and_gains_its_outputs() {
    let inputs = declaration().inputs;
    let exact: Vec<_> = inputs.exact.iter().map(ToString::to_string).collect();
    assert!(exact.contains(&"authentications.operator.openshift.io cluster".into()));
    assert!(!exact.iter().any(|name| name.starts_with("deployments")));
    assert_eq!(
        (exact.len(), inputs.labelled.len(), inputs.references.len()),
        (10, 2, 1)
    );
}

#[test]
#[ignore = "needs the upstream data"]
fn scenario_01_recorded_output_becomes_the_right_requests() {
    let authentication = "authentications.operator.openshift.io cluster";
    let event = "events openshift-example-operator/example-operator.17fe72c59b829800.5bfc8f45";
    let all = [
        "Configuration: Create of ingresses.config.openshift.io cluster".to_owned(),
        "UserWorkload: Create of configmaps openshift-authentication/foo".into(),
        format!("Management: PatchStatus of {authentication}"),
        format!("Management: ApplyStatus of {authentication}"),
        format!("Management: Create of {event}"),
    ];
    let failure = "sample-operator-FailureGenerator Failed: fail the process";
    for (case, failures) in [("json-patch", vec![]), ("test-forced-error", vec![failure])] {
        let output = output::read(&upstream(&format!("cases/{case}/expected-output")));
        let output = output.unwrap().unwrap();
        assert_eq!(output.faults, [""; 0]);
        assert_eq!(output.results.failures().collect::<Vec<_>>(), failures);
        let mut expected = all.to_vec();
        expected.retain(|line| case == "json-patch" || !line.contains("PatchStatus"));
        let requests = output.requests.iter();
        let lines: Vec<_> = requests
            .map(|it| format!("{:?}: {it}", it.cluster_type))
            .collect();
        assert_eq!(lines, expected);
        assert_eq!(output.requests[1].body["data"], json!({"counter": "1"}));
        for request in &output.requests {
            allow::check(request, &declaration()).unwrap();
            match request.verb {
                Verb::JsonPatch => {
                    assert_eq!(
                        request.body[1],
                        json!({"op": "remove", "path": "/status/conditions/2"})
                    );
                }
                Verb::Apply => assert_eq!(
                    json!(request.options),
                    json!([
                        ["fieldManager", "sample-operator-example-ResourceSync"],
                        ["force", "true"]
                    ])
                ),
                other => assert_eq!((other, request.options.len()), (Verb::Create, 0)),
            }
        }
    }
}

#[test]
#[ignore = "needs the upstream data"]
fn scenario_01_recorded_objects_are_written_as_the_recorded_input() {
    for case in upstream("cases").read_dir().unwrap() {
        let mut recorded = files(&case.unwrap().path().join("input-dir"));
        recorded.retain(|_, list| list["items"].is_array());
        let mut objects = BTreeMap::new();
        for (path, list) in &mut recorded {
            list.as_object_mut().unwrap().remove("metadata");
            let api_version = list["apiVersion"].as_str().unwrap();
            let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
            let resource =
                Resource::new(group, version, path.file_stem().unwrap().to_str().unwrap());
            let items = list["items"].as_array_mut().unwrap();
            items.sort_by_key(|item| item["metadata"]["name"].as_str().map(str::to_owned));
            for item in items {
                let field = |key: &str| item["metadata"][key].as_str().unwrap_or_default().into();
                let name = Named {
                    resource: resource.clone(),
                    namespace: field("namespace"),
                    name: field("name"),
                };
                objects.insert(name, item.clone());
            }
        }
        assert!(!objects.is_empty());
        let dir = tempfile::tempdir().unwrap();
        input::write(dir.path(), &input::lay_out(objects).unwrap()).unwrap();
        assert_eq!(files(dir.path()), recorded);
    }
}
