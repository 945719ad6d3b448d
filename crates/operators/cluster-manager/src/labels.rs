//! Which of a ClusterManager's labels travel to the objects that it stands for.

use std::collections::BTreeMap;

use kube::ResourceExt;

use crate::{api::ClusterManager, settings::Settings};

pub type Labels = BTreeMap<String, String>;

pub const APP: &str = "app";
pub const CREATED_BY: &str = "open-cluster-management.io/created-by-clustermanager";
pub const CLUSTER_NAME: &str = "open-cluster-management.io/cluster-name";

pub fn synced(manager: &ClusterManager, settings: &Settings) -> Labels {
    let reserved = |key: &str| key == APP || key.starts_with("open-cluster-management.io");
    let mut labels = manager.labels().clone();
    labels.retain(|key, _| settings.enable_sync_labels && !reserved(key));
    labels
}

pub fn with(labels: &Labels, key: &str, value: &str) -> Labels {
    let mut labels = labels.clone();
    labels.insert(key.to_owned(), value.to_owned());
    labels
}

/// What Deployments and Services select by. No synced label enters it, because a Deployment's
/// selector cannot change.
pub fn app(value: &str) -> Labels {
    with(&Labels::new(), APP, value)
}
