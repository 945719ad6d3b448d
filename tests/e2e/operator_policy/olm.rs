//! Plays OLM for one package in one namespace. What it writes is valid under OLM's real CRDs.

use kube::Client;
use kube::api::{Patch, PatchParams};
use serde_json::{Value, json};

use super::case::merge;
use crate::support::{Objects, Stack, eventually};

const V1ALPHA1: &str = "operators.coreos.com/v1alpha1";
const LONG_AGO: &str = "2020-01-01T00:00:00Z";
pub const CATALOG_NAME: &str = "catalog";

#[derive(Clone)]
pub struct Olm {
    client: Client,
    pub namespace: String,
    pub package: String,
    pub catalog_namespace: String,
}

impl Olm {
    pub fn new(stack: &Stack, namespace: &str, package: &str) -> Self {
        Self {
            client: stack.client(),
            namespace: namespace.into(),
            package: package.into(),
            catalog_namespace: stack.namespace().into(),
        }
    }

    fn objects(&self, api_version: &str, kind: &str) -> Objects {
        Objects::new(&self.client, api_version, kind).in_namespace(&self.namespace)
    }

    pub fn groups(&self) -> Objects {
        self.objects("operators.coreos.com/v1", "OperatorGroup")
    }

    pub fn subscriptions(&self) -> Objects {
        self.objects(V1ALPHA1, "Subscription")
    }

    pub fn plans(&self) -> Objects {
        self.objects(V1ALPHA1, "InstallPlan")
    }

    pub fn csvs(&self) -> Objects {
        self.objects(V1ALPHA1, "ClusterServiceVersion")
    }

    pub fn deployments(&self) -> Objects {
        self.objects("apps/v1", "Deployment")
    }

    pub fn crds(&self) -> Objects {
        self.objects("apiextensions.k8s.io/v1", "CustomResourceDefinition")
    }

    pub fn catalogs(&self) -> Objects {
        self.objects(V1ALPHA1, "CatalogSource")
            .in_namespace(&self.catalog_namespace)
    }

    pub fn label(&self) -> String {
        let key: String = format!("{}.{}", self.package, self.namespace)
            .chars()
            .take(63)
            .collect();
        format!("operators.coreos.com/{}", key.trim_end_matches(['.', '-']))
    }

    fn labelled(&self, name: &str) -> Value {
        json!({"name": name, "labels": {self.label(): ""}})
    }

    pub async fn serve_catalog(&self) {
        self.serve_catalog_named(CATALOG_NAME).await;
    }

    pub async fn serve_catalog_named(&self, name: &str) {
        self.catalogs()
            .apply(json!({"metadata": {"name": name}, "spec": {"sourceType": "grpc"}}))
            .await;
        self.catalogs()
            .patch_status(
                name,
                json!({"connectionState": {"lastObservedState": "READY"}}),
            )
            .await;
    }

    /// Publishes the PackageManifest, with `changes` merged into its status.
    pub async fn publish(&self, changes: Value) {
        let mut status = json!({
            "packageName": self.package,
            "catalogSource": CATALOG_NAME,
            "catalogSourceNamespace": self.catalog_namespace,
            "defaultChannel": "stable",
            "channels": [{"name": "stable"}],
        });
        merge(&mut status, changes);
        let manifests = self
            .objects("packages.operators.coreos.com/v1", "PackageManifest")
            .in_namespace("default");
        manifests
            .apply(json!({"metadata": {"name": self.package}, "status": status}))
            .await;
    }

    pub async fn create_group(&self, name: &str) -> Value {
        self.groups()
            .create(json!({"metadata": {"name": name}, "spec": {}}))
            .await
    }

    /// The group that a policy which specifies none would have made.
    pub async fn create_default_group(&self) {
        let prefix = format!("{}-", self.namespace);
        self.groups()
            .create(json!({"metadata": {"generateName": prefix}, "spec": {}}))
            .await;
    }

    pub fn subscription_spec(&self) -> Value {
        json!({"name": self.package, "channel": "stable", "source": CATALOG_NAME, "sourceNamespace": self.catalog_namespace})
    }

    pub async fn subscribe(&self, changes: Value) {
        let mut spec = self.subscription_spec();
        merge(&mut spec, changes);
        self.subscriptions()
            .create(json!({"metadata": {"name": self.package}, "spec": spec}))
            .await;
    }

    pub async fn subscription(&self) -> Value {
        self.subscriptions().wait_until_present(&self.package).await
    }

    pub async fn wait_for_spec(&self, field: &str, expected: Value) -> Value {
        self.subscriptions()
            .wait_for(&self.package, &format!("/spec/{field}"), expected)
            .await
    }

    pub async fn report(&self, mut status: Value) {
        status["lastUpdated"] = json!(LONG_AGO);
        self.subscription().await;
        self.subscriptions()
            .patch_status(&self.package, status)
            .await;
    }

