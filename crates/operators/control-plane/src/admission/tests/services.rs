//! The rules of each service's own webhook.

use serde_json::{Value, json};

use super::refused_fields;
use crate::admission::validate_plane;
use crate::kinds::PLANE;
use crate::path::Path;
use crate::testing::{NAME, World, merged, only};

fn template(section: &str, template: &Value) -> Value {
    json!({section: {"template": template}})
}

/// `base` is accepted with `good` at `path`, and refused at `field` with `bad` there.
#[track_caller]
fn assert_rule(base: &Value, path: &str, [good, bad]: [Value; 2], field: &str) {
    let with = |value| {
        let mut spec = base.clone();
        Path::from(path).set(&mut spec, value);
        refused_fields(&spec, None)
    };
    assert_eq!(with(good), [""; 0], "{path}");
    assert_eq!(with(bad), [format!("spec.{path}{field}")]);
}

#[test]
fn only_known_files_may_be_overwritten() {
    let cells = json!({"cellTemplates": {"cell0": {}, "a": {}}});
    for (parent, file) in [
        ("neutron.template", "policy.yaml"),
        ("placement.template", "policy.yaml"),
        (
            "nova.template.apiServiceTemplate",
            "nova_api_audit_map.conf",
        ),
        ("nova.template.metadataServiceTemplate", "api-paste.ini"),
        (
            "nova.template.cellTemplates.a.metadataServiceTemplate",
            "api-paste.ini",
        ),
        (
            "nova.template.cellTemplates.a.novaComputeTemplates.b",
            "provider-1.yaml",
        ),
    ] {
        assert_rule(
            &template("nova", &cells),
            &format!("{parent}.defaultConfigOverwrite"),
            [json!({file: ""}), json!({"provider.conf": ""})],
            ".provider.conf",
        );
    }
}

#[test]
fn a_probe_that_executes_needs_a_command() {
    for parent in [
        "galera.templates.galera",
        "placement.template",
        "cinder.template.cinderVolumes.a",
        "manila.template.manilaScheduler",
        "nova.template.schedulerServiceTemplate",
        "cyborg.template.apiServiceTemplate",
        "cyborg.template.conductorServiceTemplate",
    ] {
        let probes = [json!(["true"]), json!([])].map(|it| json!({"type": "Exec", "command": it}));
        let path = format!("{parent}.override.probes.livenessProbes");
        assert_rule(&json!({}), &path, probes, ".command");
    }
}

#[test]
fn settings_that_depend_on_others_are_checked() {
    let url = json!({"endpointURL": "https://keystone.example"});
    let external = json!({"externalKeystoneAPI": true, "override": {"service": {"public": url, "internal": url}}});
    let external = template("keystone", &external);
    for bad in ["", "keystone.example"] {
        let path = "keystone.template.override.service.internal.endpointURL";
        assert_rule(&external, path, [json!("http://k:5000"), json!(bad)], "");
    }
    assert_rule(
        &template("cinder", &json!({"cinderBackups": {"a": {}}})),
        "cinder.template.cinderBackup.replicas",
        [json!(0), Value::Null],
        "",
    );
    assert_rule(
        &template("barbican", &json!({"enabledSecretStores": ["pkcs11"]})),
        "barbican.template.pkcs11",
        [json!({}), Value::Null],
        "",
    );
    let path = "telemetry.template.cloudkitty.s3StorageConfig.secret";
    let secret = |name, type_| json!({"name": name, "type": type_});
    for (bad, field) in [(secret("", "s3"), ".name"), (secret("n", "nfs"), ".type")] {
        assert_rule(&json!({}), path, [secret("n", "s3"), bad], field);
    }
    let off = json!({"cloudkitty": {"enabled": false, "s3StorageConfig": {}}});
    assert_eq!(refused_fields(&template("telemetry", &off), None), [""; 0]);
    for (path, good, bad) in [
        ("rabbitmq.templates.rabbitmq.queueType", "Quorum", "None"),
        ("manila.template.memcachedInstance", "cache", ""),
    ] {
        assert_rule(&json!({}), path, [json!(good), json!(bad)], "");
    }
}

#[test]
fn glance_needs_a_listed_api_and_a_backend_that_split_pods_share() {
    let refused = |spec: Value| refused_fields(&template("glance", &spec), None);
    let config = |backends| {
        format!("[DEFAULT]\r\n#enabled_backends=x:rbd\r\n enabled_backends = {backends}\r\n")
    };
    for (top, own, is_accepted) in [
        (String::new(), String::new(), false),
        (config("a:file"), String::new(), false),
        (config("a:rbd"), config("a:file"), false),
        (config("a:file"), config("a:rbd"), true),
        (config("a:file,b:rbd"), "[DEFAULT]".into(), true),
    ] {
        let spec =
            json!({"customServiceConfig": top, "glanceAPIs": {"a": {"customServiceConfig": own}}});
        let expected = (!is_accepted).then_some("spec.glance.template.glanceAPIs.a.type");
        assert_eq!(refused(spec), Vec::from_iter(expected), "{top} {own}");
    }
    let apis = json!({"a": {"type": "single"}, "idle": {"replicas": 0}, "far": {"type": "edge"}});
    let base = template("glance", &json!({"glanceAPIs": apis}));
    for bad in ["", "far", "absent"] {
        let path = "glance.template.keystoneEndpoint";
        assert_rule(&base, path, [json!("a"), json!(bad)], "");
    }
}

