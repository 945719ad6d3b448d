//! Installing a hub, and removing it.

use serde_json::{Value, json};

use super::{fixtures::*, hub::*};

const FLAGS: &[&str] = &[
    "--skip-remove-crds",
    "--deployment-replicas=2",
    "--operator-namespace=default",
    "--image-pull-secret-name=mine",
];

/// A cluster with the hub's CRDs and no hub, whose operator has [`FLAGS`].
fn no_hub_yet() -> Hub {
    let hub = Hub::with_flags(FLAGS);
    hub.install_crds(stand_ins());
    hub
}

fn webhook_configurations(hub: &Hub) -> usize {
    hub.objects(VALIDATING).list().len() + hub.objects(MUTATING).list().len()
}

#[test]
fn scenario_03_the_webhooks_are_configured_only_once_the_hub_is_ready() {
    let hub = no_hub_yet();
    hub.managers()
        .create(json!({"metadata": {"name": NAME}, "spec": {}}));
    hub.expect_reasons(&[
        ("Applied", "True", "ClusterManagerApplied"),
        ("ValidFeatureGates", "True", "FeatureGatesAllValid"),
        ("Progressing", "True", "ClusterManagerDeploymentRolling"),
        (
            "HubRegistrationDegraded",
            "True",
            "UnavailableRegistrationPod",
        ),
        ("HubPlacementDegraded", "True", "UnavailablePlacementPod"),
    ]);
    assert_eq!(webhook_configurations(&hub), 0);

    hub.roll_out();
    hub.expect_reasons(&[
        ("Applied", "True", "ClusterManagerApplied"),
        ("ValidFeatureGates", "True", "FeatureGatesAllValid"),
        ("Progressing", "False", "ClusterManagerUpToDate"),
        ("HubRegistrationDegraded", "False", "RegistrationFunctional"),
        ("HubPlacementDegraded", "False", "PlacementFunctional"),
    ]);
    assert_eq!(webhook_configurations(&hub), 4);
}

#[test]
fn scenario_06_without_the_flag_no_label_is_synced() {
    let hub = no_hub_yet();
    hub.set(json!({"team": "a"}), json!({}));
    hub.roll_out();
    assert_eq!(hub.labelled("team"), [] as [Value; 0]);
    assert_eq!(hub.labels_argument(), None);

    hub.settle();
}

#[test]
fn flags_set_the_replicas_and_where_the_pull_secret_is() {
    let hub = no_hub_yet();
    let sources = hub.objects("Secret").namespace("default");
    sources.create(json!({"metadata": {"name": "mine"}}));
    hub.set(json!({}), json!({}));
    hub.every_deployment("the flags", |spec| {
        spec["replicas"] == 2
            && spec["template"]["spec"]["imagePullSecrets"] == json!([{"name": "mine"}])
    });
    hub.run();
    hub.objects("Secret").get("mine");
}

#[test]
fn missing_crds_are_named_with_the_flag_and_the_hub_follows_when_they_come() {
    let hub = no_hub_yet();
    for crd in [WORKS, CLUSTERS] {
        hub.objects(CRD).delete(crd);
    }
    hub.set(json!({}), json!({}));
    let condition = hub.condition("Applied", "False");
    assert_eq!(condition["reason"], "CRDApplyFailed");
    let message = condition["message"].as_str().unwrap();
    assert!(
        [WORKS, CLUSTERS, "--hub-crds"]
            .iter()
            .all(|part| message.contains(part)),
        "{message}"
    );
    assert_eq!(hub.deployments(), [] as [Value; 0]);

    hub.install_crds(stand_ins());
    hub.roll_out();
}

#[test]
fn a_second_cluster_manager_neither_takes_the_hub_nor_removes_it() {
    let hub = Hub::ready();
    let before = hub.inventory();
    hub.managers()
        .create(json!({"metadata": {"name": "another"}, "spec": {}}));
    hub.run();
    let condition = hub
        .managers()
        .assert_condition("another", "Applied", "False");
    assert!(
        condition["message"]
            .as_str()
            .unwrap()
            .contains("ClusterManager cluster-manager")
    );
    hub.managers().delete("another");
    hub.run();
    hub.managers().assert_absent("another");
    assert_eq!(hub.inventory(), before);
}

#[test]
fn scenario_18_with_skip_remove_crds_every_crd_stays() {
    let hub = no_hub_yet();
    let (crds, placements) = (
        hub.objects(CRD),
        "placements.cluster.open-cluster-management.io",
    );
    let own = env!("CARGO_PKG_VERSION");
    for (crd, version) in [(WORKS, own), (placements, own), (CLUSTERS, "0.0.1")] {
        crds.patch(
            crd,
            json!({"metadata": {"annotations": {CRD_VERSION: version}}}),
        );
    }
    hub.configure(json!({}));

    hub.managers().delete(NAME);
    hub.run();
    hub.managers().assert_absent(NAME);
    assert_eq!(ids(&hub.inventory()), ids(&stand_ins()), "what is left");
    for (crd, version) in [
        (WORKS, Value::Null),
        (placements, json!(own)),
        (CLUSTERS, json!("0.0.1")),
    ] {
        assert_eq!(
            crds.get(crd)["metadata"]["annotations"][CRD_VERSION],
            version
        );
    }
}
