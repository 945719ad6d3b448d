//! How the hub follows its ClusterManager and the other inputs.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{fixtures::*, hub::*, pki};

fn pod(deployment_spec: &Value) -> &Value {
    &deployment_spec["template"]["spec"]
}

fn all_containers(deployment_spec: &Value, check: impl Fn(&Value) -> bool) -> bool {
    items(&pod(deployment_spec)["containers"]).iter().all(check)
}

fn count(objects: &[Value], kind: &str) -> usize {
    objects
        .iter()
        .filter(|object| object["kind"] == kind)
        .count()
}

/// Asserts that `relatedResources` lists what exists, apart from Secrets and the bundle. The
/// ClusterProfile CRD is left out, as it outlives its gate.
fn assert_status_lists_the_objects(hub: &Hub) {
    let mut objects = hub.inventory();
    objects.retain(|object| object["kind"] != "Secret" && object["kind"] != "ConfigMap");
    let status = hub.status();
    let listed = items(&status["relatedResources"])
        .iter()
        .map(|entry| (&entry["namespace"], &entry["name"]));
    let none = json!("");
    let existing = objects.iter().map(|o| {
        (
            o["metadata"].get("namespace").unwrap_or(&none),
            &o["metadata"]["name"],
        )
    });
    let sorted = |pairs: Vec<(&Value, &Value)>| {
        let mut names: Vec<_> = pairs
            .iter()
            .map(|(namespace, name)| format!("{namespace}/{name}"))
            .collect();
        names.retain(|name| !name.contains("clusterprofiles"));
        names.sort();
        names
    };
    assert_eq!(sorted(listed.collect()), sorted(existing.collect()));
}

#[test]
fn scenario_01_an_empty_spec_gives_the_basic_hub() {
    let hub = Hub::ready();
    let objects = hub.inventory();
    let kinds = [
        "ClusterRole",
        "ClusterRoleBinding",
        "ServiceAccount",
        "Service",
        "Secret",
        VALIDATING,
        MUTATING,
    ];
    assert_eq!(
        kinds.map(|kind| count(&objects, kind)),
        [6, 6, 6, 3, 4, 3, 1]
    );
    let deployments = hub.deployments();
    let image = |deployment: &Value| pod(&deployment["spec"])["containers"][0]["image"].clone();
    let found: Vec<_> = deployments
        .iter()
        .map(|d| (name(d).to_owned(), image(d)))
        .collect();
    let expected = [
        ("addon-manager-controller", "addon-manager"),
        ("addon-webhook", "addon-manager"),
        ("placement-controller", "placement"),
        ("registration-controller", "registration"),
        ("registration-webhook", "registration"),
        ("work-webhook", "work"),
    ];
    let full = |(name, image)| {
        (
            format!("{NAME}-{name}"),
            json!(format!("quay.io/open-cluster-management/{image}")),
        )
    };
    assert_eq!(found, expected.map(full));
    assert_status_lists_the_objects(&hub);
}

#[test]
fn scenario_02_every_optional_component_comes_and_goes() {
    let hub = Hub::ready();
    let basic = ids(&hub.inventory());
    hub.set(json!({"team": "a"}), everything());
    hub.roll_out();
    let objects = hub.inventory();
    let kinds = [
        CRD,
        "ClusterRole",
        "Service",
        "Secret",
        "NetworkPolicy",
        "Deployment",
    ];
    assert_eq!(kinds.map(|kind| count(&objects, kind)), [13, 8, 5, 6, 5, 8]);
    assert_status_lists_the_objects(&hub);

    hub.configure(json!({}));
    let mut expected = basic;
    expected.insert(format!("{CRD}/clusterprofiles.multicluster.x-k8s.io"));
    assert_eq!(ids(&hub.inventory()), expected);
    assert_eq!(ids(&hub.labelled("team")), [].into());
}

