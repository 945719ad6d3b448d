//! Hub CRDs that someone else installed.

use serde_json::{Value, json};

use super::{fixtures::*, hub::*, pki};

const CA_BUNDLE: &str = "/spec/conversion/webhook/clientConfig/caBundle";

#[test]
fn the_conversion_ca_is_renewed_in_a_crd_that_the_file_may_not_replace() {
    let hub = Hub::ready();
    let (crds, name) = (hub.objects(CRD), CONVERTED[0]);
    let stamp = |version| json!({"metadata": {"annotations": {CRD_VERSION: version}}});
    for (version, applied) in [("99.0.0", "True"), ("latest", "False")] {
        let mut edit = stamp(version);
        edit["spec"] = json!({"names": {"shortNames": ["later"]}});
        let mut expected = crds.patch(name, edit);
        let old = hub.bundle();
        hub.objects("Secret").delete("signer-secret");
        hub.run();
        let new = hub.bundle();
        assert_ne!(new, old);

        hub.run();
        let renewed = crds.assert_field(name, CA_BUNDLE, pki::encode(&new));
        *expected.pointer_mut(CA_BUNDLE).unwrap() = pki::encode(&new);
        for part in ["/spec", "/metadata/annotations"] {
            assert_eq!(renewed.pointer(part), expected.pointer(part));
        }
        assert!(
            hub.condition("Applied", applied)["message"]
                .to_string()
                .contains(CRD_VERSION)
        );
    }

    let released = json!({"metadata": {"annotations": {CRD_VERSION: null}}});
    crds.patch(name, released);
    hub.run();
    crds.assert_field(name, "/spec/names/shortNames", Value::Null);
}

#[test]
fn deleting_a_hub_spares_the_crds_that_no_operator_installed_and_their_objects() {
    let hub = Hub::with_flags(&[]);
    let mut spared = stand_ins();
    let from_ocm = spared.extract_if(.., |crd| {
        ["managedclusteraddons.", "placements."]
            .iter()
            .any(|plural| name(crd).starts_with(plural))
    });
    let stamped: Vec<_> = from_ocm
        .map(|mut crd| {
            crd["metadata"]["annotations"] = json!({CRD_VERSION: "1.1.0"});
            crd
        })
        .collect();
    hub.install_crds(stamped.iter().chain(&spared).cloned());
    let clusters = hub.objects("ManagedCluster");
    let cluster = clusters.create(json!({"metadata": {"name": "kept"}}));
    hub.configure(json!({}));

    hub.managers().delete(NAME);
    hub.run();
    hub.managers().assert_absent(NAME);
    for crd in &stamped {
        assert_eq!(hub.objects(CRD).find(name(crd)), None);
    }
    hub.run();
    assert_eq!(ids(&hub.inventory()), ids(&spared), "what is left");
    assert_eq!(clusters.get("kept"), cluster);
}
