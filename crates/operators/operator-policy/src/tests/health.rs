//! What a policy observes and never changes.

use serde_json::json;

use super::case::Case;
use super::olm::CATALOG_NAME;
use super::status::*;

fn compliant() -> Case {
    let case = Case::installed();
    case.inform(json!({}));
    case.expect(&[COMPLIANT]);
    case
}

#[test]
fn scenario_18_the_installed_version_has_to_be_allowed() {
    let case = compliant();
    case.edit(json!({"versions": ["v2"]}));
    case.expect(&[(CSV, "False UnapprovedVersion"), NON_COMPLIANT])
        .assert_mentions(CSV, "v1");

    case.olm
        .subscriptions()
        .patch(&case.olm.package, json!({"spec": {"startingCSV": "v1"}}));
    case.edit(json!({"subscription": {"startingCSV": "v1"}}));
    case.expect(&[COMPLIANT]);
}

#[test]
fn scenario_19_a_failed_csv_gives_its_reason() {
    let case = compliant();
    let failed = json!({"phase": "Failed", "reason": "UnsupportedOperatorGroup", "message": "wrong install mode"});
    case.olm.csvs().patch_status("v1", failed);
    let status = case.expect(&[(CSV, "False UnsupportedOperatorGroup"), NON_COMPLIANT]);
    status.assert_mentions(CSV, "wrong install mode");
    assert_eq!(status.entries("ClusterServiceVersion"), ["v1 NonCompliant"]);

    case.olm.csvs().patch_status("v1", json!({"reason": null}));
    case.expect(&[(CSV, "False Unknown")]);
}

#[test]
fn scenario_20_an_unavailable_deployment_counts_as_configured() {
    let case = compliant();
    case.olm.set_unavailable_replicas(1);
    let status = case.expect(&[(DEPLOYMENT, "False DeploymentsUnavailable"), NON_COMPLIANT]);
    status.assert_mentions(DEPLOYMENT, &case.olm.package);
    case.edit(json!({"complianceConfig": {"deploymentsUnavailable": "Compliant"}}));
    case.expect(&[(DEPLOYMENT, "True DeploymentsUnavailable"), COMPLIANT]);
}

#[test]
fn scenario_21_an_unhealthy_catalog_counts_as_configured() {
    let case = compliant();
    let set_state = |state| {
        case.olm
            .catalogs()
            .patch_status(CATALOG_NAME, json!({"connectionState": state}))
    };
    set_state(json!(null));
    case.expect(&[
        ("CatalogSourcesUnknownState", "True LastObservedUnknown"),
        (CATALOG, "False CatalogSourcesFound"),
    ]);

    set_state(json!({"lastObservedState": "TRANSIENT_FAILURE"}));
    case.expect(&[
        (CATALOG, "False CatalogSourcesFoundUnhealthy"),
        ("CatalogSourcesUnknownState", ""),
        COMPLIANT,
    ]);
    case.edit(json!({"complianceConfig": {"catalogSourceUnhealthy": "NonCompliant"}}));
    case.expect(&[
        (CATALOG, "True CatalogSourcesFoundUnhealthy"),
        NON_COMPLIANT,
    ]);
}

#[test]
fn scenario_22_a_deprecation_counts_as_configured() {
    let case = Case::installed();
    let channel = json!({"name": "stable", "deprecation": {"message": "use fast"}});
    case.olm
        .publish(json!({"deprecation": {"message": "end of life"}, "channels": [channel]}));
    case.inform(json!({}));
    let status = case.expect(&[(DEPRECATIONS, "False PackageDeprecated"), COMPLIANT]);
    status.assert_mentions(DEPRECATIONS, &case.olm.package);

    case.edit(json!({"complianceConfig": {"deprecationsPresent": "NonCompliant"}}));
    case.expect(&[NON_COMPLIANT])
        .assert_mentions(OVERALL, "end of life");
}

#[test]
fn scenario_23_a_later_minor_channel_is_pointed_out() {
    let case = Case::new();
    let channels = ["stable-1.9", "stable-1.10", "stable-2.0"].map(|name| json!({"name": name}));
    case.olm.publish(json!({"channels": channels}));
    case.inform(json!({"upgradeApproval": "Automatic", "subscription": {"channel": "stable-1.9"}}));
    case.expect(&[(MINOR_CHANNEL, "True UpgradeAvailable")])
        .assert_mentions(MINOR_CHANNEL, "[stable-1.10]");
}

#[test]
fn a_crd_is_related_by_its_label() {
    let case = compliant();
    let crd = case.olm.create_crd();
    let status = case.expect(&[(CRD, "True RelevantCRDFound")]);
    assert_eq!(
        status.entries("CustomResourceDefinition"),
        [format!("{crd} Compliant")]
    );
    case.olm
        .crds()
        .patch(&crd, json!({"metadata": {"labels": null}}));
    case.expect(&[(CRD, "True RelevantCRDNotFound")]);
}
