//! Invalid policies, defaults and overlap.

use serde_json::{Value, json};

use super::case::{Case, POLICY};
use super::cluster::NAMESPACE;
use super::olm::CATALOG_NAME;
use super::status::*;

const UNKNOWN: &str = "Unknown InvalidPolicySpec";

#[test]
fn scenario_09_an_invalid_subscription_is_named_and_changes_nothing() {
    let case = Case::new();
    case.enforce(json!({"subscription": {"actually": "incorrect"}}));
    let unresolved = [GROUP, SUBSCRIPTION, PLAN, CATALOG].map(|type_| (type_, UNKNOWN));
    case.expect(&unresolved);
    let status = case.expect(&[INVALID, (CSV, "False RelevantCSVNotFound")]);
    status.assert_mentions(VALID, "spec.subscription.actually");
    assert_eq!(
        status.message(OVERALL),
        format!("NonCompliant; {}", status.message(VALID))
    );

    case.edit(json!({"subscription": {"actually": null, "installPlanApproval": "Automatic"}}));
    let status = case.expect(&[INVALID]);
    status.assert_mentions(VALID, "installPlanApproval");
    assert_eq!(
        status.message(OVERALL),
        format!("NonCompliant; {}", status.message(VALID))
    );
    case.assert_olm_untouched();
}

#[test]
fn scenario_10_the_package_manifest_supplies_defaults() {
    let case = Case::without_namespace();
    let suggestion =
        json!({"annotations": {"operatorframework.io/suggested-namespace": case.olm.namespace}});
    case.olm.publish(json!({"defaultChannel": "fast", "channels": [{"name": "fast", "currentCSVDesc": suggestion}]}));
    let only_name =
        json!({"namespace": null, "channel": null, "source": null, "sourceNamespace": null});
    case.enforce(json!({"subscription": only_name}));
    let spec = &case.olm.subscription()["spec"];
    assert_eq!(
        [&spec["channel"], &spec["source"], &spec["sourceNamespace"]],
        ["fast", CATALOG_NAME, &case.olm.catalog_namespace]
    );

    case.edit(json!({"subscription": {"source": "another"}}));
    case.expect(&[INVALID])
        .assert_mentions(VALID, "PackageManifest");
    assert_eq!(case.olm.subscription()["spec"], *spec);
}

#[test]
fn without_a_package_manifest_a_live_subscription_supplies_defaults() {
    let case = Case::new();
    case.inform(json!({"subscription": {"channel": null, "source": null}}));
    case.expect(&[INVALID, (SUBSCRIPTION, "")])
        .assert_mentions(VALID, "PackageManifest");
    case.olm.subscribe(json!({}));
    case.expect(&[
        VALIDATED,
        (SUBSCRIPTION, "True SubscriptionMatches"),
        (CATALOG, "False CatalogSourcesFound"),
    ]);
}

#[test]
fn scenario_26_enforced_policies_for_one_subscription_overlap() {
    let case = Case::installed();
    case.enforce(json!({}));
    case.expect(&[COMPLIANT]);
    let both = json!([POLICY, "rival"].map(|name| format!("{name}.{NAMESPACE}")));
    let expect_overlap = || {
        for name in [POLICY, "rival"] {
            let status = case.expect_of(name, &[INVALID, (SUBSCRIPTION, UNKNOWN)]);
            assert_eq!(status.0["overlappingPolicies"], both);
            status.assert_mentions(VALID, text(&both[0]));
            status.assert_mentions(VALID, text(&both[1]));
        }
    };
    let expect_peace = || {
        assert_eq!(
            case.expect(&[COMPLIANT]).0["overlappingPolicies"],
            Value::Null
        );
    };
    let set_rival = |action| {
        case.policies
            .patch("rival", json!({"spec": {"remediationAction": action}}))
    };

    case.policies
        .create(case.policy("rival", "enforce", json!({"complianceType": "mustnothave"})));
    expect_overlap();
    set_rival("inform");
    expect_peace();
    assert_eq!(
        case.expect_of("rival", &[VALIDATED]).0["overlappingPolicies"],
        Value::Null
    );
    set_rival("Enforce");
    expect_overlap();
    case.policies.delete("rival");
    expect_peace();
    assert_eq!(case.olm_writes(), ["patch subscriptions"]);
}

#[test]
fn an_invalid_group_is_evaluated_as_if_informing() {
    let case = Case::new();
    case.olm.subscribe(json!({"channel": "beta"}));
    case.olm.resolve_to("v1");
    case.olm.plan("plan-1", &["v1"], "RequiresApproval");
    case.enforce(json!({"operatorGroup": {"name": "group", "namespace": "elsewhere"}}));
    let status = case.expect(&[
        INVALID,
        (GROUP, UNKNOWN),
        (SUBSCRIPTION, "False SubscriptionMismatch"),
        (PLAN, "True InstallPlanRequiresApproval"),
    ]);
    status.assert_mentions(VALID, "spec.operatorGroup.namespace");

    case.edit(json!({"complianceType": "mustnothave"}));
    case.expect(&[
        INVALID,
        (GROUP, UNKNOWN),
        (SUBSCRIPTION, "False SubscriptionPresent"),
    ]);
    case.assert_olm_untouched();
}

#[test]
fn a_hub_template_halts_and_keeps_the_earlier_findings() {
    let case = Case::installed();
    case.inform(json!({}));
    case.expect(&[COMPLIANT]);
    case.edit(json!({"remediationAction": "enforce", "subscription": {"channel": "{{hub .Channel hub}}"}}));
    let status = case.expect(&[
        INVALID,
        NON_COMPLIANT,
        (SUBSCRIPTION, "True SubscriptionMatches"),
    ]);
    status.assert_mentions(OVERALL, "hub templates");
    case.assert_olm_untouched();
}
