use std::time::Duration;

use serde_json::Value;

use super::decide::{configuration, hash_of, readiness, step};
use super::*;

/// What upstream's own functions give for [`spec`] and [`found`].
const UPSTREAM_HASH: &str = "n54ch557hch649h694h56ch5dfh59hdbhdh98hdbh55fh5c9h5b5hcbh54ch577h56dh68hbdhf8h54ch56h97h56h547h98hbh55dh54bh5c9q";

fn object(value: Value) -> DynamicObject {
    serde_json::from_value(value).unwrap()
}

#[expect(clippy::unnecessary_wraps, reason = "as `Found` holds it")]
fn body(data: Value) -> Option<DynamicObject> {
    Some(SECRET.object("any", data))
}

fn spec(more: &Value) -> Spec {
    let mut spec = json!({"containerImage": "client:1", "caBundleSecretName": "bundle"});
    json_patch::merge(&mut spec, more);
    serde_json::from_value(spec).unwrap()
}

fn ready() -> DynamicObject {
    POD.object(
        "any",
        json!({"status": {"conditions": [{"type": "Ready", "status": "True"}]}}),
    )
}

fn found() -> Found {
    Found {
        keystones: vec![ready()],
        config_map: body(json!({"data": {"clouds.yaml": "a <b> & c"}})),
        secret: body(json!({"type": "Opaque", "data": {"secure.yaml": "c2VjdXJl"}})),
        bundle: body(json!({"data": {"tls-ca-bundle.pem": "UEVN"}})),
        metric_storage: None,
    }
}

fn pod(spec: &Spec, found: &Found) -> DynamicObject {
    objects::pod("ns", "tools", spec, &configuration(spec, found).unwrap())
}

fn changed(change: impl FnOnce(&mut Found)) -> Found {
    let mut found = found();
    change(&mut found);
    found
}

#[test]
fn the_hash_is_upstreams_and_follows_what_the_pod_mounts() {
    let is_same = |found| hash_of(&pod(&spec(&json!({})), &found)) == Some(UPSTREAM_HASH);
    assert!(is_same(found()));
    let other_key = json!({"data": {"tls-ca-bundle.pem": "UEVN", "other": "eA=="}});
    assert!(is_same(changed(|it| it.bundle = body(other_key))));

    let data = || body(json!({"data": {"tls-ca-bundle.pem": "eA=="}}));
    assert!(!is_same(changed(|it| it.bundle = data())));
    assert!(!is_same(changed(|it| it.secret = data())));
    assert!(!is_same(changed(|it| it.config_map = data())));
}

#[test]
fn a_config_map_counts_even_if_the_secret_has_its_name() {
    let spec = spec(&json!({"openStackConfigMap": "both", "openStackConfigSecret": "both"}));
    let edited = changed(|it| it.config_map = body(json!({"data": {"clouds.yaml": "new"}})));
    assert_ne!(
        hash_of(&pod(&spec, &found())),
        hash_of(&pod(&spec, &edited))
    );
}

#[test]
fn the_users_variables_win_and_prometheus_is_trusted_only_with_tls() {
    let spec = spec(&json!({"env": [{"name": "OS_CLOUD", "value": "mine"}]}));
    for (tls, names_ca) in [(json!({}), false), (json!({"secretName": "tls"}), true)] {
        let storage = body(json!({"spec": {"prometheusTls": tls}}));
        let pod = pod(&spec, &changed(|it| it.metric_storage = storage));
        let env = pod.data["spec"]["containers"][0]["env"].as_array().unwrap();
        assert_eq!(env[1], json!({"name": "OS_CLOUD", "value": "mine"}));
        assert_eq!(env[2]["name"] == "PROMETHEUS_CA_CERT", names_ca);
    }
}

