//! The state machine that decides which primaries are due. It does no I/O and is told the time.
//!
//! ```text
//!  Delta ──▶ Store ──tags──▶ Readers ──digest changed──▶ verdict ──▶ Schedule ──▶ Task::Offer
//!           (objects)       (queries ▶ primaries)           ▲
//!  Receipt ─────────────────────┴───────────────────────────┘
//!     ▲
//!     └── RunRecorder: what one run read and wrote
//! ```
//!
//! A primary is due when the index would answer one of its last run's queries differently from
//! what its receipt expects. That depends only on the last record of each subject, so an index
//! that replays a compacted stream agrees with one that saw every message.

mod builds;
mod census;
mod fights;
mod impact;
mod index;
mod operator;
mod pacing;
mod readers;
mod recorder;
mod repairs;
mod report;
mod rollout;
mod schedule;
mod small_set;
mod standing;
mod store;
mod tags;
#[cfg(test)]
mod tests;
mod trouble;
mod verdict;
mod wakes;
mod writers;

pub use builds::{BUILDS_REMEMBERED, succession};
pub use census::Workload;
pub use fights::Fight;
pub use impact::Impact;
pub use index::{Index, Step, Task};
pub use recorder::{Answer, LiveRead, Prefetch, RunRecorder};
pub use repairs::{Repair, Repairs};
pub use report::{Readiness, Report};
pub use standing::{Absence, Phase, PrimaryStatus, PrimarySummary};
pub use store::STALE_AFTER;
pub use trouble::{LONGEST_WAIT, Trouble, Troubles};
pub use wakes::Wake;
pub use writers::Writer;
