//! The platform's pods.

use anyhow::{Context, Result};
use knockon_core::TypeKey;
use knockon_kube::{Call, list};
use serde_json::Value;

use crate::objects::Objects;

/// One component's pods, less those that are stopping or have ended.
pub(crate) async fn of(objects: &Objects, namespace: &str, component: &str) -> Result<Vec<Value>> {
    let labels = format!("app.kubernetes.io/name=knockon,app.kubernetes.io/component={component}");
    let call = Call::collection(&TypeKey::local("", "v1", "pods"), namespace)
        .parameter("labelSelector", &labels)
        .parameter(
            "fieldSelector",
            "status.phase!=Failed,status.phase!=Succeeded",
        );
    let mut pods = Vec::<Value>::new();
    let listed = list::all(&objects.0, &call, |pod| {
        pods.extend(serde_json::from_slice(pod).ok());
    });
    listed.await.context("cannot list pods")?;
    pods.retain(|pod| pod["metadata"]["deletionTimestamp"].is_null());
    Ok(pods)
}

pub(crate) fn is_ready(pod: &Value) -> bool {
    let mut conditions = pod["status"]["conditions"].as_array().into_iter().flatten();
    conditions.any(|it| it["type"] == "Ready" && it["status"] == "True")
}

/// Whether all of them have a running process, and none is ready: they wait for the same thing.
pub(crate) fn are_all_waiting(pods: &[Value]) -> bool {
    let is_running =
        |pod: &Value| pod["status"]["containerStatuses"][0]["state"]["running"].is_object();
    !pods.is_empty() && pods.iter().all(|pod| is_running(pod) && !is_ready(pod))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn pod(state: &str, ready: &str) -> Value {
        let conditions = json!([{"type": "Ready", "status": ready}]);
        json!({"status": {"conditions": conditions, "containerStatuses": [{"state": {state: {}}}]}})
    }

    #[test]
    fn a_pod_that_is_ready_or_cannot_start_is_not_waiting() {
        let waiting = || pod("running", "False");
        assert!(are_all_waiting(&[waiting(), waiting()]));
        assert!(!are_all_waiting(&[waiting(), pod("running", "True")]));
        assert!(!are_all_waiting(&[waiting(), pod("waiting", "False")]));
        assert!(!are_all_waiting(&[]));
    }
}
