//! The `operator-policy` operator, with the tests playing OLM. These need a real API server: rights,
//! admission, a takeover and hosted mode. The other scenarios are in the operator's crate.
//!
//! In the shared cluster the poll interval outlasts every test, so whatever a policy notices there,
//! it notices because it read it.

pub mod case;
mod conformance;
mod hosted;
mod install;
mod olm;
mod removal;
mod resolution;
mod settings;
#[expect(dead_code, reason = "the operator's own tests use the rest")]
#[path = "../../crates/operators/operator-policy/src/tests/status.rs"]
mod status;
mod takeover;
mod templates;
mod validation;
