//! Starting on objects that upstream's operator made.

use std::collections::BTreeMap;

use k8s_openapi::ByteString;
use knockon_control_plane::catalogue::Catalogue;
use knockon_demo::FakeOperators;
use kube::api::PostParams;
use serde_json::{Value, json};

use super::{
    deployment::Deployment,
    plane::{NAME, PLANE, Plane, VERSION, objects},
};
use crate::support::{Stack, read_yaml, upstream};

/// Creates an object as upstream's operator does: not by apply, and as the field manager `manager`.
async fn create_as_upstream(stack: &Stack, kind: &str, object: Value) -> Value {
    let objects = objects(stack, kind);
    let object = serde_json::from_value(objects.typed(object)).unwrap();
    let params = PostParams {
        field_manager: Some("manager".into()),
        ..PostParams::default()
    };
    json!(objects.api().await.create(&params, &object).await.unwrap())
}

#[tokio::test]
async fn what_upstream_wrote_can_be_removed_and_other_peoples_fields_stay() {
    let service = json!({"service": {"metadata": {"annotations": {"a": "1", "b": "2"}}}});
    let template = json!({"replicas": 3, "override": service});
    // The missing Topology holds the operator back until the child is there.
    let plane = Plane::create(&json!({
        "topologyRef": {"name": "absent"},
        "nodeSelector": {"pool": "old"},
        "memcached": {"templates": {"cache": template}},
    }))
    .await;
    let owner = json!({"apiVersion": "core.openstack.org/v1beta1", "kind": PLANE, "name": NAME, "uid": plane.get().await["metadata"]["uid"], "controller": true});
    let mut child =
        json!({"metadata": {"name": "cache", "ownerReferences": [owner]}, "spec": template});
    child["spec"]["nodeSelector"] = json!({"pool": "old"});
    child["spec"]["removedMeanwhile"] = json!(true);
    create_as_upstream(&plane.stack, "Memcached", child).await;
    let caches = plane.objects("Memcached");
    caches.patch("cache", json!({"spec": {"byHand": 1}})).await;
    plane.edit(json!({"topologyRef": null})).await;
    plane.settle().await;

    let less = json!({"replicas": null, "override": {"service": {"metadata": {"annotations": {"a": null}}}}});
    plane
        .edit(json!({"nodeSelector": null, "memcached": {"templates": {"cache": less}}}))
        .await;
    plane.settle().await;
    let spec = caches.get("cache").await["spec"].take();
    let fields: Vec<_> = spec.as_object().unwrap().keys().collect();
    assert_eq!(fields, ["byHand", "containerImage", "override", "tls"]);
    assert_eq!(
        spec["override"]["service"]["metadata"]["annotations"],
        json!({"b": "2"})
    );
    plane.assert_a_pass_writes_nothing().await;
}

/// The recorded objects, under this test's names, owners first.
fn recorded(namespace: &str) -> Vec<Value> {
    let file = upstream("control-plane/recorded/all-services/objects.yaml");
    let text = json!(read_yaml(&file))
        .to_string()
        .replace("openstack-galera-network-isolation", NAME)
        .replace(".upa.", &format!(".{namespace}."));
    let text = [
        ("\"upa.", "\"{}."),
        ("/upa.", "/{}."),
        (".upa\"", ".{}\""),
        ("\"upa\"", "\"{}\""),
    ]
    .iter()
    .fold(text, |text, (old, new)| {
        text.replace(old, &new.replace("{}", namespace))
    });
    let mut all: Vec<Value> = serde_json::from_str(&text).unwrap();
    all.sort_by_key(|object| match object["kind"].as_str() {
        Some(PLANE) => 0,
        Some("Route" | "Secret") => 2,
        _ => 1,
    });
    all
}

/// The Services that a child's operator has made, judged by the certificates that the child names.
fn services_of(spec: &Value, found: &mut Vec<Value>) {
    let (service, tls) = (&spec["override"]["service"], &spec["tls"]);
    for (settings, tls) in [
        (&service["public"], &tls["api"]["public"]),
        (&service["internal"], &tls["api"]["internal"]),
        (service, tls),
        (service, &tls["service"]),
    ] {
        let mut labels = settings["metadata"]["labels"].clone();
        let name = tls["secretName"]
            .as_str()
            .and_then(|name| name.strip_prefix("cert-")?.strip_suffix("-svc"))
            .filter(|_| labels["osctlplane"] == "");
        let Some(name) = name else { continue };
        let is_public = settings["endpointURL"].is_string();
        if name == "nova-metadata-internal" {
            labels["endpoint"] = json!("internal");
            labels["service"] = json!("nova-metadata");
        }
        let annotations = json!({"endpoint": if is_public { "public" } else { "internal" }, "core.openstack.org/ingress_create": is_public.to_string()});
        found.push(json!({"metadata": {"name": name, "labels": labels, "annotations": annotations}, "spec": {"clusterIP": "None"}}));
    }
    for inner in spec.as_object().into_iter().flat_map(|it| it.values()) {
        services_of(inner, found);
    }
}

