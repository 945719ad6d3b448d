//! A new plane.

use serde_json::{Value, json};

use super::plane::*;
use crate::testing::{World, certificate, environment};
use crate::trust::TrustedCertificate;

#[test]
fn scenario_02_no_child_is_written_before_the_cas_are_ready() {
    let mut environment = environment("1");
    environment.system_trust = TrustedCertificate::parse(&certificate("system", 2140)).unwrap();
    let plane = Plane(World::with(environment, &base(&json!({}))));
    plane.expect_reason("OpenStackVersionInitializationReadyCondition", "Ready");
    let version = plane.objects(VERSION).get(NAME);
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
    assert_eq!(Vec::from_iter(plane.names("Certificate")), roots);
    assert_eq!(
        Vec::from_iter(plane.names("Issuer")),
        [&roots[..], &["selfsigned-issuer"]].concat()
    );
    assert_eq!(
        plane.condition_json("CAReadyCondition")["reason"],
        "Requested"
    );
    assert_eq!(
        plane.condition_json("KeystoneAPIReady")["message"],
        "OpenStackControlPlane KeystoneAPI not started"
    );
    assert_eq!(plane.children(), Vec::<Value>::new());
    assert_eq!(
        plane.objects("OpenStackBackupConfig").get(NAME)["metadata"]["ownerReferences"],
        Value::Null
    );

    plane.issue_certificates();
    plane.reconcile();
    plane.objects("KeystoneAPI").get("keystone");
    plane.expect_reason("CAReadyCondition", "Ready");
    let bundle = plane.secret_text("combined-ca-bundle", "tls-ca-bundle.pem");
    for root in roots {
        assert!(
            bundle.contains(&format!("# {root}\n{}", plane.secret_text(root, "ca.crt"))),
            "{root}"
        );
    }
    assert_eq!(
        bundle.matches("BEGIN CERTIFICATE").count(),
        5,
        "the four CAs and the system's one"
    );
    assert_eq!(
        plane.stored()["status"]["tls"]["caList"]
            .as_array()
            .unwrap()
            .len(),
        4
    );
}

#[test]
fn scenario_16_children_wait_for_the_topology() {
    let plane = Plane::create(&base(&json!({"topologyRef": {"name": "spread"}})));
    plane.play_until("CAReadyCondition", "Ready");
    plane.expect_reason("OpenStackVersionInitializationReadyCondition", "Ready");
    assert_eq!(plane.condition_json("TopologyReady")["status"], "False");
    assert_eq!(plane.children(), Vec::<Value>::new());
    plane
        .objects("Topology")
        .create(json!({"metadata": {"name": "spread"}}));
    plane.reconcile();
    plane.objects("KeystoneAPI").assert_field(
        "keystone",
        "/spec/topologyRef/name",
        json!("spread"),
    );
}

#[test]
fn scenario_22_the_infrastructure_only_stage_pauses_the_rest() {
    let plane = Plane::create(&base(&json!({})));
    let stage = |stage: Value| {
        plane.objects(PLANE).patch(
            NAME,
            json!({"metadata": {"annotations": {"core.openstack.org/deployment-stage": stage}}}),
        )
    };
    // Nothing gets past the CAs until the test plays cert-manager.
    stage(json!("infrastructure-only"));
    plane.reconcile();
    plane.play_until("InfrastructureReady", "Ready");
    let ready = plane.condition_json("Ready");
    assert_eq!(
        [&ready["status"], &ready["reason"], &ready["severity"]],
        ["False", "Requested", "Info"]
    );
    assert!(ready["message"].as_str().unwrap().contains("paused"));
    assert_eq!(
        plane.condition_json("KeystoneAPIReady")["status"],
        "Unknown"
    );
    assert!(plane.names("KeystoneAPI").is_empty());
    stage(Value::Null);
    plane.play_until("Ready", "Ready");
    assert!(plane.names("KeystoneAPI").contains("keystone"));
}
