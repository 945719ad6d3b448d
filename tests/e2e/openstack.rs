//! The operators of OpenStackClient and OpenStack, under their generated rights. The tests play
//! the kubelet, the Deployment controller, cert-manager and Keystone's operator.

mod client;
mod conformance;
mod installer;

use serde_json::{Value, json};

use crate::support::{Objects, Stack, eventually};

fn controller(owner: &Value) -> Value {
    let metadata = &owner["metadata"];
    json!([{
        "apiVersion": owner["apiVersion"], "kind": owner["kind"],
        "name": metadata["name"], "uid": metadata["uid"],
        "controller": true, "blockOwnerDeletion": true,
    }])
}

/// Waits until the message of the object's Ready condition has `text` in it.
async fn says(objects: &Objects, name: &str, text: &str) {
    eventually(&format!("{name} to say {text:?}"), async || {
        let status = objects.get(name).await["status"].take();
        let is_said = status["conditions"][0]["message"]
            .to_string()
            .contains(text);
        is_said.then_some(()).ok_or(status)
    })
    .await;
}

/// Asserts that the run which `wake` causes changes nothing but the primary's status.
async fn assert_idle(stack: &Stack, operator: &str, wake: impl AsyncFnOnce()) {
    let audit = stack.audit();
    wake().await;
    let writes = eventually("the status to be written", async || {
        Some(audit.writes(operator))
            .filter(|all| all.iter().any(|it| it.resource.ends_with("/status")))
    })
    .await;
    let others = writes.iter().filter(|it| !it.resource.ends_with("/status"));
    assert_eq!(others.count(), 0, "{writes:?}");
}
