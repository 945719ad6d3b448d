//! `mustnothave`.

use serde_json::json;

use super::case::Case;
use super::status::*;

const GONE: [(&str, &str); 4] = [
    (GROUP, "True OperatorGroupNotPresent"),
    (SUBSCRIPTION, "True SubscriptionNotPresent"),
    (CSV, "True ClusterServiceVersionNotPresent"),
    COMPLIANT,
];
const CRD_KEPT: (&str, &str) = (CRD, "True CustomResourceDefinitionKept");

/// An installation with a plan and a CRD, and that CRD's name.
fn fully_installed() -> (Case, String) {
    let case = Case::installed();
    case.olm.plan("plan-1", &["v1"], "Complete");
    let crd = case.olm.create_crd();
    (case, crd)
}

#[test]
fn scenario_29_inform_reports_what_would_be_removed() {
    let (case, crd) = fully_installed();
    case.inform(json!({"complianceType": "mustnothave"}));
    let status = case.expect(&[
        (GROUP, "False OperatorGroupPresent"),
        (SUBSCRIPTION, "False SubscriptionPresent"),
        (CSV, "False ClusterServiceVersionPresent"),
        CRD_KEPT,
        (PLAN, "True InstallPlanNotApplicable"),
        (DEPLOYMENT, "True DeploymentNotApplicable"),
        (CATALOG, "False CatalogSourceNotApplicable"),
        (MINOR_CHANNEL, "True Skipped"),
        NON_COMPLIANT,
    ]);
    assert_eq!(status.entries("CustomResourceDefinition"), [crd]);
    case.assert_olm_untouched();
}

#[test]
fn scenario_31_a_group_stays_while_another_subscription_uses_it() {
    let case = Case::new();
    let sibling = case.olm.sibling();
    case.olm.create_default_group();
    sibling.subscribe(json!({}));
    case.inform(json!({"complianceType": "mustnothave"}));
    case.expect(&[(GROUP, "True OperatorGroupKept")]);
    case.start_enforcing();
    case.expect(&[(GROUP, "True OperatorGroupKept"), COMPLIANT]);
    case.assert_olm_untouched();

    sibling.subscriptions().delete(&sibling.package);
    case.expect(&GONE);
    assert_eq!(case.olm_writes(), ["delete operatorgroups"]);
}

#[test]
fn scenario_32_a_missing_namespace_is_no_fault() {
    let case = Case::without_namespace();
    case.inform(json!({"complianceType": "mustnothave"}));
    case.expect(&[VALIDATED, COMPLIANT]);
    case.start_enforcing();
    case.expect(&GONE);
    case.assert_olm_untouched();
}

#[test]
fn a_finalizer_keeps_the_policy_non_compliant() {
    let case = Case::installed();
    let set_finalizers = |list| {
        case.olm
            .csvs()
            .patch("v1", json!({"metadata": {"finalizers": list}}))
    };
    set_finalizers(json!(["example.com/hold"]));
    case.enforce(json!({"complianceType": "mustnothave"}));
    let status = case.expect(&[
        GONE[0],
        GONE[1],
        (CSV, "False ClusterServiceVersionDeleting"),
        NON_COMPLIANT,
    ]);
    status.assert_mentions(CSV, "v1");

    set_finalizers(json!(null));
    case.expect(&GONE);
    assert_eq!(case.olm_writes().len(), 3);
}
