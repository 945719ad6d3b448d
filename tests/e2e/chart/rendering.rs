//! What the chart renders without a cluster.

use std::{collections::BTreeSet, path::Path, process::Command};

use base64::{Engine, prelude::BASE64_STANDARD};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use knockon_bus::Permissions;
use knockon_core::spec::ServiceAccountName;
use knockon_sandbox::{Nats, ScratchDir};
use rustls::{
    client::verify_server_name,
    pki_types::{CertificateDer, pem::PemObject},
    server::ParsedCertificate,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::helm::{in_checkout, render};
use crate::support::{knockon, read_yaml};

fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    assert!(output.status.success(), "{stdout}{stderr}");
    stdout.into_owned()
}

fn find<'a>(objects: &'a [Value], kind: &str, name: &str) -> &'a Value {
    let mut all = objects.iter();
    let found = all.find(|it| it["kind"] == kind && it["metadata"]["name"] == name);
    found.unwrap_or_else(|| panic!("no {kind} {name}"))
}

fn container<'a>(objects: &'a [Value], deployment: &str) -> &'a Value {
    &find(objects, "Deployment", deployment)["spec"]["template"]["spec"]["containers"][0]
}

/// The value of a flag of a Deployment.
fn flag<'a>(objects: &'a [Value], deployment: &str, name: &str) -> &'a str {
    let args = container(objects, deployment)["args"].as_array().unwrap();
    let prefix = format!("--{name}=");
    let found = args
        .iter()
        .find_map(|arg| arg.as_str()?.strip_prefix(&prefix));
    found.unwrap_or_else(|| panic!("{deployment} has no --{name}"))
}

#[test]
fn the_chart_is_current() {
    let (fresh, chart) = (ScratchDir::new().unwrap(), in_checkout("charts/knockon"));
    let mut generate = Command::new("sh");
    generate.arg(in_checkout("charts/generate.sh"));
    output_of(generate.args([Path::new(env!("CARGO_BIN_EXE_knockon")), fresh.path()]));
    for dir in ["crds", "generated"] {
        let mut diff = Command::new("diff");
        diff.args(["-ru".into(), chart.join(dir), fresh.path().join(dir)]);
        let differences = String::from_utf8(diff.output().unwrap().stdout).unwrap();
        assert!(differences.is_empty(), "run `just chart`:\n{differences}");
        assert!(fresh.path().join(dir).read_dir().unwrap().next().is_some());
    }
    let metadata = &read_yaml(&chart.join("Chart.yaml"))[0];
    for field in ["version", "appVersion"] {
        assert_eq!(metadata[field], env!("CARGO_PKG_VERSION"), "{field}");
    }
}

#[tokio::test]
async fn roles_and_declarations_are_those_that_the_binary_prints_for_the_same_flags() {
    let elsewhere = json!({
        "manage-cluster-access": true,
        "operator-namespace": "0123",
        "image-pull-secret-name": "pull",
        "control-plane-node-label-selector": "example.com/role=true",
    });
    for (operator, flags) in [
        ("example", json!({})),
        ("operator-policy", json!({})),
        ("control-plane", json!({})),
        ("openstack-client", json!({})),
        ("openstack-installer", json!({})),
        (
            "openstack-installer",
            json!({"service-operator-namespace": "0123"}),
        ),
        ("cluster-manager", json!({})),
        ("cluster-manager", json!({"deployment-replicas": 2})),
        ("cluster-manager", elsewhere),
    ] {
        let values = json!({"operators": {operator: {"enabled": true, "flags": flags}}});
        let rendered = render(&values).await.unwrap();

        let mut command = knockon();
        command.args(["manifests", operator]);
        let names = flags.as_object().unwrap().keys().map(String::as_str);
        for name in names.chain(["revision"]) {
            let value = flag(&rendered, &format!("knockon-{operator}"), name);
            command.arg(format!("--{name}={value}"));
        }
        let printed: Vec<Value> =
            serde_saphyr::from_str_multiple(&output_of(&mut command)).unwrap();
        for expected in &printed {
            let [kind, name] = [&expected["kind"], &expected["metadata"]["name"]];
            let actual = find(&rendered, kind.as_str().unwrap(), name.as_str().unwrap());
            assert_eq!(substance(actual), substance(expected), "with {flags}");
        }
    }
}

