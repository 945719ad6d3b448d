//! Routes and TLS.

use serde_json::{Value, json};

use super::plane::*;
use crate::testing::certificate;

#[test]
fn scenario_17_a_missing_route_secret_holds_up_its_own_service_only() {
    let plane = Plane::create(&base(
        &json!({"keystone": {"apiOverride": {"tls": {"secretName": "mine"}}}}),
    ));
    let condition = plane.play_until("CustomTLSReadyCondition", "Error");
    assert!(
        condition["message"]
            .as_str()
            .unwrap()
            .ends_with("Secret mine does not exist")
    );
    plane.play_until("ExposePlacementAPIReady", "Ready");
    plane.play_until("PlacementAPIReady", "Ready");
    assert_eq!(
        plane.condition_json("KeystoneAPIReady")["reason"],
        "Requested"
    );

    for certificate in ["first", "renewed"] {
        plane.put_tls_secret("mine", certificate);
        plane.reconcile();
        plane.objects("Route").assert_field(
            "keystone-public",
            "/spec/tls/certificate",
            json!(certificate),
        );
    }
    plane.play_until("Ready", "Ready");
    assert!(!plane.names("Certificate").contains("keystone-public-route"));
}

#[test]
fn scenario_18_a_refused_route_is_an_error_and_an_unrouted_service_has_none() {
    let plane = Plane::settled(&base(&json!({})));
    let refused = json!({"type": "Admitted", "status": "False", "reason": "HostAlreadyClaimed"});
    plane.objects("Route").patch_status(
        "keystone-public",
        json!({"ingress": [{"host": "keystone-public.test", "conditions": [refused]}]}),
    );
    let condition = plane.expect_reason("ExposeKeystoneAPIReady", "Error");
    assert!(
        condition["message"]
            .as_str()
            .unwrap()
            .ends_with("Route keystone-public is not admitted: HostAlreadyClaimed")
    );

    let url = "/spec/override/service/public/endpointURL";
    plane.reconcile();
    plane.objects("KeystoneAPI").assert_field(
        "keystone",
        url,
        json!("https://keystone-public.test"),
    );
    plane.objects("Service").patch(
        "keystone-public",
        json!({"metadata": {"annotations": {"core.openstack.org/ingress_create": "false"}}}),
    );
    plane.reconcile();
    plane.objects("Route").assert_absent("keystone-public");
    plane
        .objects("Certificate")
        .assert_absent("keystone-public-route");
    plane
        .objects("KeystoneAPI")
        .assert_field("keystone", url, Value::Null);
    assert_eq!(
        plane.condition_json("ExposeKeystoneAPIReady"),
        Value::Null,
        "the exposure condition"
    );
}

#[test]
fn scenario_19_tls_can_be_turned_off_at_each_level() {
    let plane = Plane::settled(&base(&json!({})));
    let (routes, keystones) = (plane.objects("Route"), plane.objects("KeystoneAPI"));
    plane.edit(&json!({"tls": {"podLevel": {"enabled": false}}}));
    plane.reconcile();
    let route = routes.assert_field("keystone-public", "/spec/tls/termination", json!("edge"));
    assert_eq!(
        route["spec"]["tls"]["destinationCACertificate"],
        Value::Null
    );
    plane.reconcile();
    keystones.assert_field(
        "keystone",
        "/spec/tls",
        json!({"caBundleSecretName": "combined-ca-bundle"}),
    );
    plane.settle();
    assert_eq!(
        plane.objects("Galera").get("openstack")["spec"]["tls"]["secretName"],
        "cert-galera-openstack-svc"
    );
    let leaves: Vec<_> = plane
        .names("Certificate")
        .into_iter()
        .filter(|name| !name.starts_with("rootca-"))
        .collect();
    assert_eq!(
        leaves,
        [
            "galera-openstack-svc",
            "keystone-public-route",
            "placement-public-route"
        ]
    );

    plane.edit(&json!({"tls": {"ingress": {"enabled": false}}}));
    plane.reconcile();
    routes.assert_field("keystone-public", "/spec/tls", Value::Null);
    keystones.assert_field(
        "keystone",
        "/spec/override/service/public/endpointURL",
        json!("http://keystone-public.test"),
    );
}

#[test]
fn scenario_20_the_bundle_gains_only_what_is_new_and_unexpired() {
    let plane = Plane::settled(&json!({}));
    let bundle = |key| plane.secret_text("combined-ca-bundle", key);
    let (internal, everything) = (
        bundle("internal-ca-bundle.pem"),
        bundle("tls-ca-bundle.pem"),
    );
    let new = certificate("new", 2140);
    let expired = certificate("expired", 2020);
    let data =
        json!({"a": format!("{expired}{new}"), "b": plane.secret_text("rootca-ovn", "ca.crt")});
    plane
        .objects("Secret")
        .create(json!({"metadata": {"name": "extra"}, "stringData": data}));
    plane.edit(&json!({"tls": {"caBundleSecretName": "extra"}}));
    plane.reconcile();
    assert_eq!(
        bundle("tls-ca-bundle.pem"),
        format!("{everything}# new\n{new}"),
        "the bundle"
    );
    assert_eq!(bundle("internal-ca-bundle.pem"), internal);
}
