//! An OpenStack, from taking over from upstream's installer to its deletion.

use std::path::Path;

use knockon_demo::stand_ins;
use knockon_local::Manifests;
use serde_json::{Value, json};

use super::{assert_idle, controller, says};
use crate::support::{Objects, Stack, eventually, knockon};

const OPERATOR: &str = "openstack-installer";
const API: &str = "operator.openstack.org/v1beta1";
const ADMISSION: &str = "admissionregistration.k8s.io/v1";
const RBAC: &str = "rbac.authorization.k8s.io/v1";
const WEBHOOKS: [&str; 2] = [
    "MutatingWebhookConfiguration",
    "ValidatingWebhookConfiguration",
];
pub const NOVA: &str = "nova-operator-controller-manager";
const PLANE_CONTROLLER: &str = "openstack-operator-controller-manager";

/// The installer's flags and environment.
pub struct Release {
    pub flags: Vec<String>,
    pub environment: Vec<(String, String)>,
}

impl Release {
    fn command(&self, verb: &str) -> std::process::Command {
        let mut command = knockon();
        command.args([verb, OPERATOR]).args(&self.flags);
        command.envs(self.environment.iter().cloned());
        command
    }

    pub async fn install(&self, stack: &Stack) {
        let manifests = Manifests::printed_by(self.command("manifests")).await;
        stack.install(&manifests.unwrap()).await;
    }

    pub async fn start(&self, stack: &Stack) {
        stack.start_service(OPERATOR, self.command("run")).await;
    }
}

pub fn manifests_flag(dir: &Path) -> String {
    format!("--openstack-manifests={}", dir.display())
}

pub fn variables(deployment: &mut Value) -> &mut Vec<Value> {
    let manager = &mut deployment["spec"]["template"]["spec"]["containers"][0];
    manager["env"].as_array_mut().unwrap()
}

/// Makes every Deployment ready and gives every webhook a CA, until the OpenStack is Ready.
pub async fn settle(stack: &Stack, namespace: &str) -> Value {
    let objects = |api, kind| stack.objects(api, kind).in_namespace(namespace);
    let deployments = objects("apps/v1", "Deployment");
    eventually("the OpenStack to be Ready", async || {
        for deployment in deployments.list("").await {
            let (metadata, count) = (&deployment["metadata"], &deployment["spec"]["replicas"]);
            let ready = json!({"observedGeneration": metadata["generation"], "replicas": count, "updatedReplicas": count, "readyReplicas": count});
            if deployment["status"]["observedGeneration"] != metadata["generation"] {
                deployments.patch_status(metadata["name"].as_str().unwrap(), ready).await;
            }
        }
        for configurations in WEBHOOKS.map(|kind| objects(ADMISSION, kind)) {
            for stored in configurations.list("knockon.dev/installed-by").await {
                let webhooks = stored["webhooks"].as_array().unwrap().iter();
                let with_ca = |it: &Value| json!({"name": it["name"], "clientConfig": {"caBundle": "Y2E="}});
                let webhooks: Vec<_> = webhooks.map(with_ca).collect();
                let metadata = json!({"name": stored["metadata"]["name"]});
                configurations.apply(json!({"metadata": metadata, "webhooks": webhooks})).await;
            }
        }
        let mut openstack = objects(API, "OpenStack").get("openstack").await;
        let status = openstack["status"].take();
        let is_ready = status["conditions"][0]["status"] == "True"
            && status["observedGeneration"] == openstack["metadata"]["generation"];
        if is_ready { Ok(status) } else { Err(status) }
    })
    .await
}

