//! Services, Routes and their certificates.

use kube::ResourceExt;
use serde_json::{Value, json};

use crate::kinds::{CERTIFICATE, ROUTE, SECRET, SERVICE};
use crate::testing::{World, at, only};

#[test]
fn an_incomplete_group_keeps_its_names_and_a_gone_service_takes_its_objects() {
    let world = World::settled(&only(&["keystone"]));
    let before = world.child("KeystoneAPI", "keystone");
    assert_eq!(
        at(&before, "override.service.public.endpointURL"),
        "https://keystone-public.test"
    );
    world.remove(SERVICE, "keystone-public");
    world.reconcile();
    assert_eq!(world.child("KeystoneAPI", "keystone"), before);
    assert!(world.condition("Ready").is_true());
    let names = [CERTIFICATE, ROUTE]
        .into_iter()
        .flat_map(|kind| world.all(kind))
        .map(|object| object.name_any());
    assert_eq!(
        names
            .filter(|name| name.starts_with("keystone"))
            .collect::<Vec<_>>(),
        ["keystone-internal-svc"]
    );
}

#[test]
fn a_services_annotations_shape_its_certificate_and_route() {
    let world = World::settled(&only(&["horizon"]));
    let annotations = json!({"additionalSubjectNames": "b.test, a.test,", "core.openstack.org/ingress_target_port_name": "web"});
    world.patch(
        SERVICE,
        "horizon-public",
        &json!({"metadata": {"annotations": annotations}}),
    );
    world.reconcile();
    let names = [
        "a.test",
        "b.test",
        "horizon-public.ns.svc",
        "horizon-public.ns.svc.cluster.local",
    ];
    assert_eq!(
        world.spec(CERTIFICATE, "horizon-public-svc")["dnsNames"],
        json!(names)
    );
    let route = world.get(ROUTE, "horizon-public");
    assert_eq!(at(&route.data, "spec.port.targetPort"), "web");
    assert!(
        route.annotations()["haproxy.router.openshift.io/hsts_header"]
            .starts_with("max-age=31536000;")
    );
    let owners: Vec<_> = route
        .owner_references()
        .iter()
        .map(|owner| (owner.kind.as_str(), owner.controller))
        .collect();
    assert_eq!(
        owners,
        [("OpenStackControlPlane", Some(true)), ("Horizon", None)]
    );
}

#[test]
fn a_routes_identity_is_the_secret_else_the_override_else_generated() {
    let world = World::settled(&only(&["swift"]));
    let identity = || {
        ["certificate", "key", "caCertificate"]
            .map(|field| world.spec(ROUTE, "swift-public")["tls"][field].clone())
    };
    assert_eq!(identity(), ["cert-swift-public-route", "key", "ca"]);

    let inline =
        json!({"termination": "edge", "certificate": "c", "key": "k", "caCertificate": "a"});
    world.edit(&json!({"swift": {"proxyOverride": {"route": {"spec": {"host": "own.test", "tls": inline}}}}}));
    world.reconcile();
    assert_eq!(identity(), ["c", "k", "a"]);
    assert_eq!(
        at(
            &world.spec(ROUTE, "swift-public"),
            "tls.destinationCACertificate"
        ),
        Value::Null
    );
    assert_eq!(
        at(
            &world.child("Swift", "swift"),
            "swiftProxy.override.service.public.endpointURL"
        ),
        "https://own.test"
    );
    assert!(world.find(CERTIFICATE, "swift-public-route").is_none());

    world.put_secret("mine", &[("tls.crt", "mine")]);
    world.edit(&json!({"swift": {"proxyOverride": {"tls": {"secretName": "mine"}}}}));
    world.reconcile();
    assert_eq!(identity(), ["c", "k", "a"]);
    assert!(
        world
            .condition("OpenStackControlPlaneCustomTLSReadyCondition")
            .message
            .ends_with("Secret mine needs both tls.crt and tls.key")
    );
    world.put_secret("mine", &[("tls.crt", "mine"), ("tls.key", "secret")]);
    world.reconcile();
    assert_eq!(identity(), [json!("mine"), json!("secret"), Value::Null]);
}

#[test]
fn a_monitoring_service_is_handled_once_its_part_is_up() {
    let world = World::settled(&only(&["telemetry"]));
    let metadata = json!({"name": "prom", "labels": {"app.kubernetes.io/name": "metric-storage-prometheus"}, "annotations": {"endpoint": "internal"}});
    world.put(
        SERVICE,
        serde_json::from_value(json!({"metadata": metadata})).unwrap(),
    );
    world.settle();
    let storage = || world.child("Telemetry", "telemetry")["metricStorage"].clone();
    assert_eq!(
        at(&storage(), "prometheusClientCertSecret.secretName"),
        "cert-prom-client"
    );
    assert_eq!(
        storage()["prometheusTls"],
        json!({"caBundleSecretName": "combined-ca-bundle"})
    );

    let report = |status| {
        world.patch(
            world.kind("Telemetry"),
            "telemetry",
            &json!({"status": {"conditions": [{"type": "MetricStorageReady", "status": status}]}}),
        );
    };
    for status in ["True", "False"] {
        report(status);
        world.reconcile();
        world.issue_certificates();
        world.reconcile();
        assert_eq!(at(&storage(), "prometheusTls.secretName"), "cert-prom-svc");
        assert!(world.find(CERTIFICATE, "prom-svc").is_some());
    }
}

#[test]
fn a_secrets_annotations_override_its_backup_labels() {
    let world = World::settled(&only(&["memcached"]));
    let annotations =
        json!({"backup.openstack.org/backup": "TRUE", "backup.openstack.org/restore-order": "40"});
    world.patch(
        SECRET,
        "cert-memcached-svc",
        &json!({"metadata": {"annotations": annotations}}),
    );
    world.reconcile();
    let labels = json!({
        "service-cert": "",
        "backup.openstack.org/backup": "true",
        "backup.openstack.org/restore": "true",
        "backup.openstack.org/restore-order": "40",
    });
    assert_eq!(
        at(
            &world.spec(CERTIFICATE, "memcached-svc"),
            "secretTemplate.labels"
        ),
        labels
    );
}
