//! What children hold, and what their conditions say.

use serde_json::{Value, json};

use super::plane::*;
use crate::testing::{World, environment};

#[test]
fn scenario_10_a_ready_galera_does_not_speak_for_its_sibling() {
    let plane = Plane::create(&base(
        &json!({"galera": {"templates": {"second": {"storageRequest": "1Gi"}}}}),
    ));
    let galeras = plane.objects("Galera");
    plane.reconcile();
    plane.issue_certificates();
    plane.reconcile();
    plane.issue_certificates();
    plane.reconcile();
    assert_eq!(plane.names("Galera").len(), 2);
    let conditions = json!([
        {"type": "Ready", "status": "False", "reason": "Requested", "severity": "Info", "message": "starting"},
        {"type": "Disk", "status": "False", "reason": "Full", "severity": "Error", "message": "the disk is full"},
    ]);
    galeras.patch_status(
        "second",
        json!({"observedGeneration": 1, "conditions": conditions}),
    );
    plane.play_until("KeystoneAPIReady", "Ready");
    assert_eq!(
        galeras.get("openstack")["status"]["conditions"][0]["status"],
        "True"
    );
    for type_ in ["MariaDBReady", "Ready"] {
        let condition = plane.expect_reason(type_, "Full");
        assert_eq!(
            [
                &condition["status"],
                &condition["severity"],
                &condition["message"]
            ],
            ["False", "Error", "Galera: the disk is full"]
        );
    }
    let images = &plane.stored()["status"]["containerImages"];
    assert_eq!(
        [&images["mariadbImage"], &images["keystoneAPIImage"]],
        [&Value::Null, &image("keystone-api", "1")]
    );
}

#[test]
fn scenario_11_an_empty_custom_image_is_unset_and_a_set_one_rolls_out_at_once() {
    let plane = Plane::settled(&with_cyborg(&json!({})));
    let (versions, cyborgs) = (plane.objects(VERSION), plane.objects("Cyborg"));
    let customize = |image: &str| {
        let version = versions.patch(
            NAME,
            json!({"spec": {"customContainerImages": {"cyborgAPIImage": image}}}),
        );
        plane.reconcile();
        versions.assert_field(
            NAME,
            "/status/observedGeneration",
            version["metadata"]["generation"].clone(),
        );
    };
    customize("");
    plane.settle();
    assert_eq!(
        cyborgs.get("cyborg")["spec"]["apiContainerImageURL"],
        image("cyborg-api", "1")
    );

    customize("x");
    plane.reconcile();
    cyborgs.assert_field("cyborg", "/spec/apiContainerImageURL", json!("x"));
    plane.expect_reason("CyborgReady", "Requested");
    assert_eq!(
        plane.stored()["status"]["containerImages"]["cyborgAPIImage"],
        image("cyborg-api", "1")
    );
    plane.play_until("CyborgReady", "Ready");
    assert_eq!(
        plane.stored()["status"]["containerImages"]["cyborgAPIImage"],
        "x"
    );
}

#[test]
fn scenario_13_disabling_cyborg_removes_all_but_its_data_plane_service() {
    let on = json!({"enabled": true});
    let plane = Plane::settled(&with_cyborg(
        &json!({"applicationCredential": on, "cyborg": {"applicationCredential": on}}),
    ));
    let traces = || {
        let mut names = Vec::new();
        for kind in ["Cyborg", CREDENTIAL, "Route", "Certificate"] {
            names.extend(plane.names(kind));
        }
        let status = plane.stored()["status"].take();
        names.extend(
            status["conditions"]
                .as_array()
                .unwrap()
                .iter()
                .map(|condition| condition["type"].to_string()),
        );
        names.extend(
            status["containerImages"]
                .as_object()
                .unwrap()
                .keys()
                .cloned(),
        );
        names
            .iter()
            .filter(|name| name.to_lowercase().contains("cyborg"))
            .count()
    };
    // The child, its credential and Route, three Certificates, two conditions and three images.
    assert_eq!(traces(), 11);
    plane.edit(&json!({"cyborg": {"enabled": false}}));
    plane.reconcile();
    assert_eq!(traces(), 0, "Cyborg's traces");
    let service = plane.objects("OpenStackDataPlaneService").get("cyborg");
    assert_eq!(
        [
            &service["spec"]["playbook"],
            &service["metadata"]["ownerReferences"]
        ],
        [&json!("osp.edpm.cyborg"), &Value::Null]
    );
    assert!(plane.names("Secret").contains("cert-cyborg-public-svc"));
}

#[test]
fn scenario_14_a_hand_made_object_and_a_disabled_galera_stay() {
    let plane = Plane::create(&base(&json!({})));
    let hand_made = plane
        .objects("Cyborg")
        .create(json!({"metadata": {"name": "cyborg"}, "spec": {"secret": "mine"}}));
    plane.settle();
    let off = json!({"enabled": false});
    plane.edit(&json!({"galera": off, "keystone": off, "placement": off}));
    plane.reconcile();
    plane.objects("KeystoneAPI").assert_absent("keystone");
    plane
        .objects("OpenStackClient")
        .assert_absent("openstackclient");
    plane.expect_reason("Ready", "Ready");
    assert_eq!(plane.condition_json("MariaDBReady"), Value::Null);
    assert!(
        plane.names("Galera").contains("openstack")
            && plane.names("Certificate").contains("galera-openstack-svc")
    );
    let cyborg = plane.objects("Cyborg").get("cyborg");
    assert_eq!(
        [&cyborg["spec"], &cyborg["metadata"]["ownerReferences"]],
        [&hand_made["spec"], &Value::Null]
    );
}

#[test]
fn scenario_15_a_change_at_the_top_reaches_the_child_and_not_the_template() {
    let inherited = |name: &str| json!({"messagingBus": {"cluster": name}, "nodeSelector": {"zone": name}, "topologyRef": {"name": name}});
    let plane = Plane::create(&with_cyborg(&inherited("one")));
    for name in ["one", "two"] {
        plane
            .objects("Topology")
            .create(json!({"metadata": {"name": name}}));
    }
    plane.play_until("CyborgReady", "Ready");
    for (field, value) in inherited("two").as_object().unwrap() {
        assert_eq!(
            plane.objects("Cyborg").get("cyborg")["spec"][field],
            inherited("one")[field]
        );
        plane.edit(&json!({field: value}));
        plane.reconcile();
        plane
            .objects("Cyborg")
            .assert_field("cyborg", &format!("/spec/{field}"), value.clone());
    }
    plane.edit(&json!({"nodeSelector": null}));
    plane.reconcile();
    plane
        .objects("Cyborg")
        .assert_field("cyborg", "/spec/nodeSelector", Value::Null);
    assert_eq!(plane.stored()["spec"]["cyborg"]["template"], Value::Null);
}
#[test]
fn scenario_12_a_missing_image_fails_its_own_service_only() {
    let mut environment = environment("1");
    environment
        .release
        .images
        .retain(|field, _| !field.contains("cyborg"));
    let plane = Plane(World::with(environment, &with_cyborg(&json!({}))));
    for condition in [
        "ExposePlacementAPIReady",
        "PlacementAPIReady",
        "KeystoneAPIReady",
        "InfrastructureReady",
    ] {
        plane.play_until(condition, "Ready");
    }
    let message = plane.expect_reason("CyborgReady", "Error")["message"].to_string();
    assert!(
        message.contains("Cyborg cyborg needs the image cyborgAPIImage"),
        "{message}"
    );
    assert!(plane.names("Cyborg").is_empty());
}
