//! Knockon's two Kubernetes APIs: the resource that declares an operator, and the aggregated API
//! behind `knockon why` and the like.

pub mod explain;
mod operator_inputs;
pub mod plan;

pub use operator_inputs::{OperatorInputs, OperatorInputsStatus, Spec};
