//! `--manage-cluster-access`. The hub here never gets ready, as its webhooks would have no pods.

use std::{collections::BTreeSet, time::Duration};

use serde_json::{Value, json};
use tokio::{sync::Mutex, time::Instant};

use super::{hub::*, labels::labels_argument};
use crate::support::{consistently, eventually, eventually_eq};

pub const CLUSTER_NAME: &str = "open-cluster-management.io/cluster-name";
pub const ACCEPTED: &str = "HubAcceptedManagedCluster";
const PREFIX: &str = "open-cluster-management:managedcluster";

/// A hub labelled `team=a` that has no ManagedCluster.
async fn no_clusters() -> Hub {
    static TURN: Mutex<()> = Mutex::const_new(());
    let hub = Hub::take_turn(&TURN, "cluster access", async |stack| {
        stack.install_crds(stand_ins()).await;
        stack
            .run_operator(
                OPERATOR,
                &["--enable-sync-labels", "--manage-cluster-access"],
            )
            .await;
    })
    .await;
    for cluster in hub.objects("ManagedCluster").list("").await {
        hub.objects("ManagedCluster").delete(name(&cluster)).await;
    }
    wait_for_access(&hub, "", &[]).await;
    hub.set(json!({"team": "a"}), json!({})).await;
    hub
}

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

const SHARED_ROLES: &[&str] = &["ClusterRole/~:registration", "ClusterRole/~:work"];

#[tokio::test]
async fn scenario_05_a_label_removed_while_the_operator_is_down_leaves_and_foreign_ones_stay() {
    let hub = no_clusters().await;
    let (client, namespaces) = (hub.stack.client(), hub.objects("Namespace"));
    namespaces
        .create(json!({"metadata": {"name": "five", "labels": {"gone": "soon"}}}))
        .await;
    hub.set(json!({"team": "a", "gone": "soon"}), json!({}))
        .await;
    accepted(&hub, "five").await;
    hub.every_deployment("the label", |spec| {
        spec["template"]["metadata"]["labels"]["gone"] == "soon"
    })
    .await;
    hub.objects("ClusterRole")
        .wait_for(
            &format!("{PREFIX}:five"),
            "/metadata/labels/gone",
            json!("soon"),
        )
        .await;
    namespaces
        .patch(
            NAMESPACE,
            json!({"metadata": {"labels": {"foreign": "yes"}}}),
        )
        .await;

    let operator = hub.stack.replica("cluster-manager-0");
    operator.stop().await;
    hub.set(json!({"team": "a"}), json!({})).await;
    operator.start();

    let labelled_by_its_creator = BTreeSet::from(["Namespace/five".to_owned()]);
    eventually_eq("what is labelled", labelled_by_its_creator, async || {
        ids(&labelled(&client, "gone").await)
    })
    .await;
    hub.every_deployment("no label", |spec| {
        spec["template"]["metadata"]["labels"]["gone"].is_null()
    })
    .await;
    assert_eq!(labels_argument(&hub).await.unwrap(), "team=a");
    assert_eq!(
        namespaces.get(NAMESPACE).await["metadata"]["labels"]["foreign"],
        "yes"
    );
}

#[tokio::test]
async fn scenario_19_a_pending_cluster_has_only_the_shared_roles_until_it_is_accepted() {
    let hub = no_clusters().await;
    accept(&hub, "new", false).await;
    wait_for_access(&hub, "", SHARED_ROLES).await;
    eventually("its run", async || {
        hub.stack
            .runs(OPERATOR)
            .iter()
            .any(|run| run.primary == "new")
    })
    .await;
    wait_for_access(&hub, "new", &[]).await;
    let pending = hub.objects("ManagedCluster").get("new").await;
    assert_eq!(
        (&pending["status"], &pending["metadata"]["finalizers"]),
        (&Value::Null, &Value::Null)
    );

    accepted(&hub, "new").await;
    let all = [
        "Namespace/new",
        "ClusterRole/~:new",
        "ClusterRoleBinding/~:new",
        "RoleBinding/~:new:registration",
        "RoleBinding/~:new:work",
    ];
    wait_for_access(&hub, "new", &all).await;
    eventually_eq("the objects with the synced label", 5, async || {
        labelled(&hub.stack.client(), &format!("team=a,{CLUSTER_NAME}=new"))
            .await
            .len()
    })
    .await;

    hub.pass().await;
    let audit = hub.stack.audit();
    let runs = || {
        hub.stack
            .runs(OPERATOR)
            .iter()
            .filter(|run| run.primary == "new")
            .count()
    };
    let before = runs();
    hub.pass().await;
    eventually("an idle run", async || runs() > before).await;
    assert_eq!(audit.writes(OPERATOR), []);
}

