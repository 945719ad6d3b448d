//! Hosted mode: the policies in one cluster, and OLM in another.

use serde_json::json;

use super::case::{Case, OPERATOR, POLICY};
use super::olm::Olm;
use super::status::*;
use crate::support::{Stack, account_of, knockon};

const SERVICE: &str = "operator-policy-guest";

#[test]
fn hosted_mode_needs_the_policies_namespaces() {
    let mut command = knockon();
    let output = command
        .args(["manifests", OPERATOR, "--target-cluster=guest"])
        .output()
        .unwrap();
    assert!(!output.status.success());
    assert!(String::from_utf8_lossy(&output.stderr).contains("--policy-namespaces"));
}

#[tokio::test]
async fn a_policy_in_one_cluster_installs_and_removes_in_another() {
    let (hosting, guest) = tokio::join!(Box::pin(Stack::bare()), Box::pin(Stack::bare()));
    let mut case = Case::within(hosting);
    case.olm = Olm::new(&guest, "lamps", "lamps");
    // The hosting cluster serves none of OLM's kinds.
    guest.install_stand_ins(OPERATOR).await;
    case.olm.serve_catalog().await;
    case.olm.publish(json!({})).await;
    start(&case.stack, &guest).await;

    let config = guest.objects("v1", "ConfigMap");
    config
        .apply(json!({"metadata": {"name": "config"}, "data": {"channel": "fast"}}))
        .await;
    let elsewhere = case.policies.in_namespace("default");
    elsewhere
        .create(case.policy(POLICY, "enforce", json!({})))
        .await;
    let channel = format!(
        "{{{{ (lookup `v1` `ConfigMap` `{}` `config`).data.channel }}}}-\
         {{{{ len (lookup `operators.coreos.com/v1alpha1` `CatalogSource` `` ``).items }}}}",
        guest.namespace()
    );
    case.enforce(json!({"subscription": {"channel": channel, "source": null}}))
        .await;
    case.olm.wait_for_spec("channel", json!("fast-1")).await;
    case.olm.resolve_to("v1").await;
    case.olm.plan("plan-1", &["v1"], "RequiresApproval").await;
    case.olm.wait_for_approval("plan-1").await;
    case.olm.install("v1").await;
    case.expect(&[COMPLIANT]).await;
    assert!(!case.events().await.is_empty());

    // The poll interval outlasts the test, so the guest is watched.
    config
        .patch("config", json!({"data": {"channel": "slow"}}))
        .await;
    case.olm.wait_for_spec("channel", json!("slow-1")).await;

    case.edit(json!({"complianceType": "mustnothave"})).await;
    case.olm.subscriptions().wait_until_gone("lamps").await;
    case.olm.csvs().wait_until_gone("v1").await;
    assert_eq!(
        case.stack.objects("v1", "Namespace").find("lamps").await,
        None
    );
    assert_eq!(elsewhere.get(POLICY).await.get("status"), None);
}

/// The watcher and the operator have only the rights that `knockon manifests` gives them.
async fn start(hosting: &Stack, guest: &Stack) {
    let namespaces = format!("--policy-namespaces={}", hosting.namespace());
    let flags = ["--target-cluster=guest", &namespaces, "--poll-interval=1h"];
    hosting.install_operator("platform", &[]).await;
    guest.install_operator("platform", &[]).await;
    let manifests = hosting.install_operator(OPERATOR, &flags).await;
    guest
        .install_operator(OPERATOR, &[&flags[..], &["--for-cluster=guest"]].concat())
        .await;
    let cluster = async |service| {
        format!(
            "--cluster=guest={}",
            guest.kubeconfig_of(service).await.display()
        )
    };

    let reader = format!("--cluster-reader=guest={}", account_of(SERVICE));
    hosting
        .start_watcher(&[&cluster("watcher").await, &reader])
        .await;
    hosting.start_indexer(&[]).await;
    let mut run = knockon();
    run.args(["run", OPERATOR])
        .args(flags)
        .arg(cluster(SERVICE).await);
    hosting.start_service(SERVICE, run).await.ready().await;
    hosting.wait_until_settled(&manifests).await;
}
