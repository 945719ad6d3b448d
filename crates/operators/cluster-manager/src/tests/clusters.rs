//! `--manage-cluster-access`. Between two runs the operator is as good as down.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{fixtures::*, hub::*};

/// A hub labelled `team=a` that has no ManagedCluster.
fn no_clusters() -> Hub {
    let hub = Hub::with_flags(&["--enable-sync-labels", "--manage-cluster-access"]);
    hub.install_crds(stand_ins());
    hub.set(json!({"team": "a"}), json!({}));
    hub
}

fn accept(hub: &Hub, cluster: &str, accepted: bool) {
    hub.objects("ManagedCluster")
        .apply_json(cluster, json!({"spec": {"hubAcceptsClient": accepted}}));
}

fn accepted(hub: &Hub, cluster: &str) {
    accept(hub, cluster, true);
    hub.run();
    hub.objects("ManagedCluster")
        .assert_condition(cluster, ACCEPTED, "True");
}

/// Runs the operator, and asserts that the objects labelled with this cluster's name are these, with `~` for the prefix.
#[track_caller]
fn expect_access(hub: &Hub, cluster: &str, expected: &[&str]) {
    let expected: BTreeSet<_> = expected.iter().map(|id| id.replace('~', PREFIX)).collect();
    hub.run();
    assert_eq!(
        ids(&hub.labelled(&format!("{CLUSTER_NAME}={cluster}"))),
        expected,
        "the objects of {cluster:?}"
    );
}

const SHARED_ROLES: &[&str] = &["ClusterRole/~:registration", "ClusterRole/~:work"];

#[test]
fn scenario_05_a_label_removed_while_the_operator_is_down_leaves_and_foreign_ones_stay() {
    let hub = no_clusters();
    let namespaces = hub.objects("Namespace");
    namespaces.create(json!({"metadata": {"name": "five", "labels": {"gone": "soon"}}}));
    hub.set(json!({"team": "a", "gone": "soon"}), json!({}));
    accepted(&hub, "five");
    hub.every_deployment("the label", |spec| {
        spec["template"]["metadata"]["labels"]["gone"] == "soon"
    });
    hub.run();
    hub.objects("ClusterRole").assert_field(
        &format!("{PREFIX}:five"),
        "/metadata/labels/gone",
        json!("soon"),
    );
    namespaces.patch(
        NAMESPACE,
        json!({"metadata": {"labels": {"foreign": "yes"}}}),
    );

    hub.set(json!({"team": "a"}), json!({}));

    let labelled_by_its_creator = BTreeSet::from(["Namespace/five".to_owned()]);
    hub.run();
    assert_eq!(
        ids(&hub.labelled("gone")),
        labelled_by_its_creator,
        "what is labelled"
    );
    hub.every_deployment("no label", |spec| {
        spec["template"]["metadata"]["labels"]["gone"].is_null()
    });
    assert_eq!(hub.labels_argument().unwrap(), "team=a");
    assert_eq!(
        namespaces.get(NAMESPACE)["metadata"]["labels"]["foreign"],
        "yes"
    );
}

#[test]
fn scenario_19_a_pending_cluster_has_only_the_shared_roles_until_it_is_accepted() {
    let hub = no_clusters();
    accept(&hub, "new", false);
    assert!(hub.run().woken().contains(&"new"));
    expect_access(&hub, "", SHARED_ROLES);
    expect_access(&hub, "new", &[]);
    let pending = hub.objects("ManagedCluster").get("new");
    assert_eq!(
        (&pending["status"], &pending["metadata"]["finalizers"]),
        (&Value::Null, &Value::Null)
    );

    accepted(&hub, "new");
    let all = [
        "Namespace/new",
        "ClusterRole/~:new",
        "ClusterRoleBinding/~:new",
        "RoleBinding/~:new:registration",
        "RoleBinding/~:new:work",
    ];
    expect_access(&hub, "new", &all);
    hub.run();
    assert_eq!(
        hub.labelled(&format!("team=a,{CLUSTER_NAME}=new")).len(),
        5,
        "the objects with the synced label"
    );

    hub.settle();
}

