//! Which InstallPlans are related, and which are approved.

use serde_json::json;

use super::case::Case;
use super::cluster::NAMESPACE;
use super::status::*;

const NOTHING_TO_APPROVE: (&str, &str) = (PLAN, "True NoInstallPlansRequiringApproval");
const WAITING: (&str, &str) = (PLAN, "True InstallPlanRequiresApproval");
const APPROVED: (&str, &str) = (PLAN, "True InstallPlanApproved");

/// Installed at `v1`, with `plan-2` waiting to upgrade to `v2`.
fn pending_upgrade() -> Case {
    let case = Case::installed();
    case.olm.resolve_to("v2");
    case.olm.plan("plan-2", &["v2"], "RequiresApproval");
    case
}

#[test]
fn scenario_11_the_label_relates_a_plan_and_an_owner_does_not() {
    let case = Case::installed();
    case.olm.owned_plan("plan-2", &["v1"], "Failed");
    case.olm.plan("plan-1", &["v1"], "Complete");
    case.inform(json!({}));
    case.expect_that("only the labelled plan", |status| {
        status.entries("InstallPlan") == ["plan-1 Compliant"]
    });
    let status = case.expect(&[COMPLIANT, NOTHING_TO_APPROVE]);
    assert_eq!(
        status.related("InstallPlan")[0]["reason"],
        "The InstallPlan is Complete"
    );
}

#[test]
fn scenario_12_a_plan_is_approved_only_once_it_has_the_label() {
    let case = Case::new();
    case.enforce(json!({}));
    case.olm.resolve_to("v1");
    case.olm.owned_plan("plan-1", &["v1"], "RequiresApproval");
    case.edit(json!({"severity": "high"}));
    let status = case.expect(&[(PLAN, "True NoInstallPlansFound")]);
    assert_eq!(status.entries("InstallPlan"), ["- Compliant"]);
    assert!(!case.olm.is_approved("plan-1"));

    case.olm.set_plan_label("plan-1", true);
    case.expect(&[APPROVED]).assert_mentions(PLAN, "v1");
    assert!(case.olm.is_approved("plan-1"));
}

#[test]
fn scenario_13_the_related_plans_follow_the_label() {
    let case = Case::installed();
    let listed = |entries: &[&str]| {
        case.expect_that("the related plans", |status| {
            status.entries("InstallPlan") == entries
        })
    };
    case.olm.plan("plan-1", &["v1"], "Complete");
    case.inform(json!({}));
    listed(&["plan-1 Compliant"]);

    case.olm.resolve_to("v2");
    case.olm.set_plan_label("plan-1", false);
    case.olm.plan("plan-2", &["v2"], "RequiresApproval");
    case.expect(&[WAITING]);
    listed(&["plan-2 Compliant"]);

    case.olm.set_plan_label("plan-1", true);
    let status = listed(&["plan-1 Compliant", "plan-2 Compliant"]);
    assert_eq!(status.verdict(PLAN), WAITING.1);
    status.assert_mentions(PLAN, "[v2]");
}

#[test]
fn scenario_14_a_plans_compliance_follows_its_phase() {
    let case = pending_upgrade();
    case.inform(json!({}));
    for (phase, verdict, entry) in [
        (
            "Installing",
            "False InstallPlansInstalling",
            "plan-2 Compliant",
        ),
        ("Failed", "False InstallPlanFailed", "plan-2 NonCompliant"),
        ("Complete", NOTHING_TO_APPROVE.1, "plan-2 Compliant"),
    ] {
        case.olm.set_plan_phase("plan-2", phase);
        assert_eq!(
            case.expect(&[(PLAN, verdict)]).entries("InstallPlan"),
            [entry]
        );
    }
}

#[test]
fn scenario_15_an_upgrade_waits_when_approval_is_none() {
    let case = pending_upgrade();
    case.enforce(json!({}));
    case.expect(&[WAITING, COMPLIANT]);
    case.edit(json!({"complianceConfig": {"upgradesAvailable": "NonCompliant"}}));
    let status = case.expect(&[(PLAN, "False InstallPlanRequiresApproval"), NON_COMPLIANT]);
    assert_eq!(status.entries("InstallPlan"), ["plan-2 NonCompliant"]);
    assert!(!case.olm.is_approved("plan-2"));
}

#[test]
fn scenario_16_an_upgrade_is_approved_once_its_version_is_allowed() {
    let case = pending_upgrade();
    case.enforce(json!({"upgradeApproval": "Automatic", "versions": ["v1"]}));
    case.expect(&[WAITING]).assert_mentions(PLAN, "allows [v2]");
    assert!(!case.olm.is_approved("plan-2"));

    case.edit(json!({"versions": ["v1, v2", " "]}));
    case.expect(&[APPROVED]);
    assert!(case.olm.is_approved("plan-2"));
}

/// A first-install plan for this policy's `v1` and a sibling Subscription's `w1`.
fn shared_plan() -> Case {
    let case = Case::new();
    let sibling = case.olm.sibling();
    sibling.subscribe(json!({}));
    sibling.resolve_to("w1");
    case.enforce(json!({}));
    case.olm.resolve_to("v1");
    case.olm.plan("plan-1", &["w1", "v1"], "RequiresApproval");
    case.expect(&[WAITING]).assert_mentions(
        PLAN,
        "[v1, w1] requires approval but no enforced policy allows [w1]",
    );
    assert!(!case.olm.is_approved("plan-1"));
    case
}

#[test]
fn scenario_17_a_shared_plan_needs_a_policy_for_each_subscription() {
    let case = shared_plan();
    let sibling = case.olm.sibling();
    sibling.set_plan_label("plan-1", true);
    case.policies.create(case.policy(
        "peer",
        "enforce",
        json!({"subscription": {"name": sibling.package}}),
    ));
    case.olm.expect_approval("plan-1");
    case.expect(&[APPROVED]);
}

#[test]
fn a_peers_template_inputs_count_too() {
    // The plan lacks the sibling's label, so only the first policy can approve it.
    let case = shared_plan();
    let config = case.cluster.objects("v1", "ConfigMap");
    config.apply_json("peer", json!({"data": {"versions": "w0"}}));
    let versions = format!(r#"{{{{ fromConfigMap "{NAMESPACE}" "peer" "versions" }}}}"#);
    let spec =
        json!({"subscription": {"name": case.olm.sibling().package}, "versions": [versions]});
    case.policies
        .create(case.policy("peer.with.dots", "enforce", spec));
    case.expect_of(
        "peer.with.dots",
        &[(SUBSCRIPTION, "True SubscriptionMatches")],
    );
    case.edit(json!({"severity": "high"}));
    case.expect(&[WAITING]);

    config.patch("peer", json!({"data": {"versions": "w0, w1"}}));
    case.olm.expect_approval("plan-1");
}

#[test]
fn a_dependency_is_covered_by_the_operator_that_needs_it() {
    let case = shared_plan();
    let bundle = |csv, type_| {
        let properties =
            json!({"properties": [{"type": type_, "value": {"packageName": "library"}}]});
        json!({"identifier": csv, "properties": properties.to_string(), "catalogSourceRef": {}, "path": "", "replaces": ""})
    };
    let lookups = [
        bundle("v1", "olm.package.required"),
        bundle("w1", "olm.package"),
    ];
    case.olm
        .plans()
        .patch_status("plan-1", json!({"bundleLookups": lookups}));
    case.olm.expect_approval("plan-1");
}
