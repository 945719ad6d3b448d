//! The `operator-policy` operator, with the tests playing OLM.
//!
//! In the shared cluster the poll interval outlasts every test, so whatever a policy notices there,
//! it notices because it read it.

mod approval;
mod case;
mod conformance;
mod health;
mod hosted;
mod install;
mod olm;
mod removal;
mod resolution;
mod settings;
mod status;
mod takeover;
mod templates;
mod validation;