#[test]
fn novas_cells_are_checked() {
    let computes = json!({"b": {"computeDriver": "ironic.IronicDriver"}});
    let cells = json!({"cell0": {}, "a": {"novaComputeTemplates": computes}});
    let nova = json!({"cellTemplates": cells, "metadataServiceTemplate": {"enabled": false}});
    let long = "c".repeat(21);
    for (path, values, field) in [
        (
            "cell0.metadataServiceTemplate.enabled",
            [json!(false), json!(true)],
            "",
        ),
        (
            "cell0.noVNCProxyServiceTemplate.enabled",
            [json!(false), json!(true)],
            "",
        ),
        (
            "cell0.novaComputeTemplates",
            [json!({}), json!({"b": {}})],
            ".b",
        ),
        (
            "a.novaComputeTemplates.b.replicas",
            [json!(1), json!(2)],
            "",
        ),
        (
            "a.novaComputeTemplates",
            [json!({"c.d": {}}), json!({"c.-d": {}})],
            ".c.-d",
        ),
        (
            "a.novaComputeTemplates",
            [json!({&long[1..]: {}}), json!({&long: {}})],
            &*format!(".{long}"),
        ),
        ("a.dbPurge.schedule", [json!("@daily"), json!("daily")], ""),
    ] {
        let path = format!("nova.template.cellTemplates.{path}");
        assert_rule(&template("nova", &nova), &path, values, field);
    }
}

#[test]
fn ironics_conductors_and_ranges_are_checked() {
    let range = |start: u8, end: u8| json!({"cidr": "192.0.2.0/24", "start": format!("192.0.2.{start}"), "end": format!("192.0.2.{end}")});
    let base = json!({"ironicConductors": [{}], "ironicInspector": {"dhcpRanges": [range(1, 9)]}});
    let base = template("ironic", &base);
    let path = "ironic.template.rpcTransport";
    assert_rule(&base, path, [json!(""), json!("grpc")], "");

    let path = "ironic.template.ironicConductors";
    let two = |group| json!([{}, {"conductorGroup": group}]);
    assert_rule(&base, path, [two("a"), json!([])], "");
    assert_rule(&base, path, [two("a"), two("")], "[1].conductorGroup");
    let six = json!({"cidr": "2001:db8::/64", "start": "2001:db8::1", "end": "2001:db8::9"});
    let with = |range: &Value, patch| json!([{"dhcpRanges": [merged(range.clone(), &patch)]}]);
    for (good, patch, field) in [
        (range(10, 20), json!({"cidr": "192.0.2.0"}), ".cidr"),
        (range(10, 20), json!({"start": "192.0.3.1"}), ".start"),
        (range(10, 20), json!({"end": "2001:db8::9"}), ".end"),
        (range(10, 20), range(10, 10), ".end"),
        (range(10, 20), json!({"gateway": "router"}), ".gateway"),
        (range(10, 20), range(9, 20), ""),
        (six, json!({"gateway": "2001:db8::a"}), ".gateway"),
    ] {
        let values = [with(&good, json!({})), with(&good, patch)];
        assert_rule(&base, path, values, &format!("[0].dhcpRanges[0]{field}"));
    }

    let standalone = merged(base, &template("ironic", &json!({"standalone": true})));
    let path = "ironic.template.ironicNeutronAgent.replicas";
    assert_rule(&standalone, path, [json!(0), Value::Null], "");
}

#[test]
fn a_change_that_would_lose_data_is_refused_and_never_reaches_the_child() {
    for (path, stem, kind, [before, after]) in [
        (
            "heat.template.databaseInstance",
            "Heat",
            "Heat",
            [json!("a"), json!("b")],
        ),
        (
            "glance.template.glanceAPIs.a.type",
            "Glance",
            "Glance",
            [json!("single"), Value::Null],
        ),
        (
            "swift.template.swiftStorage.replicas",
            "Swift",
            "Swift",
            [json!(3), Value::Null],
        ),
        (
            "rabbitmq.templates.rabbitmq.replicas",
            "RabbitMQ",
            "RabbitMq",
            [json!(3), json!(2)],
        ),
    ] {
        let [before, after] = [before, after].map(|value| {
            let mut patch = template("glance", &json!({"glanceAPIs": {"a": {"replicas": 0}}}));
            Path::from(path).set(&mut patch, value);
            patch
        });
        assert_eq!(
            refused_fields(&after, Some(&before)),
            [format!("spec.{path}")]
        );

        // Without admission.
        let section = path.split('.').next().unwrap();
        let world = World::settled(&merged(only(&[section, "glance"]), &before));
        let (children, good) = (world.all(world.kind(kind)), world.get(PLANE, NAME));
        world.edit(&after);
        world.reconcile();
        let condition = world.condition(&format!("OpenStackControlPlane{stem}Ready"));
        assert!(
            condition.is_error() && condition.message.contains(path),
            "{condition:?}"
        );
        assert_eq!(world.all(world.kind(kind)), children);

        let (catalogue, bad) = (&world.environment.catalogue, world.get(PLANE, NAME));
        let way_back = world.observe(|it| validate_plane(catalogue, &good, Some(&bad), it));
        assert_eq!(way_back, []);
    }
    let with_apis = |apis| {
        template(
            "glance",
            &json!({"keystoneEndpoint": "a", "glanceAPIs": apis}),
        )
    };
    let one = with_apis(json!({"a": {"type": "single"}}));
    let two = merged(one.clone(), &with_apis(json!({"b": {"type": "edge"}})));
    assert_eq!(refused_fields(&two, Some(&one)), [""; 0]);
}
