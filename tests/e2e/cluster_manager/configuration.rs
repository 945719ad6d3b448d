//! How the hub follows its ClusterManager and the other inputs.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{hub::*, pki};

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
async fn assert_status_lists_the_objects(hub: &Hub) {
    let mut objects = hub.inventory().await;
    objects.retain(|object| object["kind"] != "Secret" && object["kind"] != "ConfigMap");
    let status = hub.status().await;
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

#[tokio::test]
async fn scenario_01_an_empty_spec_gives_the_basic_hub() {
    let hub = Hub::ready().await;
    let objects = hub.inventory().await;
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
    let deployments = hub.deployments().await;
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
    assert_status_lists_the_objects(&hub).await;
}

#[tokio::test]
async fn scenario_02_every_optional_component_comes_and_goes() {
    let hub = Hub::ready().await;
    let basic = ids(&hub.inventory().await);
    hub.set(json!({"team": "a"}), everything()).await;
    hub.roll_out().await;
    let objects = hub.inventory().await;
    let kinds = [
        CRD,
        "ClusterRole",
        "Service",
        "Secret",
        "NetworkPolicy",
        "Deployment",
    ];
    assert_eq!(kinds.map(|kind| count(&objects, kind)), [13, 8, 5, 6, 5, 8]);
    assert_status_lists_the_objects(&hub).await;

    hub.configure(json!({})).await;
    let mut expected = basic;
    expected.insert(format!("{CRD}/clusterprofiles.multicluster.x-k8s.io"));
    assert_eq!(ids(&hub.inventory().await), expected);
    assert_eq!(ids(&labelled(&hub.stack.client(), "team").await), [].into());
}

#[tokio::test]
async fn scenario_07_a_gate_adds_and_removes_its_component() {
    let hub = Hub::ready().await;
    let basic = ids(&hub.inventory().await);
    let set = |ids: &[&str]| {
        ids.iter()
            .copied()
            .map(String::from)
            .collect::<BTreeSet<_>>()
    };

    hub.configure(json!({"workConfiguration": gates("Enable", &["ManifestWorkReplicaSet"])}))
        .await;
    let work_controller = set(&[
        "ClusterRole/open-cluster-management:cluster-manager-work:controller",
        "ClusterRoleBinding/open-cluster-management:cluster-manager-work:controller",
        "Deployment/cluster-manager-work-controller",
        "ServiceAccount/work-controller-sa",
    ]);
    assert_eq!(ids(&hub.inventory().await), &basic | &work_controller);
    assert_status_lists_the_objects(&hub).await;

    hub.configure(json!({"addOnManagerConfiguration": gates("Disable", &["AddonManagement"])}))
        .await;
    let addon_manager = set(&[
        "ClusterRole/open-cluster-management:cluster-manager-addon-manager:controller",
        "ClusterRoleBinding/open-cluster-management:cluster-manager-addon-manager:controller",
        "ClusterRoleBinding/open-cluster-management:cluster-manager-addon-manager-work-executor:controller",
        "Deployment/cluster-manager-addon-manager-controller",
        "ServiceAccount/addon-manager-controller-sa",
    ]);
    assert_eq!(ids(&hub.inventory().await), &basic - &addon_manager);
    assert_status_lists_the_objects(&hub).await;
}

#[tokio::test]
async fn scenario_08_an_unknown_gate_is_reported_and_skipped() {
    let hub = Hub::ready().await;
    hub.configure(
        json!({"workConfiguration": gates("Enable", &["Teleport", "NilExecutorValidating"])}),
    )
    .await;
    let condition = hub.condition("ValidFeatureGates", "False").await;
    assert_eq!(condition["reason"], "InvalidFeatureGatesExisting");
    assert!(
        condition["message"]
            .as_str()
            .unwrap()
            .contains("work: Teleport")
    );
    let deployments = json!(hub.deployments().await).to_string();
    assert!(
        deployments.contains("NilExecutorValidating=true") && !deployments.contains("Teleport")
    );
}

#[tokio::test]
async fn scenario_09_placement_and_resources_reach_every_pod() {
    let hub = Hub::ready().await;
    let before = hub.status().await;
    let (selector, tolerations) = (
        json!({"infra": ""}),
        json!([{"key": "infra", "operator": "Exists"}]),
    );
    let resources = json!({"limits": {"cpu": 2, "memory": "1Gi"}});
    hub.configure(json!({
        "nodePlacement": {"nodeSelector": selector, "tolerations": tolerations},
        "resourceRequirement": {"type": "ResourceRequirement", "resourceRequirements": resources},
    }))
    .await;
    hub.every_deployment("the placement and the limits", |spec| {
        pod(spec)["nodeSelector"] == selector
            && pod(spec)["tolerations"] == tolerations
            && all_containers(spec, |c| {
                c["resources"] == json!({"limits": {"cpu": "2", "memory": "1Gi"}})
            })
    })
    .await;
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
    assert_eq!(generations(&hub.status().await), next);

    hub.configure(json!({"resourceRequirement": {"type": "BestEffort"}}))
        .await;
    hub.every_deployment("no placement and no resources", |spec| {
        pod(spec)["nodeSelector"].is_null()
            && pod(spec)["tolerations"].is_null()
            && all_containers(spec, |container| container["resources"] == json!({}))
    })
    .await;
}

#[tokio::test]
async fn scenario_10_a_second_control_plane_node_gives_three_replicas() {
    let hub = Hub::ready().await;
    let nodes = hub.objects("Node");
    let control_plane = json!({"node-role.kubernetes.io/master": ""});
    nodes
        .create(json!({"metadata": {"name": "a", "labels": control_plane}}))
        .await;
    nodes.create(json!({"metadata": {"name": "worker"}})).await;
    hub.pass().await;
    hub.every_deployment("1 replica", |spec| spec["replicas"] == 1)
        .await;

    nodes
        .create(json!({"metadata": {"name": "b", "labels": control_plane}}))
        .await;
    hub.every_deployment("3 replicas", |spec| spec["replicas"] == 3)
        .await;
    nodes.delete("a").await;
    hub.every_deployment("1 replica again", |spec| spec["replicas"] == 1)
        .await;
}

#[tokio::test]
async fn scenario_11_the_pull_secret_is_followed() {
    let hub = Hub::ready().await;
    let (sources, copies) = (hub.inputs("Secret"), hub.objects("Secret"));
    let source = |text| {
        json!({
            "metadata": {"name": PULL_SECRET, "labels": {"source": "only"}, "annotations": {"note": "kept"}},
            "type": "kubernetes.io/dockerconfigjson",
            "data": {".dockerconfigjson": pki::encode(text)},
        })
    };
    for text in ["{}", r#"{"auths":{}}"#] {
        sources.apply(source(text)).await;
        let copy = copies
            .wait_for(PULL_SECRET, "/data/.dockerconfigjson", pki::encode(text))
            .await;
        assert_eq!(copy["type"], "kubernetes.io/dockerconfigjson");
        assert_eq!(copy["metadata"]["labels"], json!({CREATED_BY: NAME}));
        assert_eq!(copy["metadata"]["annotations"], json!({"note": "kept"}));
    }
    let named = json!([{"name": PULL_SECRET}]);
    hub.every_deployment("the pull Secret", |spec| {
        pod(spec)["imagePullSecrets"] == named
    })
    .await;

    sources.delete(PULL_SECRET).await;
    copies.wait_until_gone(PULL_SECRET).await;
    hub.every_deployment("no pull Secret", |spec| {
        pod(spec)["imagePullSecrets"].is_null()
    })
    .await;
}

#[tokio::test]
async fn the_work_driver_secret_is_copied_only_while_it_is_needed() {
    let hub = Hub::ready().await;
    let name = "work-driver-config";
    hub.inputs("Secret")
        .create(json!({"metadata": {"name": name}, "stringData": {"config.yaml": "x"}}))
        .await;
    let mut work = gates("Enable", &["CloudEventsDrivers", "ManifestWorkReplicaSet"]);
    work["workDriver"] = json!("mqtt");
    hub.configure(json!({"workConfiguration": work})).await;
    hub.objects("Secret")
        .wait_for(name, "/data/config.yaml", pki::encode("x"))
        .await;

    hub.configure(json!({})).await;
    assert_eq!(hub.objects("Secret").find(name).await, None);
}

#[tokio::test]
async fn scenario_12_the_tls_profile_reaches_every_container() {
    let hub = Hub::ready().await;
    let profile = |version| json!({"metadata": {"name": "ocm-tls-profile"}, "data": {"minTLSVersion": version}});
    hub.inputs("ConfigMap").apply(profile("TLSv1.3")).await;
    let argument = json!("--tls-min-version=VersionTLS13");
    let updated =
        |spec: &Value| all_containers(spec, |c| items(&c["args"]).last() == Some(&argument));
    hub.every_deployment("TLS 1.3", updated).await;

    hub.inputs("ConfigMap").apply(profile("TLSv9")).await;
    let condition = hub.condition("Applied", "False").await;
    assert_eq!(condition["reason"], "RuntimeResourceApplyFailed");
    assert!(condition["message"].as_str().unwrap().contains("TLSv9"));
    hub.every_deployment("the last good profile", updated).await;
}

#[tokio::test]
async fn a_bind_port_reaches_the_service_the_webhook_and_the_conversion() {
    let hub = Hub::ready().await;
    let bind = json!({"bindConfiguration": {"port": 10443, "hostNetwork": true}});
    let webhooks = json!({"workWebhookConfiguration": bind, "addonWebhookConfiguration": bind});
    hub.set(json!({}), json!({"deployOption": {"default": webhooks}}))
        .await;
    hub.roll_out().await;
    let validator = hub.objects(VALIDATING).get(WORK_VALIDATOR).await;
    assert_eq!(
        validator["webhooks"][0]["clientConfig"]["service"]["port"],
        10443
    );
    let service = hub
        .objects("Service")
        .get("cluster-manager-work-webhook")
        .await;
    let port = json!({"name": "webhook", "protocol": "TCP", "port": 10443, "targetPort": 10443});
    assert_eq!(service["spec"]["ports"], json!([port]));
    let crd = hub.objects(CRD).get(CONVERTED[0]).await;
    let service = &crd["spec"]["conversion"]["webhook"]["clientConfig"]["service"];
    assert_eq!(
        (&service["namespace"], &service["port"]),
        (&json!(NAMESPACE), &json!(10443))
    );
}
