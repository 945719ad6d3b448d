//! RBAC rules, for an operator's own extra permissions and for the roles that it manages.

pub use knockon_kube::rbac::{Rule, rule};
