//! Scenarios that need a release of their own.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use knockon_control_plane::catalogue::Catalogue;
use knockon_local::write_loopback_certificate;
use kube::api::{Patch, PatchParams, PostParams};
use serde_json::{Value, json};

use super::{
    base,
    deployment::{Deployment, OPERATOR, wait_for_admission},
    image, ovn,
    plane::{NAME, PLANE, Plane, VERSION, child_kind, fields, refusal, try_create},
};
use crate::support::{Stack, eventually};

async fn assert_a_missing_crd_fails_its_service_until_it_comes(
    plane: &Plane,
    crd: CustomResourceDefinition,
) {
    plane
        .edit(json!({"redis": {"enabled": true, "templates": {"redis": {}}}}))
        .await;
    let message = plane.play_until("RedisReady", "Error").await["message"].to_string();
    assert!(
        message.contains("the kind Redis of redis.openstack.org/v1beta1 is not installed"),
        "{message}"
    );
    assert_eq!(plane.condition("KeystoneAPIReady").await["reason"], "Ready");
    plane.stack.install_crds([crd]).await;
    plane.objects("Redis").wait_until_present("redis").await;
}

async fn assert_the_certificate_is_reloaded(stack: &Stack, deployment: &Deployment) {
    let next = stack.dir().join("next-certificate");
    write_loopback_certificate(&next).unwrap();
    let certificate = deployment.certificate_dir.join("tls.crt");
    std::fs::copy(next.join("tls.crt"), &certificate).unwrap();
    // The API server now trusts the new certificate alone, and the replica still lacks its key.
    deployment.install(stack).await;
    let planes = super::plane::objects(stack, PLANE).in_namespace("default");
    eventually("the old certificate to be distrusted", async || {
        try_create(&planes, "probe", &json!({}))
            .await
            .is_err_and(|status| status.message.contains("unknown authority"))
    })
    .await;
    std::fs::copy(
        next.join("tls.key"),
        deployment.certificate_dir.join("tls.key"),
    )
    .unwrap();
    wait_for_admission(stack).await;
}

/// The kinds in the order of their stages, each with a field and the name of its image.
const STAGED: [(&str, &str, &str, &str); 7] = [
    (
        "OVNController",
        "ovncontroller",
        "ovnContainerImage",
        "ovn-controller",
    ),
    ("RabbitMq", "rabbitmq", "containerImage", "rabbitmq"),
    ("Galera", "openstack", "containerImage", "mariadb"),
    (
        "Memcached",
        "memcached",
        "containerImage",
        "infra-memcached",
    ),
    ("KeystoneAPI", "keystone", "containerImage", "keystone-api"),
    (
        "PlacementAPI",
        "placement",
        "containerImage",
        "placement-api",
    ),
    ("OVNNorthd", "ovnnorthd", "containerImage", "ovn-northd"),
];

/// Waits for a stage, and asserts that exactly the first `count` of [`STAGED`] are at version 2.
async fn assert_waits_in(plane: &Plane, stage: &str, count: usize) {
    plane
        .objects(VERSION)
        .wait_for_condition(NAME, &format!("MinorUpdate{stage}"), "False")
        .await;
    for (kind, name, field, image_name) in &STAGED[..count] {
        plane
            .objects(kind)
            .wait_for(name, &format!("/spec/{field}"), image(image_name, "2"))
            .await;
    }
    plane.pass().await;
    for (kind, name, field, image_name) in &STAGED[count..] {
        assert_eq!(
            plane.objects(kind).get(name).await["spec"][field],
            image(image_name, "1"),
            "in {stage}"
        );
    }
    assert_eq!(
        plane.objects(VERSION).get(NAME).await["status"]["deployedVersion"],
        "1"
    );
}

