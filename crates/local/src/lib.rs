//! The whole system as local processes: `knockon up`. The binary says which operators there are.
//!
//! The demo and the end-to-end tests assemble their systems from the same parts.

mod access;
mod accounts;
mod admin;
mod conversions;
mod directory;
mod explain;
mod forward;
mod front_proxy;
mod identities;
mod loopback;
mod manifests;
mod plan;
mod platform;
mod service;
mod supervisor;
mod system;
pub mod terminal;
mod up;
mod webhooks;

pub use explain::{explain_api_answers, register_explain_api};
pub use identities::{Environment, Identities};
pub use loopback::write_loopback_certificate;
pub use manifests::Manifests;
pub use plan::{OperatorProfile, Plan};
pub use platform::platform_objects;
pub use service::Service;
pub use system::System;
pub use up::{UpOptions, run_in_sandbox, up};
