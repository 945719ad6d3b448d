//! The right to repair a Subscription's status.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use serde_json::json;

use super::case::{Case, POLICY};
use super::status::*;
use crate::support::eventually;

#[tokio::test]
async fn the_operator_may_relink_an_unreferenced_csv() {
    let case = Case::new().await;
    let olm = &case.olm;
    olm.subscribe(json!({})).await;
    olm.create_csv(json!({"name": "orphan"}), "InstallSucceeded")
        .await;
    olm.fail_constraints(&[
        &format!("subscription {} exists", olm.package),
        "clusterserviceversion orphan exists and is not referenced by a subscription",
    ])
    .await;
    case.enforce(json!({})).await;
    case.expect(&[(SUBSCRIPTION, "False ConstraintsNotSatisfiable")])
        .await;

    // Brings the planned time forward by its half minute.
    let passed = format!("{:.0}", Timestamp::now() - Duration::from_secs(1));
    case.policies
        .patch_status(POLICY, json!({"subscriptionInterventionTime": passed}))
        .await;
    eventually("the link", async || {
        olm.subscription().await["status"]["currentCSV"] == "orphan"
    })
    .await;
}
