//! The accounts and users of NATS.

pub(super) const WATCHER: &str = "watcher";
pub(super) const INDEXER: &str = "indexer";
pub(super) const INDEXER_WORK: &str = "indexer-work";

/// The default of 2 s is too short for a busy machine.
pub(super) const HANDSHAKE_SECONDS: u32 = 30;
/// By default NATS allows itself 75% of what is free at its start, however much is freed later.
pub(super) const MAX_FILE_STORE: u64 = 64 << 30;
