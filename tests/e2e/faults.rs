//! The promises under faults: two suites, and one set of checks.

mod chaos;
pub mod checks;
mod copies;
mod history;
pub mod link;
pub mod storage;
