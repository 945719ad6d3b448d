//! What others change is put back, and what nobody changes is not written.

use serde_json::{Value, json};

use super::hub::*;
use crate::support::eventually_eq;

/// What the operator answers for, without what the API server allocates.
fn content(mut object: Value) -> Value {
    if let Some(spec) = object["spec"].as_object_mut() {
        spec.retain(|field, _| !field.starts_with("clusterIP"));
    }
    let fields =
        ["rules", "subjects", "roleRef", "webhooks", "spec"].map(|field| object[field].take());
    json!([object["metadata"]["labels"], fields])
}

pub async fn scenario_15_a_deleted_or_edited_object_is_restored(hub: &Hub) {
    let role = "open-cluster-management:cluster-manager-work:webhook";
    let server = "cluster-manager-work-webhook";
    let sidecar = json!({"containers": [{"name": "other", "image": "other"}], "hostPID": true});
    let hook = json!({
        "name": "other.example.com",
        "clientConfig": {"service": {"namespace": NAMESPACE, "name": server}},
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    });
    for (kind, name, edit) in [
        ("ClusterRole", role, json!({"rules": []})),
        (
            "ClusterRoleBinding",
            role,
            json!({"subjects": [{"kind": "User", "name": "other"}]}),
        ),
        (
            "Service",
            server,
            json!({"spec": {"ports": [{"name": "webhook", "port": 1}], "selector": {"x": "y"}}}),
        ),
        (
            "Deployment",
            server,
            json!({"spec": {"replicas": 0, "template": {"spec": sidecar}}}),
        ),
        (VALIDATING, WORK_VALIDATOR, json!({"webhooks": [hook]})),
    ] {
        let objects = hub.objects(kind);
        let original = Some(content(objects.get(name).await));
        let restored = async || {
            eventually_eq(&format!("{kind} {name}"), original.clone(), async || {
                objects.find(name).await.map(content)
            })
            .await;
        };
        for edit in [edit, json!({"metadata": {"labels": {CREATED_BY: null}}})] {
            assert_ne!(Some(content(objects.patch(name, edit).await)), original);
            restored().await;
        }
        hub.roll_out().await;
        objects.delete(name).await;
        restored().await;
    }
}

pub async fn an_object_whose_immutable_field_differs_is_made_anew(hub: &Hub) {
    let source = |type_| json!({"metadata": {"name": PULL_SECRET}, "type": type_});
    hub.inputs("Secret").create(source("Opaque")).await;
    hub.objects("Secret").wait_until_present(PULL_SECRET).await;

    let (bindings, name) = (
        hub.objects("ClusterRoleBinding"),
        "open-cluster-management:cluster-manager-work:webhook",
    );
    let operator = hub.stack.replica("cluster-manager-0");
    operator.stop().await;
    hub.inputs("Secret").delete(PULL_SECRET).await;
    hub.inputs("Secret")
        .create(source("example.com/other"))
        .await;
    bindings.delete(name).await;
    bindings
        .create(
            json!({"metadata": {"name": name}, "roleRef": {"kind": "ClusterRole", "name": "view"}}),
        )
        .await;
    operator.start();

    hub.objects("Secret")
        .wait_for(PULL_SECRET, "/type", json!("example.com/other"))
        .await;
    bindings.wait_for(name, "/roleRef/name", json!(name)).await;
    hub.inputs("Secret").delete(PULL_SECRET).await;
    hub.objects("Secret").wait_until_gone(PULL_SECRET).await;
}

pub async fn scenario_16_nothing_is_written_in_an_idle_pass_or_after_a_restart(hub: &Hub) {
    // The API server stores each of these in another form than it is given.
    let mut spec = everything();
    spec["nodePlacement"] =
        json!({"nodeSelector": {}, "tolerations": [{"operator": "Exists", "value": ""}]});
    let resources = json!({"requests": {"cpu": "0.5", "memory": "1.5Gi"}, "limits": {}});
    spec["resourceRequirement"] =
        json!({"type": "ResourceRequirement", "resourceRequirements": resources});
    hub.inputs("Secret")
        .create(json!({"metadata": {"name": PULL_SECRET}}))
        .await;
    // An apply would turn the maps that it empties into null.
    let cleared = json!({"spec": {"nodePlacement": null, "resourceRequirement": null}});
    hub.managers().patch(NAME, cleared).await;
    hub.set(json!({"team": "a"}), spec).await;
    hub.roll_out().await;
    hub.pass().await;

    let audit = hub.stack.audit();
    hub.pass().await;
    hub.stack.replica("cluster-manager-0").restart().await;
    hub.pass().await;
    assert_eq!(audit.writes(OPERATOR), []);
    assert_ne!(
        audit.requests(OPERATOR),
        [],
        "the audit log shows the passes reading Secrets"
    );
}
