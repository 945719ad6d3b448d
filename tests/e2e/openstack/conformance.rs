//! Both operators under upstream's own CRDs.

use serde_json::{Value, json};

use super::{
    client, controller,
    installer::{NOVA, Release, manifests_flag, settle, variables},
};
use crate::support::{Stack, read_yaml, upstream};

fn read(path: &str) -> Vec<Value> {
    read_yaml(&upstream(&format!("control-plane/{path}")))
}

#[tokio::test]
#[ignore = "reads upstream's data"]
async fn the_installer_applies_upstreams_crds_and_its_status_fits_upstreams_schema() {
    let stack = Stack::start().await;
    stack.install_crds(read("installer")).await;
    let crds = read("crds");
    let groups = ["nova", "placement", "cyborg"].map(|it| format!("{it}.openstack.org"));
    let mut items: Vec<_> = crds
        .into_iter()
        .filter(|crd| groups.iter().any(|it| crd["spec"]["group"] == *it))
        .collect();
    items.push(json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": NOVA}}));
    let dir = stack.dir().join("manifests");
    std::fs::create_dir(&dir).unwrap();
    let list = json!({"kind": "List", "items": items});
    std::fs::write(dir.join("all.json"), list.to_string()).unwrap();
    let release = Release {
        flags: vec![
            manifests_flag(&dir),
            format!("--service-operator-namespace={}", stack.namespace()),
        ],
        environment: vec![(
            "RELATED_IMAGE_NOVA_OPERATOR_MANAGER_IMAGE_URL".into(),
            "registry.invalid/nova:1".into(),
        )],
    };
    release.install(&stack).await;
    let openstacks = stack.objects("operator.openstack.org/v1beta1", "OpenStack");
    let overrides = json!([{"name": "nova", "replicas": 1}]);
    let spec = json!({"operatorOverrides": overrides});
    openstacks
        .create(json!({"metadata": {"name": "openstack"}, "spec": spec}))
        .await;
    release.start(&stack).await;

    let status = settle(&stack, stack.namespace()).await;
    assert_eq!(status["deployedOperatorCount"], 1);
    let deployments = stack.objects("apps/v1", "Deployment");
    let mut nova = deployments.get(NOVA).await;
    assert!(variables(&mut nova).contains(&json!({"name": "ENABLE_CYBORG", "value": "true"})));
    super::assert_idle(&stack, "openstack-installer", async || {
        deployments
            .patch_status(NOVA, json!({"readyReplicas": 0}))
            .await;
    })
    .await;
}

#[tokio::test]
#[ignore = "reads upstream's data"]
async fn a_client_becomes_ready_under_upstreams_crd_and_keeps_its_pod() {
    let stack = Stack::start().await;
    let mut crds = knockon_demo::stand_ins(client::OPERATOR);
    crds.retain(|crd| crd.spec.names.kind == "KeystoneAPI");
    let own = read("crds/client.openstack.org_openstackclients.yaml").remove(0);
    stack.install_crds([json!(crds[0]), own]).await;
    let named = |name| json!({"metadata": {"name": name}});
    let keystones = stack.objects("keystone.openstack.org/v1beta1", "KeystoneAPI");
    keystones.create(named("keystone")).await;
    keystones.patch_status("keystone", client::ready()).await;
    for (kind, name) in [
        ("ConfigMap", "openstack-config"),
        ("Secret", "openstack-config-secret"),
    ] {
        stack.objects("v1", kind).create(named(name)).await;
    }
    let clients = stack.objects(client::API, "OpenStackClient");
    let spec = json!({"containerImage": "registry.invalid/client:1"});
    let tools = clients
        .create(json!({"metadata": {"name": "tools"}, "spec": spec}))
        .await;

    stack.run_operator(client::OPERATOR, &[]).await;
    let pods = stack.objects("v1", "Pod");
    let pod = pods.wait_until_present("tools").await;
    assert_eq!(pod["metadata"]["ownerReferences"], controller(&tools));
    pods.patch_status("tools", client::ready()).await;
    clients.wait_for_condition("tools", "Ready", "True").await;
    // Were the hash pruned, each run would replace the pod.
    assert!(clients.get("tools").await["status"]["hash"]["podSpec"].is_string());
    super::assert_idle(&stack, client::OPERATOR, async || {
        pods.patch_status("tools", json!({"conditions": null}))
            .await;
    })
    .await;
}
