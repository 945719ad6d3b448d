//! One module for each resource: observed objects in, findings and actions out. None does I/O.

pub mod catalog;
pub mod coverage;
pub mod crds;
pub mod csv;
pub mod deployments;
pub mod existing;
pub mod group;
pub mod install_plan;
pub mod intervention;
pub mod package;
pub mod removal;
pub mod subscription;
pub mod validity;

use serde_json::Value;

use crate::finding::Finding;

/// What was found, and what an enforced policy does about it.
#[derive(Debug)]
pub struct Outcome<K> {
    pub finding: Finding,
    pub action: Option<Action<K>>,
}

#[derive(Debug)]
pub enum Action<K> {
    Create(K),
    /// An object and a merge patch for it.
    Update(K, Value),
    /// Some of them may be on their way out already.
    Delete(Vec<K>),
}

impl<K> Outcome<K> {
    fn violation(finding: Finding, enforce: bool, repair: Action<K>) -> Self {
        Self {
            finding,
            action: enforce.then_some(repair),
        }
    }
}

impl<K> From<Finding> for Outcome<K> {
    fn from(finding: Finding) -> Self {
        Self {
            finding,
            action: None,
        }
    }
}
