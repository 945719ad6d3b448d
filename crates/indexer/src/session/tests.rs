//! Sessions on a paused clock, with the real index and a bus in memory.

mod claims;
mod limits;
mod live_reads;
mod pauses;
mod rig;
mod triggers;