/// The CRDs and RBAC of three operators, but for Heat's CRD.
fn release(stack: &Stack) -> Release {
    let groups = [
        "nova",
        "placement",
        "cyborg",
        "network",
        "rabbitmq",
        "memcached",
        "redis",
        "cert",
    ];
    let mut crds = stand_ins(OPERATOR);
    crds.retain(|crd| groups.iter().any(|it| crd.spec.group.starts_with(it)));
    let mut items: Vec<_> = crds.iter().map(|crd| json!(crd)).collect();
    let mut environment = Vec::new();
    for name in ["nova", "infra", "heat"] {
        let account = format!("{name}-operator-controller-manager");
        items.push(
            json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": account}}),
        );
        let variable = format!(
            "RELATED_IMAGE_{}_OPERATOR_MANAGER_IMAGE_URL",
            name.to_uppercase()
        );
        environment.push((variable, format!("registry.invalid/{name}:1")));
    }
    environment.push((
        "OPERATOR_IMAGE_URL".into(),
        "registry.invalid/upstream:1".into(),
    ));
    let rules = json!([{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]);
    for role in ["Role", "ClusterRole"] {
        let metadata = json!({"name": "nova"});
        items.push(json!({"apiVersion": RBAC, "kind": role, "metadata": metadata, "rules": rules}));
        items.push(json!({
            "apiVersion": RBAC, "kind": format!("{role}Binding"), "metadata": metadata,
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": role, "name": "nova"},
            "subjects": [{"kind": "ServiceAccount", "name": NOVA, "namespace": "openstack-operators"}],
        }));
    }
    let dir = stack.dir().join("manifests");
    std::fs::create_dir(&dir).unwrap();
    std::fs::write(
        dir.join("all.json"),
        json!({"kind": "List", "items": items}).to_string(),
    )
    .unwrap();
    let namespace = format!("--service-operator-namespace={}", stack.namespace());
    Release {
        flags: vec![manifests_flag(&dir), namespace],
        environment,
    }
}

/// What upstream's installer leaves: itself, its plane controller with a webhook, and older objects.
async fn play_upstream(stack: &Stack, openstack: &Value) {
    for (name, label, owners) in [
        ("init", "openstack-init", Value::Null),
        (PLANE_CONTROLLER, "openstack", controller(openstack)),
        (NOVA, "nova", controller(openstack)),
    ] {
        let labels = json!({"openstack.org/operator-name": label});
        let pod = json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "manager", "image": "old"}]}});
        let metadata = json!({"name": name, "labels": labels, "ownerReferences": owners});
        let spec = json!({"selector": {"matchLabels": labels}, "template": pod});
        let deployments = stack.objects("apps/v1", "Deployment");
        deployments
            .create(json!({"metadata": metadata, "spec": spec}))
            .await;
    }
    let client = json!({"service": {"namespace": stack.namespace(), "name": "webhook"}});
    let webhook = json!({"name": "a.b.test", "clientConfig": client, "sideEffects": "None", "admissionReviewVersions": ["v1"]});
    let metadata = json!({"name": "openstack-operator-mutating-webhook-configuration"});
    let configurations = stack.objects(ADMISSION, WEBHOOKS[0]);
    configurations
        .create(json!({"metadata": metadata, "webhooks": [webhook]}))
        .await;
    let binding =
        json!({"metadata": {"name": "nova"}, "roleRef": {"kind": "ClusterRole", "name": "view"}});
    stack
        .objects(RBAC, "ClusterRoleBinding")
        .create(binding)
        .await;
}

async fn names(objects: &Objects) -> Vec<Value> {
    let all = objects.list("").await.into_iter();
    all.map(|mut it| it["metadata"]["name"].take()).collect()
}

#[tokio::test]
async fn an_openstack_installs_the_service_operators_in_place_of_upstreams_installer() {
    let stack = Stack::start().await;
    let release = release(&stack);
    release.install(&stack).await;
    let openstacks = stack.objects(API, "OpenStack");
    let named = |name| json!({"metadata": {"name": name}});
    play_upstream(&stack, &openstacks.create(named("openstack")).await).await;
    release.start(&stack).await;
    says(&openstacks, "openstack", "Deployment init is running").await;
    let deployments = stack.objects("apps/v1", "Deployment");
    assert_eq!(names(&deployments).await, ["init", NOVA, PLANE_CONTROLLER]);

    deployments.delete("init").await;
    says(
        &openstacks,
        "openstack",
        "heat: the CRD heats.heat.openstack.org",
    )
    .await;
    let image = "/spec/template/spec/containers/0/image";
    let mut nova = deployments
        .wait_for(NOVA, image, json!("registry.invalid/nova:1"))
        .await;
    assert!(variables(&mut nova).contains(&json!({"name": "ENABLE_CYBORG", "value": "true"})));

    let limits = json!({"resources": {"limits": {"cpu": "0.25"}}});
    let overrides = json!([
        {"name": "heat", "replicas": 0},
        {"name": "openstack", "replicas": 1},
        {"name": "nova", "controllerManager": limits},
    ]);
    openstacks
        .patch(
            "openstack",
            json!({"spec": {"operatorOverrides": overrides}}),
        )
        .await;
    let status = settle(&stack, stack.namespace()).await;
    let counts = ["deployed", "disabled"].map(|it| &status[format!("{it}OperatorCount")]);
    assert_eq!(counts, [2, 1]);
    let cpu = "/spec/template/spec/containers/0/resources/limits/cpu";
    deployments.wait_for(NOVA, cpu, json!("250m")).await;
    assert_eq!(deployments.find(PLANE_CONTROLLER).await, None);
    let mutating = stack.objects(ADMISSION, WEBHOOKS[0]);
    assert_eq!(
        names(&mutating).await,
        ["infra-operator-mutating-webhook-configuration"]
    );
    let account = format!("--as=system:serviceaccount:{}:{NOVA}", stack.namespace());
    stack
        .kubectl(&["auth", "can-i", "get", "pods", "-A", &account])
        .await;
    assert_idle(&stack, OPERATOR, async || {
        deployments
            .patch_status(NOVA, json!({"readyReplicas": 0}))
            .await;
    })
    .await;

    let elsewhere = openstacks.in_namespace("default");
    elsewhere.create(named("mine")).await;
    says(&elsewhere, "mine", "only an OpenStack in the namespace").await;
    openstacks.create(named("second")).await;
    says(&openstacks, "second", "openstack is older").await;
    openstacks.delete("second").await;
    openstacks.wait_until_gone("second").await;
    assert_eq!(names(&mutating).await.len(), 1);

    openstacks.delete("openstack").await;
    openstacks.wait_until_gone("openstack").await;
    assert_eq!(names(&mutating).await.len(), 0);
    let crds = stack.objects("apiextensions.k8s.io/v1", "CustomResourceDefinition");
    crds.get("cyborgs.cyborg.openstack.org").await;
}
