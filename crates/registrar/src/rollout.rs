//! Freeing a rollout of the NATS cluster. Kubernetes replaces one server and waits for it to be ready,
//! which it cannot be without a peer. So once two cannot start, as with a mistaken image, correcting
//! the StatefulSet would not be enough.

use anyhow::Result;
use serde_json::Value;

use crate::{
    objects::{Objects, Place},
    plan::Plan,
    pods,
};

/// Deletes each outdated pod whose server is not running anyway.
pub(crate) async fn unblock(objects: &Objects, plan: &Plan) -> Result<()> {
    let Some(name) = &plan.nats_cluster else {
        return Ok(());
    };
    // The pods come first, so that none of them is newer than the revision it is compared with.
    let mut stuck = pods::of(objects, &plan.namespace, "nats").await?;
    stuck.retain(|pod| cannot_start(pod) && pod["metadata"]["ownerReferences"][0]["name"] == *name);
    for pod in &stuck {
        let set = Place::new("apps", "statefulsets", &plan.namespace, name);
        let set = objects.get(&set).await?.unwrap_or_default();
        if let Some(wanted) = set["status"]["updateRevision"].as_str()
            && pod["metadata"]["labels"]["controller-revision-hash"] != wanted
            && let Some(pod) = pod["metadata"]["name"].as_str()
        {
            objects
                .delete(&Place::new("", "pods", &plan.namespace, pod))
                .await?;
        }
    }
    Ok(())
}

fn cannot_start(pod: &Value) -> bool {
    let Some(containers) = pod["status"]["containerStatuses"].as_array() else {
        // No node has taken it.
        return true;
    };
    let is_serving = |it: &Value| it["name"] == "nats" && it["started"] == true;
    !containers.iter().any(is_serving)
        && containers
            .iter()
            .any(|it| it["state"]["waiting"].is_object())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_server_that_serves_or_is_catching_up_is_left_alone() {
        for (started, login, expected) in [
            (false, "waiting", true),
            (false, "running", false),
            (true, "waiting", false),
        ] {
            let nats = json!({"name": "nats", "started": started, "state": {"running": {}}});
            let statuses = json!([nats, {"name": "login", "state": {login: {}}}]);
            assert_eq!(
                cannot_start(&json!({"status": {"containerStatuses": statuses}})),
                expected
            );
        }
    }
}
