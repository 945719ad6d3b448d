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
