//! The sample's recorded declarations and runs, on its real CRDs.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use serde_json::{Value, json};

use super::{
    host::{self, operators_of, outcomes},
    operator::Operator,
    sample::{CONDITION, CONFIG, OPERATOR, STALE, Sample},
};
use crate::support::{Stack, read_yaml, upstream};

/// The files under `root`, by their relative paths.
fn files(root: &Path) -> Vec<PathBuf> {
    let (mut found, mut pending) = (Vec::new(), vec![root.to_owned()]);
    while let Some(path) = pending.pop() {
        match path.read_dir() {
            Ok(entries) => pending.extend(entries.map(|entry| entry.unwrap().path())),
            Err(_) => found.push(path.strip_prefix(root).unwrap().to_owned()),
        }
    }
    found
}

/// Each request's directory, with its body if that depends on the input.
fn requests(output: &Path) -> BTreeMap<PathBuf, Option<Vec<Value>>> {
    let bodies = files(output)
        .into_iter()
        .filter(|file| file.to_string_lossy().contains("-body-"));
    bodies
        .map(|file| {
            let dir = file.parent().unwrap().to_owned();
            let is_constant = dir.ends_with("events") || dir.ends_with("ingresses");
            (dir, (!is_constant).then(|| read_yaml(&output.join(file))))
        })
        .collect()
}

async fn load(stack: &Stack, input: &Path) {
    let lists = files(input)
        .into_iter()
        .flat_map(|file| read_yaml(&input.join(file)));
    for mut object in lists.flat_map(|list| list["items"].as_array().cloned().unwrap_or_default()) {
        let (name, namespace) = (
            &object["metadata"]["name"],
            &object["metadata"]["namespace"],
        );
        object["metadata"] = json!({"name": name, "namespace": namespace});
        if object["kind"] != "Authentication" {
            stack.apply(object).await;
        } else if object["status"].is_object() {
            stack
                .objects(OPERATOR, "Authentication")
                .patch_status("cluster", object["status"].take())
                .await;
        }
    }
}

/// The test's sample gets the case's objects through the host and answers as recorded. Then the host
/// is handed the recorded output itself.
async fn replay(case: &str, status: u8, outcome: &str) {
    let (stack, sample) = (Stack::start().await, Sample::new(""));
    let case = upstream(&format!("operator-host/cases/{case}"));
    let recorded = case.join("expected-output");
    stack
        .install_crds(read_yaml(&upstream("operator-host/crds")))
        .await;
    sample.prepare(&stack).await;
    load(&stack, &case.join("input-dir")).await;
    let [inputs, outputs] = ["input", "output"].map(|it| {
        fs::read_to_string(upstream(&format!("operator-host/{it}-resources.yaml"))).unwrap()
    });
    let operator = Operator::printing(&operators_of(&stack), "sample", &inputs, &outputs);
    let host = host::start(&stack, &[]).await;

    let call = operator.next_call().await;
    let now = read_yaml(&case.join("test.yaml"))[0]["now"].take();
    let results =
        read_yaml(&recorded.join("controller-results.yaml"))[0]["controllerResults"].take();
    assert_eq!(sample.work(&call, now.as_str().unwrap()), (results, status));
    assert_eq!(requests(call.output()), requests(&recorded));

    fs::remove_dir_all(call.output()).unwrap();
    for file in files(&recorded) {
        let copy = call.output().join(&file);
        fs::create_dir_all(copy.parent().unwrap()).unwrap();
        fs::copy(recorded.join(file), copy).unwrap();
    }
    call.exit(status);
    assert_eq!(outcomes(&host, &operator, 1).await, [outcome]);
    assert_eq!(
        sample.config_maps(&stack).get("foo").await["data"]["counter"],
        "1"
    );
    stack.objects(CONFIG, "Ingress").get("cluster").await;
    let events = stack.objects("v1", "Event").in_namespace(&sample.eventing);
    assert_eq!(events.list("").await.len(), 1);
    let conditions = stack
        .objects(OPERATOR, "Authentication")
        .get("cluster")
        .await["status"]
        .to_string();
    assert!(
        conditions.contains(CONDITION) && !conditions.contains(STALE),
        "{conditions}"
    );
    if status == 0 {
        operator.stays_idle().await;
    } else {
        sample.play(&operator.next_call().await);
    }
}

#[tokio::test]
#[ignore = "needs the upstream data"]
async fn scenario_01_recorded_case_json_patch() {
    replay("json-patch", 0, "succeeded").await;
}

#[tokio::test]
#[ignore = "needs the upstream data"]
async fn scenario_01_recorded_case_test_forced_error() {
    replay("test-forced-error", 1, "failed").await;
}
