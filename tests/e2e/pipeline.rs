//! The core: watcher, bus, indexer and SDK. Tests named `case_…` repeat, on real servers, cases of
//! which primaries run after which change; the index's own tests have them all.

mod blocking;
mod declarations;
mod encodings;
mod events;
mod example;
mod failures;
mod finalizers;
mod live_reads;
mod own_writes;
mod preconditions;
mod relists;
mod restarts;
mod revisions;
mod scheduling;
pub mod scripted;
mod services;
mod staleness;
pub mod targets;
mod terminating;
mod webhooks;
mod withdrawals;
mod writing;
