//! From a policy as written to what it asks for: render, validate, then fill in defaults.

mod confinement;
mod defaults;
mod fields;
pub mod overlap;
mod render;
mod shape;
#[cfg(test)]
mod tests;

use kube::core::{Expression, Selector};

pub use self::defaults::{Defaults, remembered_namespace};
pub use self::fields::{GroupRequest, Request};
pub use self::render::Rendered;
pub use self::shape::{GROUP, SUBSCRIPTION};
use crate::api::{ComplianceConfig, Fields, OperatorPolicy, RemovalBehavior, UpgradeApproval};
use crate::names;

/// Why a policy is invalid, and how much of it can still be evaluated.
#[derive(Clone, Debug, PartialEq)]
pub enum Invalid {
    /// Nothing is evaluated, and earlier findings stay.
    Halt(String),
    /// The same, but the cause can go away with no change to the policy.
    Unavailable(String),
    /// It is not known which Subscription the policy may act on.
    Unresolved(String),
}

/// The ClusterServiceVersion names that a policy allows.
#[derive(Clone, Debug, Default)]
pub struct Allowed {
    pub versions: Vec<String>,
    /// The policy's own, never the live Subscription's.
    pub starting_csv: String,
}

impl Allowed {
    pub fn allows(&self, csv: &str) -> bool {
        self.versions.is_empty()
            || self.starting_csv == csv
            || self.versions.iter().any(|v| v == csv)
    }
}

/// A valid policy, with every template rendered and every default filled in.
#[derive(Clone)]
pub struct Intent {
    /// The policy as `<namespace>.<name>`, which marks its Subscription.
    pub manager: String,
    /// Whether OLM's objects may be written.
    pub enforce: bool,
    /// The package, which is also the Subscription's name.
    pub package: String,
    pub namespace: String,
    /// The fields that the Subscription's spec has to have.
    pub subscription: Fields,
    pub group: Option<GroupRequest>,
    pub allowed: Allowed,
    pub upgrade_approval: UpgradeApproval,
    pub removal: RemovalBehavior,
    pub counts: ComplianceConfig,
}

impl Intent {
    fn new(policy: &OperatorPolicy, request: Request, namespace: String) -> Self {
        let meta = &policy.metadata;
        let part = |part: &Option<String>| part.clone().unwrap_or_default();
        Self {
            manager: format!("{}.{}", part(&meta.namespace), part(&meta.name)),
            enforce: policy.is_enforced(),
            package: request.package,
            namespace,
            subscription: request.spec,
            group: None,
            allowed: request.allowed,
            upgrade_approval: policy.spec.upgrade_approval,
            removal: policy.spec.removal_behavior,
            counts: policy.spec.compliance_config,
        }
    }

    /// A string field of the Subscription's spec; empty if it is unset.
    pub fn field(&self, name: &str) -> &str {
        fields::string(&self.subscription, name)
    }

    pub fn operator_key(&self) -> String {
        names::operator_key(&self.package, &self.namespace)
    }

    /// Selects what OLM has labelled as part of this operator.
    pub fn operator_label(&self) -> Selector {
        Expression::Exists(format!("operators.coreos.com/{}", self.operator_key())).into()
    }
}
