//! The operator in memory.

use knockon_sdk::testing::{Fault, TestCluster};
use serde_json::json;
use tempfile::TempDir;

use super::*;

/// The Apps `shop` and `blog`, each with a ConfigMap of its name. Nothing has run yet.
fn cluster() -> (TestCluster, TempDir) {
    let zone = TempDir::new().unwrap();
    let cluster = TestCluster::new(operator(Dns::in_directory(zone.path())));
    for name in ["shop", "blog"] {
        cluster
            .of::<ConfigMap>()
            .apply_json(name, json!({"data": {"COLOR": "blue"}}));
        let spec = json!({"image": "web:1", "configMapName": name});
        cluster.of::<App>().apply_json(name, json!({"spec": spec}));
    }
    (cluster, zone)
}

fn reason(cluster: &TestCluster, app: &str) -> String {
    cluster
        .of::<App>()
        .get(app)
        .status
        .unwrap()
        .conditions
        .remove(0)
        .reason
}

#[tokio::test]
async fn an_app_is_ready_once_its_pods_are() {
    let (cluster, zone) = cluster();
    cluster.settle().await;
    assert!(cluster.of::<Service>().find("shop").is_some());
    assert!(zone.path().join("shop.default").exists());
    assert_eq!(reason(&cluster, "shop"), "RollingOut");

    let available = json!({"observedGeneration": 1, "replicas": 1, "updatedReplicas": 1, "availableReplicas": 1});
    cluster.of::<Deployment>().patch_status("shop", available);
    assert_eq!(cluster.settle().await.writes(), ["patch apps/status shop"]);
    assert_eq!(reason(&cluster, "shop"), "Available");
}

#[tokio::test]
async fn a_new_setting_rolls_only_the_app_that_names_it() {
    let (cluster, _zone) = cluster();
    cluster.settle().await;
    cluster
        .of::<ConfigMap>()
        .patch("shop", json!({"data": {"COLOR": "green"}}));

    let report = cluster.settle().await;
    assert_eq!(report.woken(), ["shop"]);
    assert_eq!(report.writes(), ["apply deployments shop"]);
}

#[tokio::test]
async fn a_missing_config_map_is_reported_and_waited_for() {
    let (cluster, _zone) = cluster();
    cluster.of::<ConfigMap>().delete("shop");
    cluster.settle().await;
    assert_eq!(reason(&cluster, "shop"), "NoConfig");

    cluster.of::<ConfigMap>().apply_json("shop", json!({}));
    assert_eq!(cluster.due(), ["shop"]);
}

#[tokio::test]
async fn a_crash_never_replaces_a_password() {
    let (cluster, _zone) = cluster();
    cluster.inject(Fault::crash().on(&knockon_sdk::Kind::<Service>::of()));

    let report = cluster.settle().await;
    assert_eq!(report.errors(), ["the replica crashed"]);
    let passwords = report.writes().iter().filter(|it| it.contains("secrets"));
    assert_eq!(passwords.count(), 2, "one for each App");
}

#[tokio::test]
async fn deleting_an_app_removes_its_record_and_its_children() {
    let (cluster, zone) = cluster();
    cluster.settle().await;
    cluster.of::<App>().delete("shop");
    cluster.inject(Fault::failed_write());

    cluster.settle().await;
    assert!(cluster.of::<App>().find("shop").is_none());
    assert!(cluster.of::<Deployment>().find("shop").is_none());
    assert!(!zone.path().join("shop.default").exists());
}
