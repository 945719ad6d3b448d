//! What the chart renders without a cluster.

use std::{path::Path, process::Command};

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use knockon_sandbox::{Nats, ScratchDir};
use serde::Deserialize;
use serde_json::{Value, json};

use super::helm::{container, find, flag, in_checkout, plan, render, render_with};
use crate::support::{knockon, read_yaml};

fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    assert!(output.status.success(), "{stdout}{stderr}");
    stdout.into_owned()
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
        let values =
            json!({"operators": {operator: {"enabled": true, "flags": flags, "namespaces": []}}});
        let mut rendered = render(&values).await.unwrap();
        rendered.extend(plan(&rendered)["crds"].as_array().unwrap().clone());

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

#[test]
fn a_printed_deployment_runs_with_the_settings_that_were_declared() {
    let mut command = knockon();
    command.args(["manifests", "cluster-manager", "--image=a", "-n", "b"]);
    command.args(["--manage-cluster-access", "--run-arg=--concurrency=4"]);
    command.env("KNOCKON_OPERATOR_NAMESPACE", "c");
    let printed: Vec<Value> = serde_saphyr::from_str_multiple(&output_of(&mut command)).unwrap();
    let arguments = &container(&printed, "knockon-cluster-manager")["args"];
    let mut arguments = Vec::<String>::deserialize(arguments).unwrap();
    arguments[2..].sort();
    let expected = [
        "run",
        "cluster-manager",
        "--concurrency=4",
        "--manage-cluster-access=true",
        "--operator-namespace=c",
    ];
    assert_eq!(arguments, expected);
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
    assert_eq!(
        budgets,
        ["knockon-indexer", "knockon-registrar", "knockon-nats"]
    );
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
    let small = include_str!("../../../charts/knockon/values-small.yaml");
    let small = serde_saphyr::from_str(small).unwrap();
    for (values, name, expected) in [
        (json!({}), "knockon-nats-ha", &[("GOGC", Nats::GOGC)][..]),
        (small, "knockon-nats", &Nats::SMALL),
    ] {
        let objects = render(&values).await.unwrap();
        let pod = &find(&objects, "StatefulSet", name)["spec"]["template"]["spec"];
        let env = pod["containers"][0]["env"].as_array().unwrap();
        let value = |name| env.iter().find(|it| it["name"] == name)?["value"].as_str();
        let set = ["GOGC", "GOMAXPROCS"].map(|name| Some((name, value(name)?)));
        assert_eq!(set.into_iter().flatten().collect::<Vec<_>>(), expected);
    }
}

#[tokio::test]
async fn state_is_in_memory_only_where_files_would_not_outlast_their_pod() {
    let external = json!({"externalURL": "tls://nats.example:4222", "existingSecret": "a"});
    for (nats, is_in_memory) in [
        (json!({}), true),
        (json!({"persistence": {"enabled": true}}), false),
        (external, false),
    ] {
        let objects = render(&json!({"nats": nats})).await.unwrap();
        for service in ["knockon-watcher", "knockon-indexer"] {
            let args = container(&objects, service)["args"].as_array().unwrap();
            assert_eq!(
                args.contains(&json!("--state-storage=memory")),
                is_in_memory
            );
        }
    }
}

#[tokio::test]
async fn a_bad_value_is_refused_by_its_name() {
    assert!(
        render_with(&json!({}), &[])
            .await
            .unwrap_err()
            .contains("set image.repository")
    );
    for (values, cause) in [
        (json!({"indexer": {"replica": 3}}), "replica"),
        (json!({"nats": {"replicas": 2}}), "replicas"),
        (json!({"nats": {"gcPercent": null}}), "gcPercent"),
        (json!({"nats": {"existingSecret": "a"}}), "nats.externalURL"),
        (
            json!({"explainAPI": {"subjects": [{"kind": "Group", "nam": "a"}]}}),
            "subjects",
        ),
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
        (json!({"indexer": {"hostNetwork": true}}), "ports.api"),
        (
            json!({"indexer": {"flags": {"api-address": "0.0.0.0:1"}}}),
            "ports.api",
        ),
    ] {
        let refusal = render(&values).await.unwrap_err();
        assert!(refusal.contains(cause), "{values}: {refusal}");
    }
}

#[tokio::test]
async fn those_who_may_ask_may_not_pause_unless_they_are_named_for_that() {
    let [askers, pausers] = ["a", "b"].map(|name| json!([{"kind": "Group", "name": name}]));
    let values = json!({"explainAPI": {"subjects": askers, "pauseSubjects": pausers}});
    let objects = render(&values).await.unwrap();
    for (role, subjects) in [("knockon-explain", askers), ("knockon-pause", pausers)] {
        let binding = find(&objects, "ClusterRoleBinding", role);
        assert_eq!(binding["subjects"], subjects);
        assert_eq!(binding["roleRef"]["name"], role);
        let rules = find(&objects, "ClusterRole", role)["rules"].to_string();
        assert_eq!(rules.contains("knockonpauses"), role == "knockon-pause");
    }
}
