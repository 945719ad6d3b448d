//! Which InstallPlans are related, and which are approved.

use serde_json::json;

use super::case::Case;
use super::status::*;

const NOTHING_TO_APPROVE: (&str, &str) = (PLAN, "True NoInstallPlansRequiringApproval");
const WAITING: (&str, &str) = (PLAN, "True InstallPlanRequiresApproval");
const APPROVED: (&str, &str) = (PLAN, "True InstallPlanApproved");

/// Installed at `v1`, with `plan-2` waiting to upgrade to `v2`.
async fn pending_upgrade() -> Case {
    let case = Case::installed().await;
    case.olm.resolve_to("v2").await;
    case.olm.plan("plan-2", &["v2"], "RequiresApproval").await;
    case
}

#[tokio::test]
async fn scenario_11_the_label_relates_a_plan_and_an_owner_does_not() {
    let case = Case::installed().await;
    case.olm.owned_plan("plan-2", &["v1"], "Failed").await;
    case.olm.plan("plan-1", &["v1"], "Complete").await;
    case.inform(json!({})).await;
    case.until("only the labelled plan", |status| {
        status.entries("InstallPlan") == ["plan-1 Compliant"]
    })
    .await;
    let status = case.expect(&[COMPLIANT, NOTHING_TO_APPROVE]).await;
    assert_eq!(
        status.related("InstallPlan")[0]["reason"],
        "The InstallPlan is Complete"
    );
}

#[tokio::test]
async fn scenario_12_a_plan_is_approved_only_once_it_has_the_label() {
    let case = Case::new().await;
    case.enforce(json!({})).await;
    case.olm.resolve_to("v1").await;
    case.olm
        .owned_plan("plan-1", &["v1"], "RequiresApproval")
        .await;
    case.edit(json!({"severity": "high"})).await;
    let status = case.expect(&[(PLAN, "True NoInstallPlansFound")]).await;
    assert_eq!(status.entries("InstallPlan"), ["- Compliant"]);
    assert!(!case.olm.is_approved("plan-1").await);

    case.olm.set_plan_label("plan-1", true).await;
    case.expect(&[APPROVED]).await.assert_mentions(PLAN, "v1");
    assert!(case.olm.is_approved("plan-1").await);
}

#[tokio::test]
async fn scenario_13_the_related_plans_follow_the_label() {
    let case = Case::installed().await;
    let listed = async |entries: &[&str]| {
        case.until("the related plans", |status| {
            status.entries("InstallPlan") == entries
        })
        .await
    };
    case.olm.plan("plan-1", &["v1"], "Complete").await;
    case.inform(json!({})).await;
    listed(&["plan-1 Compliant"]).await;

    case.olm.resolve_to("v2").await;
    case.olm.set_plan_label("plan-1", false).await;
    case.olm.plan("plan-2", &["v2"], "RequiresApproval").await;
    case.expect(&[WAITING]).await;
    listed(&["plan-2 Compliant"]).await;

    case.olm.set_plan_label("plan-1", true).await;
    let status = listed(&["plan-1 Compliant", "plan-2 Compliant"]).await;
    assert_eq!(status.verdict(PLAN), WAITING.1);
    status.assert_mentions(PLAN, "[v2]");
}

#[tokio::test]
async fn scenario_14_a_plans_compliance_follows_its_phase() {
    let case = pending_upgrade().await;
    case.inform(json!({})).await;
    for (phase, verdict, entry) in [
        (
            "Installing",
            "False InstallPlansInstalling",
            "plan-2 Compliant",
        ),
        ("Failed", "False InstallPlanFailed", "plan-2 NonCompliant"),
        ("Complete", NOTHING_TO_APPROVE.1, "plan-2 Compliant"),
    ] {
        case.olm.set_plan_phase("plan-2", phase).await;
        assert_eq!(
            case.expect(&[(PLAN, verdict)]).await.entries("InstallPlan"),
            [entry]
        );
    }
}