    /// Makes the API server refuse to update the Subscription. The message is a CEL expression.
    pub async fn refuse_updates(&self, reason: &str, message: &str) {
        let admission = |kind| self.objects("admissionregistration.k8s.io/v1", kind);
        let metadata = json!({"name": self.namespace});
        let rule = json!({"apiGroups": ["operators.coreos.com"], "apiVersions": ["*"], "operations": ["UPDATE"], "resources": ["subscriptions"]});
        let here = json!({"matchLabels": {"kubernetes.io/metadata.name": self.namespace}});
        let policy = json!({
            "matchConstraints": {"namespaceSelector": here, "resourceRules": [rule]},
            "validations": [{"expression": "false", "reason": reason, "messageExpression": message}],
        });
        let binding = json!({"policyName": self.namespace, "validationActions": ["Deny"]});
        admission("ValidatingAdmissionPolicy")
            .apply(json!({"metadata": metadata, "spec": policy}))
            .await;
        admission("ValidatingAdmissionPolicyBinding")
            .apply(json!({"metadata": metadata, "spec": binding}))
            .await;

        let subscriptions = self.subscriptions().api().await;
        eventually("updates to be refused", async || {
            let patched = subscriptions
                .patch(
                    &self.package,
                    &PatchParams::default(),
                    &Patch::Merge(json!({})),
                )
                .await;
            patched.is_err_and(|error| error.to_string().contains("refused"))
        })
        .await;
    }

    pub async fn resolve_to(&self, csv: &str) {
        self.report(json!({"currentCSV": csv})).await;
    }

    pub async fn fail_constraints(&self, clauses: &[&str]) {
        let message = format!("constraints not satisfiable: {}", clauses.join(", "));
        self.fail_resolution("ConstraintsNotSatisfiable", &message)
            .await;
    }

    pub async fn fail_resolution(&self, reason: &str, message: &str) {
        let failure = json!({"type": "ResolutionFailed", "status": "True", "reason": reason, "message": message});
        self.report(json!({"conditions": [failure]})).await;
    }

    /// Creates a plan with the operator's label. Its generation is the number that ends its name.
    pub async fn plan(&self, name: &str, csvs: &[&str], phase: &str) {
        self.plan_with(self.labelled(name), csvs, phase).await;
    }

    async fn plan_with(&self, metadata: Value, csvs: &[&str], phase: &str) {
        let name = metadata["name"].as_str().unwrap();
        let generation: i64 = name.rsplit('-').next().unwrap().parse().unwrap();
        let spec = json!({"approval": "Manual", "approved": false, "clusterServiceVersionNames": csvs, "generation": generation});
        self.plans()
            .create(json!({"metadata": metadata, "spec": spec}))
            .await;
        self.set_plan_phase(name, phase).await;
    }

    pub async fn set_plan_phase(&self, name: &str, phase: &str) {
        self.plans()
            .patch_status(name, json!({"phase": phase, "catalogSources": []}))
            .await;
    }

    pub async fn wait_for_approval(&self, plan: &str) {
        self.plans()
            .wait_for(plan, "/spec/approved", json!(true))
            .await;
    }

    /// Brings up a version: its Deployment, its ClusterServiceVersion, and the Subscription's link.
    pub async fn install(&self, csv: &str) {
        let metadata = json!({"name": self.package});
        self.deployments()
            .apply(json!({"metadata": metadata, "spec": deployment_spec()}))
            .await;
        self.create_csv(self.labelled(csv), "InstallSucceeded")
            .await;
        self.report(json!({"currentCSV": csv, "installedCSV": csv}))
            .await;
    }

    pub async fn set_unavailable_replicas(&self, count: u32) {
        self.deployments()
            .patch_status(&self.package, json!({"unavailableReplicas": count}))
            .await;
    }

    pub async fn create_csv(&self, metadata: Value, reason: &str) {
        let deployments = json!([{"name": self.package, "spec": deployment_spec()}]);
        let spec = json!({"displayName": "Test", "install": {"strategy": "deployment", "spec": {"deployments": deployments}}});
        self.csvs()
            .create(json!({"metadata": metadata, "spec": spec}))
            .await;
        let status = json!({"phase": "Succeeded", "reason": reason, "message": "install strategy completed"});
        self.csvs()
            .patch_status(metadata["name"].as_str().unwrap(), status)
            .await;
    }

    /// Creates a CRD with the operator's label, and returns its name.
    pub async fn create_crd(&self) -> String {
        let group = format!("{}.example.com", self.package);
        let name = format!("widgets.{group}");
        let version = json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}});
        let names = json!({"kind": "Widget", "plural": "widgets"});
        let spec =
            json!({"group": group, "scope": "Namespaced", "names": names, "versions": [version]});
        self.crds()
            .create(json!({"metadata": self.labelled(&name), "spec": spec}))
            .await;
        name
    }
}

fn deployment_spec() -> Value {
    let labels = json!({"app": "operator"});
    let pod = json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "main", "image": "operator"}]}});
    json!({"selector": {"matchLabels": labels}, "template": pod})
}
