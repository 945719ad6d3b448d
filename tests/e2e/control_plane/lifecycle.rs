//! From a plane's creation to its deletion.

use serde_json::{Value, json};

use super::{
    base,
    endpoints::secret_text,
    plane::{NAME, PLANE, Plane, VERSION},
};
use crate::support::{eventually, eventually_eq};

#[tokio::test]
async fn scenario_02_no_child_is_written_before_the_cas_are_ready() {
    let plane = Plane::create(&base(&json!({}))).await;
    plane
        .wait_for_reason("OpenStackVersionInitializationReadyCondition", "Ready")
        .await;
    let version = plane.objects(VERSION).get(NAME).await;
    assert_eq!(
        [
            &version["spec"]["targetVersion"],
            &version["metadata"]["ownerReferences"][0]["kind"]
        ],
        ["1", PLANE]
    );
    let roots = [
        "rootca-internal",
        "rootca-libvirt",
        "rootca-ovn",
        "rootca-public",
    ];
    assert_eq!(Vec::from_iter(plane.names("Certificate").await), roots);
    assert_eq!(
        Vec::from_iter(plane.names("Issuer").await),
        [&roots[..], &["selfsigned-issuer"]].concat()
    );
    assert_eq!(
        plane.condition("CAReadyCondition").await["reason"],
        "Requested"
    );
    assert_eq!(
        plane.condition("KeystoneAPIReady").await["message"],
        "OpenStackControlPlane KeystoneAPI not started"
    );
    assert_eq!(plane.children().await, Vec::<Value>::new());
    assert_eq!(
        plane.objects("OpenStackBackupConfig").get(NAME).await["metadata"]["ownerReferences"],
        Value::Null
    );

    plane.others.issue_certificates().await.unwrap();
    plane
        .objects("KeystoneAPI")
        .wait_until_present("keystone")
        .await;
    plane.wait_for_reason("CAReadyCondition", "Ready").await;
    let bundle = secret_text(&plane, "combined-ca-bundle", "tls-ca-bundle.pem").await;
    for root in roots {
        assert!(
            bundle.contains(&format!(
                "# {root}\n{}",
                secret_text(&plane, root, "ca.crt").await
            )),
            "{root}"
        );
    }
    assert_eq!(
        bundle.matches("BEGIN CERTIFICATE").count(),
        5,
        "the four CAs and the system's one"
    );
    assert_eq!(
        plane.get().await["status"]["tls"]["caList"]
            .as_array()
            .unwrap()
            .len(),
        4
    );
}

#[tokio::test]
async fn scenario_16_children_wait_for_the_topology() {
    let plane = Plane::create(&base(&json!({"topologyRef": {"name": "spread"}}))).await;
    plane.play_until("CAReadyCondition", "Ready").await;
    plane
        .wait_for_reason("OpenStackVersionInitializationReadyCondition", "Ready")
        .await;
    assert_eq!(plane.condition("TopologyReady").await["status"], "False");
    assert_eq!(plane.children().await, Vec::<Value>::new());
    plane
        .objects("Topology")
        .create(json!({"metadata": {"name": "spread"}}))
        .await;
    plane
        .objects("KeystoneAPI")
        .wait_for("keystone", "/spec/topologyRef/name", json!("spread"))
        .await;
}

#[tokio::test]
async fn scenario_22_the_infrastructure_only_stage_pauses_the_rest() {
    let plane = Plane::create(&base(&json!({}))).await;
    let stage = async |stage: Value| {
        plane.objects(PLANE).patch(NAME, json!({"metadata": {"annotations": {"core.openstack.org/deployment-stage": stage}}})).await
    };
    // Nothing gets past the CAs until the test plays cert-manager.
    stage(json!("infrastructure-only")).await;
    plane.pass().await;
    plane.play_until("InfrastructureReady", "Ready").await;
    let ready = plane.condition("Ready").await;
    assert_eq!(
        [&ready["status"], &ready["reason"], &ready["severity"]],
        ["False", "Requested", "Info"]
    );
    assert!(ready["message"].as_str().unwrap().contains("paused"));
    assert_eq!(
        plane.condition("KeystoneAPIReady").await["status"],
        "Unknown"
    );
    assert!(plane.names("KeystoneAPI").await.is_empty());
    stage(Value::Null).await;
    plane.play_until("Ready", "Ready").await;
    assert!(plane.names("KeystoneAPI").await.contains("keystone"));
}

#[tokio::test]
async fn scenario_25_children_are_restored_and_deletion_releases_both_finalizers() {
    let plane = Plane::settled(&base(&json!({}))).await;
    let (keystones, versions) = (plane.objects("KeystoneAPI"), plane.objects(VERSION));
    keystones
        .patch(
            "keystone",
            json!({"spec": {"secret": "edited", "setByItsOperator": true}}),
        )
        .await;
    let restored = keystones
        .wait_for("keystone", "/spec/secret", json!("s1"))
        .await;
    assert_eq!(restored["spec"]["setByItsOperator"], true);
    keystones.delete("keystone").await;
    let uid = eventually("a new Keystone", async || {
        Some(keystones.find("keystone").await?["metadata"]["uid"].take())
            .filter(|uid| *uid != restored["metadata"]["uid"])
    })
    .await;
    eventually_eq("the Route's second owner", uid, async || {
        let owners =
            plane.objects("Route").get("keystone-public").await["metadata"]["ownerReferences"]
                .take();
        owners
            .as_array()
            .unwrap()
            .iter()
            .find(|owner| owner["kind"] == "KeystoneAPI")
            .map_or(Value::Null, |owner| owner["uid"].clone())
    })
    .await;

    versions.delete(NAME).await;
    plane.pass().await;
    assert_eq!(
        versions.get(NAME).await["metadata"]["finalizers"],
        json!(["openstack.org/openstackversion"])
    );
    assert_eq!(
        plane.get().await["metadata"]["finalizers"],
        json!(["openstack.org/openstackcontrolplane"])
    );
    plane.objects(PLANE).delete(NAME).await;
    plane.objects(PLANE).wait_until_gone(NAME).await;
    versions.wait_until_gone(NAME).await;
    keystones.wait_until_gone("keystone").await;
    assert!(plane.names("Secret").await.contains("combined-ca-bundle"));
    assert!(plane.names("OpenStackBackupConfig").await.contains(NAME));
}

#[tokio::test]
async fn a_version_without_a_plane_is_released_at_once_and_otherwise_adopted() {
    let stack = super::plane::shared_stack().await;
    let versions = super::plane::objects(&stack, VERSION);
    let create = async || {
        assert_eq!(
            versions.create(json!({"metadata": {"name": NAME}})).await["spec"]["targetVersion"],
            "1"
        );
        versions
            .wait_for(
                NAME,
                "/metadata/finalizers",
                json!(["openstack.org/openstackversion"]),
            )
            .await;
    };
    create().await;
    versions.delete(NAME).await;
    versions.wait_until_gone(NAME).await;

    create().await;
    let _plane = Plane::create_in(stack, &json!({}), None).await;
    versions
        .wait_for(NAME, "/metadata/ownerReferences/0/kind", json!(PLANE))
        .await;
}
