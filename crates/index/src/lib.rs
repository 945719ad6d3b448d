//! The state machine that decides which primaries are due. It does no I/O and is told the time.
//!
//! ```text
//!  Delta ──▶ Store ──tags──▶ Readers ──digest changed──▶ Decider ──▶ Schedule ──▶ Task::Offer
//!           (objects)       (queries ▶ primaries)           ▲
//!  Receipt ─────────────────────┴───────────────────────────┘
//!     ▲
//!     └── RunRecorder: what one run read and wrote
//! ```
//!
//! A primary is due when the index would answer one of its last run's queries differently from
//! what its receipt expects. That depends only on the last record of each subject, so an index
//! that replays a compacted stream agrees with one that saw every message.
//!
//! Each module uses only those before it: `store` holds the objects, `due` decides, `run` records
//! one run, `explain` answers people's questions, and `plan` follows changes that are not made.
//! [`Index`] feeds them all. [`history`] sorts and finds the runs that have ended.

mod due;
mod explain;
pub mod history;
mod index;
mod plan;
mod run;
mod store;
#[cfg(test)]
mod tests;

pub use due::{
    State, Task,
    builds::{BUILDS_REMEMBERED, succession},
    repairs::{Repair, Repairs},
    schedule::WINDOW,
};
pub use explain::{
    Absence, Explainer, Fight, Impact, LONGEST_WAIT, Phase, PrimaryStatus, PrimarySummary,
    Readiness, Report, Trouble, Troubles, Workload, Writer,
};
pub use index::{Index, Step};
pub use plan::{Cascade, Collection, PlannedRun};
pub use run::{Answer, Gate, LiveRead, Prefetch, RunRecorder};
pub use store::STALE_AFTER;
