//! What to do about a type that differs from its checkpoints.
//!
//! JetStream can lose acknowledged messages without a word, and a reader can miss a purged one.

use std::collections::BTreeSet;

use knockon_core::TypeKey;

use super::State;

/// A watcher that is asked to check STATE has mended it well within this many.
const CHECKPOINTS_TO_MEND: u32 = 6;

/// Remembers which types a replay has already failed to mend.
#[derive(Debug)]
pub struct Repairs(pub(crate) BTreeSet<TypeKey>);

/// The remedy for the damage in an index.
#[derive(Debug, PartialEq, Eq)]
pub enum Repair<'a> {
    /// The index may have missed something about this type. Build a new one from STATE.
    Replay(TypeKey),
    /// STATE itself is wrong about these types, if any. Ask their watchers to check.
    Relist(&'a BTreeSet<TypeKey>),
}

impl Repairs {
    /// Ask when the index has every record that is stored.
    pub fn needed(&mut self, index: &State) -> Repair<'_> {
        // STATE may have been mended while this index missed something else.
        let is_own_fault = |type_key: &&TypeKey| {
            !self.0.contains(type_key)
                || index.stores.of(type_key).mismatches() > CHECKPOINTS_TO_MEND
        };
        if let Some(type_key) = index.damaged().find(is_own_fault) {
            return Repair::Replay(type_key.clone());
        }
        let lacking = index.lack_checkpoint.keys();
        self.0 = index.damaged().chain(lacking).cloned().collect();
        Repair::Relist(&self.0)
    }
}