#[test]
fn scenario_07_a_gate_adds_and_removes_its_component() {
    let hub = Hub::ready();
    let basic = ids(&hub.inventory());
    let set = |ids: &[&str]| {
        ids.iter()
            .copied()
            .map(String::from)
            .collect::<BTreeSet<_>>()
    };

    hub.configure(json!({"workConfiguration": gates("Enable", &["ManifestWorkReplicaSet"])}));
    let work_controller = set(&[
        "ClusterRole/open-cluster-management:cluster-manager-work:controller",
        "ClusterRoleBinding/open-cluster-management:cluster-manager-work:controller",
        "Deployment/cluster-manager-work-controller",
        "ServiceAccount/work-controller-sa",
    ]);
    assert_eq!(ids(&hub.inventory()), &basic | &work_controller);
    assert_status_lists_the_objects(&hub);

    hub.configure(json!({"addOnManagerConfiguration": gates("Disable", &["AddonManagement"])}));
    let addon_manager = set(&[
        "ClusterRole/open-cluster-management:cluster-manager-addon-manager:controller",
        "ClusterRoleBinding/open-cluster-management:cluster-manager-addon-manager:controller",
        "ClusterRoleBinding/open-cluster-management:cluster-manager-addon-manager-work-executor:controller",
        "Deployment/cluster-manager-addon-manager-controller",
        "ServiceAccount/addon-manager-controller-sa",
    ]);
    assert_eq!(ids(&hub.inventory()), &basic - &addon_manager);
    assert_status_lists_the_objects(&hub);
}

#[test]
fn scenario_08_an_unknown_gate_is_reported_and_skipped() {
    let hub = Hub::ready();
    hub.configure(
        json!({"workConfiguration": gates("Enable", &["Teleport", "NilExecutorValidating"])}),
    );
    let condition = hub.condition("ValidFeatureGates", "False");
    assert_eq!(condition["reason"], "InvalidFeatureGatesExisting");
    assert!(
        condition["message"]
            .as_str()
            .unwrap()
            .contains("work: Teleport")
    );
    let deployments = json!(hub.deployments()).to_string();
    assert!(
        deployments.contains("NilExecutorValidating=true") && !deployments.contains("Teleport")
    );
}

#[test]
fn scenario_09_placement_and_resources_reach_every_pod() {
    let hub = Hub::ready();
    let before = hub.status();
    let (selector, tolerations) = (
        json!({"infra": ""}),
        json!([{"key": "infra", "operator": "Exists"}]),
    );
    let resources = json!({"limits": {"cpu": 2, "memory": "1Gi"}});
    hub.configure(json!({
        "nodePlacement": {"nodeSelector": selector, "tolerations": tolerations},
        "resourceRequirement": {"type": "ResourceRequirement", "resourceRequirements": resources},
    }));
    hub.every_deployment("the placement and the limits", |spec| {
        pod(spec)["nodeSelector"] == selector
            && pod(spec)["tolerations"] == tolerations
            && all_containers(spec, |c| {
                c["resources"] == json!({"limits": {"cpu": "2", "memory": "1Gi"}})
            })
    });
    let generations = |status: &Value| -> Vec<_> {
        items(&status["generations"])
            .iter()
            .map(|g| g["lastGeneration"].as_i64().unwrap())
            .collect()
    };
    let next: Vec<_> = generations(&before)
        .iter()
        .map(|generation| generation + 1)
        .collect();
    assert_eq!(generations(&hub.status()), next);

    hub.configure(json!({"resourceRequirement": {"type": "BestEffort"}}));
    hub.every_deployment("no placement and no resources", |spec| {
        pod(spec)["nodeSelector"].is_null()
            && pod(spec)["tolerations"].is_null()
            && all_containers(spec, |container| {
                [Value::Null, json!({})].contains(&container["resources"])
            })
    });
}

#[test]
fn scenario_10_a_second_control_plane_node_gives_three_replicas() {
    let hub = Hub::ready();
    let nodes = hub.objects("Node");
    let control_plane = json!({"node-role.kubernetes.io/master": ""});
    nodes.create(json!({"metadata": {"name": "a", "labels": control_plane}}));
    nodes.create(json!({"metadata": {"name": "worker"}}));
    hub.run();
    hub.every_deployment("1 replica", |spec| spec["replicas"] == 1);

    nodes.create(json!({"metadata": {"name": "b", "labels": control_plane}}));
    hub.every_deployment("3 replicas", |spec| spec["replicas"] == 3);
    nodes.delete("a");
    hub.every_deployment("1 replica again", |spec| spec["replicas"] == 1);
}

