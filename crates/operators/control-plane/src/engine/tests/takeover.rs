//! Objects that upstream's operator, or an earlier process, has written.

use kube::ResourceExt;
use serde_json::json;

use crate::kinds::{CERTIFICATE, ROUTE, SECRET};
use crate::testing::{World, certificate, only};
use crate::trust::TrustedCertificate;

const BUNDLE: &str = "combined-ca-bundle";

#[test]
fn another_systems_trust_store_joins_the_bundle_only_when_that_changes_anyway() {
    let store = |name| TrustedCertificate::parse(&certificate(name, 2140)).unwrap();
    let mut world = World::new(&json!({}));
    world.restart(|it| it.system_trust = store("theirs"));
    world.settle();
    let text = |world: &World| world.secret_text(BUNDLE, "tls-ca-bundle.pem");
    let internal = world.secret_text(BUNDLE, "internal-ca-bundle.pem");
    let theirs = text(&world).replace("# theirs", "# spelled otherwise");
    let data = [
        ("internal-ca-bundle.pem", &*internal),
        ("tls-ca-bundle.pem", &*theirs),
    ];
    world.put_secret(BUNDLE, &data);
    let before = world.get(SECRET, BUNDLE).data;

    world.restart(|it| it.system_trust = store("ours"));
    world.reconcile();
    assert_eq!(world.get(SECRET, BUNDLE).data, before);

    world.put_secret("rootca-ovn", &[("ca.crt", &certificate("new", 2140))]);
    world.reconcile();
    assert!(text(&world).contains("# ours\n"));

    world.restart(|it| it.system_trust = store("upgraded"));
    world.reconcile();
    assert!(text(&world).contains("# upgraded\n"));
}

#[test]
fn a_certificate_is_not_issued_again_for_its_spelling() {
    let world = World::settled(&only(&["ovn"]));
    let reference = |name| world.spec(CERTIFICATE, name)["issuerRef"].take();
    assert_eq!(
        reference("rootca-ovn"),
        json!({"name": "selfsigned-issuer"})
    );
    for (name, kind) in [
        ("rootca-ovn", json!("Issuer")),
        ("ovn-metrics", json!(null)),
    ] {
        world.patch(
            CERTIFICATE,
            name,
            &json!({"spec": {"issuerRef": {"kind": kind}}}),
        );
        let spelled = reference(name);
        world.reconcile();
        assert_eq!(reference(name), spelled);
        let other = json!({"spec": {"issuerRef": {"kind": "ClusterIssuer"}}});
        world.patch(CERTIFICATE, name, &other);
        world.reconcile();
        assert_ne!(reference(name)["kind"], "ClusterIssuer");
    }
}

#[test]
fn novas_metadata_certificate_keeps_upstreams_form_until_it_is_deleted() {
    let (world, name) = (
        World::settled(&only(&["nova"])),
        "nova-metadata-internal-svc",
    );
    let usual = world.spec(CERTIFICATE, name);
    world.patch(CERTIFICATE, name, &json!({"metadata": {"labels": null}}));
    world.reconcile();
    let plain = world.get(CERTIFICATE, name);
    assert_eq!(plain.labels()["type"], "central");
    assert_eq!(
        [
            &plain.data["spec"]["dnsNames"],
            &plain.data["spec"]["duration"]
        ],
        [
            &json!(["nova-metadata-internal.ns.svc"]),
            &json!("8760h0m0s")
        ]
    );
    world.remove(CERTIFICATE, name);
    world.reconcile();
    assert_eq!(world.spec(CERTIFICATE, name), usual);
}

#[test]
fn a_routes_destination_ca_has_no_last_newline() {
    let world = World::settled(&only(&["keystone"]));
    assert_eq!(
        world.spec(ROUTE, "keystone-public")["tls"]["destinationCACertificate"],
        world
            .secret_text(BUNDLE, "internal-ca-bundle.pem")
            .trim_end()
    );
}
