//! Creating and correcting the OperatorGroup and the Subscription, and the Events about that.

use serde_json::{Value, json};

use super::case::{Case, POLICY};
use super::status::*;

const MANAGED: &str = "operatorpolicy.policy.open-cluster-management.io/managed";
const MATCHING: [(&str, &str); 2] = [
    (GROUP, "True OperatorGroupMatches"),
    (SUBSCRIPTION, "True SubscriptionMatches"),
];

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
