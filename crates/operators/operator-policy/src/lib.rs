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
mod names;
mod olm;
mod quantity;
mod reconcile;
mod report;
mod resolve;
mod secrecy;
mod settings;
mod template;

use std::sync::Arc;

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{ConfigMap, Namespace, Secret};
use k8s_openapi::api::rbac::v1::PolicyRule;
use knockon_sdk::{Input, Operator};
use kube::{CustomResourceExt, Resource};

use crate::api::OperatorPolicy;
use crate::evaluate::crds::Crd;
use crate::olm::{
    CatalogSource, ClusterServiceVersion, InstallPlan, OperatorGroup, PackageManifest, Subscription,
};
pub use crate::settings::Settings;

/// The `operator-policy` operator.
pub fn operator(settings: Settings) -> Operator {
    let settings = Arc::new(settings);
    Operator::named(
        "operator-policy",
        env!("CARGO_PKG_VERSION"),
        Input::<OperatorPolicy>::all(),
    )
    .settings(&settings.revision())
    .crd(OperatorPolicy::crd())
    .reads(Input::<Namespace>::all().metadata_only())
    .reads(Input::<OperatorGroup>::all())
    .reads(Input::<Subscription>::all())
    .reads(Input::<InstallPlan>::all())
    .reads(Input::<ClusterServiceVersion>::all())
    .reads(Input::<Crd>::all().metadata_only())
    .reads(Input::<Deployment>::all())
    .reads(Input::<CatalogSource>::all())
    // For templates. Few policies read any, so the bodies stay off the bus.
    .reads(Input::<ConfigMap>::all().metadata_only())
    .reads(Input::<Secret>::all())
    .reads(Input::of(reconcile::cluster_claims()))
    .allow(rule::<PackageManifest>("", &["get"]))
    .allow(rule::<Namespace>("", &["create"]))
    .allow(rule::<OperatorGroup>("", &["create", "patch", "delete"]))
    .allow(rule::<Subscription>("", &["create", "patch", "delete"]))
    .allow(rule::<Subscription>("/status", &["patch"]))
    .allow(rule::<InstallPlan>("", &["patch"]))
    .allow(rule::<ClusterServiceVersion>("", &["delete"]))
    .allow(rule::<Crd>("", &["delete"]))
    .reconcile(move |policy, run| reconcile::reconcile(policy, run, Arc::clone(&settings)))
}

fn rule<K: Resource<DynamicType = ()>>(subresource: &str, verbs: &[&str]) -> PolicyRule {
    PolicyRule {
        api_groups: Some(vec![K::group(&()).into()]),
        resources: Some(vec![format!("{}{subresource}", K::plural(&()))]),
        verbs: verbs.iter().map(|&verb| verb.into()).collect(),
        ..PolicyRule::default()
    }
}
