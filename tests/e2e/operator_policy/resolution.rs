//! When OLM cannot resolve the Subscription.

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use super::case::{Case, POLICY};
use super::status::*;
use crate::support::eventually;

const UNSATISFIABLE: (&str, &str) = (SUBSCRIPTION, "False ConstraintsNotSatisfiable");
const UNREFERENCED: &str =
    "clusterserviceversion orphan exists and is not referenced by a subscription";

#[tokio::test]
async fn scenario_24_a_reordered_failure_is_no_news() {
    let case = Case::installed().await;
    let own = format!("subscription {} exists", case.olm.package);
    case.olm
        .fail_constraints(&[&own, "no operators found"])
        .await;
    case.inform(json!({})).await;
    case.expect(&HEALTHY).await;
    case.expect(&[UNSATISFIABLE]).await;
    let (policy, events) = (case.policies.get(POLICY).await, case.events().await);

    for clauses in [
        ["no operators found", &own],
        [&own, "no operators found"],
        ["no operators found", &own],
    ] {
        let runs = case.runs();
        case.olm.fail_constraints(&clauses).await;
        eventually("an evaluation", async || case.runs() > runs).await;
    }
    assert_eq!(case.policies.get(POLICY).await, policy);
    assert_eq!(case.events().await, events);
}

#[tokio::test]
async fn scenario_25_only_enforce_relinks_an_unreferenced_csv() {
    let stuck = async |action| {
        let case = Case::new().await;
        case.olm.subscribe(json!({})).await;
        case.olm
            .create_csv(json!({"name": "orphan"}), "InstallSucceeded")
            .await;
        case.olm
            .fail_constraints(&[
                &format!("subscription {} exists", case.olm.package),
                UNREFERENCED,
            ])
            .await;
        let before = Timestamp::now();
        case.policies
            .create(case.policy(POLICY, action, json!({})))
            .await;
        let time = case.expect(&[UNSATISFIABLE]).await.0["subscriptionInterventionTime"].take();
        (case, before, time)
    };
    let (informed, _, time) = stuck("inform").await;
    assert_eq!(time, Value::Null);
    let (enforced, before, time) = stuck("enforce").await;
    let time: Timestamp = text(&time).parse().unwrap();
    assert!((before.as_second()..=Timestamp::now().as_second()).contains(&(time.as_second() - 30)));

    let olm = &enforced.olm;
    olm.subscriptions()
        .wait_for(&olm.package, "/status/currentCSV", json!("orphan"))
        .await;
    assert!(Timestamp::now() > time);
    enforced
        .until("the repair in the history", |status| {
            status
                .history()
                .concat()
                .contains("Subscription was updated")
        })
        .await;
    assert_eq!(
        informed.olm.subscription().await["status"]["currentCSV"],
        Value::Null
    );
    informed.assert_olm_untouched();

    enforced
        .edit(json!({"complianceType": "mustnothave"}))
        .await;
    assert_eq!(
        enforced.expect(&[COMPLIANT]).await.0["subscriptionInterventionTime"],
        Value::Null
    );
}