#[tokio::test]
async fn a_control_plane_brings_the_client_operator_and_not_the_installer() {
    for (client, expected) in [(json!({}), true), (json!({"enabled": false}), false)] {
        let operators = json!({"control-plane": {"enabled": true}, "openstack-client": client});
        let objects = render(&json!({"operators": operators})).await.unwrap();
        let has = |name: &str| objects.iter().any(|it| it["metadata"]["name"] == name);
        assert_eq!(has("knockon-openstack-client"), expected);
        assert!(!has("knockon-openstack-installer"));
    }
}

/// An object less its labels and annotations, and with one way of writing a schema's numbers.
fn substance(object: &Value) -> Value {
    let mut object = match CustomResourceDefinition::deserialize(object) {
        Ok(crd) => json!(crd),
        Err(_) => object.clone(),
    };
    object["metadata"] = json!([object["metadata"]["namespace"], object["metadata"]["name"]]);
    object
}

#[tokio::test]
async fn the_revision_follows_what_can_change_a_run_and_nothing_else() {
    let revision = async |mut values: Value| {
        values["operators"]["example"]["enabled"] = json!(true);
        flag(
            &render(&values).await.unwrap(),
            "knockon-example",
            "revision",
        )
        .to_owned()
    };
    let plain = revision(json!({})).await;
    let harmless = json!({"replicas": 3, "flags": {"log-level": "debug"}});
    assert_eq!(revision(json!({"defaults": harmless})).await, plain);
    for values in [
        json!({"image": {"tag": "other"}}),
        json!({"defaults": {"env": {"A": "b"}}}),
        json!({"defaults": {"flags": {"run-timeout": "1m"}}}),
    ] {
        assert_ne!(revision(values).await, plain);
    }
}

#[tokio::test]
async fn a_component_overrides_the_defaults_even_with_zero_and_false() {
    let values = json!({
        "defaults": {"replicas": 2, "env": {"PRICE": "$(POD_NAME)"}},
        "watcher": {"replicas": 0, "disruptionBudget": {"enabled": false}},
        "indexer": {"replicas": 3, "autoscaler": {"enabled": true}},
        "otlp": {"endpoint": "http://collector:4318"},
    });
    let objects = render(&values).await.unwrap();
    let replicas = |name| &find(&objects, "Deployment", name)["spec"]["replicas"];
    assert_eq!(replicas("knockon-watcher"), 0);
    assert_eq!(replicas("knockon-indexer"), &Value::Null);
    let autoscaler = find(&objects, "HorizontalPodAutoscaler", "knockon-indexer");
    assert_eq!(autoscaler["spec"]["minReplicas"], 3);
    let budgets = objects
        .iter()
        .filter(|it| it["kind"] == "PodDisruptionBudget");
    let budgets: Vec<_> = budgets.map(|it| &it["metadata"]["name"]).collect();
    assert_eq!(budgets, ["knockon-indexer"]);
    let env = container(&objects, "knockon-watcher")["env"].as_array();
    for (name, value) in [
        ("OTEL_EXPORTER_OTLP_ENDPOINT", "http://collector:4318"),
        ("PRICE", "$$(POD_NAME)"),
    ] {
        assert!(
            env.unwrap()
                .contains(&json!({"name": name, "value": value}))
        );
    }
}

#[tokio::test]
async fn an_outage_of_the_platform_leaves_the_webhooks_in_their_service() {
    let values = json!({"operators": {"control-plane": {"enabled": true}}});
    let objects = render(&values).await.unwrap();
    let probe = |name| &container(&objects, name)["readinessProbe"]["httpGet"];
    let on_admin = |path| json!({"path": path, "port": "admin"});
    assert_eq!(probe("knockon-control-plane"), &on_admin("/livez"));
    assert_eq!(probe("knockon-indexer"), &on_admin("/readyz"));
}

#[tokio::test]
async fn nats_is_tuned_as_in_the_benchmark() {
    let objects = render(&json!({})).await.unwrap();
    let pod = &find(&objects, "StatefulSet", "knockon-nats")["spec"]["template"]["spec"];
    let env = pod["containers"][0]["env"].as_array().unwrap();
    assert!(env.contains(&json!({"name": "GOGC", "value": Nats::GOGC})));
}

