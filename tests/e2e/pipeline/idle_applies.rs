//! Applies that only the API server's spelling and defaults set apart from the live object.

use knockon_sdk::{Input, Kind};
use serde_json::{Value, json};

use super::{scripted::Script, targets::shared_stack};

fn children(protocol: &Value) -> [(Kind, Value); 4] {
    let labels = json!({"app": "a"});
    let container = json!({
        "name": "a", "image": "a", "ports": [{"containerPort": 80}],
        "resources": {"limits": {"cpu": "0.5", "memory": "1024Mi"}},
        "env": [{"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}],
    });
    let template = json!({"metadata": {"labels": labels}, "spec": {"containers": [container]}});
    let workload = json!({"selector": {"matchLabels": labels}, "template": template});
    let mut stateful = workload.clone();
    stateful["volumeClaimTemplates"] = json!([{
        "metadata": {"name": "data"},
        "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1024Mi"}}},
    }]);
    let policy =
        json!({"podSelector": {}, "ingress": [{"ports": [{"port": 80, "protocol": protocol}]}]});
    [
        (
            Kind::namespaced("apps/v1", "Deployment", "deployments"),
            workload,
        ),
        (
            Kind::namespaced("apps/v1", "StatefulSet", "statefulsets"),
            stateful,
        ),
        (
            Kind::namespaced("v1", "Service", "services"),
            json!({"selector": labels, "ports": [{"port": 80}]}),
        ),
        (
            Kind::namespaced("networking.k8s.io/v1", "NetworkPolicy", "networkpolicies"),
            policy,
        ),
    ]
}

#[tokio::test]
async fn an_idle_apply_sends_nothing_and_a_withdrawn_field_is_sent() {
    let stack = shared_stack().await;
    let script = Script::new(&stack).await;
    let declaration = children(&Value::Null)
        .into_iter()
        .fold(script.declaration(), |it, (kind, _)| {
            it.manages(Input::of(kind).namespaces([stack.namespace()]))
        });
    script
        .start_as(declaration, &[], async |widget, run| {
            for (kind, spec) in children(&widget.data["spec"]["protocol"]) {
                let child =
                    serde_json::from_value(json!({"metadata": {"name": "a"}, "spec": spec}))?;
                run.objects(&kind).apply(&child).await?;
            }
            Ok(widget.data["spec"]["round"].to_string())
        })
        .await;
    script
        .widget("a", json!({"round": 1, "protocol": "UDP"}))
        .await;
    script.notes.wait_for("a 1").await;

    let audit = stack.audit();
    for round in [2, 3] {
        script.widget("a", json!({"round": round})).await;
        script.notes.wait_for(&format!("a {round}")).await;
    }
    let policies = stack.objects("networking.k8s.io/v1", "NetworkPolicy");
    policies
        .wait_for("a", "/spec/ingress/0/ports/0/protocol", json!("TCP"))
        .await;
    // The creations of the first round may reach the log late.
    let updates = audit
        .writes(script.name())
        .into_iter()
        .filter(|it| it.code != 201);
    assert_eq!(
        updates.map(|it| it.resource).collect::<Vec<_>>(),
        ["networkpolicies"]
    );
}
