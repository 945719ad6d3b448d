//! Which primaries run after which change, as 41 numbered cases, and then everything else.
//!
//! `A`, `B`, `C` are primaries and `S`, `T` are secondaries. Each case starts idle, and asserts the
//! exact list of runs that follows.

mod explaining;
mod field_indexes;
mod fights;
mod filters;
mod finalizers;
mod gates;
mod heartbeats;
mod history;
mod identity;
mod no_retry;
mod own_writes;
mod pauses;
mod plans;
mod prefetches;
mod primary_links;
mod property;
mod provenance;
mod recovery;
mod revisions;
mod run;
mod scheduling;
mod secondary_links;
mod triggers;
mod trouble;
mod world;

use serde_json::json;

use self::world::{Kind::*, World};

const NOBODY: [&str; 0] = [];
