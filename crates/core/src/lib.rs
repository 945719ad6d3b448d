//! The vocabulary that every Knockon service shares. Nothing here does I/O.
//!
//! ```text
//! OperatorInputs ──validate──▶ Declaration ──▶ a View of each type ──▶ answers a Query
//! API server JSON ──Projection──▶ Object ──▶ Delta, Checkpoint ──┐
//!                                             Claim, Receipt ────┴──▶ Record, on the STATE stream
//! ```

mod body;
mod compression;
mod container;
mod declaration;
mod digest;
mod error;
mod fields;
mod filter;
mod head;
mod history;
mod interner;
mod key;
mod labels;
mod object;
mod pause;
mod projection;
mod provenance;
mod query;
mod reference;
mod relations;
mod revision;
mod run;
mod selector;
pub mod spec;
mod state;
mod time;
mod uid;
mod version;
mod view;

pub use body::Body;
pub use compression::{compress, compress_fast, compress_json, decompress, decompress_after};
pub use declaration::{Declaration, Invalid, Primary};
pub use digest::Digest;
pub use error::describe;
pub use fields::{FieldName, Fields, Split, join};
pub use filter::Filter;
pub use history::PastRun;
pub use interner::shared;
pub use key::{NameParts, ObjectKey, ObjectName, RunKey, TypeKey, TypeParts};
pub use labels::Labels;
pub use object::{Edition, Object};
pub use pause::Pause;
pub use projection::{Detail, Projection};
pub use provenance::{Action, Change, Origin, Trace, TraceId, Wake, Written};
pub use query::{ApiRequest, Indexed, List, Query, Referrers};
pub use reference::{Link, Rule};
pub use relations::Relations;
pub use revision::Revision;
pub use run::{
    Barrier, CLAIM_LENGTH, Cause, Claim, Effect, Ending, Outcome, Read, Receipt, RunCounters,
    Stage, Trigger, Write,
};
pub use selector::{
    InvalidSelector, Requirement, Selector, Test, is_dns_label, is_label_key, is_label_value,
};
pub use state::{
    Checkpoint, Coverage, Delta, Denial, Heartbeat, Progress, Record, Summary, SyncState,
};
pub use time::Time;
pub use uid::Uid;
pub use version::Version;
pub use view::View;
