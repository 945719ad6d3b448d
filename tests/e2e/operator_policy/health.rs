//! What a policy observes and never changes.

use serde_json::json;

use super::case::Case;
use super::olm::CATALOG_NAME;
use super::status::*;

async fn compliant() -> Case {
    let case = Case::installed().await;
    case.inform(json!({})).await;
    case.expect(&[COMPLIANT]).await;
    case
}

#[tokio::test]
async fn scenario_18_the_installed_version_has_to_be_allowed() {
    let case = compliant().await;
    case.edit(json!({"versions": ["v2"]})).await;
    case.expect(&[(CSV, "False UnapprovedVersion"), NON_COMPLIANT])
        .await
        .assert_mentions(CSV, "v1");

    case.olm
        .subscriptions()
        .patch(&case.olm.package, json!({"spec": {"startingCSV": "v1"}}))
        .await;
    case.edit(json!({"subscription": {"startingCSV": "v1"}}))
        .await;
    case.expect(&[COMPLIANT]).await;
}

#[tokio::test]
async fn scenario_19_a_failed_csv_gives_its_reason() {
    let case = compliant().await;
    let failed = json!({"phase": "Failed", "reason": "UnsupportedOperatorGroup", "message": "wrong install mode"});
    case.olm.csvs().patch_status("v1", failed).await;
    let status = case
        .expect(&[(CSV, "False UnsupportedOperatorGroup"), NON_COMPLIANT])
        .await;
    status.assert_mentions(CSV, "wrong install mode");
    assert_eq!(status.entries("ClusterServiceVersion"), ["v1 NonCompliant"]);

    case.olm
        .csvs()
        .patch_status("v1", json!({"reason": null}))
        .await;
    case.expect(&[(CSV, "False Unknown")]).await;
}

#[tokio::test]
async fn scenario_20_an_unavailable_deployment_counts_as_configured() {
    let case = compliant().await;
    case.olm.set_unavailable_replicas(1).await;
    let status = case
        .expect(&[(DEPLOYMENT, "False DeploymentsUnavailable"), NON_COMPLIANT])
        .await;
    status.assert_mentions(DEPLOYMENT, &case.olm.package);
    case.edit(json!({"complianceConfig": {"deploymentsUnavailable": "Compliant"}}))
        .await;
    case.expect(&[(DEPLOYMENT, "True DeploymentsUnavailable"), COMPLIANT])
        .await;
}

#[tokio::test]
async fn scenario_21_an_unhealthy_catalog_counts_as_configured() {
    let case = compliant().await;
    let set_state = async |state| {
        case.olm
            .catalogs()
            .patch_status(CATALOG_NAME, json!({"connectionState": state}))
            .await
    };
    set_state(json!(null)).await;
    case.expect(&[
        ("CatalogSourcesUnknownState", "True LastObservedUnknown"),
        (CATALOG, "False CatalogSourcesFound"),
    ])
    .await;

    set_state(json!({"lastObservedState": "TRANSIENT_FAILURE"})).await;
    case.expect(&[
        (CATALOG, "False CatalogSourcesFoundUnhealthy"),
        ("CatalogSourcesUnknownState", ""),
        COMPLIANT,
    ])
    .await;
    case.edit(json!({"complianceConfig": {"catalogSourceUnhealthy": "NonCompliant"}}))
        .await;
    case.expect(&[
        (CATALOG, "True CatalogSourcesFoundUnhealthy"),
        NON_COMPLIANT,
    ])
    .await;
}

#[tokio::test]
async fn scenario_22_a_deprecation_counts_as_configured() {
    let case = Case::installed().await;
    let channel = json!({"name": "stable", "deprecation": {"message": "use fast"}});
    case.olm
        .publish(json!({"deprecation": {"message": "end of life"}, "channels": [channel]}))
        .await;
    case.inform(json!({})).await;
    let status = case
        .expect(&[(DEPRECATIONS, "False PackageDeprecated"), COMPLIANT])
        .await;
    status.assert_mentions(DEPRECATIONS, &case.olm.package);

    case.edit(json!({"complianceConfig": {"deprecationsPresent": "NonCompliant"}}))
        .await;
    case.expect(&[NON_COMPLIANT])
        .await
        .assert_mentions(OVERALL, "end of life");
}

#[tokio::test]
async fn scenario_23_a_later_minor_channel_is_pointed_out() {
    let case = Case::new().await;
    let channels = ["stable-1.9", "stable-1.10", "stable-2.0"].map(|name| json!({"name": name}));
    case.olm.publish(json!({"channels": channels})).await;
    case.inform(json!({"upgradeApproval": "Automatic", "subscription": {"channel": "stable-1.9"}}))
        .await;
    case.expect(&[(MINOR_CHANNEL, "True UpgradeAvailable")])
        .await
        .assert_mentions(MINOR_CHANNEL, "[stable-1.10]");
}

#[tokio::test]
async fn a_crd_is_related_by_its_label() {
    let case = compliant().await;
    let crd = case.olm.create_crd().await;
    let status = case.expect(&[(CRD, "True RelevantCRDFound")]).await;
    assert_eq!(
        status.entries("CustomResourceDefinition"),
        [format!("{crd} Compliant")]
    );
    case.olm
        .crds()
        .patch(&crd, json!({"metadata": {"labels": null}}))
        .await;
    case.expect(&[(CRD, "True RelevantCRDNotFound")]).await;
}
