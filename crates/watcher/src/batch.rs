//! Records that are published in one round trip to NATS.

use knockon_core::{Object, Record};

/// A batch is limited in size, because a checkpoint may have to wait for it.
const BATCH_DELTAS: usize = 512;
const BATCH_BYTES: usize = 4 << 20;

/// Records on different subjects. They may be sent without waiting for each other, but in order, and
/// only once the batch before them has been stored.
pub type Batch = Vec<Record>;

/// How full a batch is.
#[derive(Default)]
pub(crate) struct BatchSize {
    deltas: usize,
    bytes: usize,
}

impl BatchSize {
    pub fn add(&mut self, object: Option<&Object>) {
        self.deltas += 1;
        self.bytes += object.map_or(0, |it| it.body.compressed().len());
    }

    pub fn is_full(&self) -> bool {
        self.deltas >= BATCH_DELTAS || self.bytes >= BATCH_BYTES
    }
}
