use serde_json::{Value, json};

use super::*;
use crate::api::OperatorPolicy;
use crate::fixtures::{SECRET, from, intent, object, policy, rendered};
use crate::olm::PackageManifest;

mod confinement;
mod reading;

const PASSWORD: &str = r#"{{ fromSecret "ops" "login" "password" | base64dec }}"#;

#[track_caller]
fn assert_names(message: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| message.contains(part)), "{message}");
    assert!(!message.contains(SECRET), "{message}");
}

#[track_caller]
fn assert_unresolved(subscription: Value, parts: &[&str]) {
    match rendered(&policy(Value::from_iter([("subscription", subscription)]))).request() {
        Err(Invalid::Unresolved(message)) => assert_names(&message, parts),
        other => panic!("{other:?}"),
    }
}

#[test]
fn hub_templates_halt_wherever_they_are() {
    let policy =
        policy(json!({"operatorGroup": {"name": "{{hub .Name hub}}"}, "versions": ["{{ bad }}"]}));
    assert!(
        matches!(rendered(&policy).request(), Err(Invalid::Halt(message)) if message.contains("hub templates"))
    );
}

#[test]
fn a_wrong_subscription_field_is_named_at_any_depth() {
    let config = |config| Value::from_iter([("config", config)]);
    assert_unresolved(
        json!({"channel": "{{ nope }}", "name": null}),
        &["spec.subscription.channel", "`nope`"],
    );
    assert_unresolved(
        json!({"name": null}),
        &["spec.subscription.name is required"],
    );
    assert_unresolved(json!({"name": "Quay"}), &["spec.subscription.name", "Quay"]);
    assert_unresolved(
        json!({"namespace": "a.b"}),
        &["spec.subscription.namespace", "a.b"],
    );
    assert_unresolved(json!({"namespace": ""}), &["spec.subscription.namespace"]);
    assert_unresolved(
        json!({"chanel": "x", "installPlanApproval": "Manual"}),
        &["spec.subscription.chanel"],
    );
    assert_unresolved(
        json!({"channel": 4.1}),
        &["spec.subscription.channel", "expected a string"],
    );
    assert_unresolved(
        json!({"installPlanApproval": "Manual"}),
        &["installPlanApproval"],
    );
    assert_unresolved(config(json!("x")), &["spec.subscription.config"]);
    assert_unresolved(
        config(json!({"env": [{"name": "A", "valu": "1"}]})),
        &["config.env[0].valu is not a known"],
    );
    assert_unresolved(
        config(json!({"env": [{"name": "A", "value": 1}]})),
        &["config.env[0].value"],
    );
    assert_unresolved(
        config(json!({"resources": {"limits": {"cpu": "1GB"}}})),
        &["limits.cpu", "1GB"],
    );
}

#[test]
fn a_full_config_is_passed_on_as_written() {
    let config = json!({
        "resources": {"limits": {"cpu": "2", "memory": "1Gi"}},
        "volumes": [{"name": "scratch", "emptyDir": {}}],
        "tolerations": [{"operator": "Exists", "tolerationSeconds": 0}],
    });
    assert_eq!(
        intent(json!({"subscription": {"config": config}})).subscription["config"],
        config
    );
}

#[test]
fn a_secret_names_no_object_and_is_not_quoted_when_it_does_not_fit() {
    for field in ["name", "namespace", "source", "sourceNamespace"] {
        assert_unresolved(
            json!({field: PASSWORD}),
            &[field, "cannot come from a Secret"],
        );
    }
    assert_unresolved(
        json!({"config": {"env": PASSWORD}}),
        &["spec.subscription.config.env"],
    );
    let as_key =
        r#"{{ fromSecret "ops" "login" "password" | base64dec | printf "{%s: 1}" | toLiteral }}"#;
    assert_unresolved(
        json!({"config": as_key}),
        &["spec.subscription.config has a value from a Secret"],
    );

    let versions = rendered(&policy(json!({"versions": [format!("{PASSWORD}, v2")]})));
    assert!(versions.provenance.secrets.holds(SECRET));
}

#[test]
fn group_faults_are_reported_in_order() {
    let fault = |group| {
        rendered(&policy(Value::from_iter([("operatorGroup", group)])))
            .group("ops")
            .unwrap_err()
    };
    assert_names(
        &fault(json!({"name": "{{ nope }}", "namespace": "far"})),
        &["spec.operatorGroup.name", "`nope`"],
    );
    assert_names(
        &fault(json!({"namespace": "far", "odd": 1})),
        &["spec.operatorGroup.namespace", "far", "ops"],
    );
    assert_names(
        &fault(json!({"namespace": "", "odd": 1})),
        &["spec.operatorGroup.name is required"],
    );
    assert_names(
        &fault(json!({"name": "g", "odd": 1})),
        &["spec.operatorGroup.odd"],
    );
    assert_names(
        &fault(json!({"name": "g", "targetNamespaces": "a"})),
        &["spec.operatorGroup.targetNamespaces"],
    );
    assert_names(
        &fault(json!({"name": "g", "upgradeStrategy": "Fast"})),
        &["spec.operatorGroup.upgradeStrategy"],
    );
    assert_names(
        &fault(json!({"name": PASSWORD})),
        &["spec.operatorGroup.name", "Secret"],
    );
}

#[test]
fn versions_are_split_after_rendering() {
    let allowed = intent(
        json!({"versions": ["{{ `\u{feff}v1,\r\nv2,\r\n` }}", " "], "subscription": {"startingCSV": "v0"}}),
    )
    .allowed;
    assert_eq!(allowed.versions, ["v1", "v2"]);
    assert_eq!(
        ["v0", "v2", "v3"].map(|csv| allowed.allows(csv)),
        [true, true, false]
    );
}