#[tokio::test]
async fn scenario_15_an_upgrade_waits_when_approval_is_none() {
    let case = pending_upgrade().await;
    case.enforce(json!({})).await;
    case.expect(&[WAITING, COMPLIANT]).await;
    case.edit(json!({"complianceConfig": {"upgradesAvailable": "NonCompliant"}}))
        .await;
    let status = case
        .expect(&[(PLAN, "False InstallPlanRequiresApproval"), NON_COMPLIANT])
        .await;
    assert_eq!(status.entries("InstallPlan"), ["plan-2 NonCompliant"]);
    assert!(!case.olm.is_approved("plan-2").await);
}

#[tokio::test]
async fn scenario_16_an_upgrade_is_approved_once_its_version_is_allowed() {
    let case = pending_upgrade().await;
    case.enforce(json!({"upgradeApproval": "Automatic", "versions": ["v1"]}))
        .await;
    case.expect(&[WAITING])
        .await
        .assert_mentions(PLAN, "allows [v2]");
    assert!(!case.olm.is_approved("plan-2").await);

    case.edit(json!({"versions": ["v1, v2", " "]})).await;
    case.expect(&[APPROVED]).await;
    assert!(case.olm.is_approved("plan-2").await);
}

/// A first-install plan for this policy's `v1` and a sibling Subscription's `w1`.
async fn shared_plan() -> Case {
    let case = Case::new().await;
    let sibling = case.olm.sibling();
    sibling.subscribe(json!({})).await;
    sibling.resolve_to("w1").await;
    case.enforce(json!({})).await;
    case.olm.resolve_to("v1").await;
    case.olm
        .plan("plan-1", &["w1", "v1"], "RequiresApproval")
        .await;
    case.expect(&[WAITING]).await.assert_mentions(
        PLAN,
        "[v1, w1] requires approval but no enforced policy allows [w1]",
    );
    assert!(!case.olm.is_approved("plan-1").await);
    case
}

#[tokio::test]
async fn scenario_17_a_shared_plan_needs_a_policy_for_each_subscription() {
    let case = shared_plan().await;
    let sibling = case.olm.sibling();
    sibling.set_plan_label("plan-1", true).await;
    case.policies
        .create(case.policy(
            "peer",
            "enforce",
            json!({"subscription": {"name": sibling.package}}),
        ))
        .await;
    case.olm.wait_for_approval("plan-1").await;
    case.expect(&[APPROVED]).await;
}

#[tokio::test]
async fn a_peers_template_inputs_count_too() {
    // The plan lacks the sibling's label, so only the first policy can approve it.
    let case = shared_plan().await;
    let config = case.stack.objects("v1", "ConfigMap");
    config
        .apply(json!({"metadata": {"name": "peer"}, "data": {"versions": "w0"}}))
        .await;
    let versions = format!(
        r#"{{{{ fromConfigMap "{}" "peer" "versions" }}}}"#,
        case.stack.namespace()
    );
    let spec =
        json!({"subscription": {"name": case.olm.sibling().package}, "versions": [versions]});
    case.policies
        .create(case.policy("peer.with.dots", "enforce", spec))
        .await;
    case.expect_of(
        "peer.with.dots",
        &[(SUBSCRIPTION, "True SubscriptionMatches")],
    )
    .await;
    case.edit(json!({"severity": "high"})).await;
    case.expect(&[WAITING]).await;

    config
        .patch("peer", json!({"data": {"versions": "w0, w1"}}))
        .await;
    case.olm.wait_for_approval("plan-1").await;
}

#[tokio::test]
async fn a_dependency_is_covered_by_the_operator_that_needs_it() {
    let case = shared_plan().await;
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
        .patch_status("plan-1", json!({"bundleLookups": lookups}))
        .await;
    case.olm.wait_for_approval("plan-1").await;
}
