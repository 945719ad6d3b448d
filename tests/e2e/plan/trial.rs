//! `knockon run OPERATOR --dry-run`.

use clap::Parser;
use knockon_sdk::Options;
use serde_json::json;

use super::{EXAMPLE, Printed, config, secret, stack, target};
use crate::{
    pipeline::scripted::{Script, config_map},
    support::{Stack, knockon},
};

/// A trial with the administrator's kubeconfig, and no way to NATS or an indexer.
pub async fn trial(stack: &Stack, operator: &str, flags: &[&str]) -> Printed {
    let mut command = knockon();
    command.args(["run", operator, "--dry-run"]).args(flags);
    command.arg("--kubeconfig").arg(stack.kubeconfig());
    Printed::by(command).await
}

#[tokio::test]
async fn a_trial_needs_nothing_of_knockon_in_the_cluster_and_writes_nothing() {
    let stack = Stack::bare().await;
    let mut manifests = knockon();
    manifests.args(["manifests", "example"]);
    let manifests: Vec<serde_json::Value> =
        serde_saphyr::from_str_multiple(&Printed::by(manifests).await.stdout).unwrap();
    let crds = manifests
        .iter()
        .filter(|it| it["kind"] == "CustomResourceDefinition");
    stack.install_crds(crds).await;
    let data = json!({"user": "hunter2"});
    for object in [
        target("a", Some("db")),
        target("b", None),
        config("hello", &["a"]),
        secret(&data),
    ] {
        stack.apply(object).await;
    }
    let targets = stack.objects(EXAMPLE, "Target");
    targets.patch_status("b", json!({"value": "default"})).await;
    let before = targets.list("").await;

    let parts = [
        "+status:\n+  secretKeys:\n+  - user\n+  value: hello\n",
        "0 to create, 1 to change, 0 to delete. 1 primary would run and write nothing.",
    ];
    trial(&stack, "example", &[]).await.assert(0, &parts);
    let plan = trial(&stack, "example", &["-o", "json"]).await.plan();
    assert!(plan.complete && plan.runs.len() == 2, "{plan:?}");
    assert_eq!(targets.list("").await, before);
}

#[derive(Parser)]
struct Flags {
    #[command(flatten)]
    options: Options,
}

#[tokio::test]
async fn any_operator_can_be_tried_but_one_that_may_have_side_effects_only_on_request() {
    let stack = stack().await;
    let script = Script::new(&stack).await;
    let stored = script.widget("w", json!({})).await;
    let attempt = async |flags: &[&str]| {
        let notes = script.notes.clone();
        let cleanup = async |_, _| Ok(knockon_sdk::Cleanup::Done);
        let declaration = script
            .declaration()
            .cleanup("test.knockon.dev/cleanup", cleanup);
        let operator = declaration.reconcile(move |widget, run| {
            notes.add(format!(
                "{:?}",
                widget.metadata.finalizers.unwrap_or_default()
            ));
            async move {
                run.apply(&config_map("made", "1")).await?;
                Err("it gives up".into())
            }
        });
        let kubeconfig = stack.kubeconfig().to_str().unwrap();
        let arguments = [&["trial", "--dry-run", "--kubeconfig", kubeconfig], flags].concat();
        let options = Flags::parse_from(arguments).options;
        let served = knockon_sdk::serve_until(vec![operator], &options, std::future::pending());
        served.await.unwrap_err().to_string()
    };
    assert!(attempt(&[]).await.contains("add --allow-side-effects"));
    assert_eq!(script.notes.take(), [""; 0]);
    assert_eq!(
        attempt(&["--allow-side-effects"]).await,
        "1 of 1 primaries would fail"
    );
    // The reconcile comes only after the run that adds the finalizer.
    assert_eq!(script.notes.take(), [r#"["test.knockon.dev/cleanup"]"#]);
    assert_eq!(script.widgets.get("w").await, stored);
    assert_eq!(script.maps.find("made").await, None);
}
