//! From a policy as written to what it asks for: render, validate, then fill in defaults.

mod confinement;
mod defaults;
mod fields;
mod intent;
mod invalid;
pub mod overlap;
mod render;
mod shape;
#[cfg(test)]
mod tests;

pub use self::defaults::{Defaults, remembered_namespace};
pub use self::fields::{Allowed, Request};
pub use self::intent::Intent;
pub use self::invalid::Invalid;
pub use self::render::Rendered;
pub use self::shape::{GROUP, SUBSCRIPTION};