#[test]
fn scenario_20_a_denied_cluster_may_only_read_itself() {
    let hub = no_clusters();
    accepted(&hub, "denied");
    accept(&hub, "denied", false);
    hub.run();
    let condition = hub
        .objects("ManagedCluster")
        .assert_condition("denied", ACCEPTED, "False");
    assert_eq!(condition["reason"], "HubClusterAdminDenied");
    expect_access(
        &hub,
        "denied",
        &[
            "Namespace/denied",
            "ClusterRole/~:denied",
            "ClusterRoleBinding/~:denied",
        ],
    );
    let rule = json!({
        "apiGroups": ["cluster.open-cluster-management.io"],
        "resources": ["managedclusters"],
        "resourceNames": ["denied"],
        "verbs": ["get", "list", "watch"],
    });
    assert_eq!(
        hub.objects("ClusterRole").get(&format!("{PREFIX}:denied"))["rules"],
        json!([rule])
    );

    hub.set(json!({"team": "b"}), json!({}));
    hub.run();
    assert_eq!(
        hub.labelled(&format!("team=b,{CLUSTER_NAME}=denied")).len(),
        3,
        "what the denial left, relabelled"
    );
}

#[test]
fn scenario_21_a_deleted_cluster_waits_for_its_works() {
    let hub = no_clusters();
    accepted(&hub, "last");
    let (clusters, works) = (
        hub.objects("ManagedCluster"),
        hub.objects("ManifestWork").namespace("last"),
    );
    works.create(json!({"metadata": {"name": "work"}}));

    clusters.delete("last");
    expect_access(&hub, "last", &["Namespace/last", "RoleBinding/~:last:work"]);
    assert!(clusters.find("last").is_some());
    expect_access(&hub, "", SHARED_ROLES);

    works.delete("work");
    hub.run();
    clusters.assert_absent("last");
    expect_access(&hub, "", &[]);
    expect_access(&hub, "last", &["Namespace/last"]);
}

#[test]
fn a_cluster_that_vanished_while_the_operator_was_down_loses_its_access() {
    let hub = no_clusters();
    accepted(&hub, "lost");
    hub.objects("ManagedCluster")
        .patch("lost", json!({"metadata": {"finalizers": null}}));
    hub.objects("ManagedCluster").delete("lost");
    expect_access(&hub, "lost", &["Namespace/lost"]);
}

#[test]
fn a_cluster_named_like_a_shared_role_is_refused() {
    let hub = no_clusters();
    accept(&hub, "work", true);
    hub.run();
    let condition = hub
        .objects("ManagedCluster")
        .assert_condition("work", ACCEPTED, "False");
    assert_eq!(condition["reason"], "Error");
    expect_access(&hub, "", SHARED_ROLES);
    expect_access(&hub, "work", &[]);
}

#[test]
fn a_synced_label_leaves_the_objects_that_the_registration_controller_made() {
    let hub = no_clusters();
    hub.run();
    let labels = json!({"team": "a", "foreign": "yes", CLUSTER_NAME: "older"});
    let made = [
        ("Namespace", "older"),
        ("ClusterRole", &format!("{PREFIX}:older")),
    ];
    for (kind, name) in made {
        hub.objects(kind)
            .create(json!({"metadata": {"name": name, "labels": labels}}));
    }
    accepted(&hub, "older");

    hub.set(json!({}), json!({}));
    let left = json!({"foreign": "yes", CLUSTER_NAME: "older"});
    hub.run();
    hub.objects("ClusterRole")
        .assert_field(made[1].1, "/metadata/labels", left);
    hub.objects("Namespace")
        .assert_field("older", "/metadata/labels/team", Value::Null);
}
