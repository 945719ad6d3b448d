//! The services as processes: probes, logs and bad flags.

use serde_json::json;

use super::targets::Example;
use crate::support::{Replica, Stack, eventually, knockon};

async fn waits_for(replica: &Replica, what: &str) {
    eventually(&format!("/readyz to name {what}"), async || {
        match replica.probe("/readyz").await {
            Err(reason) if reason.contains("waiting for") && reason.contains(what) => Ok(()),
            other => Err(format!("{other:?}")),
        }
    })
    .await;
    assert_eq!(replica.probe("/livez").await.unwrap(), "ok\n");
    let says_so = |line: &serde_json::Value| line["message"].as_str().unwrap().contains(what);
    // The probe names a dependency from the start, and the log only once an attempt has failed.
    let is_logged = async || replica.logs().iter().any(says_so);
    eventually(&format!("a log line to name {what}"), is_logged).await;
}

#[tokio::test]
async fn each_service_says_what_it_is_waiting_for() {
    let stack = Stack::bare().await;
    stack.install_operator("platform", &[]).await;
    stack.install_operator("example", &[]).await;
    let crds = stack.objects("apiextensions.k8s.io/v1", "CustomResourceDefinition");
    crds.delete("operatorinputs.knockon.dev").await;
    crds.wait_until_gone("operatorinputs.knockon.dev").await;
    stack.nats().process().stop().await;

    let operator = stack.start_operator("example", &[]).await;
    waits_for(&operator, "NATS at 127.0.0.1").await;
    operator.stop().await;
    operator.start();
    stack.nats().process().start_again().unwrap();
    waits_for(&operator, "the indexer at https://127.0.0.1").await;
    let indexer = stack.start_indexer(&[]).await;
    waits_for(&indexer, "a watcher").await;
    let watcher = stack.start_watcher(&[]).await;
    waits_for(&watcher, "the OperatorInputs CRD").await;
    stack.install_operator("platform", &[]).await;
    waits_for(&operator, "the OperatorInputs \"example\"").await;
    stack.install_operator("example", &[]).await;
    for service in [watcher, indexer, operator] {
        service.ready().await;
    }
    Example::given(&stack, &["a"], &[("s", &["a"])]).await;
}

#[tokio::test]
async fn a_type_that_the_watcher_may_not_list_is_forbidden_until_it_may() {
    let stack = Stack::bare().await;
    stack.install_operator("platform", &[]).await;
    stack.install_operator("example", &[]).await;
    let bindings = stack.objects("rbac.authorization.k8s.io/v1", "ClusterRoleBinding");
    bindings.delete("knockon-example:inputs").await;
    stack.start_watcher(&[]).await;
    stack.start_indexer(&[]).await;

    let declarations = stack.objects("knockon.dev/v1alpha1", "OperatorInputs");
    let pointer = "/status/conditions/0/reason";
    declarations
        .wait_for("example", pointer, json!("Forbidden"))
        .await;
    let declaration = declarations
        .wait_for("example", "/status/inputs/0/state", json!("Forbidden"))
        .await;
    let message = declaration["status"]["inputs"][0]["message"].to_string();
    assert!(message.contains("knockon-watcher"), "{message}");

    stack.install_operator("example", &[]).await;
    declarations
        .wait_for_condition("example", "Ready", "True")
        .await;
}

#[tokio::test]
async fn an_unreachable_or_unknown_cluster_holds_up_only_its_readers() {
    let stack = Stack::bare().await;
    // It accepts connections and never answers.
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let kubeconfig = json!({
        "clusters": [{"name": "c", "cluster": {"server": format!("http://{}", silent.local_addr().unwrap())}}],
        "contexts": [{"name": "c", "context": {"cluster": "c"}}],
        "current-context": "c",
    });
    let file = stack.dir().join("silent.kubeconfig");
    std::fs::write(&file, kubeconfig.to_string()).unwrap();
    stack.install_operator("platform", &[]).await;
    let declarations = stack.objects("knockon.dev/v1alpha1", "OperatorInputs");
    for cluster in ["silent", "unknown"] {
        let inputs = json!([{"cluster": cluster, "version": "v1", "resource": "secrets"}]);
        let spec = json!({"serviceAccount": {"namespace": "n", "name": "a"}, "inputs": inputs});
        declarations
            .create(json!({"metadata": {"name": cluster}, "spec": spec}))
            .await;
    }
    stack
        .start_watcher(&[
            &format!("--cluster=silent={}", file.display()),
            "--cluster-reader=silent=n/a,unknown=n/a",
        ])
        .await;
    stack.start_indexer(&[]).await;

    stack.run_operator("example", &[]).await;
    Example::given(&stack, &["a"], &[("s", &["a"])]).await;
    declarations
        .wait_for_condition("silent", "Ready", "False")
        .await;
    let unknown = declarations
        .wait_for("unknown", "/status/inputs/0/state", json!("Failing"))
        .await;
    assert!(
        unknown["status"]["inputs"][0]["message"]
            .to_string()
            .contains("--cluster unknown=")
    );
}

#[test]
fn a_bad_flag_is_refused_with_its_name() {
    let missing = ["--kubeconfig", "/no/such/file"];
    for (arguments, named) in [
        (&["watcher"][..], "/no/such/file"),
        (&["watcher", "--installation", "a.>"], "--installation"),
        (&["watcher", "--log-level", "loud"], "--log-level"),
        (
            &["indexer", "--nats-url", "http://127.0.0.1:1"],
            "--nats-url",
        ),
        (&["watcher", "--nats-url", "a:b@127.0.0.1:1"], "--nats-user"),
        (&["watcher", "--nats-user", "a.>"], "--nats-user"),
        (&["watcher", "--cluster-reader", "a=b"], "--cluster-reader"),
        (&["indexer"], "--tls-dir"),
        (&["run", "example", "--concurrency", "0"], "--concurrency"),
        (
            &["run", "example", "--indexer-url", "http://127.0.0.1:1"],
            "--indexer-url",
        ),
        (&["run", "nonsense"], "nonsense"),
    ] {
        let output = knockon().args(arguments).args(missing).output().unwrap();
        let error = String::from_utf8(output.stderr).unwrap();
        assert!(
            !output.status.success() && error.contains(named),
            "{arguments:?}: {error}"
        );
    }
}
