//! An API server that retires versions, changes schemas, refuses requests or hangs.

mod absence;
pub mod connection;
mod content;
pub mod gadgets;
mod load;
mod outages;
