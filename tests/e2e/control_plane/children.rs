//! What children hold, and what their conditions say.

use serde_json::{Value, json};

use super::{
    everything,
    plane::{Plane, child_kind},
    strings_under,
};
use crate::support::eventually_eq;

/// Asserts that the children hold the images that the plane reports, and no others.
pub async fn assert_images_are_the_versions(plane: &Plane) {
    let recorded = strings_under(&plane.get().await["status"]["containerImages"], &|_| true);
    for child in plane.children().await {
        let mut images = strings_under(&child["spec"], &|key| key.contains("Image"));
        images.extend(strings_under(&child["spec"]["images"], &|_| true));
        images.retain(|image| !image.is_empty());
        assert!(!images.is_empty(), "{} has no image", child["kind"]);
        for image in images {
            assert!(
                image.ends_with(":1") && recorded.contains(&image),
                "{} has {image}",
                child["kind"]
            );
        }
    }
}

#[tokio::test]
async fn scenario_01_and_scenario_09_every_service_settles_and_none_is_ready_on_an_old_generation()
{
    let plane = Plane::settled(&everything(&json!({}))).await;
    // One of each of the 26 kinds, and a second OVNDBCluster.
    assert_eq!(plane.children().await.len(), 27);
    assert_images_are_the_versions(&plane).await;
    plane.assert_a_pass_writes_nothing().await;

    let waiting = async || {
        let conditions = plane.get().await["status"]["conditions"].take();
        let is_service = |condition: &&Value| {
            !["Ready", "OpenStackControlPlaneInfrastructureReady"]
                .contains(&condition["type"].as_str().unwrap())
        };
        conditions
            .as_array()
            .unwrap()
            .iter()
            .filter(is_service)
            .filter(|condition| condition["reason"] == "Requested")
            .count()
    };
    plane.edit(json!({"nodeSelector": {"zone": "b"}})).await;
    eventually_eq("the services that wait", 24, waiting).await;
    for child in plane.children().await {
        assert_eq!(
            [
                &child["spec"]["nodeSelector"]["zone"],
                &child["status"]["conditions"][0]["status"]
            ],
            ["b", "True"]
        );
    }
    for kind in plane.kinds.iter().filter(|kind| kind.name != "OVNNorthd") {
        plane.others.report_ready(*kind).await.unwrap();
    }
    eventually_eq("the services that wait", 1, waiting).await;
    assert_eq!(plane.condition("Ready").await["status"], "False");
    plane
        .others
        .report_ready(child_kind("OVNNorthd"))
        .await
        .unwrap();
    plane.wait_for_reason("Ready", "Ready").await;
}
