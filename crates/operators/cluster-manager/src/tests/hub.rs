//! A hub on the test kit.

use std::{collections::BTreeSet, time::Duration};

use clap::{Args, Command, FromArgMatches};
use knockon_sdk::{
    Kind,
    testing::{Report, TestCluster, TestObjects},
};
use serde_json::{Value, json};
use tokio::runtime::{Builder, Runtime};

use super::fixtures::*;
use crate::Settings;

pub struct Hub {
    kit: TestCluster,
    runtime: Runtime,
}

impl Hub {
    /// An empty cluster whose operator has these flags.
    pub fn with_flags(flags: &[&str]) -> Self {
        let flags = Settings::augment_args(Command::new("test").no_binary_name(true))
            .get_matches_from(flags);
        let operators = crate::operators(&Settings::from_arg_matches(&flags).unwrap()).unwrap();
        let runtime = Builder::new_current_thread().enable_all().build().unwrap();
        let kit = runtime.block_on(async { TestCluster::with_operators(operators) });
        Self { kit, runtime }
    }

    /// A ready hub with an empty spec and no labels. Label sync is on, and CRDs come from files.
    pub fn ready() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let hub = Self::with_flags(&["--enable-sync-labels", &write_crds(dir.path())]);
        hub.configure(json!({}));
        hub
    }

    pub fn install_crds(&self, crds: impl IntoIterator<Item = Value>) {
        for crd in crds {
            self.objects(CRD).apply_json(name(&crd), &crd);
        }
        self.establish_crds();
    }

    /// Runs whatever is due, until nothing is.
    pub fn run(&self) -> Report {
        loop {
            let report = self.runtime.block_on(self.kit.run_to_rest());
            if !self.establish_crds() {
                return report;
            }
        }
    }

    /// Plays the API server, and tells whether any CRD was new.
    fn establish_crds(&self) -> bool {
        let (crds, established) = (
            self.objects(CRD),
            json!({"type": "Established", "status": "True"}),
        );
        let mut new = crds.list();
        new.retain(|crd| crd["status"].is_null());
        for crd in &new {
            crds.patch_status(name(crd), json!({"conditions": [established]}));
        }
        !new.is_empty()
    }

    /// Like [`Hub::run`], and asserts that a further pass over every primary writes nothing.
    pub fn settle(&self) {
        self.runtime.block_on(self.kit.settle());
    }

    /// The primaries that are due once the clock of timers has moved on.
    pub fn due_after(&self, time: Duration) -> Vec<String> {
        self.kit.advance(time);
        self.kit.due()
    }

    /// The objects of a kind; if it is namespaced, those in the hub's namespace.
    pub fn objects(&self, kind: &str) -> TestObjects<Value> {
        let plural = kind.to_lowercase().replace("policy", "policie") + "s";
        let is_global = kind.starts_with("Cluster")
            || [
                CRD,
                MUTATING,
                VALIDATING,
                "ManagedCluster",
                "Namespace",
                "Node",
            ]
            .contains(&kind);
        let scoped = if is_global {
            Kind::cluster_scoped
        } else {
            Kind::namespaced
        };
        let kind: Kind = scoped(api_version(kind), kind, &plural);
        self.kit.objects(&kind).namespace(NAMESPACE).json()
    }

    /// The objects of a kind in the operator's namespace.
    pub fn inputs(&self, kind: &str) -> TestObjects<Value> {
        self.objects(kind).namespace(OPERATOR_NAMESPACE)
    }

    pub fn managers(&self) -> TestObjects<Value> {
        self.objects("ClusterManager")
    }

    /// Gives the ClusterManager these labels and this spec in place of the earlier ones.
    pub fn set(&self, labels: Value, spec: Value) {
        self.managers()
            .apply_json(NAME, json!({"metadata": {"labels": labels}, "spec": spec}));
    }

    /// Changes the spec, and rolls it out.
    pub fn configure(&self, spec: Value) {
        self.set(json!({}), spec);
        self.roll_out();
    }

    /// Reports every Deployment as ready, and asserts that the operator agrees.
    pub fn roll_out(&self) {
        self.run();
        let mut generations = BTreeSet::new();
        for deployment in self.deployments() {
            let (replicas, generation) = (
                &deployment["spec"]["replicas"],
                &deployment["metadata"]["generation"],
            );
            let status = json!({"observedGeneration": generation, "replicas": replicas, "readyReplicas": replicas, "availableReplicas": replicas});
            self.objects("Deployment")
                .patch_status(name(&deployment), status);
            generations.insert(format!("{} {generation}", deployment["metadata"]["name"]));
        }
        assert_eq!(
            self.condition("Applied", "True")["reason"],
            "ClusterManagerApplied"
        );
        assert_eq!(
            self.condition("Progressing", "False")["reason"],
            "ClusterManagerUpToDate"
        );
        let status = self.status();
        let recorded = items(&status["generations"])
            .iter()
            .map(|entry| format!("{} {}", entry["name"], entry["lastGeneration"]));
        assert_eq!(generations, recorded.collect());
    }

    pub fn status(&self) -> Value {
        self.managers().get(NAME)["status"].take()
    }

    /// Runs the operator, and returns the condition, which must have this status.
    #[track_caller]
    pub fn condition(&self, type_: &str, status: &str) -> Value {
        self.run();
        self.managers().assert_condition(NAME, type_, status)
    }

    /// Runs the operator, and asserts that the conditions have these reasons and no others.
    #[track_caller]
    pub fn expect_reasons(&self, expected: &[(&str, &str, &str)]) {
        for (type_, status, reason) in expected {
            assert_eq!(self.condition(type_, status)["reason"], *reason);
        }
        assert_eq!(items(&self.status()["conditions"]).len(), expected.len());
    }

    /// Every object that matches a label selector, of the kinds that a hub is made of.
    pub fn labelled(&self, selector: &str) -> Vec<Value> {
        KINDS
            .iter()
            .flat_map(|kind| self.objects(kind).namespace("").select(selector))
            .collect()
    }

    /// Everything that carries the hub's label, but for what a deleted namespace takes along.
    pub fn inventory(&self) -> Vec<Value> {
        let mut all = self.labelled(&format!("{CREATED_BY}={NAME}"));
        if self.objects("Namespace").find(NAMESPACE).is_none() {
            all.retain(|object| object["metadata"]["namespace"] != NAMESPACE);
        }
        all
    }

    pub fn deployments(&self) -> Vec<Value> {
        self.objects("Deployment").list()
    }

    /// Runs the operator, and asserts that `check` holds for the spec of every Deployment.
    #[track_caller]
    pub fn every_deployment(&self, what: &str, check: impl Fn(&Value) -> bool) {
        self.run();
        let all = self.deployments();
        assert!(all.len() >= 5, "too few Deployments");
        for deployment in all {
            assert!(
                check(&deployment["spec"]),
                "expected {what}: {:#}",
                deployment["spec"]
            );
        }
    }

    pub fn labels_argument(&self) -> Option<String> {
        let controller = self
            .objects("Deployment")
            .get("cluster-manager-registration-controller");
        let args = items(&controller["spec"]["template"]["spec"]["containers"][0]["args"]);
        args.iter()
            .find_map(|arg| Some(arg.as_str()?.strip_prefix("--labels=")?.to_owned()))
    }
    pub fn bundle(&self) -> String {
        let config_map = self.objects("ConfigMap").get("ca-bundle-configmap");
        config_map["data"]["ca-bundle.crt"]
            .as_str()
            .unwrap()
            .to_owned()
    }
}
