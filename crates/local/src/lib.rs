//! The whole system as local processes: `knockon up` and `knockon demo`.
//!
//! The end-to-end tests assemble their systems from the same parts.

mod manifests;
mod service;
mod stand_ins;

pub use manifests::Manifests;
pub use service::Service;
pub use stand_ins::stand_ins;
