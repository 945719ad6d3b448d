//! The whole system as local processes: `knockon up` and `knockon demo`.
//!
//! The end-to-end tests assemble their systems from the same parts.

mod access;
mod accounts;
mod demo;
mod directory;
mod explain;
mod forward;
mod identities;
mod manifests;
mod openstack;
mod plan;
mod service;
mod stand_ins;
mod supervisor;
mod system;
mod terminal;
mod up;
mod webhooks;

pub use demo::{DemoOptions, demo};
pub use explain::{explain_api_answers, register_explain_api};
pub use identities::{Environment, Identities};
pub use manifests::Manifests;
pub use openstack::{Understudy, placeholder_images};
pub use service::Service;
pub use stand_ins::stand_ins;
pub use up::{UpOptions, up};
pub use webhooks::write_loopback_certificate;
