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
async fn fully_installed() -> (Case, String) {
    let case = Case::installed().await;
    case.olm.plan("plan-1", &["v1"], "Complete").await;
    let crd = case.olm.create_crd().await;
    (case, crd)
}

#[tokio::test]
async fn scenario_30_enforce_removes_what_the_removal_behavior_says() {
    let (case, crd) = fully_installed().await;
    let keep = json!({"operatorGroups": "Keep", "subscriptions": "Keep", "clusterServiceVersions": "Keep", "customResourceDefinitions": "Keep"});
    case.enforce(json!({"complianceType": "mustnothave", "removalBehavior": keep}))
        .await;
    let kept = [
        (GROUP, "True OperatorGroupKept"),
        (SUBSCRIPTION, "True SubscriptionKept"),
        (CSV, "True ClusterServiceVersionKept"),
    ];
    case.expect(&[kept[0], kept[1], kept[2], CRD_KEPT, COMPLIANT])
        .await;
    case.assert_olm_untouched();

    case.edit(json!({"removalBehavior": null})).await;
    let status = case.expect(&GONE).await;
    assert_eq!(
        case.olm_writes(),
        [
            "delete operatorgroups",
            "delete subscriptions",
            "delete clusterserviceversions"
        ]
    );
    let history = status.history();
    let newest_with = |part| {
        history
            .iter()
            .position(|message| message.contains(part))
            .unwrap()
    };
    assert!(newest_with("(v1) was deleted") < newest_with("(v1) is present"));
    assert!(case.olm.crds().find(&crd).await.is_some());
    assert!(case.olm.plans().find("plan-1").await.is_some());
    assert!(
        case.olm
            .deployments()
            .find(&case.olm.package)
            .await
            .is_some()
    );

    case.edit(json!({"removalBehavior": {"customResourceDefinitions": "Delete"}}))
        .await;
    case.expect(&[(CRD, "True RelevantCRDNotFound"), COMPLIANT])
        .await;
    assert_eq!(case.olm.crds().find(&crd).await, None);
}
