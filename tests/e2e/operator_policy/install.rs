//! Creating and correcting the OperatorGroup and the Subscription, and the Events about that.

use std::time::Duration;

use serde_json::{Value, json};

use super::case::{Case, POLICY};
use super::status::*;
use crate::support::{consistently, eventually};

const MANAGED: &str = "operatorpolicy.policy.open-cluster-management.io/managed";
const MATCHING: [(&str, &str); 2] = [
    (GROUP, "True OperatorGroupMatches"),
    (SUBSCRIPTION, "True SubscriptionMatches"),
];

#[tokio::test]
async fn scenario_01_inform_reports_what_is_missing_and_creates_nothing() {
    let case = Case::new().await;
    case.inform(json!({})).await;
    let status = case
        .expect(&[
            VALIDATED,
            (GROUP, "False OperatorGroupMissing"),
            (SUBSCRIPTION, "False SubscriptionMissing"),
            (PLAN, "True NoInstallPlansFound"),
            (CSV, "False ClusterServiceVersionMissing"),
            (CRD, "True RelevantCRDNotFound"),
            (DEPLOYMENT, "True NoRelevantDeployments"),
            (CATALOG, "False CatalogSourcesFound"),
            NON_COMPLIANT,
        ])
        .await;
    assert_eq!(status.0["compliant"], "NonCompliant");
    let metadata = json!({"name": case.olm.package, "namespace": case.olm.namespace});
    assert_eq!(
        status.related("Subscription"),
        [&json!({
            "object": {"apiVersion": "operators.coreos.com/v1alpha1", "kind": "Subscription", "metadata": metadata},
            "compliant": "NonCompliant",
            "reason": "Resource not found but should exist",
        })]
    );
    case.assert_olm_untouched();
}

#[tokio::test]
async fn scenario_02_enforce_creates_the_namespace_the_group_and_the_subscription() {
    let case = Case::without_namespace().await;
    let namespace = &case.olm.namespace;
    case.inform(json!({})).await;
    case.expect(&[INVALID, (GROUP, "False OperatorGroupMissing")])
        .await
        .assert_mentions(VALID, namespace);
    case.assert_olm_untouched();

    case.start_enforcing().await;
    let status = case.expect(&[VALIDATED, MATCHING[0], MATCHING[1]]).await;
    assert_eq!(
        case.olm_writes(),
        [
            "create namespaces",
            "create operatorgroups",
            "create subscriptions"
        ]
    );
    let group = case.olm.groups().list("").await.remove(0);
    assert!(text(&group["metadata"]["name"]).starts_with(&format!("{namespace}-")));
    let subscription = case.olm.subscription().await;
    assert_eq!(subscription["spec"]["installPlanApproval"], "Manual");
    assert_eq!(subscription["metadata"]["labels"][MANAGED], "");
    assert_eq!(
        subscription["metadata"]["annotations"][MANAGED],
        format!("{}.{POLICY}", case.stack.namespace())
    );
    for object in [group, subscription] {
        let properties = &status.related(text(&object["kind"]))[0]["properties"];
        assert_eq!(
            *properties,
            json!({"createdByPolicy": true, "uid": object["metadata"]["uid"]})
        );
        assert_eq!(object["metadata"]["ownerReferences"], Value::Null);
    }
    assert_eq!(
        case.policies.get(POLICY).await["metadata"]["finalizers"],
        Value::Null
    );
}

