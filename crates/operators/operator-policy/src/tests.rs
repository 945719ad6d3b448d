//! The whole operator on the test kit, with the tests playing OLM.
//!
//! The poll interval outlasts every test, so whatever a policy notices, it notices because it read it.

#![expect(
    clippy::needless_pass_by_value,
    reason = "the tests pass JSON literals"
)]

mod approval;
mod case;
mod cluster;
mod health;
mod install;
mod olm;
mod removal;
mod resolution;
mod status;
mod templates;
mod validation;
