//! A hub as the tests see it.

use std::collections::BTreeSet;

use kube::Client;
use serde_json::{Value, json};

pub use super::fixtures::*;
use crate::support::{Objects, Stack, eventually};

pub fn objects_of(client: &Client, kind: &str) -> Objects {
    Objects::new(client, api_version(kind), kind)
}

/// Every object that matches a label selector, of the kinds that a hub is made of.
pub async fn labelled(client: &Client, selector: &str) -> Vec<Value> {
    let mut objects = Vec::new();
    for kind in KINDS {
        objects.extend(objects_of(client, kind).list(selector).await);
    }
    objects
}

pub async fn bundle(hub: &Hub) -> String {
    let config_map = hub.objects("ConfigMap").get("ca-bundle-configmap").await;
    config_map["data"]["ca-bundle.crt"]
        .as_str()
        .unwrap()
        .to_owned()
}

pub struct Hub {
    pub stack: Stack,
    pub name: &'static str,
    pub namespace: &'static str,
}

impl Hub {
    pub fn on(stack: Stack) -> Self {
        Self {
            stack,
            name: NAME,
            namespace: NAMESPACE,
        }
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
