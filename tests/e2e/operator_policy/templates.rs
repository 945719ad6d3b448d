//! Templates, their lookups, and the Secrets that they read.

use serde_json::{Value, json};

use super::case::{Case, POLICY};
use super::status::*;

/// A template with `NS` standing for the policy's namespace.
fn template(case: &Case, action: &str) -> String {
    format!(
        "{{{{ {} }}}}",
        action.replace("NS", &format!("`{}`", case.stack.namespace()))
    )
}

#[tokio::test]
async fn scenario_27_objects_follow_a_templates_config_map() {
    let case = Case::new().await;
    let config = case.stack.objects("v1", "ConfigMap");
    let set = async |channel, targets: Value| {
        config.apply(json!({"metadata": {"name": "config"}, "data": {"channel": channel, "targets": targets.to_string()}})).await;
    };
    let expect = async |channel, targets: Value| {
        case.olm.wait_for_spec("channel", json!(channel)).await;
        case.olm
            .groups()
            .wait_for("group", "/spec/targetNamespaces", targets)
            .await;
    };
    let channel = template(&case, "fromConfigMap NS `config` `channel`");
    let targets = template(&case, "fromConfigMap NS `config` `targets` | toLiteral");
    set("1.0", json!(["a", "b"])).await;
    case.enforce(json!({"subscription": {"channel": channel}, "operatorGroup": {"name": "group", "targetNamespaces": targets}})).await;
    expect("1.0", json!(["a", "b"])).await;
    set("fast", json!(["c"])).await;
    expect("fast", json!(["c"])).await;
    assert_eq!(
        case.policies.get(POLICY).await["spec"]["subscription"]["channel"],
        channel
    );

    config.delete("config").await;
    case.expect(&[INVALID])
        .await
        .assert_mentions(VALID, "ConfigMap config");
    set("back", json!(["c"])).await;
    expect("back", json!(["c"])).await;
}

#[tokio::test]
async fn objects_follow_a_cluster_claim_a_selected_list_and_a_namespace() {
    let case = Case::new().await;
    let claims = case.stack.objects(
        "cluster.open-cluster-management.io/v1alpha1",
        "ClusterClaim",
    );
    let channel = template(&case, "fromClusterClaim NS");
    let version = template(
        &case,
        "if (lookup `v1` `ConfigMap` NS `` `tier in (a,b)`).items }}v2{{ else }}v1{{ end",
    );
    case.enforce(json!({"subscription": {"channel": channel, "startingCSV": version}}))
        .await;
    case.expect(&[INVALID])
        .await
        .assert_mentions(VALID, "ClusterClaim");

    let config = case.stack.objects("v1", "ConfigMap");
    config
        .apply(json!({"metadata": {"name": "config", "labels": {"tier": "c"}}}))
        .await;
    claims
        .apply(json!({"metadata": {"name": case.stack.namespace()}, "spec": {"value": "north"}}))
        .await;
    assert_eq!(
        case.olm.wait_for_spec("channel", json!("north")).await["spec"]["startingCSV"],
        "v1"
    );
    config
        .patch("config", json!({"metadata": {"labels": {"tier": "a"}}}))
        .await;
    case.olm.wait_for_spec("startingCSV", json!("v2")).await;

    // Any other input of the operator is watched for a lookup too.
    let label = template(
        &case,
        "(lookup `v1` `Namespace` `` NS).metadata.labels.channel | default `none`",
    );
    case.edit(json!({"subscription": {"channel": label}})).await;
    case.olm.wait_for_spec("channel", json!("none")).await;
    let labelled = json!({"metadata": {"labels": {"channel": "south"}}});
    case.stack
        .objects("v1", "Namespace")
        .patch(case.stack.namespace(), labelled)
        .await;
    case.olm.wait_for_spec("channel", json!("south")).await;
}

#[tokio::test]
async fn a_lookup_past_the_operators_rights_is_a_template_error() {
    let case = Case::new().await;
    case.enforce(
        json!({"subscription": {"channel": template(&case, "lookup `v1` `Pod` NS `any`")}}),
    )
    .await;
    let status = case.expect(&[INVALID]).await;
    status.assert_mentions(VALID, "the Pod any");
    status.assert_mentions(VALID, "forbidden");
    case.assert_olm_untouched();

    let other_version = template(&case, "lookup `apps/v2` `Deployment` NS `any`");
    case.edit(json!({"subscription": {"channel": other_version}}))
        .await;
    case.expect(&[INVALID]).await.assert_mentions(VALID, "v1");

    let unserved = template(
        &case,
        "(lookup `example.com/v1` `Nothing` NS `any`).spec | default `absent`",
    );
    case.edit(json!({"subscription": {"channel": unserved}}))
        .await;
    case.olm.wait_for_spec("channel", json!("absent")).await;
}

