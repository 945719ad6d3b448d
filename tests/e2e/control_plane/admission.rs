//! What the webhooks refuse and fill in.

use serde_json::{Value, json};

use super::{
    base, image,
    plane::{NAME, PLANE, Plane, fields, objects, shared_stack, try_create, without_admission},
    with_cyborg,
};

#[tokio::test]
async fn scenario_03_cyborg_needs_no_template_with_or_without_admission() {
    for stack in [
        shared_stack().await,
        without_admission(shared_stack().await).await,
    ] {
        let plane = Plane::create_in(stack, &with_cyborg(&json!({})), None).await;
        plane.play_until("CyborgReady", "Ready").await;
        let spec = &plane.objects("Cyborg").get("cyborg").await["spec"];
        assert_eq!(
            [&spec["secret"], &spec["messagingBus"]],
            [&json!("s1"), &json!({"cluster": "rabbitmq"})]
        );
        for part in ["api", "conductor", "agent"] {
            assert_eq!(
                spec[format!("{part}ContainerImageURL")],
                image(&format!("cyborg-{part}"), "1")
            );
        }
        assert_eq!(plane.get().await["spec"]["cyborg"]["template"], Value::Null);
    }
}

#[tokio::test]
async fn scenario_04_cyborg_requires_placement() {
    let spec = with_cyborg(&json!({"placement": {"enabled": false}, "nova": null}));
    let message =
        "Cyborg requires these services to be enabled: Galera, RabbitMQ, Keystone, Placement.";
    let stack = shared_stack().await;
    let refusal = try_create(&objects(&stack, PLANE), NAME, &spec)
        .await
        .unwrap_err();
    assert_eq!(
        (refusal.code, fields(&refusal)),
        (422, vec!["spec.cyborg.enabled"])
    );
    assert!(refusal.message.ends_with(message), "{}", refusal.message);

    let plane = Plane::create_in(without_admission(stack).await, &spec, None).await;
    let condition = plane.play_until("CyborgReady", "Error").await;
    assert!(condition["message"].as_str().unwrap().ends_with(message));
    plane.play_until("KeystoneAPIReady", "Ready").await;
    assert!(plane.names("Cyborg").await.is_empty());
}

#[tokio::test]
async fn scenario_21_a_marked_timeout_follows_the_template_and_a_users_stays() {
    const HAPROXY: &str = "haproxy.router.openshift.io/timeout";
    let plane = Plane::settled(&base(&json!({}))).await;
    let annotations_become = async |expected: Value| {
        plane
            .objects("Route")
            .wait_for("keystone-public", "/metadata/annotations", expected.clone())
            .await;
        assert_eq!(
            plane.get().await["spec"]["keystone"]["apiOverride"]["route"]["metadata"]["annotations"],
            expected
        );
    };
    plane
        .edit(json!({"keystone": {"template": {"apiTimeout": 90}}}))
        .await;
    annotations_become(json!({HAPROXY: "90s", "api.keystone.openstack.org/timeout": "90s"})).await;
    plane.edit(json!({"keystone": {"apiOverride": {"route": {"metadata": {"annotations": {HAPROXY: "5s"}}}}}})).await;
    annotations_become(json!({HAPROXY: "5s"})).await;
    plane
        .edit(json!({"keystone": {"template": {"apiTimeout": 30}}}))
        .await;
    plane.pass().await;
    annotations_become(json!({HAPROXY: "5s"})).await;
}

#[tokio::test]
async fn violations_are_reported_together_and_a_unique_name_is_random() {
    let stack = shared_stack().await;
    let planes = objects(&stack, PLANE);
    let faults = json!({"messagingBus": {"cluster": "c", "user": "u"}, "memcached": {"templates": {"Upper": {}}}});
    let refusal = try_create(&planes, NAME, &base(&faults)).await.unwrap_err();
    assert_eq!(
        fields(&refusal),
        ["spec.messagingBus.user", "spec.memcached.templates.Upper"]
    );

    let mut names = std::collections::BTreeSet::new();
    for _ in 0..3 {
        let plane = try_create(
            &planes,
            NAME,
            &base(&json!({"glance": {"uniquePodNames": true}})),
        )
        .await
        .unwrap();
        names.insert(
            plane["spec"]["glance"]["serviceName"]
                .as_str()
                .unwrap()
                .to_owned(),
        );
    }
    assert!(
        names.len() > 1
            && names
                .iter()
                .all(|name| name.starts_with("glance-") && name.len() == 12),
        "{names:?}"
    );
}
