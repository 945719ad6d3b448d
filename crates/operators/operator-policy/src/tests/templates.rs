//! Templates, their lookups, and the Secrets that they read.

use serde_json::json;

use super::case::Case;
use super::cluster::NAMESPACE;
use super::status::*;

/// A template with `NS` standing for the policy's namespace.
fn template(action: &str) -> String {
    format!(
        "{{{{ {} }}}}",
        action.replace("NS", &format!("`{NAMESPACE}`"))
    )
}

#[test]
fn objects_follow_a_cluster_claim_a_selected_list_and_a_namespace() {
    let case = Case::new();
    let claims = case.cluster.objects(
        "cluster.open-cluster-management.io/v1alpha1",
        "ClusterClaim",
    );
    let channel = template("fromClusterClaim NS");
    let version =
        template("if (lookup `v1` `ConfigMap` NS `` `tier in (a,b)`).items }}v2{{ else }}v1{{ end");
    case.enforce(json!({"subscription": {"channel": channel, "startingCSV": version}}));
    case.expect(&[INVALID])
        .assert_mentions(VALID, "ClusterClaim");

    let config = case.cluster.objects("v1", "ConfigMap");
    config.apply_json("config", json!({"metadata": {"labels": {"tier": "c"}}}));
    claims.apply_json(NAMESPACE, json!({"spec": {"value": "north"}}));
    assert_eq!(
        case.olm.expect_spec("channel", json!("north"))["spec"]["startingCSV"],
        "v1"
    );
    config.patch("config", json!({"metadata": {"labels": {"tier": "a"}}}));
    case.olm.expect_spec("startingCSV", json!("v2"));

    // Any other input of the operator is watched for a lookup too.
    let label =
        template("(lookup `v1` `Namespace` `` NS).metadata.labels.channel | default `none`");
    case.edit(json!({"subscription": {"channel": label}}));
    case.olm.expect_spec("channel", json!("none"));
    let labelled = json!({"metadata": {"labels": {"channel": "south"}}});
    case.cluster
        .objects("v1", "Namespace")
        .patch(NAMESPACE, labelled);
    case.olm.expect_spec("channel", json!("south"));
}

#[test]
fn a_policy_reuses_a_group_and_follows_the_nodes_roles() {
    let case = Case::new();
    let role = format!("node-role.kubernetes.io/{NAMESPACE}");
    case.olm.create_group("found");
    let groups = format!(
        "(lookup `operators.coreos.com/v1` `OperatorGroup` `{}` ``).items",
        case.olm.namespace
    );
    let name = template(&format!(
        "with {groups} }}}}{{{{ (index . 0).metadata.name }}}}{{{{ else }}}}fresh{{{{ end"
    ));
    let key = template("ternary `own` `worker` (hasNodesWithExactRoles NS)");
    case.enforce(json!({"operatorGroup": {"name": name}, "subscription": {"config": {"nodeSelector": {key: ""}}}}));
    case.olm
        .expect_spec("config/nodeSelector", json!({"worker": ""}));

    let node = json!({"metadata": {"name": NAMESPACE, "labels": {role: ""}}});
    case.cluster.objects("v1", "Node").create(node);
    case.olm
        .expect_spec("config/nodeSelector", json!({"own": ""}));
    assert_eq!(case.olm.groups().list().len(), 1);
}

#[test]
fn a_missing_key_or_a_distant_secret_makes_the_policy_invalid() {
    let case = Case::new();
    let vault = format!("{NAMESPACE}-vault");
    case.cluster.create_namespace(&vault);
    for namespace in [&vault, &case.olm.namespace] {
        let secrets = case.cluster.objects("v1", "Secret").namespace(namespace);
        secrets.apply_json("login", json!({"stringData": {"channel": "hidden"}}));
    }
    case.cluster
        .objects("v1", "ConfigMap")
        .apply_json("config", json!({}));

    case.enforce(json!({"versions": [template("fromConfigMap NS `config` `versions`")]}));
    case.expect(&[INVALID])
        .assert_mentions(VALID, "every version");

    // The Subscription's namespace is known only after rendering.
    let namespace = template(&format!("`{}`", case.olm.namespace));
    let channel = |from| template(&format!("fromSecret `{from}` `login` `channel` | b64dec"));
    case.edit(json!({"versions": null, "subscription": {"namespace": namespace, "channel": channel(&vault)}}));
    case.expect(&[INVALID])
        .assert_mentions(VALID, "--secret-namespaces");
    case.assert_olm_untouched();

    case.edit(json!({"subscription": {"channel": channel(&case.olm.namespace)}}));
    case.olm.expect_spec("channel", json!("hidden"));
}

#[test]
fn a_random_value_is_written_once_in_a_poll_interval() {
    let case = Case::installed();
    case.enforce(json!({"subscription": {"config": {"annotations": {"id": "{{ uuidv4 }}"}}}}));
    case.expect(&[COMPLIANT, (SUBSCRIPTION, "True SubscriptionUpdated")]);
    case.olm.set_unavailable_replicas(1);
    case.expect(&[(DEPLOYMENT, "False DeploymentsUnavailable")]);
    assert_eq!(case.olm_writes(), ["patch subscriptions"]);
}
