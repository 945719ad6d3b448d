//! Hub CRDs that someone else installed.

use serde_json::{Value, json};

use super::{certificates::bundle, hub::*, pki};
use crate::support::{Stack, eventually, eventually_eq};

const CA_BUNDLE: &str = "/spec/conversion/webhook/clientConfig/caBundle";

#[tokio::test]
async fn the_conversion_ca_is_renewed_in_a_crd_that_the_file_may_not_replace() {
    let hub = Hub::ready().await;
    let (crds, name) = (hub.objects(CRD), CONVERTED[0]);
    let stamp = |version| json!({"metadata": {"annotations": {CRD_VERSION: version}}});
    for (version, applied) in [("99.0.0", "True"), ("latest", "False")] {
        let mut edit = stamp(version);
        edit["spec"] = json!({"names": {"shortNames": ["later"]}});
        let mut expected = crds.patch(name, edit).await;
        let old = bundle(&hub).await;
        hub.objects("Secret").delete("signer-secret").await;
        let new = eventually("a new CA", async || {
            Some(bundle(&hub).await).filter(|new| *new != old)
        })
        .await;

        let renewed = crds.wait_for(name, CA_BUNDLE, pki::encode(&new)).await;
        *expected.pointer_mut(CA_BUNDLE).unwrap() = pki::encode(&new);
        for part in ["/spec", "/metadata/annotations"] {
            assert_eq!(renewed.pointer(part), expected.pointer(part));
        }
        eventually("the annotation to be named", async || {
            let condition = hub.condition("Applied", applied).await;
            condition["message"].to_string().contains(CRD_VERSION)
        })
        .await;
    }

    let released = json!({"metadata": {"annotations": {CRD_VERSION: null}}});
    crds.patch(name, released).await;
    crds.wait_for(name, "/spec/names/shortNames", Value::Null)
        .await;
}

#[tokio::test]
async fn deleting_a_hub_spares_the_crds_that_no_operator_installed_and_their_objects() {
    let hub = Hub::on(Stack::start().await);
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
    hub.stack.install_crds(stamped.iter().chain(&spared)).await;
    let clusters = hub.objects("ManagedCluster");
    let cluster = clusters.create(json!({"metadata": {"name": "kept"}})).await;
    hub.stack.run_operator(OPERATOR, &[]).await;
    hub.configure(json!({})).await;

    hub.managers().delete(NAME).await;
    hub.managers().wait_until_gone(NAME).await;
    for crd in &stamped {
        assert_eq!(hub.objects(CRD).find(name(crd)).await, None);
    }
    eventually_eq("what is left", ids(&spared), async || {
        ids(&hub.inventory().await)
    })
    .await;
    assert_eq!(clusters.get("kept").await, cluster);
}
