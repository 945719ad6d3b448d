//! Installing a hub, and removing it.

use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::{hub::*, labels::labels_argument};
use crate::support::{Stack, eventually_eq};

const WORKS: &str = "manifestworks.work.open-cluster-management.io";
const CLUSTERS: &str = "managedclusters.cluster.open-cluster-management.io";

const FLAGS: &[&str] = &[
    "--skip-remove-crds",
    "--deployment-replicas=2",
    "--operator-namespace=default",
    "--image-pull-secret-name=mine",
];

/// A cluster with the hub's CRDs and no hub, whose operator has [`FLAGS`].
async fn no_hub_yet() -> Hub {
    static TURN: Mutex<()> = Mutex::const_new(());
    let hub = Hub::take_turn(&TURN, "no hub yet", async |stack| {
        stack.run_operator(OPERATOR, FLAGS).await;
    })
    .await;
    for manager in hub.managers().list("").await {
        hub.managers().delete(name(&manager)).await;
        hub.managers().wait_until_gone(name(&manager)).await;
    }
    hub.objects("Namespace").wait_until_gone(NAMESPACE).await;
    hub.stack.install_crds(stand_ins()).await;
    hub
}

async fn webhook_configurations(hub: &Hub) -> usize {
    hub.objects(VALIDATING).list("").await.len() + hub.objects(MUTATING).list("").await.len()
}

#[tokio::test]
async fn scenario_03_the_webhooks_are_configured_only_once_the_hub_is_ready() {
    let hub = no_hub_yet().await;
    hub.managers()
        .create(json!({"metadata": {"name": NAME}}))
        .await;
    hub.wait_for_reasons(&[
        ("Applied", "True", "ClusterManagerApplied"),
        ("ValidFeatureGates", "True", "FeatureGatesAllValid"),
        ("Progressing", "True", "ClusterManagerDeploymentRolling"),
        (
            "HubRegistrationDegraded",
            "True",
            "UnavailableRegistrationPod",
        ),
        ("HubPlacementDegraded", "True", "UnavailablePlacementPod"),
    ])
    .await;
    assert_eq!(webhook_configurations(&hub).await, 0);

    hub.roll_out().await;
    hub.wait_for_reasons(&[
        ("Applied", "True", "ClusterManagerApplied"),
        ("ValidFeatureGates", "True", "FeatureGatesAllValid"),
        ("Progressing", "False", "ClusterManagerUpToDate"),
        ("HubRegistrationDegraded", "False", "RegistrationFunctional"),
        ("HubPlacementDegraded", "False", "PlacementFunctional"),
    ])
    .await;
    assert_eq!(webhook_configurations(&hub).await, 4);
}

#[tokio::test]
async fn scenario_06_without_the_flag_no_label_is_synced() {
    let hub = no_hub_yet().await;
    hub.set(json!({"team": "a"}), json!({})).await;
    hub.roll_out().await;
    assert_eq!(
        labelled(&hub.stack.client(), "team").await,
        [] as [Value; 0]
    );
    assert_eq!(labels_argument(&hub).await, None);

    let audit = hub.stack.audit();
    hub.pass().await;
    assert_eq!(audit.writes(OPERATOR), []);
}

#[tokio::test]
async fn flags_set_the_replicas_and_where_the_pull_secret_is() {
    let hub = no_hub_yet().await;
    let sources = hub.objects("Secret").in_namespace("default");
    sources.create(json!({"metadata": {"name": "mine"}})).await;
    hub.set(json!({}), json!({})).await;
    hub.every_deployment("the flags", |spec| {
        spec["replicas"] == 2
            && spec["template"]["spec"]["imagePullSecrets"] == json!([{"name": "mine"}])
    })
    .await;
    hub.objects("Secret").wait_until_present("mine").await;
}

#[tokio::test]
async fn missing_crds_are_named_with_the_flag_and_the_hub_follows_when_they_come() {
    let hub = no_hub_yet().await;
    for crd in [WORKS, CLUSTERS] {
        hub.objects(CRD).delete(crd).await;
        hub.objects(CRD).wait_until_gone(crd).await;
    }
    hub.set(json!({}), json!({})).await;
    let condition = hub.condition("Applied", "False").await;
    assert_eq!(condition["reason"], "CRDApplyFailed");
    let message = condition["message"].as_str().unwrap();
    assert!(
        [WORKS, CLUSTERS, "--hub-crds"]
            .iter()
            .all(|part| message.contains(part)),
        "{message}"
    );
    assert_eq!(hub.deployments().await, [] as [Value; 0]);

    hub.stack.install_crds(stand_ins()).await;
    hub.roll_out().await;
}

#[tokio::test]
async fn a_second_cluster_manager_neither_takes_the_hub_nor_removes_it() {
    let hub = Hub::ready().await;
    let before = hub.inventory().await;
    hub.managers()
        .create(json!({"metadata": {"name": "another"}}))
        .await;
    let condition = hub
        .managers()
        .wait_for_condition("another", "Applied", "False")
        .await;
    assert!(
        condition["message"]
            .as_str()
            .unwrap()
            .contains("ClusterManager cluster-manager")
    );
    hub.managers().delete("another").await;
    hub.managers().wait_until_gone("another").await;
    assert_eq!(hub.inventory().await, before);
}

#[tokio::test]
async fn scenario_18_deletion_waits_for_the_works_and_then_leaves_only_cluster_profiles() {
    let hub = Hub::on(Stack::start().await);
    hub.stack
        .run_operator(OPERATOR, &[&write_crds(hub.stack.dir())])
        .await;
    hub.set(json!({}), everything()).await;
    hub.condition("Applied", "True").await;
    let works = hub
        .objects("ManifestWork")
        .in_namespace(hub.stack.namespace());
    works
        .create(json!({"metadata": {"name": "held", "finalizers": ["example.com/agent"]}}))
        .await;
    hub.roll_out().await;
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
    crate::support::eventually("the release", async || {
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

#[tokio::test]
async fn scenario_18_with_skip_remove_crds_every_crd_stays() {
    let hub = no_hub_yet().await;
    let (crds, placements) = (
        hub.objects(CRD),
        "placements.cluster.open-cluster-management.io",
    );
    let own = env!("CARGO_PKG_VERSION");
    for (crd, version) in [(WORKS, own), (placements, own), (CLUSTERS, "0.0.1")] {
        crds.patch(
            crd,
            json!({"metadata": {"annotations": {CRD_VERSION: version}}}),
        )
        .await;
    }
    hub.configure(json!({})).await;

    hub.managers().delete(NAME).await;
    hub.managers().wait_until_gone(NAME).await;
    eventually_eq("what is left", ids(&stand_ins()), async || {
        ids(&hub.inventory().await)
    })
    .await;
    for (crd, version) in [
        (WORKS, Value::Null),
        (placements, json!(own)),
        (CLUSTERS, json!("0.0.1")),
    ] {
        assert_eq!(
            crds.get(crd).await["metadata"]["annotations"][CRD_VERSION],
            version
        );
    }
}
