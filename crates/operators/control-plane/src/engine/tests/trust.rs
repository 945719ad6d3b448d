//! The CAs and the bundle.

use kube::ResourceExt;
use serde_json::json;

use crate::kinds::{CERTIFICATE, CONFIG_MAP, IMAGE_CONFIG, ISSUER, SECRET};
use crate::testing::{World, at, certificate};
use crate::trust::TrustedCertificate;

const CA_READY: &str = "OpenStackControlPlaneCAReadyCondition";
const ROOTS: [&str; 4] = [
    "rootca-public",
    "rootca-internal",
    "rootca-libvirt",
    "rootca-ovn",
];

fn issuers_in(world: &World, key: &str) -> Vec<String> {
    world
        .secret_text("combined-ca-bundle", key)
        .lines()
        .filter_map(|line| line.strip_prefix("# "))
        .map(String::from)
        .collect()
}

#[test]
fn the_bundle_has_every_source_in_order() {
    let mut world = World::new(&json!({"tls": {"caBundleSecretName": "extra"}}));
    world.restart(|it| {
        it.system_trust = TrustedCertificate::parse(&certificate("system", 2140)).unwrap();
    });
    // As an editor on Windows saves it.
    let typed = format!(
        "\u{feff}{}\r\n# a comment\r\n",
        certificate("b", 2140).replace('\n', "\r\n")
    );
    world.put_secret(
        "extra",
        &[
            ("b", &typed),
            ("a", &certificate("a\n-----BEGIN x", 2140)),
            ("c", ""),
        ],
    );
    world.put(
        IMAGE_CONFIG,
        IMAGE_CONFIG.object(
            "cluster",
            json!({"spec": {"additionalTrustedCA": {"name": "registries"}}}),
        ),
    );
    world.of(CONFIG_MAP).namespace("openshift-config").create(CONFIG_MAP.object("registries", json!({"data": {"bad": "-----BEGIN CERTIFICATE-----", "good": certificate("registry", 2140)}})));
    world.settle();
    assert_eq!(issuers_in(&world, "internal-ca-bundle.pem"), ROOTS);
    assert_eq!(
        issuers_in(&world, "tls-ca-bundle.pem"),
        [ROOTS, ["a  BEGIN x", "b", "registry", "system"]].concat()
    );
}

#[test]
fn a_named_secret_must_exist_and_hold_only_certificates() {
    let world = World::new(&json!({"tls": {"caBundleSecretName": "extra"}}));
    world.settle();
    assert!(
        world
            .condition(CA_READY)
            .message
            .ends_with("Secret extra does not exist")
    );
    let (good, key) = (
        certificate("a", 2140),
        knockon_sdk::pki::new_key().unwrap().serialize_pem(),
    );
    for bad in [key.as_str(), &good[..100]] {
        world.put_secret("extra", &[("a.pem", &format!("{good}{bad}"))]);
        world.reconcile();
        assert!(world.condition(CA_READY).message.ends_with(
            "has a key a.pem that holds a PEM block (number 2) that is not a valid certificate"
        ));
        assert!(world.find(SECRET, "combined-ca-bundle").is_none());
    }
}

#[test]
fn a_replaced_ca_stays_trusted_until_it_expires() {
    let (world, old) = (World::new(&json!({})), certificate("old", 2131));
    world.put_secret("rootca-ovn", &[("ca.crt", &old)]);
    world.settle();
    world.put_secret("rootca-ovn", &[("ca.crt", &certificate("new", 2140))]);
    world.reconcile();
    assert_eq!(
        issuers_in(&world, "internal-ca-bundle.pem")[3..],
        ["old", "new"]
    );
    // The operator's clock does not move, so the certificate's end has to come to it.
    let aged = |key| {
        world
            .secret_text("combined-ca-bundle", key)
            .replace(&old, &certificate("old", 2020))
    };
    let [internal, all] = ["internal-ca-bundle.pem", "tls-ca-bundle.pem"];
    world.put_secret(
        "combined-ca-bundle",
        &[(internal, &aged(internal)), (all, &aged(all))],
    );
    assert_eq!(issuers_in(&world, internal)[3..], ["old", "new"]);
    world.reconcile();
    assert_eq!(issuers_in(&world, "internal-ca-bundle.pem")[3..], ["new"]);
    assert_eq!(
        world.plane().status.tls.unwrap().ca_list[3].expires,
        "2140-01-01T00:00:00Z"
    );
}

#[test]
fn a_custom_issuer_takes_over_the_label_and_is_not_owned() {
    let world = World::settled(&json!({}));
    let internal =
        json!({"ca": {"customIssuer": "mine"}, "cert": {"duration": "90m", "renewBefore": "30m"}});
    world.edit(&json!({"tls": {"podLevel": {"internal": internal, "ovn": {"ca": {"customIssuer": "mine"}, "cert": internal["cert"]}}}}));
    world.reconcile();
    assert!(
        world
            .condition(CA_READY)
            .message
            .ends_with("Issuer mine does not exist")
    );
    world.put(
        ISSUER,
        ISSUER.object("mine", json!({"spec": {"selfSigned": {}}})),
    );
    world.reconcile();
    assert!(
        world
            .condition(CA_READY)
            .message
            .ends_with("Issuer mine has no spec.ca.secretName")
    );

    world.patch(
        ISSUER,
        "mine",
        &json!({"spec": {"ca": {"secretName": "my-ca"}}}),
    );
    world.put_secret("my-ca", &[("ca.crt", &certificate("mine", 2140))]);
    world.reconcile();
    let mine = world.get(ISSUER, "mine");
    assert!(mine.owner_references().is_empty());
    assert!(
        mine.labels().contains_key("osp-rootca-issuer-internal")
            && mine.labels().contains_key("osp-rootca-issuer-ovn")
    );
    assert_eq!(mine.labels()["backup.openstack.org/restore-order"], "20");
    assert_eq!(
        json!(mine.annotations()),
        json!({"cert-duration": "1h30m0s", "cert-renewbefore": "30m0s"})
    );
    assert!(world.get(ISSUER, "rootca-internal").labels().is_empty());
    let leaf = world.spec(CERTIFICATE, "instanceha-metrics");
    assert_eq!(
        [at(&leaf, "issuerRef.name"), at(&leaf, "renewBefore")],
        ["mine", "30m0s"]
    );

    world.edit(&json!({"tls": null}));
    world.reconcile();
    assert!(
        !world
            .get(ISSUER, "mine")
            .labels()
            .contains_key("osp-rootca-issuer-internal")
    );
    assert_eq!(
        world.get(ISSUER, "rootca-internal").annotations()["cert-duration"],
        "43800h0m0s"
    );
}