#[tokio::test]
async fn scenario_20_a_denied_cluster_may_only_read_itself() {
    let hub = no_clusters().await;
    accepted(&hub, "denied").await;
    accept(&hub, "denied", false).await;
    let condition = hub
        .objects("ManagedCluster")
        .wait_for_condition("denied", ACCEPTED, "False")
        .await;
    assert_eq!(condition["reason"], "HubClusterAdminDenied");
    wait_for_access(
        &hub,
        "denied",
        &[
            "Namespace/denied",
            "ClusterRole/~:denied",
            "ClusterRoleBinding/~:denied",
        ],
    )
    .await;
    let rule = json!({
        "apiGroups": ["cluster.open-cluster-management.io"],
        "resources": ["managedclusters"],
        "resourceNames": ["denied"],
        "verbs": ["get", "list", "watch"],
    });
    assert_eq!(
        hub.objects("ClusterRole")
            .get(&format!("{PREFIX}:denied"))
            .await["rules"],
        json!([rule])
    );

    hub.set(json!({"team": "b"}), json!({})).await;
    eventually_eq("what the denial left, relabelled", 3, async || {
        labelled(
            &hub.stack.client(),
            &format!("team=b,{CLUSTER_NAME}=denied"),
        )
        .await
        .len()
    })
    .await;
}

#[tokio::test]
async fn scenario_21_a_deleted_cluster_waits_for_its_works() {
    let hub = no_clusters().await;
    accepted(&hub, "last").await;
    let (clusters, works) = (
        hub.objects("ManagedCluster"),
        hub.objects("ManifestWork").in_namespace("last"),
    );
    works.create(json!({"metadata": {"name": "work"}})).await;

    clusters.delete("last").await;
    wait_for_access(&hub, "last", &["Namespace/last", "RoleBinding/~:last:work"]).await;
    let waiting = async || clusters.find("last").await.is_some();
    consistently("the cluster stays", Duration::from_secs(1), waiting).await;
    wait_for_access(&hub, "", SHARED_ROLES).await;

    works.delete("work").await;
    clusters.wait_until_gone("last").await;
    wait_for_access(&hub, "", &[]).await;
    wait_for_access(&hub, "last", &["Namespace/last"]).await;
}

#[tokio::test]
async fn a_cluster_that_vanished_while_the_operator_was_down_loses_its_access() {
    let hub = no_clusters().await;
    accepted(&hub, "lost").await;
    let operator = hub.stack.replica("cluster-manager-0");
    operator.stop().await;
    hub.objects("ManagedCluster")
        .patch("lost", json!({"metadata": {"finalizers": null}}))
        .await;
    hub.objects("ManagedCluster").delete("lost").await;
    operator.start();
    wait_for_access(&hub, "lost", &["Namespace/lost"]).await;
}

#[tokio::test]
async fn a_cluster_named_like_a_shared_role_is_refused() {
    let hub = no_clusters().await;
    accept(&hub, "work", true).await;
    let condition = hub
        .objects("ManagedCluster")
        .wait_for_condition("work", ACCEPTED, "False")
        .await;
    assert_eq!(condition["reason"], "Error");
    wait_for_access(&hub, "", SHARED_ROLES).await;
    wait_for_access(&hub, "work", &[]).await;
}

#[tokio::test]
async fn a_controller_that_restores_an_old_label_is_not_fought_in_a_loop() {
    let hub = no_clusters().await;
    accepted(&hub, "contested").await;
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

#[tokio::test]
async fn a_synced_label_leaves_the_objects_that_the_registration_controller_made() {
    let hub = no_clusters().await;
    hub.pass().await;
    let labels = json!({"team": "a", "foreign": "yes", CLUSTER_NAME: "older"});
    let made = [
        ("Namespace", "older"),
        ("ClusterRole", &format!("{PREFIX}:older")),
    ];
    for (kind, name) in made {
        hub.objects(kind)
            .create(json!({"metadata": {"name": name, "labels": labels}}))
            .await;
    }
    // Types are watched apart, and the cluster must not overtake its objects.
    hub.pass().await;
    accepted(&hub, "older").await;

    hub.set(json!({}), json!({})).await;
    let left = json!({"foreign": "yes", CLUSTER_NAME: "older"});
    hub.objects("ClusterRole")
        .wait_for(made[1].1, "/metadata/labels", left)
        .await;
    hub.objects("Namespace")
        .wait_for("older", "/metadata/labels/team", Value::Null)
        .await;
}