#[test]
fn what_is_lacking_is_named() {
    let unready = POD.object("any", json!({}));
    for (found, reason, message) in [
        (
            changed(|it| it.keystones.clear()),
            "Requested",
            "KeystoneAPI",
        ),
        (
            changed(|it| it.keystones = vec![unready]),
            "Requested",
            "KeystoneAPI",
        ),
        (
            changed(|it| it.keystones.push(ready())),
            "Error",
            "more than one",
        ),
        (
            changed(|it| it.config_map = None),
            "Requested",
            "ConfigMap openstack-config",
        ),
        (
            changed(|it| it.secret = None),
            "Requested",
            "Secret openstack-config-secret",
        ),
        (
            changed(|it| it.bundle = None),
            "Error",
            "Secret bundle does not exist",
        ),
        (
            changed(|it| it.bundle = body(json!({}))),
            "Error",
            "no tls-ca-bundle.pem",
        ),
    ] {
        let lack = configuration(&spec(&json!({})), &found).err().unwrap();
        assert!(
            lack.reason == reason && lack.message.contains(message),
            "{lack:?}"
        );
    }
    let lack = configuration(&spec(&json!({"containerImage": ""})), &found()).err();
    assert!(lack.unwrap().message.contains("spec.containerImage"));
}

#[test]
fn a_pod_is_replaced_only_if_it_is_outdated_dead_or_stuck() {
    let wanted = pod(&spec(&json!({})), &found());
    let at = |minute: u32| format!("2026-01-01T00:{minute:02}:00Z");
    let decide = |recorded: &str, more: Value| {
        let status = json!({"hash": {"podSpec": recorded}});
        let client = object(json!({"metadata": {"uid": "1"}, "status": status}));
        let owner =
            json!({"apiVersion": "", "kind": "", "name": "", "uid": "1", "controller": true});
        let mut live =
            json!({"metadata": {"ownerReferences": [owner], "creationTimestamp": at(0)}});
        json_patch::merge(&mut live, &more);
        step(&client, &wanted, &object(live), at(10).parse().unwrap())
    };
    let made_from = |hash| json!({"metadata": {"annotations": {objects::HASH_ANNOTATION: hash}}});
    assert_eq!(decide(UPSTREAM_HASH, json!({})), Step::Keep);
    assert_eq!(decide("old", json!({})), Step::Delete);
    assert_eq!(decide("old", made_from(UPSTREAM_HASH)), Step::Keep);
    assert_eq!(decide(UPSTREAM_HASH, made_from("old")), Step::Delete);

    let current = |more| decide(UPSTREAM_HASH, more);
    let failed = |minute| json!({"metadata": {"creationTimestamp": at(minute)}, "status": {"phase": "Failed"}});
    assert_eq!(current(failed(0)), Step::Delete);
    assert_eq!(current(failed(10)), Step::Wait(Duration::from_mins(1)));
    let deleted = |minute| json!({"metadata": {"deletionTimestamp": at(minute), "deletionGracePeriodSeconds": 1}});
    assert_eq!(current(deleted(9)), Step::Wait(Duration::from_mins(2)));
    assert_eq!(current(deleted(7)), Step::DeleteByForce);
}

#[test]
fn a_pod_that_is_not_ready_says_why() {
    assert!(readiness(&ready()).is_true());
    let container = json!({"state": {"waiting": {"reason": "ImagePullBackOff"}}});
    let pod = POD.object("any", json!({"status": {"containerStatuses": [container]}}));
    assert!(
        readiness(&pod)
            .message
            .ends_with("its pod: ImagePullBackOff")
    );
}

#[test]
fn the_pod_is_unprivileged_and_mounts_the_bundle_only_if_one_is_named() {
    for (bundle, volumes) in [("bundle", 3), ("", 2)] {
        let spec = spec(&json!({"caBundleSecretName": bundle}));
        let pod = pod(
            &spec,
            &changed(|it| it.bundle = it.bundle.take().filter(|_| volumes == 3)),
        );
        let (pod, container) = (&pod.data["spec"], &pod.data["spec"]["containers"][0]);
        assert_eq!(container["image"], "client:1");
        assert_eq!(container["securityContext"]["runAsNonRoot"], true);
        assert_eq!(
            container["securityContext"]["capabilities"]["drop"],
            json!(["ALL"])
        );
        let declared = pod["volumes"].as_array().unwrap();
        assert_eq!(declared.len(), volumes);
        for mount in container["volumeMounts"].as_array().unwrap() {
            assert!(
                declared.iter().any(|it| it["name"] == mount["name"]),
                "{mount}"
            );
        }
    }
}
