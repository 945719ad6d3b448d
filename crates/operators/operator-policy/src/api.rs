//! The OperatorPolicy API, field for field as Open Cluster Management defines it.

mod spec;
mod status;

pub use spec::*;
pub use status::*;
