//! The core: watcher, bus, indexer and SDK. Tests named `case_…` repeat, on real servers, cases of
//! which primaries run after which change; the index's own tests have them all.

mod declarations;
mod encodings;
mod example;
mod failures;
mod finalizers;
mod own_writes;
mod relists;
mod restarts;
mod scheduling;
pub mod scripted;
mod services;
pub mod targets;
mod writing;
