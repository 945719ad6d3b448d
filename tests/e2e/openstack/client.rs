//! An OpenStackClient and its pod.

use serde_json::{Value, json};

use super::{assert_idle, says};
use crate::support::{Objects, Stack, eventually};

pub const OPERATOR: &str = "openstack-client";
pub const API: &str = "client.openstack.org/v1beta1";

pub fn ready() -> Value {
    let since = "2026-01-01T00:00:00Z";
    json!({"conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": since}]})
}

async fn successor(pods: &Objects, old: &Value) -> Value {
    let is_new = |pod: &Value| pod["metadata"]["uid"] != old["metadata"]["uid"];
    eventually("a new pod", async || {
        pods.find("tools").await.filter(is_new)
    })
    .await
}

#[tokio::test]
async fn a_client_has_one_pod_which_follows_its_configuration() {
    let stack = Stack::start().await;
    stack.run_operator(OPERATOR, &[]).await;
    let (clients, pods) = (
        stack.objects(API, "OpenStackClient"),
        stack.objects("v1", "Pod"),
    );
    let spec = json!({"containerImage": "registry.invalid/client:1"});
    clients
        .create(json!({"metadata": {"name": "tools"}, "spec": spec}))
        .await;
    says(&clients, "tools", "waiting for the KeystoneAPI").await;

    let mut crds = knockon_demo::stand_ins(OPERATOR);
    crds.retain(|crd| crd.spec.names.kind == "KeystoneAPI");
    stack.install_crds(crds).await;
    let keystones = stack.objects("keystone.openstack.org/v1beta1", "KeystoneAPI");
    keystones
        .create(json!({"metadata": {"name": "keystone"}}))
        .await;
    keystones.patch_status("keystone", ready()).await;
    let config = json!({"metadata": {"name": "openstack-config"}});
    stack.objects("v1", "ConfigMap").create(config).await;
    says(&clients, "tools", "the Secret openstack-config-secret").await;

    // A pod that has its name and is nothing to do with it is left alone.
    let container = json!({"name": "a", "image": "registry.invalid/a"});
    let spec = json!({"containers": [container], "serviceAccountName": "openstackclient-tools"});
    let stranger = pods
        .create(json!({"metadata": {"name": "tools"}, "spec": spec}))
        .await;
    let secrets = stack.objects("v1", "Secret");
    let secret = |text| json!({"metadata": {"name": "openstack-config-secret"}, "stringData": {"cloudrc": text}});
    secrets.apply(secret("one")).await;
    says(&clients, "tools", "already exists").await;
    assert_eq!(pods.get("tools").await, stranger);
    pods.delete("tools").await;

    let first = successor(&pods, &stranger).await;
    pods.patch_status("tools", ready()).await;
    clients.wait_for_condition("tools", "Ready", "True").await;
    assert_idle(&stack, OPERATOR, async || {
        pods.patch_status("tools", json!({"conditions": null}))
            .await;
    })
    .await;

    secrets.apply(secret("two")).await;
    let second = successor(&pods, &first).await;
    clients
        .patch("tools", json!({"spec": {"nodeSelector": {"a": "b"}}}))
        .await;
    assert_eq!(
        successor(&pods, &second).await["spec"]["nodeSelector"]["a"],
        "b"
    );
}
