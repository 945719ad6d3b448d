//! The sandbox behaves as the other tests assume that a cluster does.

use k8s_openapi::api::core::v1::ConfigMap;
use knockon_sandbox::{
    connect_sandbox,
    crd::{Scope, StandIn},
};
use kube::{
    Api,
    api::{ListParams, PostParams, WatchParams},
};
use serde_json::json;

use crate::support::{Stack, eventually, eventually_eq};

const RBAC: &str = "rbac.authorization.k8s.io/v1";

#[tokio::test]
async fn the_sandbox_is_a_real_control_plane() {
    let stack = Stack::bare().await;
    stand_ins_accept_anything_and_replace_nothing(&stack).await;
    rbac_binds_tokens_and_requests_are_counted(&stack).await;
    controllers_collect_garbage_and_namespaces(&stack).await;
    servers_restart_in_place(&stack).await;
}

async fn stand_ins_accept_anything_and_replace_nothing(stack: &Stack) {
    let widget = StandIn::new("test.k8s.io", "v1", "Widget", "widgets", Scope::Namespaced);
    stack.install_crds([widget.crd()]).await;
    stack.install_crds([widget.without_status().crd()]).await;

    let widgets = stack.objects("test.k8s.io/v1", "Widget");
    widgets
        .apply(json!({"metadata": {"name": "a"}, "spec": {"any": [1, "thing"]}}))
        .await;
    let widget = widgets.patch_status("a", json!({"phase": "Done"})).await;
    assert_eq!(widget["spec"], json!({"any": [1, "thing"]}));
    assert_eq!(widget["status"], json!({"phase": "Done"}));
    assert_eq!(
        stack.kubectl(&["get", "widgets", "-o", "name"]).await,
        "widget.test.k8s.io/a\n"
    );
}

async fn rbac_binds_tokens_and_requests_are_counted(stack: &Stack) {
    stack.create_namespace("knockon").await;
    let accounts = stack
        .objects("v1", "ServiceAccount")
        .in_namespace("knockon");
    accounts
        .apply(json!({"metadata": {"name": "knockon-reader"}}))
        .await;
    let binding = json!({
        "metadata": {"name": "reader"},
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "view"},
        "subjects": [{"kind": "ServiceAccount", "namespace": "knockon", "name": "knockon-reader"}],
    });
    stack.objects(RBAC, "RoleBinding").apply(binding).await;
    let client = connect_sandbox(&stack.kubeconfig_of("reader").await)
        .await
        .unwrap();
    let maps = Api::<ConfigMap>::namespaced(client, stack.namespace());
    // `view` has rules only once they are aggregated into it.
    eventually("the right to list", async || {
        maps.list(&ListParams::default()).await
    })
    .await;

    let (audit, before) = (stack.audit(), stack.metrics().await);
    maps.list(&ListParams::default()).await.unwrap();
    let _watch = maps.watch(&WatchParams::default(), "0").await.unwrap();
    maps.create(&PostParams::default(), &ConfigMap::default())
        .await
        .unwrap_err();
    stack
        .objects("v1", "ConfigMap")
        .apply(json!({"metadata": {"name": "counted"}}))
        .await;

    let refused = async || {
        audit
            .writes("reader")
            .iter()
            .map(|write| write.code)
            .collect::<Vec<_>>()
    };
    eventually_eq("the reader's writes", [403], refused).await;
    eventually("the watch in the audit log", async || {
        audit
            .requests("reader")
            .iter()
            .any(|request| request.verb == "watch" && request.resource == "configmaps")
    })
    .await;
    eventually("the metrics to count all three", async || {
        let now = stack.metrics().await;
        now.watches("configmaps") > before.watches("configmaps")
            && now.lists("configmaps") > before.lists("configmaps")
            && now.writes("configmaps") > before.writes("configmaps")
    })
    .await;
}

async fn controllers_collect_garbage_and_namespaces(stack: &Stack) {
    stack.create_namespace("doomed").await;
    stack.objects("v1", "Namespace").delete("doomed").await;

    let maps = stack.objects("v1", "ConfigMap");
    let owner = maps.apply(json!({"metadata": {"name": "owner"}})).await;
    let owners = [
        json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": owner["metadata"]["uid"]}),
    ];
    maps.apply(json!({"metadata": {"name": "owned", "ownerReferences": owners}}))
        .await;
    maps.delete("owner").await;

    maps.wait_until_gone("owned").await;
    stack
        .objects("v1", "Namespace")
        .wait_until_gone("doomed")
        .await;
}

async fn servers_restart_in_place(stack: &Stack) {
    let maps = stack.objects("v1", "ConfigMap");
    let kept = maps.apply(json!({"metadata": {"name": "kept"}})).await;
    stack.cluster().restart_api_server().await.unwrap();
    assert_eq!(maps.get("kept").await, kept);

    let marker = stack.dir().join("nats/marker");
    std::fs::write(&marker, "").unwrap();
    stack.nats().restart().await.unwrap();
    assert!(marker.exists());
    stack.nats().wipe().await.unwrap();
    assert!(!marker.exists());
}
