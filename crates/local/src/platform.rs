//! What the watcher and the indexer need in a cluster.

use knockon_api::OperatorInputs;
use knockon_core::spec::ServiceAccountName;
use knockon_kube::rbac::{self, Rule, grant, rule};
use kube::CustomResourceExt;
use serde_json::{Value, json};

/// The CRD of `OperatorInputs`, and the two services' ServiceAccounts and roles. The right to read an
/// operator's inputs is among that operator's manifests.
pub fn platform_objects(namespace: &str) -> Vec<Value> {
    let [watcher, indexer] = [rbac::WATCHER, rbac::INDEXER].map(|name| ServiceAccountName {
        namespace: namespace.into(),
        name: name.into(),
    });
    let watching = vec![
        rule("authorization.k8s.io", "subjectaccessreviews", &["create"]),
        rule("knockon.dev", "operatorinputs", &["list", "watch"]),
        // A right whose role and binding have not changed needs no new review.
        Rule::new(
            &["rbac.authorization.k8s.io"],
            "clusterrolebindings clusterroles rolebindings roles",
            "list",
        )
        .into(),
    ];
    let indexing = vec![
        rule("authentication.k8s.io", "tokenreviews", &["create"]),
        rule("authorization.k8s.io", "subjectaccessreviews", &["create"]),
        // To say in each status that the bus or the watchers are away.
        rule("knockon.dev", "operatorinputs", &["list"]),
        rule("knockon.dev", "operatorinputs/status", &["patch"]),
    ];
    let mut documents = vec![json!(OperatorInputs::crd())];
    documents.extend([rbac::account(&watcher), rbac::account(&indexer)]);
    documents.extend(grant(&watcher, "", rbac::WATCHER, watching));
    documents.extend(grant(&indexer, "", rbac::INDEXER, indexing));
    documents
}