#[tokio::test]
async fn a_reconcilers_nats_user_has_the_permissions_that_the_bus_defines() {
    let values = json!({"guests": ["team-a/sync.v2"], "nats": {"installation": "east"}});
    let objects = render(&values).await.unwrap();
    let accounts = &find(&objects, "ConfigMap", "knockon-nats")["data"]["accounts.conf"];
    let user = knockon_bus::user_of(&ServiceAccountName {
        namespace: "team-a".into(),
        name: "sync.v2".into(),
    });
    let (state, work) = accounts.as_str().unwrap().split_once("WORK {").unwrap();
    assert!(!state.contains(&user) && work.contains(&format!("user: {user:?}")));
    let (_, granted) = work.split_once("permissions").unwrap();
    let granted: Vec<_> = granted.split('"').skip(1).step_by(2).collect();
    let expected = Permissions::new("east", &user).unwrap();
    assert_eq!(granted, [expected.publish, expected.subscribe].concat());
}

#[tokio::test]
async fn each_certificate_is_for_the_names_that_its_clients_call() {
    let values = json!({"operators": {"example": {"enabled": true}}, "nats": {"replicas": 3}});
    let objects = render(&values).await.unwrap();
    let config = find(&objects, "ConfigMap", "knockon-nats")["data"]["nats.conf"].as_str();
    let routes = config.unwrap().split('"');
    let routes = routes.filter(|it| it.starts_with("tls://"));
    let mut calls: Vec<_> = routes.map(|url| ("nats", url)).collect();
    assert_eq!(calls.len(), 3);
    calls.push(("nats", flag(&objects, "knockon-example", "nats-url")));
    calls.push(("indexer", flag(&objects, "knockon-example", "indexer-url")));
    for (server, url) in calls {
        let secret = find(&objects, "Secret", &format!("knockon-{server}-tls"));
        let pem = BASE64_STANDARD.decode(secret["data"]["tls.crt"].as_str().unwrap());
        let der = CertificateDer::from_pem_slice(&pem.unwrap()).unwrap();
        let url: http::Uri = url.parse().unwrap();
        let name = url.host().unwrap().try_into().unwrap();
        verify_server_name(&ParsedCertificate::try_from(&der).unwrap(), &name).unwrap();
    }
}

#[tokio::test]
async fn with_cert_manager_and_given_passwords_each_rendering_is_the_same() {
    let values = json!({
        "operators": {"control-plane": {"enabled": true}},
        "nats": {"existingSecret": "passwords"},
        "tls": {"issuerRef": {"kind": "ClusterIssuer", "name": "internal"}},
    });
    let objects = render(&values).await.unwrap();
    assert_eq!(objects, render(&values).await.unwrap());
    assert!(objects.iter().all(|it| it["kind"] != "Secret"));
    let issued = objects.iter().filter(|it| it["kind"] == "Certificate");
    let issued = issued.map(|it| it["spec"]["secretName"].as_str().unwrap());
    let expected = [
        "knockon-indexer-tls",
        "knockon-nats-tls",
        "knockon-webhook-tls",
    ];
    assert_eq!(issued.collect::<BTreeSet<_>>(), expected.into());
    for (kind, name, server) in [
        (
            "ValidatingWebhookConfiguration",
            "knockon-control-plane",
            "webhook",
        ),
        ("APIService", "v1alpha1.explain.knockon.dev", "indexer"),
    ] {
        let annotations = &find(&objects, kind, name)["metadata"]["annotations"];
        let source = format!("knockon/knockon-{server}-tls");
        assert_eq!(annotations["cert-manager.io/inject-ca-from"], source);
    }
}

#[tokio::test]
async fn a_bad_value_is_refused_by_its_name() {
    let unreadable = json!({
        "operators": {"control-plane": {"enabled": true}},
        "tls": {"existingSecrets": {"webhook": "mine"}},
    });
    for (values, cause) in [
        (json!({"indexer": {"replica": 3}}), "replica"),
        (json!({"nats": {"replicas": 2}}), "replicas"),
        (json!({"guests": ["sync"]}), "guests"),
        (
            json!({"nats": {"externalURL": "tls://a:b@nats"}}),
            "externalURL",
        ),
        (
            json!({"nats": {"externalURL": "tls://nats"}}),
            "nats.existingSecret",
        ),
        (
            json!({"watcher": {"flags": {"nats-url": "a"}}}),
            "--nats-url",
        ),
        (
            json!({"watcher": {"env": {"KNOCKON_LOG_LEVEL": "a"}}}),
            "flags.log-level",
        ),
        (
            json!({"operators": {"operator-host": {"enabled": true}}}),
            "volumes.hosted-operator",
        ),
        (unreadable, "tls.caBundle"),
    ] {
        let refusal = render(&values).await.unwrap_err();
        assert!(refusal.contains(cause), "{values}: {refusal}");
    }
}
