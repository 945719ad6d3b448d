//! The `cluster-manager` operator, under the RBAC that it generates. No pod runs here: the tests
//! play the Deployment controller. What needs no real API server is tested in the operator's crate.

mod clusters;
mod conformance;
mod drift;
#[path = "../../crates/operators/cluster-manager/src/tests/fixtures.rs"]
mod fixtures;
mod hosted;
pub mod hub;
mod lifecycle;
#[path = "../../crates/operators/cluster-manager/src/tests/pki.rs"]
mod pki;
mod takeover;