/// Gives a Route or the bundle what upstream would have copied into it from other Secrets.
async fn unredact(stack: &Stack, others: &FakeOperators, object: &mut Value) {
    others.issue_certificates().await.unwrap();
    let secrets = objects(stack, "Secret");
    let text = async |name: &str, key: &str| {
        let value = secrets.get(name).await["data"][key].take();
        String::from_utf8(serde_json::from_value::<ByteString>(value).unwrap().0).unwrap()
    };
    let mut entries = Vec::new();
    for root in ["public", "internal", "libvirt", "ovn"].map(|ca| format!("rootca-{ca}")) {
        entries.push(format!("# {root}\n{}", text(&root, "ca.crt").await));
    }
    let bundle = entries.concat();
    if object["kind"] == "Secret" {
        let bundle = ByteString(bundle.into());
        object["data"] = json!({"internal-ca-bundle.pem": bundle, "tls-ca-bundle.pem": bundle});
        return;
    }
    let secret = format!(
        "cert-{}-route",
        object["metadata"]["name"].as_str().unwrap()
    );
    let tls = &mut object["spec"]["tls"];
    tls["destinationCACertificate"] = json!(bundle.trim_end());
    for (field, key) in [
        ("certificate", "tls.crt"),
        ("key", "tls.key"),
        ("caCertificate", "ca.crt"),
    ] {
        tls[field] = json!(text(&secret, key).await);
    }
}

/// Recreates the recording, and returns the objects as they were stored.
async fn restore(stack: &Stack, others: &FakeOperators) -> Vec<Value> {
    let (mut uids, mut stored, mut services) = (BTreeMap::new(), Vec::new(), Vec::new());
    for mut object in recorded(stack.namespace()) {
        let kind = object["kind"].as_str().unwrap().to_owned();
        let owners = object.pointer_mut("/metadata/ownerReferences");
        for owner in owners.and_then(Value::as_array_mut).into_iter().flatten() {
            owner["uid"] = json!(uids[owner["kind"].as_str().unwrap()]);
        }
        match kind.as_str() {
            "Route" | "Secret" => unredact(stack, others, &mut object).await,
            _ => services_of(&object["spec"], &mut services),
        }
        let created = create_as_upstream(stack, &kind, object.clone()).await;
        if [PLANE, VERSION].contains(&kind.as_str()) {
            let mut status = object["status"].take();
            status["conditions"] = json!([]);
            objects(stack, &kind).patch_status(NAME, status).await;
        }
        uids.insert(kind, created["metadata"]["uid"].clone());
        stored.push(created);
    }
    for service in services {
        objects(stack, "Service").create(service).await;
    }
    stored
}

#[tokio::test]
#[ignore = "needs the upstream data"]
async fn conformance_a_takeover_changes_nothing_and_then_removals_arrive() {
    let stack = Stack::start().await;
    stack
        .install_crds(read_yaml(&upstream("control-plane/crds")))
        .await;
    let kinds: Vec<_> = Catalogue::openstack().kinds().collect();
    let others = FakeOperators::new(stack.client(), stack.namespace(), []);
    let before = restore(&stack, &others).await;
    let plane = Plane {
        stack,
        others,
        kinds,
    };
    for kind in &plane.kinds {
        plane.others.report_ready(*kind).await.unwrap();
    }
    plane.others.reconcile_once().await.unwrap();

    // It has other images and another trust store than upstream had.
    let deployment = Deployment::new(&plane.stack, &Catalogue::openstack(), "2");
    deployment.start(&plane.stack).await;
    plane.settle().await;
    assert_eq!(before.len(), 138);
    for old in &before {
        let (kind, name) = (old["kind"].as_str().unwrap(), &old["metadata"]["name"]);
        let new = plane.objects(kind).get(name.as_str().unwrap()).await;
        for part in ["/spec", "/data", "/metadata/generation", "/metadata/uid"] {
            assert_eq!(new.pointer(part), old.pointer(part), "{kind} {name}{part}");
        }
    }

    plane
        .edit(json!({
            "nodeSelector": null,
            "cinder": {"template": {"cinderVolumes": {"volume1": null}}},
            "nova": {"template": {"cellTemplates": {"cell1": null}}},
            "glance": {"template": {"customServiceConfig": null, "glanceAPIs": {"default": {"replicas": 0}}}},
        }))
        .await;
    plane.pass().await;
    for (kind, name, pointer) in [
        ("Cinder", "cinder", "/spec/cinderVolumes/volume1"),
        ("Glance", "glance", "/spec/customServiceConfig"),
        ("Nova", "nova", "/spec/cellTemplates/cell1"),
    ] {
        let child = plane.objects(kind).get(name).await;
        assert_eq!(child.pointer(pointer), None, "{kind}");
    }
    for child in plane.children().await {
        assert_eq!(
            child.pointer("/spec/nodeSelector"),
            None,
            "{}",
            child["kind"]
        );
    }
    let routes = plane.names("Route").await;
    assert!(routes.len() == 18 && !routes.contains("nova-novncproxy-cell1-public"));
}
