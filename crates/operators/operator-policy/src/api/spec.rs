use kube::CustomResource;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::status::OperatorPolicyStatus;

/// The fields of an object whose schema belongs to someone else.
pub type Fields = Map<String, Value>;

/// Says that an operator managed by OLM must, or must not, be installed.
#[derive(CustomResource, Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "policy.open-cluster-management.io",
    version = "v1beta1",
    kind = "OperatorPolicy",
    plural = "operatorpolicies",
    namespaced,
    status = "OperatorPolicyStatus",
    doc = "Says that an operator managed by OLM must, or must not, be installed.",
    // The policy framework delivers only the kinds that carry this label.
    label("policy.open-cluster-management.io/policy-type", "template"),
    printcolumn = r#"{"name":"Action","type":"string","jsonPath":".spec.remediationAction"}"#,
    printcolumn = r#"{"name":"Compliance","type":"string","jsonPath":".status.compliant"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct OperatorPolicySpec {
    /// Whether to report only (`inform`) or also to change the cluster (`enforce`).
    #[serde(default)]
    #[schemars(extend("enum" = ["inform", "Inform", "enforce", "Enforce"]))]
    pub remediation_action: RemediationAction,
    /// Whether the operator is wanted.
    pub compliance_type: ComplianceType,
    /// How serious a violation is. It has no effect on evaluation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "String", extend("enum" = [
        "low", "Low", "medium", "Medium", "high", "High", "critical", "Critical"
    ]))]
    pub severity: Option<String>,
    /// The Subscription's `namespace` and the fields of its spec. `name` is required.
    #[schemars(schema_with = "any_fields")]
    pub subscription: Fields,
    /// The OperatorGroup's `name`, `namespace` and the fields of its spec. Without it any one
    /// group will do, and a missing one is created for all namespaces.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "any_fields")]
    pub operator_group: Option<Fields>,
    /// The allowed ClusterServiceVersion names, one or several to an entry with commas between.
    /// An empty list allows all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub versions: Vec<String>,
    /// Whether an enforced policy approves upgrades. The first install does not depend on it.
    pub upgrade_approval: UpgradeApproval,
    /// What `mustnothave` removes.
    #[serde(default)]
    pub removal_behavior: RemovalBehavior,
    /// How each situation counts towards compliance.
    #[serde(default)]
    pub compliance_config: ComplianceConfig,
}

fn any_fields(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

impl OperatorPolicy {
    pub(crate) fn is_enforced(&self) -> bool {
        self.spec.remediation_action == RemediationAction::Enforce
    }

    /// Whether the status describes the present spec.
    pub(crate) fn is_evaluated(&self) -> bool {
        self.status
            .as_ref()
            .and_then(|status| status.observed_generation)
            == self.metadata.generation
    }

    /// The policy framework clears `status.compliant` to ask for a fresh Event.
    pub(crate) fn wants_event(&self) -> bool {
        self.status
            .as_ref()
            .is_none_or(|status| status.compliant.is_empty())
    }

    pub(crate) fn is_musthave(&self) -> bool {
        self.spec.compliance_type == ComplianceType::MustHave
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum RemediationAction {
    #[default]
    #[serde(alias = "Inform")]
    Inform,
    #[serde(alias = "Enforce")]
    Enforce,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ComplianceType {
    MustHave,
    MustNotHave,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub enum UpgradeApproval {
    None,
    Automatic,
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct RemovalBehavior {
    /// A group is in use while its namespace holds another Subscription.
    pub operator_groups: GroupRemoval,
    /// Whether the Subscription is deleted.
    pub subscriptions: Removal,
    /// Whether the operator's ClusterServiceVersions are deleted, which stops the operator.
    pub cluster_service_versions: Removal,
    /// Whether the operator's CRDs are deleted, and with them every object of their kinds.
    pub custom_resource_definitions: Removal,
}

impl Default for RemovalBehavior {
    fn default() -> Self {
        Self {
            operator_groups: GroupRemoval::DeleteIfUnused,
            subscriptions: Removal::Delete,
            cluster_service_versions: Removal::Delete,
            custom_resource_definitions: Removal::Keep,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub enum GroupRemoval {
    Keep,
    DeleteIfUnused,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub enum Removal {
    Keep,
    Delete,
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ComplianceConfig {
    /// The CatalogSource is missing or not ready.
    pub catalog_source_unhealthy: Compliance,
    /// A Deployment of the operator has unavailable replicas.
    pub deployments_unavailable: Compliance,
    /// An InstallPlan waits for an approval that the policy does not give.
    pub upgrades_available: Compliance,
    /// The package, the channel or the installed version is deprecated.
    pub deprecations_present: Compliance,
    /// The package has a channel for a later minor version.
    pub minor_channel_upgrade_available: Compliance,
}

impl Default for ComplianceConfig {
    fn default() -> Self {
        Self {
            catalog_source_unhealthy: Compliance::Compliant,
            deployments_unavailable: Compliance::NonCompliant,
            upgrades_available: Compliance::Compliant,
            deprecations_present: Compliance::Compliant,
            minor_channel_upgrade_available: Compliance::Compliant,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub enum Compliance {
    Compliant,
    NonCompliant,
}

impl Compliance {
    pub fn of(compliant: bool) -> Self {
        if compliant {
            Self::Compliant
        } else {
            Self::NonCompliant
        }
    }

    pub fn is_compliant(self) -> bool {
        self == Self::Compliant
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Compliant => "Compliant",
            Self::NonCompliant => "NonCompliant",
        }
    }
}
