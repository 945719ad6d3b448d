//! What children hold, and what their conditions say.

use serde_json::{Value, json};

use super::{
    base, everything, image,
    plane::{CREDENTIAL, NAME, Plane, VERSION, child_kind},
    strings_under, with_cyborg,
};
use crate::support::{eventually, eventually_eq};

/// Asserts that the children hold the images that the plane reports, and no others.
pub async fn assert_images_are_the_versions(plane: &Plane) {
    let recorded = strings_under(&plane.get().await["status"]["containerImages"], &|_| true);
    for child in plane.children().await {
        let mut images = strings_under(&child["spec"], &|key| key.contains("Image"));
        images.extend(strings_under(&child["spec"]["images"], &|_| true));
        images.retain(|image| !image.is_empty());
        assert!(!images.is_empty(), "{} has no image", child["kind"]);
        for image in images {
            assert!(
                image.ends_with(":1") && recorded.contains(&image),
                "{} has {image}",
                child["kind"]
            );
        }
    }
}

#[tokio::test]
async fn scenario_01_and_scenario_09_every_service_settles_and_none_is_ready_on_an_old_generation()
{
    let plane = Plane::settled(&everything(&json!({}))).await;
    // One of each of the 26 kinds, and a second OVNDBCluster.
    assert_eq!(plane.children().await.len(), 27);
    assert_images_are_the_versions(&plane).await;
    plane.assert_a_pass_writes_nothing().await;

    let waiting = async || {
        let conditions = plane.get().await["status"]["conditions"].take();
        let is_service = |condition: &&Value| {
            !["Ready", "OpenStackControlPlaneInfrastructureReady"]
                .contains(&condition["type"].as_str().unwrap())
        };
        conditions
            .as_array()
            .unwrap()
            .iter()
            .filter(is_service)
            .filter(|condition| condition["reason"] == "Requested")
            .count()
    };
    plane.edit(json!({"nodeSelector": {"zone": "b"}})).await;
    eventually_eq("the services that wait", 24, waiting).await;
    for child in plane.children().await {
        assert_eq!(
            [
                &child["spec"]["nodeSelector"]["zone"],
                &child["status"]["conditions"][0]["status"]
            ],
            ["b", "True"]
        );
    }
    for kind in plane.kinds.iter().filter(|kind| kind.name != "OVNNorthd") {
        plane.others.report_ready(*kind).await.unwrap();
    }
    eventually_eq("the services that wait", 1, waiting).await;
    assert_eq!(plane.condition("Ready").await["status"], "False");
    plane
        .others
        .report_ready(child_kind("OVNNorthd"))
        .await
        .unwrap();
    plane.wait_for_reason("Ready", "Ready").await;
}

#[tokio::test]
async fn scenario_10_a_ready_galera_does_not_speak_for_its_sibling() {
    let plane = Plane::create(&base(
        &json!({"galera": {"templates": {"second": {"storageRequest": "1Gi"}}}}),
    ))
    .await;
    let galeras = plane.objects("Galera");
    eventually("both Galeras", async || {
        plane.others.issue_certificates().await.unwrap();
        plane.names("Galera").await.len() == 2
    })
    .await;
    let conditions = json!([
        {"type": "Ready", "status": "False", "reason": "Requested", "severity": "Info", "message": "starting"},
        {"type": "Disk", "status": "False", "reason": "Full", "severity": "Error", "message": "the disk is full"},
    ]);
    galeras
        .patch_status(
            "second",
            json!({"observedGeneration": 1, "conditions": conditions}),
        )
        .await;
    plane.play_until("KeystoneAPIReady", "Ready").await;
    assert_eq!(
        galeras.get("openstack").await["status"]["conditions"][0]["status"],
        "True"
    );
    for type_ in ["MariaDBReady", "Ready"] {
        let condition = plane.wait_for_reason(type_, "Full").await;
        assert_eq!(
            [
                &condition["status"],
                &condition["severity"],
                &condition["message"]
            ],
            ["False", "Error", "Galera: the disk is full"]
        );
    }
    let images = &plane.get().await["status"]["containerImages"];
    assert_eq!(
        [&images["mariadbImage"], &images["keystoneAPIImage"]],
        [&Value::Null, &image("keystone-api", "1")]
    );
}

