//! When OLM cannot resolve the Subscription.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use super::case::{Case, POLICY};
use super::status::*;

const UNSATISFIABLE: (&str, &str) = (SUBSCRIPTION, "False ConstraintsNotSatisfiable");
const UNREFERENCED: &str =
    "clusterserviceversion orphan exists and is not referenced by a subscription";

#[test]
fn scenario_24_a_reordered_failure_is_no_news() {
    let case = Case::installed();
    let own = format!("subscription {} exists", case.olm.package);
    case.olm.fail_constraints(&[&own, "no operators found"]);
    case.inform(json!({}));
    case.expect(&HEALTHY);
    case.expect(&[UNSATISFIABLE]);
    let (policy, events) = (case.policies.get(POLICY), case.events());

    for clauses in [
        ["no operators found", &own],
        [&own, "no operators found"],
        ["no operators found", &own],
    ] {
        case.olm.fail_constraints(&clauses);
        assert_eq!(case.cluster.run().runs().len(), 1);
    }
    assert_eq!(case.policies.get(POLICY), policy);
    assert_eq!(case.events(), events);
}

#[test]
fn scenario_25_only_enforce_relinks_an_unreferenced_csv() {
    let stuck = |action| {
        let case = Case::new();
        case.olm.subscribe(json!({}));
        case.olm
            .create_csv(json!({"name": "orphan"}), "InstallSucceeded");
        case.olm.fail_constraints(&[
            &format!("subscription {} exists", case.olm.package),
            UNREFERENCED,
        ]);
        let before = Timestamp::now();
        case.policies.create(case.policy(POLICY, action, json!({})));
        let time = case.expect(&[UNSATISFIABLE]).0["subscriptionInterventionTime"].take();
        (case, before, time)
    };
    let (informed, _, time) = stuck("inform");
    assert_eq!(time, Value::Null);
    let (enforced, before, time) = stuck("enforce");
    let time: Timestamp = text(&time).parse().unwrap();
    assert!((before.as_second()..=Timestamp::now().as_second()).contains(&(time.as_second() - 30)));

    let olm = &enforced.olm;
    olm.subscriptions()
        .assert_field(&olm.package, "/status/currentCSV", Value::Null);
    enforced.cluster.advance(Duration::from_secs(25));
    assert!(enforced.cluster.run().runs().is_empty());
    enforced.cluster.advance(Duration::from_secs(10));
    assert_eq!(enforced.cluster.run().runs().len(), 1, "the timer wakes it");

    // The operator's own clock does not move, so the time has to come to it.
    let passed = format!("{:.0}", Timestamp::now() - Duration::from_secs(1));
    enforced
        .policies
        .patch_status(POLICY, json!({"subscriptionInterventionTime": passed}));
    enforced.cluster.run();
    olm.subscriptions()
        .assert_field(&olm.package, "/status/currentCSV", "orphan");
    enforced.expect_that("the repair in the history", |status| {
        status
            .history()
            .concat()
            .contains("Subscription was updated")
    });
    assert_eq!(
        informed.olm.subscription()["status"]["currentCSV"],
        Value::Null
    );
    informed.assert_olm_untouched();

    enforced.edit(json!({"complianceType": "mustnothave"}));
    assert_eq!(
        enforced.expect(&[COMPLIANT]).0["subscriptionInterventionTime"],
        Value::Null
    );
}
