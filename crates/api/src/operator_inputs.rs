//! The `OperatorInputs` custom resource.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use knockon_core::{
    Pause,
    spec::{Builds, InputStatus, OperatorInputsSpec},
};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What one operator reconciles and reads. Knockon watches these types on its behalf.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "knockon.dev",
    version = "v1alpha1",
    kind = "OperatorInputs",
    plural = "operatorinputs",
    status = "OperatorInputsStatus",
    doc = "What one operator reconciles and reads.",
    printcolumn = r#"{"name":"Primary","type":"string","jsonPath":".spec.primary.resource"}"#,
    printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name":"Healthy","type":"string","jsonPath":".status.conditions[?(@.type==\"Healthy\")].status"}"#,
    printcolumn = r#"{"name":"Reason","type":"string","jsonPath":".status.conditions[?(@.type==\"Healthy\")].reason"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(transparent)]
pub struct Spec {
    /// They are defined apart from the resource, so that the index needs no Kubernetes library.
    #[schemars(description = "What one operator reconciles and reads.")]
    pub fields: OperatorInputsSpec,
}

impl From<OperatorInputsSpec> for Spec {
    fn from(fields: OperatorInputsSpec) -> Self {
        Self { fields }
    }
}

/// How far Knockon has got with a declaration.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct OperatorInputsStatus {
    /// The generation that this status describes.
    pub observed_generation: i64,
    /// Ready is true when runs can start, and Healthy when the operator has no trouble of any kind.
    pub conditions: Vec<Condition>,
    /// Each declared type, the primary's included.
    pub inputs: Vec<InputStatus>,
    /// The executables that replicas of the declared revision have been seen to run.
    pub builds: Builds,
    /// What `knockon pause` has paused.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pauses: Vec<Pause>,
}
