mod services;

use kube::ResourceExt;
use kube::api::DynamicObject;
use serde_json::{Value, json};

use super::*;
use crate::cluster::Observed;
use crate::kinds::PLANE;
use crate::testing::{NAME, World, at, environment, everything, merged, only, plane_object};

fn defaulted(patch: &Value) -> Value {
    let default = |object: &DynamicObject| {
        default_plane(&Catalogue::openstack(), object, Naming::Random(0x123_0abcd)).unwrap()
    };
    let once = default(&plane_object(&merged(everything(), patch)));
    assert_eq!(
        json!(default(&once)),
        json!(once),
        "defaulting is idempotent"
    );
    once.data["spec"].clone()
}

fn refused_fields(new: &Value, old: Option<&Value>) -> Vec<String> {
    let object = |patch| plane_object(&merged(everything(), patch));
    let found = validate_plane(
        &Catalogue::openstack(),
        &object(new),
        old.map(object).as_ref(),
        &Observed::default(),
    );
    found.into_iter().map(|violation| violation.field).collect()
}

#[test]
fn the_label_is_added_and_the_trigger_dropped() {
    let mut plane = plane_object(&json!({}));
    plane
        .annotations_mut()
        .insert("openstack.org/reconcile-trigger".into(), "now".into());
    let plane = default_plane(&Catalogue::openstack(), &plane, Naming::Random(0)).unwrap();
    assert_eq!(
        json!(plane.labels()),
        json!({"core.openstack.org/openstackcontrolplane": ""})
    );
    assert!(plane.annotations().is_empty());
    assert_eq!(
        plane.data["spec"],
        json!({"secret": "", "storageClass": ""})
    );
}

#[test]
fn present_templates_are_completed_and_only_pinned_classes_are_inherited() {
    let spec = defaulted(
        &json!({"ironic": {"template": null}, "octavia": {"template": {}}, "swift": {"template": {}}, "glance": {"template": {}}}),
    );
    assert_eq!(
        at(&spec, "octavia.template.octaviaAPI"),
        json!({"databaseInstance": "", "secret": "", "serviceAccount": ""})
    );
    assert_eq!(
        at(&spec, "glance.template"),
        json!({"databaseInstance": "", "secret": "", "imageCache": {"size": ""}})
    );
    assert_eq!(
        at(&spec, "galera.templates.galera"),
        json!({"storageClass": "fast", "storageRequest": ""})
    );
    assert_eq!(
        at(&spec, "swift.template.swiftStorage.storageClass"),
        "fast"
    );
    assert_eq!(at(&spec, "ironic.template"), Value::Null);
}

#[test]
fn every_deprecated_bus_field_moves_unless_the_new_one_is_set() {
    let mut moved = 0;
    for service in Catalogue::openstack().services {
        for (old, bus) in service.children.iter().flat_map(|child| &child.deprecated) {
            let old = crate::path::Path::from(service.section)
                .key("template")
                .join(old.with_key(Some("cell0")));
            let cluster = old.split().unwrap().0.key(bus).key("cluster");
            let mut patch = json!({});
            old.set(&mut patch, "old");
            assert_eq!(
                [
                    at(&defaulted(&patch), &old),
                    at(&defaulted(&patch), &cluster)
                ],
                [Value::Null, json!("old")]
            );
            cluster.set(&mut patch, "new");
            assert_eq!(
                [
                    at(&defaulted(&patch), &old),
                    at(&defaulted(&patch), &cluster)
                ],
                [Value::Null, json!("new")]
            );
            moved += 1;
        }
    }
    assert!(moved >= 23);
    assert_eq!(
        defaulted(&json!({"notificationsBusInstance": "old"}))["notificationsBus"],
        json!({"cluster": "old"})
    );
}

#[test]
fn route_timeouts_follow_each_api() {
    let apis =
        json!({"own": {"apiTimeout": 5}, "zero": {"apiTimeout": 0}, "far": {"type": "edge"}});
    let spec = defaulted(&json!({
        "glance": {"template": {"apiTimeout": 70, "glanceAPIs": apis}, "apiOverrides": {"gone": {}}},
        "heat": {"enabled": false},
        "manila": {"enabled": false, "template": {}},
    }));
    let timeout = |place: &str| {
        at(&spec, place)["route"]["metadata"]["annotations"]["haproxy.router.openshift.io/timeout"]
            .clone()
    };
    let places = [
        "glance.apiOverrides.own",
        "glance.apiOverrides.zero",
        "neutron.apiOverride",
        "telemetry.aodhApiOverride",
        "manila.apiOverride",
    ];
    assert_eq!(places.map(timeout), ["5s", "70s", "120s", "60s", "60s"]);
    for absent in [
        "glance.apiOverrides.far",
        "glance.apiOverrides.gone",
        "heat.apiOverride",
        "swift.proxyOverride",
    ] {
        assert_eq!(at(&spec, absent), Value::Null, "{absent}");
    }
    assert_eq!(
        at(&spec, "ironic.inspectorOverride.route.metadata.annotations")["inspector.ironic.openstack.org/timeout"],
        "60s"
    );
}

#[test]
fn a_unique_name_is_random_at_first_and_later_that_of_the_child() {
    let unique = json!({"cinder": {"uniquePodNames": true}});
    assert_eq!(
        at(&defaulted(&unique), "cinder.serviceName"),
        "cinder-0abcd"
    );
    for (world, name) in [
        (World::new(&only(&["cinder"])), "cinder-abcde"),
        (World::settled(&only(&["cinder"])), "cinder"),
    ] {
        world.edit(&unique);
        let plane = world.observe(|observed| {
            default_plane(
                &world.environment.catalogue,
                &world.get(PLANE, NAME),
                Naming::Existing(observed),
            )
        });
        assert_eq!(at(&plane.unwrap().data, "spec.cinder.serviceName"), name);
    }
}

