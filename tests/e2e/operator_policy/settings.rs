//! A cluster of its own, for the settings and for what can only be polled.

use serde_json::json;

use super::case::{Case, OPERATOR};
use super::status::*;
use crate::support::{Stack, eventually, knockon};

const ACCOUNT: &str = "knockon-operator-policy";

#[test]
fn a_bad_setting_is_refused_by_name() {
    for [flag, value] in [
        ["--poll-interval", "0s"],
        ["--poll-interval", "30"],
        ["--history-length", "101"],
        ["--default-namespace", "My Operators"],
        ["--secret-namespaces", "team-*"],
    ] {
        let output = knockon()
            .args(["manifests", OPERATOR, flag, value])
            .output()
            .unwrap();
        let error = String::from_utf8_lossy(&output.stderr);
        assert!(
            !output.status.success() && error.contains(flag) && error.contains(value),
            "{error}"
        );
    }
}

#[tokio::test]
async fn a_policy_follows_olms_arrival_the_package_manifest_and_a_polled_lookup() {
    let case = Case::within(Stack::start().await);
    let flags = [
        "--poll-interval",
        "300ms",
        "--history-length",
        "2",
        "--default-namespace",
        &case.olm.namespace,
    ];
    case.stack.run_operator(OPERATOR, &flags).await;

    // Without OLM, everything is simply missing.
    case.inform(json!({})).await;
    case.expect(&[
        (GROUP, "False OperatorGroupMissing"),
        (CATALOG, "False CatalogSourcesNotFound"),
    ])
    .await;
    case.stack.install_stand_ins(OPERATOR).await;
    case.stack.create_namespace(&case.olm.namespace).await;
    case.olm.serve_catalog().await;
    case.expect(&[VALIDATED, (CATALOG, "False CatalogSourcesFound")])
        .await;

    install_behind_the_index(&case).await;
    case.olm.install("v1").await;
    case.expect(&[COMPLIANT, (DEPRECATIONS, "True Recommended")])
        .await;

    let entries = json!([{"name": "v1", "deprecation": {"message": "upgrade"}}]);
    case.olm
        .publish(json!({"channels": [{"name": "stable", "entries": entries}]}))
        .await;
    let status = case
        .expect(&[(DEPRECATIONS, "False BundleDeprecated")])
        .await;
    assert_eq!(status.history().len(), 2);

    // An unreadable PackageManifest is not a missing one.
    let roles = case
        .stack
        .objects("rbac.authorization.k8s.io/v1", "ClusterRole");
    let granted = roles.get(ACCOUNT).await["rules"].take();
    let mut fewer = granted.as_array().unwrap().clone();
    fewer.retain(|rule| rule["resources"] != json!(["packagemanifests"]));
    roles.patch(ACCOUNT, json!({"rules": fewer})).await;
    case.expect(&[INVALID, (CSV, "True InstallSucceeded")])
        .await
        .assert_mentions(VALID, "PackageManifest cannot be read");
    roles.patch(ACCOUNT, json!({"rules": granted})).await;
    case.expect(&[COMPLIANT]).await;

    // A kind that is no input can be looked up as soon as someone grants the right.
    let namespace = case.stack.namespace();
    let channel = format!(
        "{{{{ (lookup `v1` `ServiceAccount` `{namespace}` `source`).metadata.labels.channel }}}}"
    );
    let accounts = case.stack.objects("v1", "ServiceAccount");
    let set = async |channel| {
        accounts
            .apply(json!({"metadata": {"name": "source", "labels": {"channel": channel}}}))
            .await
    };
    set("fast").await;
    case.edit(json!({"subscription": {"channel": channel}}))
        .await;
    case.expect(&[INVALID])
        .await
        .assert_mentions(VALID, "forbidden");
    case.stack
        .kubectl(&[
            "create",
            "role",
            "lookups",
            "--verb=get",
            "--resource=serviceaccounts",
        ])
        .await;
    case.stack
        .kubectl(&[
            "create",
            "rolebinding",
            "lookups",
            "--role=lookups",
            &format!("--serviceaccount=knockon:{ACCOUNT}"),
        ])
        .await;
    case.olm.wait_for_spec("channel", json!("fast")).await;
    set("faster").await;
    case.olm.wait_for_spec("channel", json!("faster")).await;
}

/// Lets the policy install while the index has not heard of the namespace's group.
async fn install_behind_the_index(case: &Case) {
    let declarations = case.stack.objects("knockon.dev/v1alpha1", "OperatorInputs");
    eventually("every input to be synced", async || {
        let declaration = declarations.get(OPERATOR).await;
        declaration["status"]["inputs"]
            .as_array()
            .is_some_and(|inputs| inputs.iter().all(|input| input["state"] == "Synced"))
    })
    .await;
    case.edit(json!({"remediationAction": "enforce", "subscription": {"namespace": null}}))
        .await;
    case.expect(&[INVALID])
        .await
        .assert_mentions(VALID, "PackageManifest");

    let watcher = case.stack.replica("watcher-0");
    watcher.pause();
    case.olm.create_group("foreign").await;
    case.olm.publish(json!({})).await;
    case.olm.subscription().await;
    watcher.resume();
    assert_eq!(case.olm.groups().list("").await.len(), 1);
}
