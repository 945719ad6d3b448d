//! Installs and maintains an Open Cluster Management hub.
//!
//! ```text
//! ClusterManager ─┬─▶ certificates ─▶ CRDs ─▶ RBAC, Services ─▶ Deployments ─▶ webhooks
//!    its labels   └─▶ each ManagedCluster's namespace and RBAC
//! ```
//!
//! `reconcile`, `clusters` and `enforce` read and write. Everything else is pure, apart from
//! reading the CRD files at the start.

mod api;
mod certificates;
mod clusters;
mod component;
mod crds;
mod enforce;
mod gates;
mod hosted;
mod hub;
mod labels;
mod objects;
mod reconcile;
mod settings;
mod status;
#[cfg(test)]
mod tests;
mod tls;

pub use crds::InvalidDirectory;
use knockon_sdk::Operator;
pub use settings::Settings;

/// The operator of ClusterManagers and, with `--manage-cluster-access`, those of ManagedClusters.
pub fn operators(settings: &Settings) -> Result<Vec<Operator>, InvalidDirectory> {
    let files = settings.hub_crds.as_deref().map(crds::Definitions::read);
    let mut operators = vec![reconcile::operator(
        settings,
        files.transpose()?.unwrap_or_default(),
    )];
    if settings.manage_cluster_access {
        operators.extend(clusters::operators(settings));
    }
    Ok(operators)
}
