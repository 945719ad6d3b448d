//! Inheritance, the entries' hooks, and ownership.

use kube::ResourceExt;
use serde_json::{Value, json};

use crate::kinds::{CERTIFICATE, CONFIG_MAP, DATA_PLANE_SERVICE, NODE_SET, VERSION};
use crate::testing::{NAME, World, at, merged, only};

fn settled(spec: Value, patch: &Value) -> World {
    World::settled(&merged(spec, patch))
}

#[test]
fn a_value_in_the_template_wins() {
    let mount = |name| json!({"name": name, "extraVol": []});
    let world = settled(
        only(&["cinder", "ironic", "barbican", "telemetry"]),
        &json!({
            "nodeSelector": {"zone": "a"},
            "messagingBus": {"cluster": "top", "vhost": "v"},
            "notificationsBus": {"cluster": "news"},
            "extraMounts": [mount("top")],
            "cinder": {"template": {"secret": "own", "nodeSelector": {}, "messagingBus": {"cluster": "own"}, "extraMounts": [mount("own")]}},
            "rabbitmq": {"templates": {"plain": {"persistence": {"storageClassName": ""}}}},
        }),
    );
    let cinder = world.child("Cinder", "cinder");
    assert_eq!(
        [
            &cinder["secret"],
            &cinder["nodeSelector"],
            &cinder["messagingBus"]
        ],
        [&json!("own"), &json!({}), &json!({"cluster": "own"})]
    );
    assert_eq!(cinder["extraMounts"], json!([mount("own"), mount("top")]));
    assert_eq!(cinder["notificationsBus"], json!({"cluster": "news"}));
    assert_eq!(
        at(
            &world.child("Ironic", "ironic"),
            "ironicNeutronAgent.messagingBus"
        ),
        json!({"cluster": "top", "vhost": "v"})
    );
    assert_eq!(
        at(&world.child("Barbican", "barbican"), "messagingBus"),
        json!({"cluster": "rabbitmq"})
    );
    assert_eq!(at(&world.child("Galera", "galera"), "secret"), Value::Null);
    assert_eq!(
        at(
            &world.child("RabbitMq", "plain"),
            "persistence.storageClassName"
        ),
        ""
    );
    assert_eq!(
        at(
            &world.child("RabbitMq", "rabbitmq"),
            "persistence.storageClassName"
        ),
        "fast"
    );
    assert_eq!(
        at(
            &world.child("Telemetry", "telemetry"),
            "metricStorage.monitoringStack"
        ),
        Value::Null
    );
}

#[test]
fn novas_cells_start_from_the_schemas_default_and_get_their_buses() {
    let world = settled(
        only(&["nova"]),
        &json!({"messagingBus": {"cluster": "top", "vhost": "v"}}),
    );
    let cells = &world.child("Nova", "nova")["cellTemplates"];
    assert_eq!(
        cells["cell0"]["messagingBus"],
        json!({"cluster": "top", "vhost": "v"})
    );
    assert_eq!(
        at(cells, "cell0.noVNCProxyServiceTemplate"),
        json!({"enabled": false})
    );
    assert_eq!(at(cells, "cell1.cellDatabaseInstance"), "openstack-cell1");
    assert_eq!(
        at(cells, "cell1.metadataServiceTemplate"),
        json!({"enabled": false})
    );
    assert_eq!(
        at(
            cells,
            "cell1.noVNCProxyServiceTemplate.tls.vencrypt.secretName"
        ),
        "cert-nova-novncproxy-cell1-vencrypt"
    );
    let vencrypt = world.spec(CERTIFICATE, "nova-novncproxy-cell1-vencrypt");
    assert_eq!(
        [at(&vencrypt, "commonName"), at(&vencrypt, "issuerRef.name")],
        ["nova-novncproxy-cell1-public", "rootca-libvirt"]
    );

    world.edit(&json!({"nova": {"template": {"cellTemplates": {"cell0": {}, "edge": {}}}}}));
    world.settle();
    assert_eq!(
        at(
            &world.child("Nova", "nova"),
            "cellTemplates.edge.messagingBus"
        ),
        json!({"cluster": "rabbitmq-edge"})
    );
    assert!(
        world
            .all(CERTIFICATE)
            .iter()
            .all(|certificate| !certificate.name_any().contains("cell1"))
    );
}

