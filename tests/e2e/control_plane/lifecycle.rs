//! From a plane's creation to its deletion.

use serde_json::{Value, json};

use super::{
    base,
    plane::{NAME, PLANE, Plane, VERSION},
};
use crate::support::{eventually, eventually_eq};

#[tokio::test]
async fn scenario_25_children_are_restored_and_deletion_releases_both_finalizers() {
    let plane = Plane::settled(&base(&json!({}))).await;
    let (keystones, versions) = (plane.objects("KeystoneAPI"), plane.objects(VERSION));
    keystones
        .patch(
            "keystone",
            json!({"spec": {"secret": "edited", "setByItsOperator": true}}),
        )
        .await;
    let restored = keystones
        .wait_for("keystone", "/spec/secret", json!("s1"))
        .await;
    assert_eq!(restored["spec"]["setByItsOperator"], true);
    keystones.delete("keystone").await;
    let uid = eventually("a new Keystone", async || {
        Some(keystones.find("keystone").await?["metadata"]["uid"].take())
            .filter(|uid| *uid != restored["metadata"]["uid"])
    })
    .await;
    eventually_eq("the Route's second owner", uid, async || {
        let owners =
            plane.objects("Route").get("keystone-public").await["metadata"]["ownerReferences"]
                .take();
        owners
            .as_array()
            .unwrap()
            .iter()
            .find(|owner| owner["kind"] == "KeystoneAPI")
            .map_or(Value::Null, |owner| owner["uid"].clone())
    })
    .await;

    versions.delete(NAME).await;
    plane.pass().await;
    assert_eq!(
        versions.get(NAME).await["metadata"]["finalizers"],
        json!(["openstack.org/openstackversion"])
    );
    assert_eq!(
        plane.get().await["metadata"]["finalizers"],
        json!(["openstack.org/openstackcontrolplane"])
    );
    plane.objects(PLANE).delete(NAME).await;
    plane.objects(PLANE).wait_until_gone(NAME).await;
    versions.wait_until_gone(NAME).await;
    keystones.wait_until_gone("keystone").await;
    assert!(plane.names("Secret").await.contains("combined-ca-bundle"));
    assert!(plane.names("OpenStackBackupConfig").await.contains(NAME));
}

#[tokio::test]
async fn a_version_without_a_plane_is_released_at_once_and_otherwise_adopted() {
    let stack = super::plane::shared_stack().await;
    let versions = super::plane::objects(&stack, VERSION);
    let create = async || {
        assert_eq!(
            versions.create(json!({"metadata": {"name": NAME}})).await["spec"]["targetVersion"],
            "1"
        );
        versions
            .wait_for(
                NAME,
                "/metadata/finalizers",
                json!(["openstack.org/openstackversion"]),
            )
            .await;
    };
    create().await;
    versions.delete(NAME).await;
    versions.wait_until_gone(NAME).await;

    create().await;
    let _plane = Plane::create_in(stack, &json!({}), None).await;
    versions
        .wait_for(NAME, "/metadata/ownerReferences/0/kind", json!(PLANE))
        .await;
}
