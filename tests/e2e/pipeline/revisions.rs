//! Old and new code side by side.

use std::io::Write;

use k8s_openapi::api::core::v1::ConfigMap;
use knockon_sdk::{Input, Operator};
use serde_json::{Value, json};

use super::{
    scripted::{Script, read_value, widget_kind},
    targets::{Example, own_stack, shared_stack},
};
use crate::support::{Replica, eventually, eventually_eq, isolated};

async fn start(script: &Script<'_>, version: &'static str) {
    let here = [script.stack.namespace()];
    let primaries = Input::of(widget_kind()).namespaces(here);
    let declaration = Operator::named(script.name(), version, primaries)
        .manages(Input::<ConfigMap>::all().namespaces(here));
    let reconcile =
        move |_, run| async move { Ok(format!("{version} {}", read_value(&run, "s").await?)) };
    script.start_as(declaration, &[], reconcile).await;
}

#[tokio::test]
async fn the_old_revision_never_follows_the_new_until_it_is_declared_again() {
    let stack = shared_stack().await;
    let script = Script::new(&stack).await;
    start(&script, "old").await;
    script.widget("a", json!({})).await;
    script.expect(&["a old absent"]).await;

    start(&script, "new").await;
    script.expect(&["a new absent"]).await;
    for value in ["1", "2", "3"] {
        script.map("s", value).await;
        script.expect(&[&format!("a new {value}")]).await;
    }

    let declarations = stack.objects("knockon.dev/v1alpha1", "OperatorInputs");
    let rollback = json!({"spec": {"revision": "old"}});
    declarations.patch(script.name(), rollback).await;
    script.expect(&["a old 3"]).await;
}

/// The causes of a replica's runs of the Target `a`.
fn causes(replica: &Replica) -> Vec<Value> {
    let is_run_of_a = |line: &Value| {
        let primary = line["primary"].as_str().unwrap_or_default();
        line["message"] == "run finished" && primary.ends_with("/a")
    };
    let runs = replica.logs().into_iter().filter(is_run_of_a);
    runs.map(|line| line["cause"].clone()).collect()
}

#[tokio::test]
async fn new_code_under_the_same_version_reaches_every_primary_once() {
    let stack = own_stack().await;
    let example = Example::given(&stack, &["a"], &[]).await;
    let old = stack.replica("example-0");
    let old_runs = causes(&old).len();

    let rebuilt = stack.dir().join("rebuilt");
    std::fs::copy(env!("CARGO_BIN_EXE_knockon"), &rebuilt).unwrap();
    let file = std::fs::File::options().append(true).open(&rebuilt);
    file.unwrap().write_all(b"another commit").unwrap();
    let mut command = isolated(&rebuilt);
    command.args(["run", "example"]);
    let new = stack.start_service("example", command).await;
    eventually_eq(
        "the new build's runs",
        vec![json!("revision")],
        async || causes(&new),
    )
    .await;

    new.restart().await;
    example.point("config", &["a"]).await;
    example.expect("a", "config").await;
    eventually_eq("the new build's runs", 2, async || causes(&new).len()).await;
    assert_ne!(causes(&new)[1], "revision");
    assert_eq!(causes(&old).len(), old_runs);

    let declarations = stack.objects("knockon.dev/v1alpha1", "OperatorInputs");
    let declared = declarations.get("example").await;
    let own = declared["spec"]["revision"].as_str().unwrap();
    let ahead = json!({"spec": {"revision": "to-come"}});
    declarations.patch("example", ahead).await;
    let names_both = |line: &Value| {
        let message = line["message"].as_str().unwrap_or_default();
        message.contains("to-come") && message.contains(own)
    };
    eventually("the log to name both revisions", async || {
        new.logs().iter().any(names_both)
    })
    .await;
}