#[test]
fn glance_has_an_api_and_follows_the_release() {
    let world = settled(only(&["glance"]), &json!({}));
    let glance = world.get(world.kind("Glance"), "glance");
    assert_eq!(at(&glance.data, "spec.glanceAPIs.default.replicas"), 0);
    assert_eq!(
        at(&glance.data, "spec.customServiceConfig"),
        "[DEFAULT]\nenabled_backends=backend1:type1 # CHANGE_ME"
    );
    assert_eq!(
        json!(glance.annotations()),
        json!({"glance.openstack.org/wsgi": "true", "glance.openstack.org/location-api": "false"})
    );

    world.edit(&json!({"glance": {"uniquePodNames": true, "serviceName": "images", "template": {"glanceAPIs": {"near": {"type": "single"}}}}}));
    world.settle();
    assert_eq!(world.child("Glance", "images")["keystoneEndpoint"], "near");
    world.edit(&json!({"glance": {"template": {"keystoneEndpoint": "near", "glanceAPIs": {"far": {"type": "edge"}}}}}));
    world.settle();
    assert!(world.find(world.kind("Glance"), "glance").is_none());
    let glance = world.child("Glance", "images");
    let labels =
        json!({"osctlplane": "", "osctlplane-service": "images", "tlGlanceAPI": "images-far-edge"});
    assert_eq!(
        at(&glance, "glanceAPIs.far.override.service"),
        json!({"internal": {"metadata": {"labels": labels}}})
    );
}

#[test]
fn infrastructure_children_have_their_particulars() {
    let world = settled(
        only(&["dns", "rabbitmq", "memcached", "ovn"]),
        &json!({
            "rabbitmq": {"templates": {"rabbitmq": {"replicas": 2}}},
            "memcached": {"templates": {"strict": {"tls": {"mtls": {"sslVerifyMode": "Require"}}}}},
        }),
    );
    assert_eq!(
        world.child("DNSMasq", "dns")["options"],
        json!([{"key": "local", "values": ["/ns.svc/"]}])
    );
    let rabbit = world.child("RabbitMq", "rabbitmq");
    assert_eq!(rabbit["targetVersion"], "4.2");
    assert_eq!(
        rabbit["tls"],
        json!({"secretName": "cert-rabbitmq-svc", "caSecretName": "cert-rabbitmq-svc", "disableNonTLSListeners": true})
    );
    let names = [
        "rabbitmq-nodes.ns.svc",
        "rabbitmq-nodes.ns.svc.cluster.local",
        "rabbitmq-server-0.rabbitmq-nodes.ns",
        "rabbitmq-server-1.rabbitmq-nodes.ns",
        "rabbitmq.ns.svc",
        "rabbitmq.ns.svc.cluster.local",
    ];
    assert_eq!(
        world.spec(CERTIFICATE, "rabbitmq-svc")["dnsNames"],
        json!(names)
    );
    assert_eq!(
        at(
            &world.child("Memcached", "strict"),
            "tls.mtls.authCertSecret.secretName"
        ),
        "cert-strict-mtls"
    );
    assert!(world.find(CERTIFICATE, "memcached-mtls").is_none());
    assert_eq!(
        world.child("OVNNorthd", "ovnnorthd")["metricsTLS"],
        json!({"secretName": "cert-ovn-metrics", "caBundleSecretName": "combined-ca-bundle"})
    );
    assert_eq!(
        world.get(CONFIG_MAP, "test-operator-config").data["data"]["tobiko-image"],
        "TEST_TOBIKO_IMAGE_URL_DEFAULT:1"
    );
}

