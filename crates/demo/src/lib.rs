//! `knockon demo`, and what the bundled operators need in a sandbox that lacks their neighbours.
//!
//! `knockon-local` runs any operator. This crate knows which ones there are.

mod demo;
mod openstack;
mod profiles;
mod stand_ins;

pub use demo::{DemoOptions, demo};
pub use openstack::{FakeOperators, placeholder_images};
pub use profiles::profile;
pub use stand_ins::stand_ins;
