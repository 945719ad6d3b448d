//! The promises under faults: two suites, and one set of checks.

pub mod checks;
mod simulation;
