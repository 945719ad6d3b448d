//! What a template gains and loses on its way to the child.

use serde_json::json;

use crate::builtin::CRD;
use crate::kinds::SERVICE;
use crate::testing::{NAME, World, at, everything, merged, only};

#[test]
fn a_child_gets_the_defaults_of_its_services_webhook() {
    let apis = json!({"a": {"type": "single"}, "b": {"type": "edge", "apiTimeout": 5}});
    let world = World::settled(&merged(
        everything(),
        &json!({
            "glance": {"template": {"apiTimeout": 70, "keystoneEndpoint": "a", "glanceAPIs": apis}},
            "heat": {"template": {"dbPurge": {"age": 7, "schedule": ""}}},
            "keystone": {"template": {"apiTimeout": 0}},
            "rabbitmq": {"templates": {"rabbitmq": {"queueType": "Mirrored", "terminationGracePeriodSeconds": 604_800}}},
        }),
    ));
    let nightly = json!({"age": 30, "schedule": "1 0 * * *"});
    let cache = json!({"cleanerScheduler": "*/30 * * * *", "prunerScheduler": "1 0 * * *"});
    for (kind, path, value) in [
        ("Barbican", "messagingBus.cluster", json!("rabbitmq")),
        ("Cinder", "dbPurge", nightly.clone()),
        ("Cyborg", "messagingBus.cluster", json!("rabbitmq")),
        ("Glance", "dbPurge", nightly.clone()),
        ("Glance", "glanceAPIs.a.apiTimeout", json!(70)),
        ("Glance", "glanceAPIs.b.apiTimeout", json!(5)),
        ("Glance", "glanceAPIs.b.imageCache", cache),
        ("Glance", "storage.external", json!(true)),
        (
            "Heat",
            "dbPurge",
            json!({"age": 7, "schedule": "1 0 * * *"}),
        ),
        ("Ironic", "rpcTransport", json!("json-rpc")),
        ("KeystoneAPI", "apiTimeout", json!(60)),
        ("Manila", "dbPurge", nightly),
        ("Nova", "cellTemplates.cell1.dbPurge", json!({})),
        ("RabbitMq", "queueType", json!("Quorum")),
        ("RabbitMq", "terminationGracePeriodSeconds", json!(60)),
        ("Watcher", "dbPurge", json!({})),
    ] {
        let child = &world.all(world.kind(kind))[0];
        assert_eq!(at(&child.data["spec"], path), value, "{kind} {path}");
    }
}

#[test]
fn a_field_that_the_childs_crd_lacks_is_dropped_with_one_warning() {
    const IGNORED: &str = "OpenStackControlPlaneFieldsIgnored";
    let world = World::settled(&json!({"memcached": {"templates": {"cache": {}}}}));
    let kind = world.kind("Memcached");
    let spec =
        json!({"type": "object", "properties": {"containerImage": {}, "replicas": {}, "tls": {}}});
    let version =
        json!({"name": "v1beta1", "schema": {"openAPIV3Schema": {"properties": {"spec": spec}}}});
    let crd = CRD.object("crd", json!({"spec": {"versions": [version]}}));
    world.install_crd(kind, crd);

    world.edit(&json!({"memcached": {"templates": {"cache": {"replicas": 2, "leftover": 1}}}}));
    let events = world.reconcile().events().to_vec();
    let given = world.condition(IGNORED);
    assert!(
        given
            .message
            .ends_with(": spec.memcached.templates.cache.leftover")
    );
    assert_eq!(
        events,
        [format!(
            "Warning {} {NAME}: {}",
            given.reason, given.message
        )]
    );
    world.settle();
    assert_eq!(world.child("Memcached", "cache")["replicas"], 2);
    assert!(world.condition("Ready").is_true());
    assert_eq!(world.condition(IGNORED), given);
    world.assert_a_pass_writes_nothing();

    world.edit(&json!({"memcached": {"templates": {"cache": {"leftover": null}}}}));
    world.reconcile();
    assert!(
        world
            .plane()
            .status
            .conditions
            .iter()
            .all(|it| it.type_ != IGNORED)
    );
}

#[test]
fn an_external_keystone_follows_the_url_in_its_template() {
    let world = World::settled(&only(&["keystone"]));
    for name in ["keystone-public", "keystone-internal"] {
        world.remove(SERVICE, name);
    }
    let url = json!({"endpointURL": "https://elsewhere.test"});
    let template = json!({"externalKeystoneAPI": true, "override": {"service": {"public": url, "internal": url}}});
    world.edit(&json!({"keystone": {"template": template}}));
    world.reconcile();
    assert_eq!(
        at(
            &world.child("KeystoneAPI", "keystone"),
            "override.service.public.endpointURL"
        ),
        url["endpointURL"]
    );
}
