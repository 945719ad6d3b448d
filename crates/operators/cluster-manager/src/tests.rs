//! The whole operator on the test kit, with the tests playing the Deployment controller.

#![expect(
    clippy::needless_pass_by_value,
    reason = "the tests pass JSON literals"
)]

mod certificates;
mod clusters;
mod configuration;
mod crds;
mod drift;
mod fixtures;
mod hub;
mod labels;
mod lifecycle;
mod pki;
