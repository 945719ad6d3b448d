//! The core: watcher, bus, indexer and SDK. Tests named `case_…` repeat, on real servers, cases of
//! which primaries run after which change; the index's own tests have them all.

mod blocking;
mod busy_primaries;
mod conversions;
mod declarations;
mod encodings;
mod events;
mod example;
mod failures;
mod field_indexes;
mod finalizers;
mod idle_applies;
mod live_reads;
mod outside_events;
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
