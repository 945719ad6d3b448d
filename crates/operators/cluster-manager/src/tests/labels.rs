//! `--enable-sync-labels`.

use serde_json::{Value, json};

use super::{fixtures::*, hub::*};

#[test]
fn scenario_04_a_label_reaches_every_object_and_no_selector() {
    let hub = Hub::ready();
    let selectors = || -> Vec<Value> {
        hub.inventory()
            .iter()
            .map(|object| object["spec"]["selector"].clone())
            .collect()
    };
    let (before, all) = (selectors(), ids(&hub.inventory()));

    // Nothing reports the pods as ready, so the webhook configurations follow during a rollout.
    for team in ["a", "b"] {
        hub.set(json!({"team": team, "example.com/empty": ""}), json!({}));
        hub.run();
        assert_eq!(
            ids(&hub.labelled(&format!("team={team},example.com/empty="))),
            all.clone(),
            "the labelled objects"
        );
        hub.every_deployment("the pods' label", |spec| {
            spec["template"]["metadata"]["labels"]["team"] == team
        });
        assert_eq!(
            hub.labels_argument(),
            Some(format!("example.com/empty=,team={team}"))
        );
    }
    assert_eq!(selectors(), before);
}

#[test]
fn scenario_06_reserved_labels_are_not_synced() {
    let hub = Hub::ready();
    let reserved = json!({"app": "mine", "open-cluster-management.io/x": "1", "open-cluster-management.io.y/z": "1"});
    hub.set(reserved, json!({}));
    hub.run();
    for selector in [
        "app=mine",
        "open-cluster-management.io/x",
        "open-cluster-management.io.y/z",
    ] {
        assert_eq!(hub.labelled(selector), [] as [Value; 0]);
    }
    assert_eq!(hub.labels_argument(), None);

    hub.set(
        json!({"app": "mine", "cluster.open-cluster-management.io/x": "1"}),
        json!({}),
    );
    hub.run();
    assert_eq!(
        hub.labels_argument().unwrap(),
        "cluster.open-cluster-management.io/x=1"
    );
}
