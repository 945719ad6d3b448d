//! One hub's whole life.

use serde_json::{Value, json};

use super::{drift, hub::*, takeover};
use crate::support::{Objects, Stack, eventually, eventually_eq};

#[tokio::test]
async fn a_hub_is_installed_repaired_left_alone_removed_and_taken_over_elsewhere() {
    let hub = Hub::on(Stack::start().await);
    hub.stack.create_namespace(OPERATOR_NAMESPACE).await;
    let flags = ["--enable-sync-labels", &write_crds(hub.stack.dir())];
    hub.stack.run_operator(OPERATOR, &flags).await;
    hub.set(json!({}), json!({})).await;
    hub.condition("Applied", "True").await;
    // Once the hub is ready, its webhooks refuse this, since they have no pods.
    let works = hub
        .objects("ManifestWork")
        .in_namespace(hub.stack.namespace());
    works
        .create(json!({"metadata": {"name": "held", "finalizers": ["example.com/agent"]}}))
        .await;
    hub.roll_out().await;

    drift::scenario_15_a_deleted_or_edited_object_is_restored(&hub).await;
    drift::an_object_whose_immutable_field_differs_is_made_anew(&hub).await;
    let exported = takeover::export(&hub).await;
    drift::scenario_16_nothing_is_written_in_an_idle_pass_or_after_a_restart(&hub).await;
    scenario_18_deletion_waits_for_the_works_and_then_leaves_only_cluster_profiles(&hub, &works)
        .await;

    drop(hub);
    takeover::a_takeover_rolls_nothing_keeps_the_certificates_and_owns_what_was_there(exported)
        .await;
}

async fn scenario_18_deletion_waits_for_the_works_and_then_leaves_only_cluster_profiles(
    hub: &Hub,
    works: &Objects,
) {
    let mut staying = ids(&hub.inventory().await);

    hub.managers().delete(NAME).await;
    hub.objects(CRD)
        .wait_for_condition(WORKS, "Terminating", "True")
        .await;
    hub.pass().await;
    staying.remove(&format!("{CRD}/{}", CONVERTED[1]));
    assert_eq!(ids(&hub.inventory().await), staying);
    assert_eq!(
        hub.objects(CRD).get(CLUSTERS).await["metadata"]["deletionTimestamp"],
        Value::Null
    );

    // No pod answers this webhook, and it would refuse the release.
    hub.objects(VALIDATING).delete(WORK_VALIDATOR).await;
    let (api, release) = (
        works.api().await,
        kube::api::Patch::Merge(json!({"metadata": {"finalizers": null}})),
    );
    eventually("the release", async || {
        api.patch("held", &kube::api::PatchParams::default(), &release)
            .await
    })
    .await;
    hub.managers().wait_until_gone(NAME).await;
    let profiles = format!("{CRD}/clusterprofiles.multicluster.x-k8s.io");
    eventually_eq("what is left", [profiles].into(), async || {
        ids(&hub.inventory().await)
    })
    .await;
}
