//! Recording ended runs, and reading them back. No run ever waits for either.
//!
//! ```text
//! session ──a bounded queue──▶ Recorder ──a batch a second──▶ HISTORY, ROUTINE ──▶ Reader
//! ```

mod batch;
mod reader;
mod recorder;

pub(crate) use self::{reader::Reader, recorder::Recorder};
