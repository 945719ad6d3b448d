//! `knockon up --hosted-operator`.

use knockon_sandbox::{ScratchDir, Signal, connect_sandbox};
use serde_json::json;

use super::{
    host::config_map,
    operator::{Operator, Request, entry},
};
use crate::support::{Foreground, Objects, knockon};

#[tokio::test]
async fn up_applies_the_rights_and_runs_the_operator() {
    let scratch = ScratchDir::new().unwrap();
    let (dir, wanted) = (
        scratch.path().join("up"),
        entry("v1/configmaps", "new", "a"),
    );
    let outputs = json!({"managementResources": {"exactResources": [wanted]}});
    let operator = Operator::new(scratch.path(), "mine", &json!({}), &outputs);
    let mut command = knockon();
    command.args([
        "up",
        "--operators",
        "operator-host",
        "--hosted-operator",
        "./mine",
        "--dir",
    ]);
    command
        .arg(&dir)
        .current_dir(scratch.path())
        .env("KNOCKON_HOSTED_TIMEOUT", "100s");
    let up = Foreground::start(command).await;
    up.line("ready").await;

    let call = operator.next_call().await;
    assert!(!call.environment().contains(&*dir.to_string_lossy()));
    call.write(Request::new(
        "Management",
        "Create",
        &wanted,
        config_map("a", &json!({})),
    ));
    call.succeed();
    let client = connect_sandbox(&dir.join("kubeconfig")).await.unwrap();
    let objects = |api_version, kind| Objects::new(&client, api_version, kind).in_namespace("new");
    objects("v1", "ConfigMap").wait_until_present("a").await;
    let bindings = objects("rbac.authorization.k8s.io/v1", "RoleBinding");
    let binding = bindings.get("knockon-operator-host").await;
    assert_eq!(binding["subjects"][0]["name"], "knockon-operator-host");
    assert!(up.end_with(Signal::SIGTERM).await.success());
}