#[test]
fn only_a_true_annotation_disables_templates() {
    for (value, channel) in [
        ("T", "{{ 1 }}"),
        ("1", "{{ 1 }}"),
        ("yes", "1"),
        ("false", "1"),
    ] {
        let mut policy = policy(json!({"subscription": {"channel": "{{ 1 }}"}}));
        policy.metadata.annotations =
            from(json!({"policy.open-cluster-management.io/disable-templates": value}));
        assert_eq!(
            rendered(&policy).request().unwrap().spec["channel"],
            channel
        );
    }
}

fn manifest() -> PackageManifest {
    let suggestion =
        json!({"annotations": {"operatorframework.io/suggested-namespace": "suggested"}});
    object(
        "quay",
        json!({"status": {
            "catalogSource": "hub", "catalogSourceNamespace": "olm", "defaultChannel": "stable",
            "channels": [{"name": "fast"}, {"name": "stable", "currentCSVDesc": suggestion}],
        }}),
    )
}

fn with_subscription(subscription: Value) -> OperatorPolicy {
    let mut policy = policy(json!({}));
    policy.spec.subscription = from(subscription);
    policy
}

/// `namespace channel sourceNamespace/source`, or the fault.
fn resolved(policy: &OperatorPolicy, defaults: Defaults) -> String {
    match rendered(policy)
        .request()
        .unwrap()
        .resolve(policy, defaults)
    {
        Ok(i) => format!(
            "{} {} {}/{}",
            i.namespace,
            i.field("channel"),
            i.field("sourceNamespace"),
            i.field("source")
        ),
        Err(invalid) => format!("{invalid:?}"),
    }
}

#[test]
fn the_namespace_is_the_remembered_then_the_suggested_then_the_setting() {
    let manifest = manifest();
    let defaults = Defaults {
        manifest: Some(&manifest),
        namespace: Some("setting"),
        subscription: None,
    };
    let mut bare = with_subscription(json!({"name": "quay", "channel": ""}));
    let fast = with_subscription(json!({"name": "quay", "channel": "fast"}));
    assert_eq!(resolved(&bare, defaults), "suggested stable olm/hub");
    assert_eq!(resolved(&fast, defaults), "setting fast olm/hub");
    assert_names(
        &resolved(
            &fast,
            Defaults {
                namespace: None,
                ..defaults
            },
        ),
        &["Unresolved", "namespace", "spec.subscription"],
    );

    let entry = json!({"object": {"kind": "Subscription", "metadata": {"name": "quay", "namespace": "before"}}});
    bare.status = from(json!({"relatedObjects": [entry]}));
    assert_eq!(resolved(&bare, defaults), "before stable olm/hub");
    bare.status = from(json!({"relatedObjects": [entry, entry]}));
    assert_eq!(resolved(&bare, defaults), "suggested stable olm/hub");
}

#[test]
fn a_manifest_that_cannot_supply_defaults_says_why() {
    let judge = |policy: &OperatorPolicy, change: fn(&mut PackageManifest)| {
        let mut manifest = manifest();
        change(&mut manifest);
        resolved(
            policy,
            Defaults {
                manifest: Some(&manifest),
                ..Defaults::default()
            },
        )
    };
    let bare = with_subscription(json!({"name": "quay", "source": "hub"}));
    assert_names(
        &judge(&bare, |m| m.status.catalog_source.clear()),
        &["Unresolved", "PackageManifest", "no catalog"],
    );
    assert_names(
        &judge(&bare, |m| m.status.catalog_source.push('2')),
        &["Unresolved", "another catalog"],
    );
    assert_names(
        &judge(&bare, |m| m.status.default_channel.clear()),
        &["Unresolved", "no default channel"],
    );
    assert_eq!(
        judge(&policy(json!({})), |m| m.status.catalog_source.push('2')),
        "ops stable olm/hub"
    );
}

#[test]
fn without_a_manifest_the_live_subscription_supplies_defaults() {
    let policy = with_subscription(json!({"name": "quay", "source": "mine"}));
    let live = object(
        "quay",
        json!({"spec": {"channel": "beta", "source": "a", "sourceNamespace": "b"}}),
    );
    assert_eq!(
        resolved(
            &policy,
            Defaults {
                subscription: Some(&live),
                ..Defaults::default()
            }
        ),
        "ops beta b/mine"
    );
    assert_names(
        &resolved(&policy, Defaults::default()),
        &["Unavailable", "PackageManifest"],
    );
}

#[test]
fn only_enforced_policies_for_one_cluster_and_subscription_overlap() {
    let other = |name: &str, action, key, cluster| {
        let mut other =
            policy(json!({"remediationAction": action, "complianceType": "mustnothave"}));
        other.metadata.name = Some(name.into());
        other.metadata.labels =
            from(json!({"policy.open-cluster-management.io/cluster-name": cluster}));
        other.status = from(json!({"resolvedSubscriptionLabel": key}));
        other
    };
    let all = [
        other("install", "enforce", "quay.ops", ""),
        other("informs", "inform", "quay.ops", ""),
        other("elsewhere", "enforce", "quay.far", ""),
        other("hosted", "enforce", "quay.ops", "far"),
        other("a-rival", "Enforce", "quay.ops", ""),
    ];
    let enforced = policy(json!({}));
    assert_eq!(
        overlap::find(&enforced, "quay.ops", &all),
        ["a-rival.policies", "install.policies"]
    );
    assert!(overlap::find(&enforced, "quay.ops", &all[..4]).is_empty());
    assert!(overlap::find(&all[1], "quay.ops", &all).is_empty());
}
