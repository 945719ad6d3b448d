//! Invalid policies, defaults and overlap.

use serde_json::{Value, json};

use super::case::{Case, POLICY};
use super::olm::CATALOG_NAME;
use super::status::*;

const UNKNOWN: &str = "Unknown InvalidPolicySpec";

#[tokio::test]
async fn scenario_09_an_invalid_subscription_is_named_and_changes_nothing() {
    let case = Case::new().await;
    case.enforce(json!({"subscription": {"actually": "incorrect"}}))
        .await;
    let unresolved = [GROUP, SUBSCRIPTION, PLAN, CATALOG].map(|type_| (type_, UNKNOWN));
    case.expect(&unresolved).await;
    let status = case
        .expect(&[INVALID, (CSV, "False RelevantCSVNotFound")])
        .await;
    status.assert_mentions(VALID, "spec.subscription.actually");
    assert_eq!(
        status.message(OVERALL),
        format!("NonCompliant; {}", status.message(VALID))
    );

    case.edit(json!({"subscription": {"actually": null, "installPlanApproval": "Automatic"}}))
        .await;
    let status = case.expect(&[INVALID]).await;
    status.assert_mentions(VALID, "installPlanApproval");
    assert_eq!(
        status.message(OVERALL),
        format!("NonCompliant; {}", status.message(VALID))
    );
    case.assert_olm_untouched();
}

#[tokio::test]
async fn scenario_10_the_package_manifest_supplies_defaults() {
    let case = Case::without_namespace().await;
    let suggestion =
        json!({"annotations": {"operatorframework.io/suggested-namespace": case.olm.namespace}});
    case.olm.publish(json!({"defaultChannel": "fast", "channels": [{"name": "fast", "currentCSVDesc": suggestion}]})).await;
    let only_name =
        json!({"namespace": null, "channel": null, "source": null, "sourceNamespace": null});
    case.enforce(json!({"subscription": only_name})).await;
    let spec = &case.olm.subscription().await["spec"];
    assert_eq!(
        [&spec["channel"], &spec["source"], &spec["sourceNamespace"]],
        ["fast", CATALOG_NAME, &case.olm.catalog_namespace]
    );

    case.edit(json!({"subscription": {"source": "another"}}))
        .await;
    case.expect(&[INVALID])
        .await
        .assert_mentions(VALID, "PackageManifest");
    assert_eq!(case.olm.subscription().await["spec"], *spec);
}

#[tokio::test]
async fn without_a_package_manifest_a_live_subscription_supplies_defaults() {
    let case = Case::new().await;
    case.inform(json!({"subscription": {"channel": null, "source": null}}))
        .await;
    case.expect(&[INVALID, (SUBSCRIPTION, "")])
        .await
        .assert_mentions(VALID, "PackageManifest");
    case.olm.subscribe(json!({})).await;
    case.expect(&[
        VALIDATED,
        (SUBSCRIPTION, "True SubscriptionMatches"),
        (CATALOG, "False CatalogSourcesFound"),
    ])
    .await;
}

#[tokio::test]
async fn a_removal_applied_together_with_its_rival_deletes_nothing() {
    let case = Case::installed().await;
    let keeper = case.policy(POLICY, "enforce", json!({}));
    let remover = case.policy("rival", "enforce", json!({"complianceType": "mustnothave"}));
    // Sent back to back, so that the removal can start before the other has a status.
    let api = case.policies.api().await;
    for policy in [keeper, remover] {
        let (policy, params) = (
            case.policies.typed(policy),
            kube::api::PostParams::default(),
        );
        api.create(&params, &serde_json::from_value(policy).unwrap())
            .await
            .unwrap();
    }
    for name in [POLICY, "rival"] {
        case.expect_of(name, &[INVALID]).await;
    }
    assert!(
        !case
            .olm_writes()
            .iter()
            .any(|write| write.starts_with("delete"))
    );
}

#[tokio::test]
async fn scenario_26_enforced_policies_for_one_subscription_overlap() {
    let case = Case::installed().await;
    case.enforce(json!({})).await;
    case.expect(&[COMPLIANT]).await;
    let both = json!([POLICY, "rival"].map(|name| format!("{name}.{}", case.stack.namespace())));
    let expect_overlap = async || {
        for name in [POLICY, "rival"] {
            let status = case
                .expect_of(name, &[INVALID, (SUBSCRIPTION, UNKNOWN)])
                .await;
            assert_eq!(status.0["overlappingPolicies"], both);
            status.assert_mentions(VALID, text(&both[0]));
            status.assert_mentions(VALID, text(&both[1]));
        }
    };
    let expect_peace = async || {
        assert_eq!(
            case.expect(&[COMPLIANT]).await.0["overlappingPolicies"],
            Value::Null
        );
    };
    let set_rival = async |action| {
        case.policies
            .patch("rival", json!({"spec": {"remediationAction": action}}))
            .await
    };

    case.policies
        .create(case.policy("rival", "enforce", json!({"complianceType": "mustnothave"})))
        .await;
    expect_overlap().await;
    set_rival("inform").await;
    expect_peace().await;
    assert_eq!(
        case.expect_of("rival", &[VALIDATED]).await.0["overlappingPolicies"],
        Value::Null
    );
    set_rival("Enforce").await;
    expect_overlap().await;
    case.policies.delete("rival").await;
    expect_peace().await;
    assert_eq!(case.olm_writes(), ["patch subscriptions"]);
}

#[tokio::test]
async fn an_invalid_group_is_evaluated_as_if_informing() {
    let case = Case::new().await;
    case.olm.subscribe(json!({"channel": "beta"})).await;
    case.olm.resolve_to("v1").await;
    case.olm.plan("plan-1", &["v1"], "RequiresApproval").await;
    case.enforce(json!({"operatorGroup": {"name": "group", "namespace": "elsewhere"}}))
        .await;
    let status = case
        .expect(&[
            INVALID,
            (GROUP, UNKNOWN),
            (SUBSCRIPTION, "False SubscriptionMismatch"),
            (PLAN, "True InstallPlanRequiresApproval"),
        ])
        .await;
    status.assert_mentions(VALID, "spec.operatorGroup.namespace");

    case.edit(json!({"complianceType": "mustnothave"})).await;
    case.expect(&[
        INVALID,
        (GROUP, UNKNOWN),
        (SUBSCRIPTION, "False SubscriptionPresent"),
    ])
    .await;
    case.assert_olm_untouched();
}

#[tokio::test]
async fn a_hub_template_halts_and_keeps_the_earlier_findings() {
    let case = Case::installed().await;
    case.inform(json!({})).await;
    case.expect(&[COMPLIANT]).await;
    case.edit(json!({"remediationAction": "enforce", "subscription": {"channel": "{{hub .Channel hub}}"}})).await;
    let status = case
        .expect(&[
            INVALID,
            NON_COMPLIANT,
            (SUBSCRIPTION, "True SubscriptionMatches"),
        ])
        .await;
    status.assert_mentions(OVERALL, "hub templates");
    case.assert_olm_untouched();
}