#[test]
fn ovn_needs_a_database_but_no_controller() {
    let world = settled(
        only(&["ovn"]),
        &json!({"ovn": {"template": {"ovnController": null}}}),
    );
    assert!(world.all(world.kind("OVNController")).is_empty());
    assert!(
        world
            .plane()
            .status
            .container_images
            .contains_key("ovnControllerImage")
    );
    world.edit(&json!({"ovn": {"template": null}}));
    world.settle();
    assert_eq!(
        world.condition("OpenStackControlPlaneOVNReady").reason,
        "Requested"
    );
}

#[test]
fn a_back_end_takes_its_own_image_else_the_default() {
    let world = settled(
        only(&["cinder"]),
        &json!({"cinder": {"template": {"cinderVolumes": {"a": {}, "b": {"containerImage": "ignored"}}}}}),
    );
    world.patch(
        VERSION,
        NAME,
        &json!({"spec": {"customContainerImages": {"cinderVolumeImages": {"a": "special"}}}}),
    );
    world.reconcile();
    let default = "RELATED_IMAGE_CINDER_VOLUME_IMAGE_URL_DEFAULT:1";
    assert_eq!(
        world.child("Cinder", "cinder")["cinderVolumes"],
        json!({"a": {"containerImage": "special"}, "b": {"containerImage": default}})
    );
}

#[test]
fn a_child_waits_for_its_certificate() {
    let world = settled(only(&["galera"]), &json!({}));
    world.edit(&json!({"galera": {"templates": {"second": {}}}}));
    world.reconcile();
    assert!(world.find(world.kind("Galera"), "second").is_none());
    assert_eq!(
        world.condition("OpenStackControlPlaneMariaDBReady").reason,
        "Requested"
    );
    world.issue_certificates();
    world.reconcile();
    assert_eq!(
        at(&world.child("Galera", "second"), "tls.secretName"),
        "cert-galera-second-svc"
    );
}

#[test]
fn an_object_is_adopted_unless_it_is_someone_elses() {
    let world = World::new(&merged(
        only(&["heat", "swift", "redis"]),
        &json!({"redis": {"templates": {"memcached": {}}}}),
    ));
    let (heat, swift) = (world.kind("Heat"), world.kind("Swift"));
    world.put(heat, heat.object("heat", json!({"spec": {}})));
    world.put(swift, swift.object("swift", json!({"spec": {}})));
    let other =
        json!({"apiVersion": "v1", "kind": "Other", "name": "o", "uid": "o", "controller": true});
    world.patch(
        swift,
        "swift",
        &json!({"metadata": {"ownerReferences": [other]}}),
    );
    world.settle();
    assert_eq!(world.get(heat, "heat").owner_references()[0].name, NAME);
    assert_eq!(world.spec(swift, "swift"), json!({}));
    assert!(
        world
            .condition("OpenStackControlPlaneSwiftReady")
            .message
            .ends_with("Swift swift belongs to another controller, Other o")
    );
    assert!(
        world
            .condition("OpenStackControlPlaneRedisReady")
            .message
            .ends_with("Certificate memcached-svc belongs to the section memcached")
    );
}

#[test]
fn a_node_set_brings_the_data_plane_service_and_edits_to_it_are_reverted() {
    let world = World::settled(&json!({}));
    assert!(world.all(DATA_PLANE_SERVICE).is_empty());
    world.put(NODE_SET, NODE_SET.object("compute", json!({})));
    world.reconcile();
    let spec = world.spec(DATA_PLANE_SERVICE, "cyborg");
    assert_eq!(spec["playbook"], "osp.edpm.cyborg");
    world.patch(
        DATA_PLANE_SERVICE,
        "cyborg",
        &json!({"spec": {"playbook": "other", "role": "added"}}),
    );
    world.reconcile();
    assert_eq!(world.spec(DATA_PLANE_SERVICE, "cyborg"), spec);
}
