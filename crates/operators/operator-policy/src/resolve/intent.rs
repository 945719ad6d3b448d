//! What a valid policy asks for.

use kube::core::{Expression, Selector};

use super::fields::{self, Allowed, GroupRequest, Request};
use crate::api::{ComplianceConfig, Fields, OperatorPolicy, RemovalBehavior, UpgradeApproval};
use crate::names;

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
    pub fn new(policy: &OperatorPolicy, request: Request, namespace: String) -> Self {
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
