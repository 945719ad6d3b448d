//! The objects that the watcher and the indexer need.

use knockon_model::resource::{OperatorInputs, ServiceAccountName};
use knockon_sdk::Result;
use knockon_service::rbac::{self, grant, rule};
use kube::CustomResourceExt;
use serde_json::json;

/// The flags of `manifests platform`.
#[derive(clap::Args)]
pub(crate) struct Options {
    /// The namespace of the watcher and the indexer
    #[arg(long, short, env = "KNOCKON_NAMESPACE", default_value = "knockon")]
    namespace: String,
}

/// The right to read an operator's inputs is among that operator's manifests.
pub(crate) fn manifests(options: &Options) -> Result<String> {
    let [watcher, indexer] = [rbac::WATCHER, rbac::INDEXER].map(|name| ServiceAccountName {
        namespace: options.namespace.clone(),
        name: name.into(),
    });
    let watching = vec![
        rule("authorization.k8s.io", "subjectaccessreviews", &["create"]),
        rule("knockon.dev", "operatorinputs", &["list", "watch"]),
    ];
    // Asking for an Event that does not exist shows whether etcd has been restored.
    let mut probing = rule("", "events", &["get"]);
    probing.resource_names = Some(vec![knockon_watcher::PROBED_EVENT.into()]);
    let indexing = vec![
        rule("authentication.k8s.io", "tokenreviews", &["create"]),
        rule("authorization.k8s.io", "subjectaccessreviews", &["create"]),
        rule("knockon.dev", "operatorinputs/status", &["patch"]),
    ];
    let mut documents = vec![json!(OperatorInputs::crd())];
    documents.extend([rbac::account(&watcher), rbac::account(&indexer)]);
    documents.extend(grant(&watcher, "", rbac::WATCHER, watching));
    documents.extend(grant(&watcher, "default", rbac::WATCHER, vec![probing]));
    documents.extend(grant(&indexer, "", rbac::INDEXER, indexing));
    Ok(serde_saphyr::to_string_multiple(&documents)?)
}
