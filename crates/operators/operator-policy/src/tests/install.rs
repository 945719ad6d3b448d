//! Creating and correcting the OperatorGroup and the Subscription, and the Events about that.

use serde_json::json;

use super::case::{Case, POLICY};
use super::cluster::NAMESPACE;
use super::status::*;

const MANAGED: &str = "operatorpolicy.policy.open-cluster-management.io/managed";
const MATCHING: [(&str, &str); 2] = [
    (GROUP, "True OperatorGroupMatches"),
    (SUBSCRIPTION, "True SubscriptionMatches"),
];

#[test]
fn scenario_01_inform_reports_what_is_missing_and_creates_nothing() {
    let case = Case::new();
    case.inform(json!({}));
    let status = case.expect(&[
        VALIDATED,
        (GROUP, "False OperatorGroupMissing"),
        (SUBSCRIPTION, "False SubscriptionMissing"),
        (PLAN, "True NoInstallPlansFound"),
        (CSV, "False ClusterServiceVersionMissing"),
        (CRD, "True RelevantCRDNotFound"),
        (DEPLOYMENT, "True NoRelevantDeployments"),
        (CATALOG, "False CatalogSourcesFound"),
        NON_COMPLIANT,
    ]);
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

#[test]
fn scenario_03_a_compliant_policy_is_quiet_until_asked_for_an_event() {
    let case = Case::installed();
    case.inform(json!({}));
    case.expect(&HEALTHY);
    let status = case.expect(&[COMPLIANT]);
    let events = case.events();
    let last = events.last().unwrap();
    assert_eq!(
        (&last["type"], text(&last["message"])),
        (&json!("Normal"), status.message(OVERALL))
    );
    assert!(status.message(OVERALL).starts_with("Compliant; "));
    assert_eq!(last["reason"], format!("policy: {NAMESPACE}/{POLICY}"));

    // Each change to the Deployment causes an evaluation, which has to find nothing to write.
    let touch = json!({"metadata": {"annotations": {"touched": "yes"}}});
    case.olm.deployments().patch(&case.olm.package, touch);
    let report = case.cluster.run();
    assert_eq!((report.runs().len(), report.writes()), (1, &[][..]));
    case.policies.assert_field(POLICY, "/status", &status.0);
    assert_eq!(case.events(), events);

    case.policies
        .patch_status(POLICY, json!({"compliant": null}));
    let after = case.expect_that("compliant to return", |status| {
        status.0["compliant"] == "Compliant"
    });
    assert_eq!(case.events().len(), events.len() + 1);
    assert_eq!(after.history(), status.history());
    case.assert_olm_untouched();
}

#[test]
fn scenario_04_a_violation_is_reported_before_its_repair() {
    let case = Case::new();
    case.enforce(json!({}));
    case.expect(&MATCHING);
    let events = case.events();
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

    case.olm.install("v1");
    case.expect(&HEALTHY);
    let status = case.expect(&[COMPLIANT]);
    let events = case.events();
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

#[test]
fn scenario_05_a_foreign_group_is_used_as_it_is() {
    let case = Case::new();
    case.olm.create_group("foreign");
    case.enforce(json!({}));
    case.expect(&[(GROUP, "True PreexistingOperatorGroupFound"), MATCHING[1]]);

    case.olm.create_group("second");
    let status = case.expect(&[(GROUP, "False TooManyOperatorGroups")]);
    assert_eq!(
        status.entries("OperatorGroup"),
        ["foreign NonCompliant", "second NonCompliant"]
    );
    assert_eq!(case.olm_writes(), ["create subscriptions"]);
}

#[test]
fn scenario_06_a_group_of_another_name_holds_back_the_subscription() {
    let case = Case::new();
    case.olm.create_group("other");
    case.enforce(json!({"operatorGroup": {"name": "wanted"}}));
    case.expect(&[
        (GROUP, "False OperatorGroupMismatch"),
        (SUBSCRIPTION, "False SubscriptionMissing"),
    ]);
    case.assert_olm_untouched();

    case.olm.groups().delete("other");
    assert_eq!(
        case.expect(&MATCHING).entries("OperatorGroup"),
        ["wanted Compliant"]
    );
    assert_eq!(
        case.olm_writes(),
        ["create operatorgroups", "create subscriptions"]
    );
}

#[test]
fn scenario_07_a_correction_keeps_the_fields_that_the_policy_omits() {
    let case = Case::new();
    let config = json!({"env": [{"name": "LEVEL", "value": "debug"}]});
    case.olm
        .subscribe(json!({"channel": "beta", "config": config}));
    case.inform(json!({}));
    case.expect(&[(SUBSCRIPTION, "False SubscriptionMismatch")]);
    case.assert_olm_untouched();

    case.start_enforcing();
    case.expect(&MATCHING);
    assert_eq!(
        case.olm.expect_spec("channel", json!("stable"))["spec"]["config"],
        config
    );

    let config = json!({"nodeSelector": {"node-role.kubernetes.io/infra": ""}});
    case.edit(json!({"subscription": {"config": config}}));
    case.olm.expect_spec("config", config);
}

#[test]
fn scenario_08_a_version_list_makes_approval_manual() {
    let case = Case::new();
    case.enforce(json!({"upgradeApproval": "Automatic"}));
    case.olm
        .expect_spec("installPlanApproval", json!("Automatic"));
    case.edit(json!({"versions": ["v1"]}));
    case.olm.expect_spec("installPlanApproval", json!("Manual"));
}

#[test]
fn scenario_28_an_installation_from_another_namespace_is_enough() {
    let case = Case::new();
    case.olm.copy_csv("v1", "global-operators");
    case.enforce(json!({"versions": ["v1"]}));
    let served = [GROUP, SUBSCRIPTION, PLAN, CRD, DEPLOYMENT]
        .map(|type_| (type_, "True ExistingInstallation"));
    case.expect(&served)
        .assert_mentions(SUBSCRIPTION, "global-operators");
    case.expect(&[
        COMPLIANT,
        (CSV, "True Copied"),
        (CATALOG, "False ExistingInstallation"),
    ]);
    case.assert_olm_untouched();

    case.olm.csvs().delete("v1");
    case.expect(&MATCHING);
    assert_eq!(
        case.olm_writes(),
        ["create operatorgroups", "create subscriptions"]
    );
}

#[test]
fn an_installation_from_another_namespace_displaces_only_the_policys_own_subscription() {
    let case = Case::new();
    case.olm.subscribe(json!({}));
    case.olm.copy_csv("v1", "global-operators");
    case.inform(json!({}));
    case.expect(&[COMPLIANT]);
    case.start_enforcing();
    case.expect(&[COMPLIANT]);
    case.assert_olm_untouched();

    let mark = json!({MANAGED: format!("{NAMESPACE}.{POLICY}")});
    case.olm.subscriptions().patch(
        &case.olm.package,
        json!({"metadata": {"annotations": mark}}),
    );
    case.cluster.run();
    case.olm.subscriptions().assert_absent(&case.olm.package);
}

#[test]
fn a_refused_write_names_the_field() {
    let case = Case::installed();
    case.olm
        .subscriptions()
        .admit_with(|_| Err((422, "spec.config.resources".into())));
    let config = json!({"resources": {"requests": {"cpu": 0.5}}});
    case.enforce(json!({"subscription": {"config": config}}));
    let status = case.expect(&[(SUBSCRIPTION, "False SubscriptionMismatch")]);
    status.assert_mentions(SUBSCRIPTION, "spec.config.resources");
}
