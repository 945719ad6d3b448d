//! Reports on and enforces Open Cluster Management's OperatorPolicy.
//!
//! ```text
//! OperatorPolicy ──templates──▶ ConfigMaps, Secrets, any kind
//!     │          ──defaults───▶ PackageManifest (polled)
//!     ▼
//! OperatorGroup   Subscription ──▶ CatalogSource
//!                     │ OLM's label operators.coreos.com/<package>.<namespace>
//!                     ▼
//!     InstallPlans, CRDs, ClusterServiceVersions ──▶ Deployments
//! ```
//!
//! Each arrow is a plain read. `resolve`, `evaluate` and `report` decide, and only `reconcile`
//! reads and writes.

mod api;
mod compare;
mod evaluate;
mod finding;
#[cfg(test)]
mod fixtures;
mod metrics;
mod names;
mod olm;
mod reconcile;
mod report;
mod resolve;
mod secrets;
mod settings;
mod template;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{ConfigMap, Namespace, Node, Secret};
use knockon_sdk::{Input, Kind, Operator, Replicas, Typed};
use kube::CustomResourceExt;

use crate::api::OperatorPolicy;
use crate::evaluate::crds::Crd;
use crate::olm::{
    CatalogSource, ClusterServiceVersion, InstallPlan, OperatorGroup, PackageManifest, Subscription,
};
pub use crate::settings::Settings;

/// The `operator-policy` operator. In hosted mode its name ends in that of its cluster, so that one
/// can run for each.
pub fn operator(settings: Settings) -> Operator {
    let settings = Arc::new(settings);
    let compliance = metrics::Compliance::default();
    let target = settings.target_cluster();
    let name = format!("operator-policy-{target}");
    let policies = match settings.policy_namespaces.as_slice() {
        [] => Input::<OperatorPolicy>::all(),
        namespaces => Input::all().namespaces(namespaces),
    };
    let write = ["create", "patch", "delete"];
    Operator::named(
        name.trim_end_matches('-'),
        env!("CARGO_PKG_VERSION"),
        policies,
    )
    .settings(&settings.revision())
    .previewable()
    .crd(OperatorPolicy::crd())
    .reads(all::<Namespace>(target).metadata_only())
    .reads(all::<OperatorGroup>(target))
    .reads(all::<Subscription>(target))
    .reads(all::<InstallPlan>(target))
    .reads(all::<ClusterServiceVersion>(target))
    .reads(all::<Crd>(target).metadata_only())
    .reads(all::<Deployment>(target))
    .reads(all::<CatalogSource>(target))
    // For templates. Few policies read any, so the bodies stay off the bus.
    .reads(all::<ConfigMap>(target).metadata_only())
    .reads(all::<Node>(target).metadata_only())
    .reads(all::<Secret>(target))
    .reads(Input::of(reconcile::cluster_claims().on_cluster(target)))
    .grant(all::<PackageManifest>(target), "", &["get"])
    .grant(all::<Namespace>(target), "", &["create"])
    .grant(all::<OperatorGroup>(target), "", &write)
    .grant(all::<Subscription>(target), "", &write)
    .grant(all::<Subscription>(target), "status", &["patch"])
    .grant(all::<InstallPlan>(target), "", &["patch"])
    .grant(all::<ClusterServiceVersion>(target), "", &["delete"])
    .grant(all::<Crd>(target), "", &["delete"])
    .metrics(compliance.registry())
    .with_state(settings.clone())
    .task("metrics", Replicas::All, move |task, settings| {
        compliance.clone().follow(task, settings)
    })
    .reconcile(reconcile::reconcile)
}

fn all<K: Typed>(cluster: &str) -> Input<K> {
    Input::of(Kind::of().on_cluster(cluster))
}
