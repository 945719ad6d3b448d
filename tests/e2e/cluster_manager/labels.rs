use serde_json::{Value, json};

use super::hub::*;
use crate::support::{eventually, eventually_eq};

pub async fn labels_argument(hub: &Hub) -> Option<String> {
    let controller = hub
        .objects("Deployment")
        .get("cluster-manager-registration-controller")
        .await;
    let args = items(&controller["spec"]["template"]["spec"]["containers"][0]["args"]);
    args.iter()
        .find_map(|arg| Some(arg.as_str()?.strip_prefix("--labels=")?.to_owned()))
}

#[tokio::test]
async fn scenario_04_a_label_reaches_every_object_and_no_selector() {
    let hub = Hub::ready().await;
    let selectors = async || -> Vec<Value> {
        hub.inventory()
            .await
            .iter()
            .map(|object| object["spec"]["selector"].clone())
            .collect()
    };
    let (before, all) = (selectors().await, ids(&hub.inventory().await));

    // Nothing reports the pods as ready, so the webhook configurations follow during a rollout.
    for team in ["a", "b"] {
        hub.set(json!({"team": team, "example.com/empty": ""}), json!({}))
            .await;
        eventually_eq("the labelled objects", all.clone(), async || {
            ids(&labelled(
                &hub.stack.client(),
                &format!("team={team},example.com/empty="),
            )
            .await)
        })
        .await;
        hub.every_deployment("the pods' label", |spec| {
            spec["template"]["metadata"]["labels"]["team"] == team
        })
        .await;
        assert_eq!(
            labels_argument(&hub).await,
            Some(format!("example.com/empty=,team={team}"))
        );
    }
    assert_eq!(selectors().await, before);
}

#[tokio::test]
async fn scenario_06_reserved_labels_are_not_synced() {
    let hub = Hub::ready().await;
    let reserved = json!({"app": "mine", "open-cluster-management.io/x": "1", "open-cluster-management.io.y/z": "1"});
    hub.set(reserved, json!({})).await;
    hub.pass().await;
    for selector in [
        "app=mine",
        "open-cluster-management.io/x",
        "open-cluster-management.io.y/z",
    ] {
        assert_eq!(
            labelled(&hub.stack.client(), selector).await,
            [] as [Value; 0]
        );
    }
    assert_eq!(labels_argument(&hub).await, None);

    hub.set(
        json!({"app": "mine", "cluster.open-cluster-management.io/x": "1"}),
        json!({}),
    )
    .await;
    let argument = eventually("--labels", async || labels_argument(&hub).await).await;
    assert_eq!(argument, "cluster.open-cluster-management.io/x=1");
}
