//! The promises under faults: two suites, and one set of checks.

mod chaos;
pub mod checks;
mod copies;
pub mod link;
pub mod storage;
