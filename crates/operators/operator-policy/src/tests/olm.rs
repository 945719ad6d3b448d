//! Plays OLM for one package in one namespace.

use std::rc::Rc;

use serde_json::{Value, json};

use super::cluster::{Cluster, NAMESPACE, Objects};

const V1ALPHA1: &str = "operators.coreos.com/v1alpha1";
const LONG_AGO: &str = "2020-01-01T00:00:00Z";
pub const CATALOG_NAME: &str = "catalog";

#[derive(Clone)]
pub struct Olm {
    cluster: Rc<Cluster>,
    pub namespace: String,
    pub package: String,
    pub catalog_namespace: String,
}

impl Olm {
    pub fn new(cluster: Rc<Cluster>) -> Self {
        Self {
            cluster,
            namespace: "operators".into(),
            package: "lamps".into(),
            catalog_namespace: NAMESPACE.into(),
        }
    }

    /// Another package in the same namespace.
    pub fn sibling(&self) -> Self {
        Self {
            package: format!("{}-sibling", self.package),
            ..self.clone()
        }
    }

    fn objects(&self, api_version: &str, kind: &str) -> Objects {
        self.cluster
            .objects(api_version, kind)
            .namespace(&self.namespace)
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
            .namespace(&self.catalog_namespace)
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

    pub fn serve_catalog(&self) {
        let name = CATALOG_NAME;
        self.catalogs()
            .apply_json(name, json!({"spec": {"sourceType": "grpc"}}));
        self.catalogs().patch_status(
            name,
            json!({"connectionState": {"lastObservedState": "READY"}}),
        );
    }

    /// Publishes the PackageManifest, with `changes` merged into its status.
    pub fn publish(&self, changes: Value) {
        let mut status = json!({
            "packageName": self.package,
            "catalogSource": CATALOG_NAME,
            "catalogSourceNamespace": self.catalog_namespace,
            "defaultChannel": "stable",
            "channels": [{"name": "stable"}],
        });
        json_patch::merge(&mut status, &changes);
        let manifests = self
            .objects("packages.operators.coreos.com/v1", "PackageManifest")
            .namespace("default");
        manifests.apply_json(&self.package, json!({"status": status}));
    }

    pub fn create_group(&self, name: &str) -> Value {
        self.groups()
            .create(json!({"metadata": {"name": name}, "spec": {}}))
    }

    /// The group that a policy which specifies none would have made.
    pub fn create_default_group(&self) {
        let prefix = format!("{}-", self.namespace);
        self.groups()
            .create(json!({"metadata": {"generateName": prefix}, "spec": {}}));
    }

    pub fn subscription_spec(&self) -> Value {
        json!({"name": self.package, "channel": "stable", "source": CATALOG_NAME, "sourceNamespace": self.catalog_namespace})
    }

    pub fn subscribe(&self, changes: Value) {
        let mut spec = self.subscription_spec();
        json_patch::merge(&mut spec, &changes);
        self.subscriptions()
            .create(json!({"metadata": {"name": self.package}, "spec": spec}));
    }

    pub fn subscription(&self) -> Value {
        self.cluster.run();
        self.subscriptions().get(&self.package)
    }

    pub fn expect_spec(&self, field: &str, expected: Value) -> Value {
        self.cluster.run();
        self.subscriptions()
            .assert_field(&self.package, &format!("/spec/{field}"), expected)
    }

    pub fn report(&self, mut status: Value) {
        status["lastUpdated"] = json!(LONG_AGO);
        self.subscription();
        self.subscriptions().patch_status(&self.package, status);
    }

    pub fn resolve_to(&self, csv: &str) {
        self.report(json!({"currentCSV": csv}));
    }

    pub fn fail_constraints(&self, clauses: &[&str]) {
        let message = format!("constraints not satisfiable: {}", clauses.join(", "));
        self.fail_resolution("ConstraintsNotSatisfiable", &message);
    }

    pub fn fail_resolution(&self, reason: &str, message: &str) {
        let failure = json!({"type": "ResolutionFailed", "status": "True", "reason": reason, "message": message});
        self.report(json!({"conditions": [failure]}));
    }

    /// Creates a plan with the operator's label. Its generation is the number that ends its name.
    pub fn plan(&self, name: &str, csvs: &[&str], phase: &str) {
        self.plan_with(self.labelled(name), csvs, phase);
    }

    /// Creates a plan that the Subscription owns, but that lacks the label.
    pub fn owned_plan(&self, name: &str, csvs: &[&str], phase: &str) {
        let uid = &self.subscription()["metadata"]["uid"];
        let owner = json!({"apiVersion": V1ALPHA1, "kind": "Subscription", "name": self.package, "uid": uid});
        self.plan_with(
            json!({"name": name, "ownerReferences": [owner]}),
            csvs,
            phase,
        );
    }

    fn plan_with(&self, metadata: Value, csvs: &[&str], phase: &str) {
        let name = metadata["name"].as_str().unwrap();
        let generation: i64 = name.rsplit('-').next().unwrap().parse().unwrap();
        let spec = json!({"approval": "Manual", "approved": false, "clusterServiceVersionNames": csvs, "generation": generation});
        self.plans()
            .create(json!({"metadata": metadata, "spec": spec}));
        self.set_plan_phase(name, phase);
    }

    pub fn set_plan_phase(&self, name: &str, phase: &str) {
        self.plans()
            .patch_status(name, json!({"phase": phase, "catalogSources": []}));
    }

    pub fn set_plan_label(&self, name: &str, present: bool) {
        let labels = json!({self.label(): present.then_some("")});
        self.plans()
            .patch(name, json!({"metadata": {"labels": labels}}));
    }

    pub fn is_approved(&self, plan: &str) -> bool {
        self.plans().get(plan)["spec"]["approved"] == true
    }

    pub fn expect_approval(&self, plan: &str) {
        self.cluster.run();
        self.plans()
            .assert_field(plan, "/spec/approved", json!(true));
    }

    /// Brings up a version: its Deployment, its ClusterServiceVersion, and the Subscription's link.
    pub fn install(&self, csv: &str) {
        self.deployments()
            .apply_json(&self.package, json!({"spec": deployment_spec()}));
        self.create_csv(self.labelled(csv), "InstallSucceeded");
        self.report(json!({"currentCSV": csv, "installedCSV": csv}));
    }

    pub fn set_unavailable_replicas(&self, count: u32) {
        self.deployments()
            .patch_status(&self.package, json!({"unavailableReplicas": count}));
    }

    pub fn create_csv(&self, metadata: Value, reason: &str) {
        let deployments = json!([{"name": self.package, "spec": deployment_spec()}]);
        let spec = json!({"displayName": "Test", "install": {"strategy": "deployment", "spec": {"deployments": deployments}}});
        self.csvs()
            .create(json!({"metadata": metadata, "spec": spec}));
        let status = json!({"phase": "Succeeded", "reason": reason, "message": "install strategy completed"});
        self.csvs()
            .patch_status(metadata["name"].as_str().unwrap(), status);
    }

    /// Shows that an installation in the namespace `home` serves this one too.
    pub fn copy_csv(&self, name: &str, home: &str) {
        let properties = json!({"properties": [{"type": "olm.package", "value": {"packageName": self.package}}]});
        let annotations = json!({"operatorframework.io/properties": properties.to_string()});
        let metadata =
            json!({"name": name, "labels": {"olm.copiedFrom": home}, "annotations": annotations});
        self.create_csv(metadata, "Copied");
    }

    /// Creates a CRD with the operator's label, and returns its name.
    pub fn create_crd(&self) -> String {
        let group = format!("{}.example.com", self.package);
        let name = format!("widgets.{group}");
        let version = json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}});
        let names = json!({"kind": "Widget", "plural": "widgets"});
        let spec =
            json!({"group": group, "scope": "Namespaced", "names": names, "versions": [version]});
        self.crds()
            .create(json!({"metadata": self.labelled(&name), "spec": spec}));
        name
    }
}

fn deployment_spec() -> Value {
    let labels = json!({"app": "operator"});
    let pod = json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "main", "image": "operator"}]}});
    json!({"selector": {"matchLabels": labels}, "template": pod})
}
