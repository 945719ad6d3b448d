//! A hub as the tests see it, and the systems that they take turns on.

use std::{collections::BTreeSet, path::Path};

use kube::Client;
use serde_json::{Value, json};
use tokio::sync::{Mutex, MutexGuard};

use crate::support::{Objects, Stack, eventually, eventually_eq};

pub const OPERATOR: &str = "cluster-manager";
pub const NAME: &str = "cluster-manager";
pub const NAMESPACE: &str = "open-cluster-management-hub";
pub const OPERATOR_NAMESPACE: &str = "open-cluster-management";
pub const PULL_SECRET: &str = "open-cluster-management-image-pull-credentials";
pub const CREATED_BY: &str = "open-cluster-management.io/created-by-clustermanager";
pub const CRD_VERSION: &str = "operator.open-cluster-management.io/version";
pub const CRD: &str = "CustomResourceDefinition";
pub const VALIDATING: &str = "ValidatingWebhookConfiguration";
pub const MUTATING: &str = "MutatingWebhookConfiguration";
pub const WORK_VALIDATOR: &str = "manifestworkvalidators.admission.work.open-cluster-management.io";
pub const CONVERTED: [&str; 2] = [
    "clustermanagementaddons.addon.open-cluster-management.io",
    "managedclusteraddons.addon.open-cluster-management.io",
];

/// The kinds that a hub is made of, in an order in which they can be created.
const KINDS: [&str; 13] = [
    "Namespace",
    CRD,
    "ServiceAccount",
    "ClusterRole",
    "ClusterRoleBinding",
    "RoleBinding",
    "ConfigMap",
    "Secret",
    "Service",
    "NetworkPolicy",
    "Deployment",
    VALIDATING,
    MUTATING,
];

pub fn objects_of(client: &Client, kind: &str) -> Objects {
    let api_version = match kind {
        "ClusterManager" => "operator.open-cluster-management.io/v1",
        "ManagedCluster" => "cluster.open-cluster-management.io/v1",
        "ManifestWork" => "work.open-cluster-management.io/v1",
        "ClusterRole" | "ClusterRoleBinding" | "RoleBinding" => "rbac.authorization.k8s.io/v1",
        "NetworkPolicy" => "networking.k8s.io/v1",
        "Deployment" => "apps/v1",
        CRD => "apiextensions.k8s.io/v1",
        VALIDATING | MUTATING => "admissionregistration.k8s.io/v1",
        _ => "v1",
    };
    Objects::new(client, api_version, kind)
}

/// Every object that matches a label selector, of the kinds that a hub is made of.
pub async fn labelled(client: &Client, selector: &str) -> Vec<Value> {
    let mut objects = Vec::new();
    for kind in KINDS {
        objects.extend(objects_of(client, kind).list(selector).await);
    }
    objects
}

pub fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap()
}

