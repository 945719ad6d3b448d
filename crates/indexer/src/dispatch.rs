//! What each operator needs besides its runs: a work queue, a count of its replicas, and a status.

pub(crate) mod offers;
pub(crate) mod queues;
pub(crate) mod replicas;
pub(crate) mod status_update;
pub(crate) mod status_writer;