#[test]
fn scenario_11_the_pull_secret_is_followed() {
    let hub = Hub::ready();
    let (sources, copies) = (hub.inputs("Secret"), hub.objects("Secret"));
    let source = |text| {
        json!({
            "metadata": {"labels": {"source": "only"}, "annotations": {"note": "kept"}},
            "type": "kubernetes.io/dockerconfigjson",
            "data": {".dockerconfigjson": pki::encode(text)},
        })
    };
    for text in ["{}", r#"{"auths":{}}"#] {
        sources.apply_json(PULL_SECRET, source(text));
        hub.run();
        let copy = copies.assert_field(PULL_SECRET, "/data/.dockerconfigjson", pki::encode(text));
        assert_eq!(copy["type"], "kubernetes.io/dockerconfigjson");
        assert_eq!(copy["metadata"]["labels"], json!({CREATED_BY: NAME}));
        assert_eq!(copy["metadata"]["annotations"], json!({"note": "kept"}));
    }
    let named = json!([{"name": PULL_SECRET}]);
    hub.every_deployment("the pull Secret", |spec| {
        pod(spec)["imagePullSecrets"] == named
    });

    sources.delete(PULL_SECRET);
    hub.run();
    copies.assert_absent(PULL_SECRET);
    hub.every_deployment("no pull Secret", |spec| {
        pod(spec)["imagePullSecrets"].is_null()
    });
}

#[test]
fn the_work_driver_secret_is_copied_only_while_it_is_needed() {
    let hub = Hub::ready();
    let name = "work-driver-config";
    hub.inputs("Secret")
        .create(json!({"metadata": {"name": name}, "stringData": {"config.yaml": "x"}}));
    let mut work = gates("Enable", &["CloudEventsDrivers", "ManifestWorkReplicaSet"]);
    work["workDriver"] = json!("mqtt");
    hub.configure(json!({"workConfiguration": work}));
    hub.run();
    hub.objects("Secret")
        .assert_field(name, "/data/config.yaml", pki::encode("x"));

    hub.configure(json!({}));
    assert_eq!(hub.objects("Secret").find(name), None);
}

#[test]
fn scenario_12_the_tls_profile_reaches_every_container() {
    let hub = Hub::ready();
    let profile = |version| json!({"data": {"minTLSVersion": version}});
    hub.inputs("ConfigMap")
        .apply_json("ocm-tls-profile", profile("TLSv1.3"));
    let argument = json!("--tls-min-version=VersionTLS13");
    let updated =
        |spec: &Value| all_containers(spec, |c| items(&c["args"]).last() == Some(&argument));
    hub.every_deployment("TLS 1.3", updated);

    hub.inputs("ConfigMap")
        .apply_json("ocm-tls-profile", profile("TLSv9"));
    let condition = hub.condition("Applied", "False");
    assert_eq!(condition["reason"], "RuntimeResourceApplyFailed");
    assert!(condition["message"].as_str().unwrap().contains("TLSv9"));
    hub.every_deployment("the last good profile", updated);
}

#[test]
fn a_bind_port_reaches_the_service_the_webhook_and_the_conversion() {
    let hub = Hub::ready();
    let bind = json!({"bindConfiguration": {"port": 10443, "hostNetwork": true}});
    let webhooks = json!({"workWebhookConfiguration": bind, "addonWebhookConfiguration": bind});
    hub.set(json!({}), json!({"deployOption": {"default": webhooks}}));
    hub.roll_out();
    let validator = hub.objects(VALIDATING).get(WORK_VALIDATOR);
    assert_eq!(
        validator["webhooks"][0]["clientConfig"]["service"]["port"],
        10443
    );
    let service = hub.objects("Service").get("cluster-manager-work-webhook");
    let port = json!({"name": "webhook", "protocol": "TCP", "port": 10443, "targetPort": 10443});
    assert_eq!(service["spec"]["ports"], json!([port]));
    let crd = hub.objects(CRD).get(CONVERTED[0]);
    let service = &crd["spec"]["conversion"]["webhook"]["clientConfig"]["service"];
    assert_eq!(
        (&service["namespace"], &service["port"]),
        (&json!(NAMESPACE), &json!(10443))
    );
}
