//! Starting on what upstream's controller leaves behind.

use serde_json::{Value, json};

use super::case::{Case, OPERATOR, POLICY};
use super::status::*;
use crate::support::Stack;

const MANAGED: &str = "operatorpolicy.policy.open-cluster-management.io/managed";
const EARLIER: &str = "Compliant; as upstream worded it";

#[tokio::test]
async fn a_takeover_changes_nothing_of_olms_and_keeps_the_record() {
    let case = Case::within(Stack::start().await);
    case.stack.install_stand_ins(OPERATOR).await;
    let manifests = case.stack.install_operator(OPERATOR, &[]).await;
    leave_as_upstream_does(&case).await;

    case.stack.start_operator(OPERATOR, &[]).await.ready().await;
    case.stack.wait_until_settled(&manifests).await;
    let status = case
        .until("a new message", |status| status.history().len() > 1)
        .await;
    assert_eq!(status.history()[1..], [EARLIER]);
    assert_eq!(status.verdict(OVERALL), COMPLIANT.1);
    for kind in ["OperatorGroup", "Subscription"] {
        assert_eq!(
            status.related(kind)[0]["properties"]["createdByPolicy"],
            true
        );
    }
    let events = case.events().await;
    assert_eq!(
        events
            .iter()
            .map(|event| &event["type"])
            .collect::<Vec<_>>(),
        ["Normal"]
    );
    case.assert_olm_untouched();

    // What upstream wrote can be changed and removed.
    case.edit(json!({"subscription": {"config": {"nodeSelector": null}}}))
        .await;
    case.olm
        .wait_for_spec(
            "config",
            json!({"resources": {"requests": {"cpu": "500m"}}}),
        )
        .await;
    case.edit(json!({"complianceType": "mustnothave"})).await;
    let group = text(&status.related("OperatorGroup")[0]["object"]["metadata"]["name"]);
    case.olm.groups().wait_until_gone(group).await;
}

/// An enforced policy that leaves its namespace to the last status, and its installed operator.
async fn leave_as_upstream_does(case: &Case) {
    let olm = &case.olm;
    let config = |cpu: Value| json!({"nodeSelector": {"role": "infra"}, "resources": {"requests": {"cpu": cpu}}});
    case.stack.create_namespace(&olm.namespace).await;
    olm.serve_catalog().await;
    olm.publish(json!({})).await;
    let metadata = json!({"generateName": format!("{}-", olm.namespace)});
    let group = olm
        .groups()
        .create(json!({"metadata": metadata, "spec": {"upgradeStrategy": "Default"}}))
        .await;
    olm.subscribe(json!({"installPlanApproval": "Manual", "config": config(json!("500m"))}))
        .await;
    let manager = format!("{}.{POLICY}", case.stack.namespace());
    let mark = json!({"metadata": {"labels": {MANAGED: ""}, "annotations": {MANAGED: manager}}});
    let subscription = olm.subscriptions().patch(&olm.package, mark).await;
    olm.install("v1").await;
    olm.plan("plan-1", &["v1"], "Complete").await;
    case.enforce(json!({"subscription": {"namespace": null, "config": config(json!(0.5))}}))
        .await;

    let related = [group, subscription].map(|object| {
        let metadata = &object["metadata"];
        let name = json!({"name": metadata["name"], "namespace": metadata["namespace"]});
        json!({
            "object": {"apiVersion": object["apiVersion"], "kind": object["kind"], "metadata": name},
            "compliant": "Compliant",
            "reason": "Resource found as expected",
            "properties": {"uid": metadata["uid"], "createdByPolicy": true},
        })
    });
    let conditions = [COMPLIANT, VALIDATED].into_iter().chain(HEALTHY).map(|(type_, verdict)| {
        let (status, reason) = verdict.split_once(' ').unwrap();
        json!({"type": type_, "status": status, "reason": reason, "message": EARLIER, "lastTransitionTime": "2020-01-01T00:00:00Z"})
    });
    let status = json!({
        "compliant": "Compliant",
        "observedGeneration": 1,
        "resolvedSubscriptionLabel": olm.label().split_once('/').unwrap().1,
        "conditions": conditions.collect::<Value>(),
        "relatedObjects": related,
        "history": [{"lastTimestamp": "2020-01-01T00:00:00.000000Z", "message": EARLIER}],
    });
    case.policies.patch_status(POLICY, status).await;
}