#[tokio::test]
async fn a_secrets_value_reaches_the_subscription_and_no_status_event_or_log() {
    // Each value, and its base64.
    const VALUES: [[&str; 2]; 2] = [
        ["swordfish-one", "c3dvcmRmaXNoLW9uZQ"],
        ["swordfish-two", "c3dvcmRmaXNoLXR3bw"],
    ];
    let case = Case::new().await;
    let secrets = case.stack.objects("v1", "Secret");
    let store = async |value| {
        secrets
            .apply(json!({"metadata": {"name": "login"}, "stringData": {"password": value}}))
            .await
    };
    let with = |pipeline| {
        template(
            &case,
            &format!("fromSecret NS `login` `password` | base64dec{pipeline}"),
        )
    };
    let [[first, _], [second, _]] = VALUES;

    store(first).await;
    let env = json!([{"name": "PASSWORD", "value": with("")}]);
    case.enforce(json!({"subscription": {"channel": with(""), "config": {"env": env}}}))
        .await;
    case.olm
        .wait_for_spec("config/env/0/value", json!(first))
        .await;
    store(second).await;
    case.olm
        .wait_for_spec("config/env/0/value", json!(second))
        .await;

    // OLM quotes the channel back.
    case.olm
        .fail_resolution("ErrorPreventedResolution", &format!("no channel {second}"))
        .await;
    case.expect(&[(SUBSCRIPTION, "False ErrorPreventedResolution")])
        .await
        .assert_mentions(SUBSCRIPTION, "no channel [redacted]");

    // The API server quotes the value that it refuses.
    case.olm
        .refuse_updates("Invalid", "'refused ' + object.spec.channel")
        .await;
    case.edit(json!({"subscription": {"startingCSV": "v1"}}))
        .await;
    case.expect(&[(SUBSCRIPTION, "False SubscriptionMismatch")])
        .await
        .assert_mentions(SUBSCRIPTION, "cannot be enforced");

    for (field, value, cause) in [
        ("channel", with(" | toInt"), "not a whole number"),
        (
            "channel",
            with(" | printf `[%s` | toLiteral"),
            "not valid YAML",
        ),
        (
            "channel",
            with(" | fromClusterClaim"),
            "cannot come from a Secret",
        ),
        (
            "config",
            with(" | printf `{%s: 1}` | toLiteral"),
            "does not fit",
        ),
        ("source", with(""), "cannot come from a Secret"),
    ] {
        case.edit(json!({"subscription": {"channel": "stable", "config": null}}))
            .await;
        case.edit(json!({"subscription": {field: value}})).await;
        case.expect(&[INVALID]).await.assert_mentions(VALID, cause);
    }

    let mut published = vec![case.policies.get(POLICY).await];
    published.extend(case.stack.objects("v1", "Event").list("").await);
    published.extend(
        case.stack
            .replicas()
            .iter()
            .flat_map(crate::support::Replica::logs),
    );
    let published = json!(published).to_string();
    assert!(published.contains("[redacted]") && published.contains("run finished"));
    for value in VALUES.as_flattened() {
        assert!(!published.contains(value), "{value} was published");
    }
}

#[tokio::test]
async fn a_policy_reuses_a_group_and_follows_the_nodes_roles() {
    let case = Case::new().await;
    let role = format!("node-role.kubernetes.io/{}", case.stack.namespace());
    case.olm.create_group("found").await;
    let groups = format!(
        "(lookup `operators.coreos.com/v1` `OperatorGroup` `{}` ``).items",
        case.olm.namespace
    );
    let name = template(
        &case,
        &format!(
            "with {groups} }}}}{{{{ (index . 0).metadata.name }}}}{{{{ else }}}}fresh{{{{ end"
        ),
    );
    let key = template(&case, "ternary `own` `worker` (hasNodesWithExactRoles NS)");
    case.enforce(json!({"operatorGroup": {"name": name}, "subscription": {"config": {"nodeSelector": {key: ""}}}})).await;
    case.olm
        .wait_for_spec("config/nodeSelector", json!({"worker": ""}))
        .await;

    let node = json!({"metadata": {"name": case.stack.namespace(), "labels": {role: ""}}});
    case.stack.objects("v1", "Node").create(node).await;
    case.olm
        .wait_for_spec("config/nodeSelector", json!({"own": ""}))
        .await;
    assert_eq!(case.olm.groups().list("").await.len(), 1);
}

#[tokio::test]
async fn a_missing_key_or_a_distant_secret_makes_the_policy_invalid() {
    let case = Case::new().await;
    let vault = format!("{}-vault", case.stack.namespace());
    case.stack.create_namespace(&vault).await;
    for namespace in [&vault, &case.olm.namespace] {
        let secrets = case.stack.objects("v1", "Secret").in_namespace(namespace);
        secrets
            .apply(json!({"metadata": {"name": "login"}, "stringData": {"channel": "hidden"}}))
            .await;
    }
    case.stack
        .objects("v1", "ConfigMap")
        .apply(json!({"metadata": {"name": "config"}}))
        .await;

    case.enforce(json!({"versions": [template(&case, "fromConfigMap NS `config` `versions`")]}))
        .await;
    case.expect(&[INVALID])
        .await
        .assert_mentions(VALID, "every version");

    // The Subscription's namespace is known only after rendering.
    let namespace = template(&case, &format!("`{}`", case.olm.namespace));
    let channel = |from| {
        template(
            &case,
            &format!("fromSecret `{from}` `login` `channel` | b64dec"),
        )
    };
    case.edit(json!({"versions": null, "subscription": {"namespace": namespace, "channel": channel(&vault)}})).await;
    case.expect(&[INVALID])
        .await
        .assert_mentions(VALID, "--secret-namespaces");
    case.assert_olm_untouched();

    case.edit(json!({"subscription": {"channel": channel(&case.olm.namespace)}}))
        .await;
    case.olm.wait_for_spec("channel", json!("hidden")).await;
}

#[tokio::test]
async fn a_random_value_is_written_once_in_a_poll_interval() {
    let case = Case::installed().await;
    case.enforce(json!({"subscription": {"config": {"annotations": {"id": "{{ uuidv4 }}"}}}}))
        .await;
    case.expect(&[COMPLIANT, (SUBSCRIPTION, "True SubscriptionUpdated")])
        .await;
    case.olm.set_unavailable_replicas(1).await;
    case.expect(&[(DEPLOYMENT, "False DeploymentsUnavailable")])
        .await;
    assert_eq!(case.olm_writes(), ["patch subscriptions"]);
}