#[test]
fn each_rule_names_its_field() {
    let keyed = |length: usize| json!({"a".repeat(length): {}});
    let idle = |length: usize| json!({"a".repeat(length): {"replicas": 0}});
    let long = |prefix: &str, length: usize| format!("{prefix}.{}", "a".repeat(length));
    let cells = |cells: Value| json!({"nova": {"template": {"cellTemplates": cells}}});
    let (bus, foreign) = (
        json!({"messagingBus": {"cluster": "one"}}),
        json!({"topologyRef": {"name": "t", "namespace": "other"}}),
    );
    let cases = [
        (foreign.clone(), "topologyRef.namespace".into()),
        (
            json!({"ironic": {"template": {"ironicConductors": [foreign]}}}),
            "ironic.template.ironicConductors[0].topologyRef.namespace".into(),
        ),
        (
            json!({"notificationsBus": {"cluster": "c", "user": "u"}}),
            "notificationsBus.user".into(),
        ),
        (
            json!({"tls": {"ingress": {"cert": {"duration": "long"}}}}),
            "tls.ingress.cert.duration".into(),
        ),
        (
            json!({"horizon": {"apiOverride": {"route": {"spec": {"tls": {"key": "k"}}}}}}),
            "horizon.apiOverride.route.spec.tls.certificate".into(),
        ),
        (
            json!({"keystone": {"template": {"override": {"service": {"admin": {}}}}}}),
            "keystone.template.override.service.admin".into(),
        ),
        (
            json!({"redis": {"templates": {"No_Label": {}}}}),
            "redis.templates.No_Label".into(),
        ),
        (
            json!({"rabbitmq": {"templates": {"rabbitmq": {"replicas": 1_000_000_000}}}}),
            "rabbitmq.templates.rabbitmq.replicas".into(),
        ),
        (
            json!({"memcached": {"templates": merged(keyed(52), &keyed(53))}}),
            long("memcached.templates", 53),
        ),
        (
            json!({"galera": {"templates": merged(keyed(46), &keyed(47))}}),
            long("galera.templates", 47),
        ),
        (
            json!({"cinder": {"template": {"cinderVolumes": merged(keyed(38), &keyed(39))}}}),
            long("cinder.template.cinderVolumes", 39),
        ),
        (
            json!({"glance": {"template": {"glanceAPIs": merged(idle(39), &idle(40)), "keystoneEndpoint": "a".repeat(39)}}}),
            long("glance.template.glanceAPIs", 40),
        ),
        (
            cells(merged(merged(keyed(35), &keyed(36)), &json!({"cell0": {}}))),
            long("nova.template.cellTemplates", 36),
        ),
        (
            cells(json!({"cell1": {}})),
            "nova.template.cellTemplates".into(),
        ),
        (
            cells(json!({"cell0": {}, "a": bus, "b": bus})),
            "nova.template.cellTemplates".into(),
        ),
        (
            cells(json!({"cell0": bus, "a": {"metadataServiceTemplate": {"enabled": true}}})),
            "nova.template.cellTemplates".into(),
        ),
    ];
    for (patch, field) in cases {
        assert_eq!(refused_fields(&patch, None), [format!("spec.{field}")]);
        assert_eq!(
            refused_fields(&patch, Some(&json!({}))).len(),
            1,
            "{field} on update"
        );
        assert!(
            refused_fields(&patch, Some(&patch)).is_empty(),
            "{field} was there before"
        );
    }
}

#[test]
fn a_standalone_ironic_needs_no_keystone() {
    let messages = |standalone| {
        let template = json!({"standalone": standalone, "ironicConductors": [{}], "ironicNeutronAgent": {"replicas": 0}});
        let plane =
            plane_object(&json!({"galera": {}, "ironic": {"enabled": true, "template": template}}));
        Violation::describe(&validate_plane(
            &Catalogue::openstack(),
            &plane,
            None,
            &Observed::default(),
        ))
    };
    assert_eq!(messages(true), "");
    assert_eq!(
        messages(false),
        "spec.ironic.enabled: Ironic requires these services to be enabled: Galera, Keystone."
    );
}

#[test]
fn a_target_cannot_change_under_the_old_custom_images() {
    let version = |target: &str, image: &str| {
        let status = json!({"deployedVersion": "1", "containerImageVersionDefaults": {"0": {}, "1": {}}, "trackedCustomImages": {"1": {"mariadbImage": "old"}}});
        VERSION.object(NAME, json!({"spec": {"targetVersion": target, "customContainerImages": {"mariadbImage": image}}, "status": status}))
    };
    let fields = |new: &DynamicObject| -> Vec<_> {
        let found = validate_version(
            &environment("2").release,
            new,
            Some(&version("1", "old")),
            &Observed::default(),
        )
        .unwrap();
        found.into_iter().map(|violation| violation.field).collect()
    };
    assert_eq!(fields(&version("2", "old")), ["spec.customContainerImages"]);
    assert_eq!(fields(&version("3", "new")), ["spec.targetVersion"]);
    let mut waived = version("2", "old");
    waived
        .annotations_mut()
        .insert(SKIP_IMAGE_CHECK.into(), String::new());
    for accepted in [
        version("1", "old"),
        version("2", "new"),
        version("0", ""),
        version("", ""),
        waived,
    ] {
        assert!(fields(&accepted).is_empty(), "{}", accepted.data["spec"]);
    }
}
