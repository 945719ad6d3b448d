//! What upstream's own functions render, under upstream's CRDs and RBAC.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{
    client, controller,
    installer::{NOVA, Release, manifests_flag, settle, variables},
};
use crate::support::{Objects, Stack, read_yaml, upstream};

fn read(path: &str) -> Vec<Value> {
    read_yaml(&upstream(&format!("control-plane/{path}")))
}

fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap()
}

fn like(stack: &Stack, object: &Value, namespace: &str) -> Objects {
    let [api, kind] = ["apiVersion", "kind"].map(|it| object[it].as_str().unwrap());
    stack.objects(api, kind).in_namespace(namespace)
}

/// What an object says, less what the cluster and cert-manager add.
fn content(object: &Value) -> Value {
    let mut content = json!({"spec": object["spec"], "webhooks": object["webhooks"]});
    json_patch::merge(
        &mut content,
        &json!({"spec": {"clusterIP": null, "clusterIPs": null}}),
    );
    for webhook in content["webhooks"].as_array_mut().into_iter().flatten() {
        webhook["clientConfig"]["caBundle"].take();
    }
    content
}

#[tokio::test]
#[ignore = "reads upstream's data"]
async fn the_installer_makes_upstreams_objects_and_a_takeover_changes_only_novas_switch() {
    const NAMESPACE: &str = "openstack-operators";
    let stack = Stack::start().await;
    let mut crds = read("crds");
    crds.retain(|crd| crd["spec"]["group"] == "cert-manager.io");
    stack
        .install_crds(crds.into_iter().chain(read("installer")))
        .await;
    let environment = read("installer/recorded/installer/environment.yaml").remove(0);
    let environment: BTreeMap<String, String> = serde_json::from_value(environment).unwrap();
    let dirs = ["control-plane/crds", "control-plane/installer/rbac"];
    let release = Release {
        flags: dirs.map(|dir| manifests_flag(&upstream(dir))).into(),
        environment: environment.into_iter().collect(),
    };
    release.install(&stack).await;
    let input = read("installer/recorded/installer/input.yaml").remove(0);
    let openstack = like(&stack, &input, NAMESPACE).create(input).await;
    let mut recorded = Vec::new();
    for mut object in read("installer/recorded/installer/objects.yaml") {
        if object["metadata"]["namespace"].is_string() {
            object["metadata"]["ownerReferences"] = controller(&openstack);
        }
        let objects = like(&stack, &object, NAMESPACE);
        let mut stored = objects.create(object).await;
        if name(&stored) == NOVA {
            variables(&mut stored).push(json!({"name": "ENABLE_CYBORG", "value": "true"}));
        }
        recorded.push((objects, stored));
    }

    release.start(&stack).await;
    let status = settle(&stack, NAMESPACE).await;
    let counts = ["total", "deployed", "disabled"].map(|it| &status[format!("{it}OperatorCount")]);
    assert_eq!(counts, [20, 19, 1]);
    for (objects, before) in &recorded {
        let after = objects.get(name(before)).await;
        assert_eq!(content(&after), content(before), "{}", name(before));
        assert_eq!(after["metadata"]["uid"], before["metadata"]["uid"]);
        if before["kind"] == "Deployment" && name(before) != NOVA {
            assert_eq!(after["metadata"]["generation"], 1, "{}", name(before));
        }
    }
    let deployments = stack
        .objects("apps/v1", "Deployment")
        .in_namespace(NAMESPACE);
    super::assert_idle(&stack, "openstack-installer", async || {
        deployments
            .patch_status(NOVA, json!({"readyReplicas": 0}))
            .await;
    })
    .await;

    for (objects, before) in &recorded {
        objects.delete(name(before)).await;
    }
    for (objects, before) in &recorded {
        let own = objects.wait_until_present(name(before)).await;
        assert_eq!(content(&own), content(before), "{}", name(before));
    }
    assert_eq!(deployments.list("").await.len(), 20);
}

#[tokio::test]
#[ignore = "reads upstream's data"]
async fn the_clients_pod_is_upstreams_and_outlasts_a_takeover() {
    const NAMESPACE: &str = "recorded";
    let stack = Stack::start().await;
    let mut crds = knockon_local::stand_ins(client::OPERATOR);
    crds.retain(|crd| crd.spec.names.kind == "KeystoneAPI");
    let mut metrics = json!(crds[0]);
    metrics["metadata"]["name"] = json!("metricstorages.telemetry.openstack.org");
    metrics["spec"]["group"] = json!("telemetry.openstack.org");
    metrics["spec"]["names"] = json!({"kind": "MetricStorage", "plural": "metricstorages"});
    let own = read("crds/client.openstack.org_openstackclients.yaml").remove(0);
    stack.install_crds([json!(crds[0]), metrics, own]).await;
    stack.create_namespace(NAMESPACE).await;
    let objects = |api, kind| stack.objects(api, kind).in_namespace(NAMESPACE);
    for object in read("installer/recorded/client/input.yaml") {
        like(&stack, &object, NAMESPACE).create(object).await;
    }
    let keystones = objects("keystone.openstack.org/v1beta1", "KeystoneAPI");
    keystones
        .create(json!({"metadata": {"name": "keystone"}}))
        .await;
    keystones.patch_status("keystone", client::ready()).await;

    let recorded = read("installer/recorded/client/pod.yaml").remove(0);
    let (clients, pods) = (
        objects(client::API, "OpenStackClient"),
        objects("v1", "Pod"),
    );
    let hash = json!({"podSpec": recorded["hash"]});
    let owners = controller(&clients.patch_status("tools", json!({"hash": hash})).await);
    let account = json!({"metadata": {"name": "openstackclient-tools", "ownerReferences": owners}});
    objects("v1", "ServiceAccount").create(account).await;
    let metadata = json!({"name": "tools", "labels": {"service": "openstackclient"}, "ownerReferences": owners});
    pods.create(json!({"metadata": metadata, "spec": recorded["podSpec"]}))
        .await;
    let before = pods.patch_status("tools", client::ready()).await;

    stack.run_operator(client::OPERATOR, &[]).await;
    clients.wait_for_condition("tools", "Ready", "True").await;
    assert_eq!(pods.get("tools").await, before);
    assert_eq!(clients.get("tools").await["status"]["hash"], hash);

    // Admission names the token's volume at random.
    let spec = |pod: &Value| {
        let token = pod["spec"]["volumes"][3]["name"].as_str().unwrap();
        pod["spec"].to_string().replace(token, "")
    };
    pods.delete("tools").await;
    assert_eq!(spec(&pods.wait_until_present("tools").await), spec(&before));
}