#[tokio::test]
async fn scenario_03_a_compliant_policy_is_quiet_until_asked_for_an_event() {
    let case = Case::installed().await;
    case.inform(json!({})).await;
    case.expect(&HEALTHY).await;
    let status = case.expect(&[COMPLIANT]).await;
    let events = case.events().await;
    let last = events.last().unwrap();
    assert_eq!(
        (&last["type"], text(&last["message"])),
        (&json!("Normal"), status.message(OVERALL))
    );
    assert!(status.message(OVERALL).starts_with("Compliant; "));
    assert_eq!(
        last["reason"],
        format!("policy: {}/{POLICY}", case.stack.namespace())
    );

    // Each change to the Deployment causes an evaluation, which has to find nothing to write.
    let (writes, runs) = (events.len() * 2, case.runs());
    let touch = json!({"metadata": {"annotations": {"touched": "yes"}}});
    case.olm.deployments().patch(&case.olm.package, touch).await;
    eventually("an evaluation", async || case.runs() > runs).await;
    consistently("nothing is written", Duration::from_secs(10), async || {
        case.policy_writes().len() <= writes
            && case.policies.get(POLICY).await["status"] == status.0
    })
    .await;
    assert_eq!(case.events().await, events);

    case.policies
        .patch_status(POLICY, json!({"compliant": null}))
        .await;
    let after = case
        .until("compliant to return", |status| {
            status.0["compliant"] == "Compliant"
        })
        .await;
    assert_eq!(case.events().await.len(), events.len() + 1);
    assert_eq!(after.history(), status.history());
    case.assert_olm_untouched();
}

#[tokio::test]
async fn scenario_04_a_violation_is_reported_before_its_repair() {
    let case = Case::new().await;
    case.enforce(json!({})).await;
    case.expect(&MATCHING).await;
    let events = case.events().await;
    assert!(
        events.iter().all(|event| event["type"] == "Warning"
            && text(&event["message"]).starts_with("NonCompliant; "))
    );
    let first_with = |part| {
        events
            .iter()
            .position(|event| text(&event["message"]).contains(part))
            .unwrap()
    };
    assert!(
        first_with("OperatorGroup that the policy requires was not found")
            < first_with("OperatorGroup that the policy requires was created")
    );

    case.olm.install("v1").await;
    case.expect(&HEALTHY).await;
    let status = case.expect(&[COMPLIANT]).await;
    let events = case.events().await;
    let mut messages: Vec<_> = events
        .iter()
        .rev()
        .map(|event| text(&event["message"]))
        .collect();
    messages.dedup();
    assert_eq!(status.history(), messages);
    let compliant = messages
        .iter()
        .filter(|message| message.starts_with("Compliant; "));
    assert!(
        compliant.clone().count() > 0
            && compliant
                .clone()
                .all(|message| message.contains("install strategy completed"))
    );
}

#[tokio::test]
async fn scenario_05_a_foreign_group_is_used_as_it_is() {
    let case = Case::new().await;
    case.olm.create_group("foreign").await;
    case.enforce(json!({})).await;
    case.expect(&[(GROUP, "True PreexistingOperatorGroupFound"), MATCHING[1]])
        .await;

    case.olm.create_group("second").await;
    let status = case.expect(&[(GROUP, "False TooManyOperatorGroups")]).await;
    assert_eq!(
        status.entries("OperatorGroup"),
        ["foreign NonCompliant", "second NonCompliant"]
    );
    assert_eq!(case.olm_writes(), ["create subscriptions"]);
}

#[tokio::test]
async fn scenario_06_a_group_of_another_name_holds_back_the_subscription() {
    let case = Case::new().await;
    case.olm.create_group("other").await;
    case.enforce(json!({"operatorGroup": {"name": "wanted"}}))
        .await;
    case.expect(&[
        (GROUP, "False OperatorGroupMismatch"),
        (SUBSCRIPTION, "False SubscriptionMissing"),
    ])
    .await;
    case.assert_olm_untouched();

    case.olm.groups().delete("other").await;
    assert_eq!(
        case.expect(&MATCHING).await.entries("OperatorGroup"),
        ["wanted Compliant"]
    );
    assert_eq!(
        case.olm_writes(),
        ["create operatorgroups", "create subscriptions"]
    );
}