#[tokio::test]
async fn scenario_11_an_empty_custom_image_is_unset_and_a_set_one_rolls_out_at_once() {
    let plane = Plane::settled(&with_cyborg(&json!({}))).await;
    let (versions, cyborgs) = (plane.objects(VERSION), plane.objects("Cyborg"));
    let customize = async |image: &str| {
        let version = versions
            .patch(
                NAME,
                json!({"spec": {"customContainerImages": {"cyborgAPIImage": image}}}),
            )
            .await;
        versions
            .wait_for(
                NAME,
                "/status/observedGeneration",
                version["metadata"]["generation"].clone(),
            )
            .await;
    };
    customize("").await;
    plane.settle().await;
    assert_eq!(
        cyborgs.get("cyborg").await["spec"]["apiContainerImageURL"],
        image("cyborg-api", "1")
    );

    customize("x").await;
    cyborgs
        .wait_for("cyborg", "/spec/apiContainerImageURL", json!("x"))
        .await;
    plane.wait_for_reason("CyborgReady", "Requested").await;
    assert_eq!(
        plane.get().await["status"]["containerImages"]["cyborgAPIImage"],
        image("cyborg-api", "1")
    );
    plane.play_until("CyborgReady", "Ready").await;
    assert_eq!(
        plane.get().await["status"]["containerImages"]["cyborgAPIImage"],
        "x"
    );
}

#[tokio::test]
async fn scenario_13_disabling_cyborg_removes_all_but_its_data_plane_service() {
    let on = json!({"enabled": true});
    let plane = Plane::settled(&with_cyborg(
        &json!({"applicationCredential": on, "cyborg": {"applicationCredential": on}}),
    ))
    .await;
    let traces = async || {
        let mut names = Vec::new();
        for kind in ["Cyborg", CREDENTIAL, "Route", "Certificate"] {
            names.extend(plane.names(kind).await);
        }
        let status = plane.get().await["status"].take();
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
    assert_eq!(traces().await, 11);
    plane.edit(json!({"cyborg": {"enabled": false}})).await;
    eventually_eq("Cyborg's traces", 0, traces).await;
    let service = plane
        .objects("OpenStackDataPlaneService")
        .get("cyborg")
        .await;
    assert_eq!(
        [
            &service["spec"]["playbook"],
            &service["metadata"]["ownerReferences"]
        ],
        [&json!("osp.edpm.cyborg"), &Value::Null]
    );
    assert!(
        plane
            .names("Secret")
            .await
            .contains("cert-cyborg-public-svc")
    );
}

#[tokio::test]
async fn scenario_14_a_hand_made_object_and_a_disabled_galera_stay() {
    let plane = Plane::create(&base(&json!({}))).await;
    let hand_made = plane
        .objects("Cyborg")
        .create(json!({"metadata": {"name": "cyborg"}, "spec": {"secret": "mine"}}))
        .await;
    plane.settle().await;
    let off = json!({"enabled": false});
    plane
        .edit(json!({"galera": off, "keystone": off, "placement": off}))
        .await;
    plane
        .objects("KeystoneAPI")
        .wait_until_gone("keystone")
        .await;
    plane
        .objects("OpenStackClient")
        .wait_until_gone("openstackclient")
        .await;
    plane.wait_for_reason("Ready", "Ready").await;
    assert_eq!(plane.condition("MariaDBReady").await, Value::Null);
    assert!(
        plane.names("Galera").await.contains("openstack")
            && plane
                .names("Certificate")
                .await
                .contains("galera-openstack-svc")
    );
    let cyborg = plane.objects("Cyborg").get("cyborg").await;
    assert_eq!(
        [&cyborg["spec"], &cyborg["metadata"]["ownerReferences"]],
        [&hand_made["spec"], &Value::Null]
    );
}

#[tokio::test]
async fn scenario_15_a_change_at_the_top_reaches_the_child_and_not_the_template() {
    let inherited = |name: &str| json!({"messagingBus": {"cluster": name}, "nodeSelector": {"zone": name}, "topologyRef": {"name": name}});
    let plane = Plane::create(&with_cyborg(&inherited("one"))).await;
    for name in ["one", "two"] {
        plane
            .objects("Topology")
            .create(json!({"metadata": {"name": name}}))
            .await;
    }
    plane.play_until("CyborgReady", "Ready").await;
    for (field, value) in inherited("two").as_object().unwrap() {
        assert_eq!(
            plane.objects("Cyborg").get("cyborg").await["spec"][field],
            inherited("one")[field]
        );
        plane.edit(json!({field: value})).await;
        plane
            .objects("Cyborg")
            .wait_for("cyborg", &format!("/spec/{field}"), value.clone())
            .await;
    }
    plane.edit(json!({"nodeSelector": null})).await;
    plane
        .objects("Cyborg")
        .wait_for("cyborg", "/spec/nodeSelector", Value::Null)
        .await;
    assert_eq!(plane.get().await["spec"]["cyborg"]["template"], Value::Null);
}