/// `Kind/name` of each.
pub fn ids(objects: &[Value]) -> BTreeSet<String> {
    let id = |object: &Value| format!("{}/{}", object["kind"].as_str().unwrap(), name(object));
    objects.iter().map(id).collect()
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub fn gates(mode: &str, features: &[&str]) -> Value {
    let gates: Vec<_> = features
        .iter()
        .map(|feature| json!({"feature": feature, "mode": mode}))
        .collect();
    json!({"featureGates": gates})
}

/// A spec with every optional component on.
pub fn everything() -> Value {
    let mut registration = gates(
        "Enable",
        &["ClusterProfile", "ClusterImporter", "NetworkPolicies"],
    );
    registration["registrationDrivers"] = json!([{"authType": "csr"}, {"authType": "grpc"}]);
    json!({
        "registrationConfiguration": registration,
        "workConfiguration": gates("Enable", &["ManifestWorkReplicaSet"]),
        "placementConfiguration": gates("Enable", &["PlacementDebugServer"]),
    })
}

pub fn stand_ins() -> Vec<Value> {
    let all = knockon_demo::stand_ins(OPERATOR);
    all.iter().map(|crd| json!(crd)).collect()
}

/// Writes a directory for `--hub-crds`, with OCM's placeholders and as Windows saves files.
pub fn write_crds(parent: &Path) -> String {
    let dir = parent.join("hub crds");
    std::fs::create_dir(&dir).unwrap();
    let mut crds = stand_ins();
    let mut profiles = crds[0].clone();
    profiles["metadata"] = json!({
        "name": "clusterprofiles.multicluster.x-k8s.io",
        "annotations": {"api-approved.kubernetes.io": "unapproved"},
    });
    profiles["spec"]["group"] = json!("multicluster.x-k8s.io");
    profiles["spec"]["names"] = json!({"kind": "ClusterProfile", "plural": "clusterprofiles"});
    crds.push(profiles);
    for mut crd in crds {
        crd["spec"]["preserveUnknownFields"] = json!(false);
        crd["spec"]["versions"][0]["deprecated"] = json!(false);
        if CONVERTED.contains(&name(&crd)) {
            let service = json!({"namespace": "unset", "name": "cluster-manager-addon-webhook", "path": "/convert"});
            let client = json!({"service": service, "caBundle": "none"});
            let webhook = json!({"conversionReviewVersions": ["v1"], "clientConfig": client});
            crd["spec"]["conversion"] = json!({"strategy": "Webhook", "webhook": webhook});
        }
        let text = format!("\u{feff}# A stand-in\n---\n{crd:#}\n---\n")
            .replace('\n', "\r\n")
            .replace(r#""unset""#, "{{ .ClusterManagerNamespace }}")
            .replace(r#""none""#, "{{ .AddonAPIServiceCABundle }}");
        std::fs::write(dir.join(format!("{}.yaml", name(&crd))), text).unwrap();
    }
    format!("--hub-crds={}", dir.display())
}

pub struct Hub {
    pub stack: Stack,
    pub name: &'static str,
    pub namespace: &'static str,
    _turn: Option<MutexGuard<'static, ()>>,
}

impl Hub {
    pub fn on(stack: Stack) -> Self {
        Self {
            stack,
            name: NAME,
            namespace: NAMESPACE,
            _turn: None,
        }
    }

    /// A cluster has room for one hub, so the tests that share a system take turns.
    pub async fn take_turn(
        turn: &'static Mutex<()>,
        key: &'static str,
        set_up: impl AsyncFnOnce(&Stack),
    ) -> Self {
        let turn = Some(turn.lock().await);
        Self {
            _turn: turn,
            ..Self::on(Stack::shared(key, set_up).await)
        }
    }

    /// A ready hub with an empty spec and no labels. Label sync is on, and CRDs come from files.
    pub async fn ready() -> Self {
        static TURN: Mutex<()> = Mutex::const_new(());
        let hub = Self::take_turn(&TURN, "a ready hub", async |stack| {
            stack.create_namespace(OPERATOR_NAMESPACE).await;
            stack
                .run_operator(
                    OPERATOR,
                    &["--enable-sync-labels", &write_crds(stack.dir())],
                )
                .await;
        })
        .await;
        let nodes = hub.objects("Node");
        for (objects, selector) in [
            (nodes, ""),
            (hub.inputs("Secret"), ""),
            (hub.inputs("ConfigMap"), ""),
        ] {
            for leftover in objects.list(selector).await {
                objects.delete(name(&leftover)).await;
            }
        }
        hub.set(json!({}), json!({})).await;
        hub.pass().await;
        hub.roll_out().await;
        hub
    }

    /// The objects of a kind; if it is namespaced, those in the hub's namespace.
    pub fn objects(&self, kind: &str) -> Objects {
        objects_of(&self.stack.client(), kind).in_namespace(self.namespace)
    }

    /// The objects of a kind in the operator's namespace.
    pub fn inputs(&self, kind: &str) -> Objects {
        self.objects(kind).in_namespace(OPERATOR_NAMESPACE)
    }

    pub fn managers(&self) -> Objects {
        self.objects("ClusterManager")
    }

    /// Gives the ClusterManager these labels and this spec in place of the earlier ones.
    pub async fn set(&self, labels: Value, spec: Value) {
        let mut manager = json!({"metadata": {"name": self.name}});
        (manager["metadata"]["labels"], manager["spec"]) = (labels, spec);
        self.managers().apply(manager).await;
    }

    /// Changes the spec, and waits until the hub is ready with it.
    pub async fn configure(&self, spec: Value) {
        self.set(json!({}), spec).await;
        self.roll_out().await;
    }

    pub async fn status(&self) -> Value {
        self.managers().get(self.name).await["status"].take()
    }

    pub async fn condition(&self, type_: &str, status: &str) -> Value {
        self.managers()
            .wait_for_condition(self.name, type_, status)
            .await
    }

    /// Waits until the conditions have these reasons and no others.
    pub async fn wait_for_reasons(&self, expected: &[(&str, &str, &str)]) {
        let text =
            |(type_, status, reason): &(&str, &str, &str)| format!("{type_}={status} {reason}");
        eventually_eq(
            "the conditions",
            expected.iter().map(text).collect::<BTreeSet<_>>(),
            async || {
                let status = self.status().await;
                let field =
                    |condition: &Value, field: &str| condition[field].as_str().unwrap().to_owned();
                let each = |c| text(&(&field(c, "type"), &field(c, "status"), &field(c, "reason")));
                items(&status["conditions"])
                    .iter()
                    .map(each)
                    .collect::<BTreeSet<_>>()
            },
        )
        .await;
    }

    /// Everything that carries the hub's label.
    pub async fn inventory(&self) -> Vec<Value> {
        labelled(&self.stack.client(), &format!("{CREATED_BY}={}", self.name)).await
    }

    pub async fn deployments(&self) -> Vec<Value> {
        self.objects("Deployment").list("").await
    }

    /// Waits until `check` holds for the spec of every Deployment.
    pub async fn every_deployment(&self, what: &str, check: impl Fn(&Value) -> bool) {
        eventually(what, async || {
            let all = self.deployments().await;
            match all.iter().find(|deployment| !check(&deployment["spec"])) {
                Some(other) => Err(other["spec"].to_string()),
                None if all.len() < 5 => Err("too few Deployments".into()),
                None => Ok(()),
            }
        })
        .await;
    }

    /// Reports every Deployment as ready, until the status shows that the operator agrees.
    pub async fn roll_out(&self) {
        eventually("the hub to be ready", async || {
            let mut generations = BTreeSet::new();
            for deployment in self.deployments().await {
                self.report_ready(&deployment).await;
                generations.insert(format!(
                    "{} {}",
                    deployment["metadata"]["name"], deployment["metadata"]["generation"]
                ));
            }
            let manager = self.managers().get(self.name).await;
            let status = &manager["status"];
            let recorded = items(&status["generations"]).iter();
            let recorded =
                recorded.map(|entry| format!("{} {}", entry["name"], entry["lastGeneration"]));
            let has = |reason: &str| {
                items(&status["conditions"])
                    .iter()
                    .any(|c| c["reason"] == reason)
            };
            let ready = status["observedGeneration"] == manager["metadata"]["generation"]
                && generations == recorded.collect()
                && ["ClusterManagerApplied", "ClusterManagerUpToDate"]
                    .into_iter()
                    .all(has);
            if ready {
                Ok(())
            } else {
                Err(status["conditions"].to_string())
            }
        })
        .await;
    }

    pub async fn report_ready(&self, deployment: &Value) {
        let (replicas, generation) = (
            &deployment["spec"]["replicas"],
            &deployment["metadata"]["generation"],
        );
        if deployment["status"]["observedGeneration"] != *generation {
            let status = json!({"status": {
                "observedGeneration": generation,
                "replicas": replicas,
                "readyReplicas": replicas,
                "availableReplicas": replicas,
            }});
            let (api, patch) = (
                self.objects("Deployment").api().await,
                kube::api::Patch::Merge(status),
            );
            // It may just have been deleted.
            let _ = api
                .patch_status(name(deployment), &kube::api::PatchParams::default(), &patch)
                .await;
        }
    }

    /// Returns once a whole pass has started and ended, with the cluster unchanged but for an
    /// annotation on the ClusterManager.
    pub async fn pass(&self) {
        let finished = || {
            let runs = self.stack.runs(OPERATOR).into_iter();
            runs.filter(|run| run.operator == OPERATOR && run.primary == self.name)
                .count()
        };
        // The first run to end may have been under way already.
        for _ in 0..2 {
            let before = finished();
            let poke =
                json!({"metadata": {"annotations": {"example.com/pass": before.to_string()}}});
            self.managers().patch(self.name, poke).await;
            eventually("a pass", async || finished() > before).await;
        }
    }
}
