//! `--manage-cluster-access`. The hub here never gets ready, as its webhooks would have no pods.

use std::{collections::BTreeSet, time::Duration};

use serde_json::json;
use tokio::time::Instant;

use super::hub::*;
use crate::support::{Stack, eventually_eq};

async fn accept(hub: &Hub, cluster: &str, accepted: bool) {
    let object = json!({"metadata": {"name": cluster}, "spec": {"hubAcceptsClient": accepted}});
    hub.objects("ManagedCluster").apply(object).await;
}

async fn accepted(hub: &Hub, cluster: &str) {
    accept(hub, cluster, true).await;
    hub.objects("ManagedCluster")
        .wait_for_condition(cluster, ACCEPTED, "True")
        .await;
}

/// Waits until the objects labelled with this cluster's name are these, with `~` for the prefix.
async fn wait_for_access(hub: &Hub, cluster: &str, expected: &[&str]) {
    let expected: BTreeSet<_> = expected.iter().map(|id| id.replace('~', PREFIX)).collect();
    eventually_eq(
        &format!("the objects of {cluster:?}"),
        expected,
        async || ids(&labelled(&hub.stack.client(), &format!("{CLUSTER_NAME}={cluster}")).await),
    )
    .await;
}

#[tokio::test]
async fn a_cluster_is_accepted_denied_and_removed() {
    let hub = Hub::on(Stack::start().await);
    hub.stack.install_crds(stand_ins()).await;
    let flags = ["--enable-sync-labels", "--manage-cluster-access"];
    hub.stack.run_operator(OPERATOR, &flags).await;
    hub.set(json!({"team": "a"}), json!({})).await;
    let all = [
        "Namespace/contested",
        "ClusterRole/~:contested",
        "ClusterRoleBinding/~:contested",
        "RoleBinding/~:contested:registration",
        "RoleBinding/~:contested:work",
    ];
    accepted(&hub, "contested").await;
    wait_for_access(&hub, "contested", &all).await;
    wait_for_access(
        &hub,
        "",
        &["ClusterRole/~:registration", "ClusterRole/~:work"],
    )
    .await;
    a_controller_that_restores_an_old_label_is_not_fought_in_a_loop(&hub).await;

    accept(&hub, "contested", false).await;
    wait_for_access(&hub, "contested", &all[..3]).await;

    let clusters = hub.objects("ManagedCluster");
    clusters.delete("contested").await;
    clusters.wait_until_gone("contested").await;
    wait_for_access(&hub, "contested", &all[..1]).await;
    wait_for_access(&hub, "", &[]).await;
}

async fn a_controller_that_restores_an_old_label_is_not_fought_in_a_loop(hub: &Hub) {
    let (roles, role) = (hub.objects("ClusterRole"), format!("{PREFIX}:contested"));
    roles
        .wait_for(&role, "/metadata/labels/team", json!("a"))
        .await;

    let (audit, start) = (hub.stack.audit(), Instant::now());
    while start.elapsed() < Duration::from_secs(3) {
        roles
            .patch(&role, json!({"metadata": {"labels": {"team": "old"}}}))
            .await;
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    roles
        .wait_for(&role, "/metadata/labels/team", json!("a"))
        .await;
    let mut rewrites = audit.writes(OPERATOR);
    rewrites.retain(|write| write.name == role && write.code == 200);
    let allowed = 1 + start.elapsed().as_secs() / 3;
    assert!(rewrites.len() as u64 <= allowed, "{rewrites:?}");
}
