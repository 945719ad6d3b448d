//! The operator on the test kit, and what it has written there.

use std::cell::RefCell;
use std::time::Duration;

use clap::{Args, Command, FromArgMatches};
use knockon_sdk::Kind;
use knockon_sdk::testing::{Report, TestCluster, TestObjects};
use serde_json::{Value, json};
use tokio::runtime::{Builder, Runtime};

use crate::Settings;

/// The policies' namespace.
pub const NAMESPACE: &str = "policies";

pub type Objects = TestObjects<Value>;

pub struct Cluster {
    kit: TestCluster,
    runtime: Runtime,
    writes: RefCell<Vec<String>>,
}

impl Cluster {
    pub fn new() -> Self {
        let flags = Settings::augment_args(Command::new("test"))
            .get_matches_from(["test", "--poll-interval=1h"]);
        let operator = crate::operator(Settings::from_arg_matches(&flags).unwrap());
        let runtime = Builder::new_current_thread().enable_all().build().unwrap();
        let kit = runtime.block_on(async { TestCluster::new(operator) });
        let cluster = Self {
            kit,
            runtime,
            writes: RefCell::default(),
        };
        cluster.create_namespace(NAMESPACE);
        cluster
    }

    pub fn objects(&self, api_version: &str, kind: &str) -> Objects {
        let plural = kind.to_lowercase().replace("policy", "policie") + "s";
        let kind: Kind = match kind {
            "ClusterClaim" | "CustomResourceDefinition" | "Namespace" | "Node" => {
                Kind::cluster_scoped(api_version, kind, &plural)
            }
            _ => Kind::namespaced(api_version, kind, &plural),
        };
        self.kit.objects(&kind).namespace(NAMESPACE).json()
    }

    pub fn create_namespace(&self, name: &str) {
        self.objects("v1", "Namespace").apply_json(name, json!({}));
    }

    /// Runs whatever is due, until nothing is.
    pub fn run(&self) -> Report {
        let report = self.runtime.block_on(self.kit.run_to_rest());
        self.writes.borrow_mut().extend_from_slice(report.writes());
        report
    }

    pub fn advance(&self, by: Duration) {
        self.kit.advance(by);
    }

    /// Every write so far to this namespace or to an object in it, as `verb resource`.
    pub fn writes_in(&self, namespace: &str) -> Vec<String> {
        let here = |write: &String| {
            let words: Vec<_> = write.split([' ', '/']).collect();
            words[2..]
                .contains(&namespace)
                .then(|| words[..2].join(" "))
        };
        self.writes.borrow().iter().filter_map(here).collect()
    }
}