#[tokio::test]
async fn scenario_23_and_scenario_24_a_new_release_waits_for_its_target_and_then_goes_stage_by_stage()
 {
    let stack = Stack::start().await;
    let mut crds = knockon_demo::stand_ins(OPERATOR);
    let redis = crds
        .extract_if(.., |crd| crd.spec.names.kind == "Redis")
        .next()
        .unwrap();
    stack.install_crds(crds).await;
    let [first, second] =
        ["1", "2"].map(|version| Deployment::new(&stack, &Catalogue::openstack(), version));
    let replica = first.start(&stack).await;
    let plane = Plane::create_in(stack, &base(&json!({"ovn": ovn()})), None).await;
    let (versions, node_sets) = (
        plane.objects(VERSION),
        plane.objects("OpenStackDataPlaneNodeSet"),
    );
    let report = async |status: Value| node_sets.patch_status("compute", status).await;
    node_sets
        .create(json!({"metadata": {"name": "compute"}, "spec": {"nodes": {"a": {}}}}))
        .await;
    report(json!({"observedGeneration": 1, "deployedVersion": "1", "conditions": [{"type": "Ready", "status": "True"}]})).await;
    report(json!({"containerImages": {"OvnControllerImage": image("ovn-controller", "1")}})).await;
    plane.settle().await;
    versions
        .wait_for(NAME, "/status/deployedVersion", json!("1"))
        .await;

    let before = plane.children().await;
    replica.stop().await;
    let replica = second.start(&plane.stack).await;
    versions
        .wait_for_condition(NAME, "MinorUpdateAvailable", "True")
        .await;
    plane.pass().await;
    assert_eq!(plane.children().await, before);
    assert_rivals_are_refused(&plane).await;

    let waiver = "core.openstack.org/skip-custom-images-validation";
    versions
        .patch(
            NAME,
            json!({"metadata": {"annotations": {waiver: ""}}, "spec": {"targetVersion": "2"}}),
        )
        .await;
    assert_waits_in(&plane, "OVNControlplane", 1).await;
    assert_eq!(
        plane.condition("KeystoneAPIReady").await["status"],
        "Unknown"
    );
    plane
        .others
        .report_ready(child_kind("OVNController"))
        .await
        .unwrap();
    assert_waits_in(&plane, "OVNDataplane", 1).await;
    report(json!({"containerImages": {"OvnControllerImage": image("ovn-controller", "2")}})).await;
    for (index, stage) in ["RabbitMQ", "MariaDB", "Memcached", "Keystone"]
        .into_iter()
        .enumerate()
    {
        if stage == "Memcached" {
            replica.restart().await;
        }
        assert_waits_in(&plane, stage, index + 2).await;
        plane
            .others
            .report_ready(child_kind(STAGED[index + 1].0))
            .await
            .unwrap();
    }
    assert_waits_in(&plane, "Controlplane", STAGED.len()).await;
    let stored = plane
        .objects(PLANE)
        .wait_for(NAME, "/status/deployedVersion", json!("2"))
        .await;
    assert_eq!(stored["status"]["deployedOVNVersion"], "2");
    plane.play_until("Ready", "Ready").await;
    assert_waits_in(&plane, "Dataplane", STAGED.len()).await;

    report(json!({"deployedVersion": "2"})).await;
    let version = versions
        .wait_for(NAME, "/status/deployedVersion", json!("2"))
        .await;
    let types: Vec<_> = version["status"]["conditions"]
        .as_array()
        .unwrap()
        .iter()
        .map(|condition| &condition["type"])
        .collect();
    assert_eq!(types, ["Ready", "Initialized"]);
    assert_eq!(version["metadata"]["annotations"][waiver], Value::Null);

    assert_a_missing_crd_fails_its_service_until_it_comes(&plane, redis).await;
    assert_the_certificate_is_reloaded(&plane.stack, &second).await;
}

async fn assert_rivals_are_refused(plane: &Plane) {
    let versions = plane.objects(VERSION).api().await;
    let unknown = refusal(
        versions
            .patch(
                NAME,
                &PatchParams::default(),
                &Patch::Merge(json!({"spec": {"targetVersion": "3"}})),
            )
            .await,
    )
    .unwrap_err();
    let version = json!({"apiVersion": "core.openstack.org/v1beta1", "kind": VERSION, "metadata": {"name": "second"}});
    let second = refusal(
        versions
            .create(
                &PostParams::default(),
                &serde_json::from_value(version).unwrap(),
            )
            .await,
    )
    .unwrap_err();
    for refusal in [unknown, second] {
        assert_eq!(
            (refusal.code, fields(&refusal)),
            (403, vec!["spec.targetVersion"])
        );
    }
    let refusal = try_create(&plane.objects(PLANE), "second", &json!({}))
        .await
        .unwrap_err();
    assert_eq!(
        (refusal.code, fields(&refusal)),
        (403, vec!["metadata.name"; 2])
    );
}
