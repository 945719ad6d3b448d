//! Work for each operator, and the sign that it has been done.

use std::{collections::BTreeMap, os::unix::fs::PermissionsExt};

use knockon_control_plane::catalogue::Catalogue;
use knockon_demo::{FakeOperators, placeholder_images, stand_ins};
use knockon_local::Manifests;
use kube::{ResourceExt, api::PostParams};
use serde_json::{Value, json};

use super::helm::{NAMESPACE, in_checkout};
use crate::support::{Stack, eventually, knockon};

pub const EXAMPLE_API: &str = "example.knockon.dev/v1";

/// The first block of code on a page of the documentation that contains `text`.
pub fn documented(page: &str, text: &str) -> String {
    let page = std::fs::read_to_string(in_checkout("docs").join(page)).unwrap();
    let mut blocks = page.split("```").skip(1).step_by(2);
    let block = blocks.find(|block| block.contains(text)).unwrap();
    block.split_once('\n').unwrap().1.to_owned()
}

/// Does what a user does before enabling every operator, and returns the values that enable them.
pub async fn prepare(stack: &Stack) -> Value {
    stack.install_stand_ins("control-plane").await;
    stack.install_stand_ins("operator-policy").await;

    let hub_crds: BTreeMap<_, _> = stand_ins("cluster-manager")
        .iter()
        .map(|crd| (format!("{}.json", crd.name_any()), json!(crd).to_string()))
        .collect();
    let greeter = documented("operators/operator-host.md", "#!/bin/sh");
    let config_maps = stack.objects("v1", "ConfigMap").in_namespace(NAMESPACE);
    for (name, data) in [
        ("hub-crds", json!(hub_crds)),
        ("hosted", json!({"greeter": greeter})),
    ] {
        let config_map = json!({"metadata": {"name": name}, "data": data});
        config_maps.create(config_map).await;
    }

    let executable = stack.dir().join("greeter");
    std::fs::write(&executable, greeter).unwrap();
    std::fs::set_permissions(&executable, PermissionsExt::from_mode(0o755)).unwrap();
    let mut command = knockon();
    command.args(["manifests", "operator-host", "--hosted-operator"]);
    command.arg(executable);
    let manifests = Manifests::printed_by(command).await.unwrap();
    stack.install(&manifests).await;

    json!({"operators": {
        "example": {"enabled": true},
        "cluster-manager": {
            "enabled": true,
            "flags": {"manage-cluster-access": true},
            "volumes": {"hub-crds": {"configMap": {"name": "hub-crds"}}},
        },
        "control-plane": {
            "enabled": true,
            "replicas": 1,
            "env": placeholder_images(&Catalogue::openstack(), "1"),
        },
        "operator-policy": {"enabled": true},
        "operator-host": {
            "enabled": true,
            "volumes": {"hosted-operator": {"configMap": {"name": "hosted", "defaultMode": 0o755}}},
        },
    }})
}

/// Gives a Target this value.
pub async fn example(stack: &Stack, value: &str) {
    let targets = stack.objects(EXAMPLE_API, "Target");
    let target = json!({"metadata": {"name": "a"}, "spec": {"secretName": "absent"}});
    targets.apply(target).await;
    let config = json!({"metadata": {"name": "a"}, "spec": {"targetNames": ["a"], "value": value}});
    stack.objects(EXAMPLE_API, "Config").apply(config).await;
    targets.wait_for("a", "/status/value", json!(value)).await;
}

pub async fn cluster_manager(stack: &Stack) {
    let managers = stack.objects("operator.open-cluster-management.io/v1", "ClusterManager");
    let manager = json!({"metadata": {"name": "cluster-manager"}, "spec": {}});
    managers.create(manager).await;

    // Its CRD comes from the volume. Once the hub is up, webhooks that nobody serves will guard it.
    let clusters = stack.objects("cluster.open-cluster-management.io/v1", "ManagedCluster");
    let cluster = json!({"metadata": {"name": "edge"}, "spec": {"hubAcceptsClient": true}});
    clusters.create(cluster).await;
    clusters
        .wait_for_condition("edge", "HubAcceptedManagedCluster", "True")
        .await;

    let deployments = stack.objects("apps/v1", "Deployment");
    let deployments = deployments.in_namespace("open-cluster-management-hub");
    eventually("the hub", async || {
        for deployment in deployments.list("").await {
            let metadata = &deployment["metadata"];
            let ready = json!({"observedGeneration": metadata["generation"], "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1});
            deployments.patch_status(metadata["name"].as_str().unwrap(), ready).await;
        }
        is_true(&managers.get("cluster-manager").await, "Applied")
    })
    .await;
}

pub async fn control_plane(stack: &Stack) {
    let planes = stack.objects("core.openstack.org/v1beta1", "OpenStackControlPlane");
    let plane = |spec| json!({"metadata": {"name": "openstack"}, "spec": spec});
    let invalid = planes.typed(plane(json!({"keystone": {}})));
    let invalid = serde_json::from_value(invalid).unwrap();
    let api = planes.api().await;
    let refusal = api.create(&PostParams::default(), &invalid).await;
    let refusal = refusal.unwrap_err().to_string();
    assert!(refusal.contains("validate.control-plane"), "{refusal}");

    let memcached = json!({"memcached": {"templates": {"memcached": {}}}});
    planes.create(plane(memcached)).await;
    let catalogue = Catalogue::openstack();
    let kinds = catalogue.kinds().filter(|kind| kind.name == "Memcached");
    let others = FakeOperators::new(stack.client(), stack.namespace(), kinds);
    eventually("the plane", async || {
        others.reconcile_once().await.unwrap();
        is_true(
            &planes.get("openstack").await,
            "OpenStackControlPlaneMemcachedReady",
        )
    })
    .await;
}

pub async fn operator_policy(stack: &Stack) {
    let policies = stack.objects(
        "policy.open-cluster-management.io/v1beta1",
        "OperatorPolicy",
    );
    let spec = json!({
        "remediationAction": "enforce",
        "complianceType": "musthave",
        "upgradeApproval": "Automatic",
        "subscription": {
            "name": "widgets",
            "namespace": stack.namespace(),
            "channel": "stable",
            "source": "community",
            "sourceNamespace": "default",
        },
    });
    let policy = json!({"metadata": {"name": "widgets"}, "spec": spec});
    policies.create(policy).await;
    policies
        .wait_for_condition("widgets", "SubscriptionCompliant", "True")
        .await;
}

pub async fn operator_host(stack: &Stack) {
    let config_maps = stack.objects("v1", "ConfigMap").in_namespace("default");
    config_maps
        .wait_for("greeting", "/data/text", json!("hello"))
        .await;
}

fn is_true(object: &Value, type_: &str) -> Result<(), String> {
    let conditions = &object["status"]["conditions"];
    let mut all = conditions.as_array().into_iter().flatten();
    let found = all.any(|it| it["type"] == type_ && it["status"] == "True");
    found.then_some(()).ok_or_else(|| conditions.to_string())
}
