//! The `cluster-manager` operator, under the RBAC that it generates. No pod runs here: the tests
//! play the Deployment controller.

mod certificates;
mod clusters;
mod configuration;
mod conformance;
mod crds;
mod drift;
mod hosted;
mod hub;
mod labels;
mod lifecycle;
mod pki;
mod takeover;