#[tokio::test]
async fn scenario_07_a_correction_keeps_the_fields_that_the_policy_omits() {
    let case = Case::new().await;
    let config = json!({"env": [{"name": "LEVEL", "value": "debug"}]});
    case.olm
        .subscribe(json!({"channel": "beta", "config": config}))
        .await;
    case.inform(json!({})).await;
    case.expect(&[(SUBSCRIPTION, "False SubscriptionMismatch")])
        .await;
    case.assert_olm_untouched();

    case.start_enforcing().await;
    case.expect(&MATCHING).await;
    assert_eq!(
        case.olm.wait_for_spec("channel", json!("stable")).await["spec"]["config"],
        config
    );

    let config = json!({"nodeSelector": {"node-role.kubernetes.io/infra": ""}});
    case.edit(json!({"subscription": {"config": config}})).await;
    case.olm.wait_for_spec("config", config).await;
}

#[tokio::test]
async fn scenario_08_a_version_list_makes_approval_manual() {
    let case = Case::new().await;
    case.enforce(json!({"upgradeApproval": "Automatic"})).await;
    case.olm
        .wait_for_spec("installPlanApproval", json!("Automatic"))
        .await;
    case.edit(json!({"versions": ["v1"]})).await;
    case.olm
        .wait_for_spec("installPlanApproval", json!("Manual"))
        .await;
}

#[tokio::test]
async fn scenario_28_an_installation_from_another_namespace_is_enough() {
    let case = Case::new().await;
    case.olm.copy_csv("v1", "global-operators").await;
    case.enforce(json!({"versions": ["v1"]})).await;
    let served = [GROUP, SUBSCRIPTION, PLAN, CRD, DEPLOYMENT]
        .map(|type_| (type_, "True ExistingInstallation"));
    case.expect(&served)
        .await
        .assert_mentions(SUBSCRIPTION, "global-operators");
    case.expect(&[
        COMPLIANT,
        (CSV, "True Copied"),
        (CATALOG, "False ExistingInstallation"),
    ])
    .await;
    case.assert_olm_untouched();

    case.olm.csvs().delete("v1").await;
    case.expect(&MATCHING).await;
    assert_eq!(
        case.olm_writes(),
        ["create operatorgroups", "create subscriptions"]
    );
}

#[tokio::test]
async fn an_installation_from_another_namespace_displaces_only_the_policys_own_subscription() {
    let case = Case::new().await;
    case.olm.subscribe(json!({})).await;
    case.olm.copy_csv("v1", "global-operators").await;
    case.inform(json!({})).await;
    case.expect(&[COMPLIANT]).await;
    case.start_enforcing().await;
    case.expect(&[COMPLIANT]).await;
    case.assert_olm_untouched();

    let mark = json!({MANAGED: format!("{}.{POLICY}", case.stack.namespace())});
    case.olm
        .subscriptions()
        .patch(
            &case.olm.package,
            json!({"metadata": {"annotations": mark}}),
        )
        .await;
    case.olm
        .subscriptions()
        .wait_until_gone(&case.olm.package)
        .await;
}

#[tokio::test]
async fn a_forbidden_update_is_reported_once() {
    let case = Case::installed().await;
    case.olm.refuse_updates("Forbidden", "'refused'").await;
    case.enforce(json!({"subscription": {"channel": "beta"}}))
        .await;
    case.expect(&HEALTHY).await;
    let status = case
        .expect(&[(SUBSCRIPTION, "False SubscriptionMismatch")])
        .await;
    status.assert_mentions(SUBSCRIPTION, "cannot be enforced");
    let events = case.events().await.len();

    case.olm.set_unavailable_replicas(1).await;
    case.expect(&[(DEPLOYMENT, "False DeploymentsUnavailable")])
        .await
        .assert_mentions(SUBSCRIPTION, "cannot be enforced");
    assert_eq!(case.events().await.len(), events + 1);
}

#[tokio::test]
async fn a_refused_write_names_the_field() {
    let case = Case::installed().await;
    case.olm
        .refuse_updates("Invalid", "'refused: spec.config.resources'")
        .await;
    let config = json!({"resources": {"requests": {"cpu": 0.5}}});
    case.enforce(json!({"subscription": {"config": config}}))
        .await;
    let status = case
        .expect(&[(SUBSCRIPTION, "False SubscriptionMismatch")])
        .await;
    status.assert_mentions(SUBSCRIPTION, "spec.config.resources");
}
