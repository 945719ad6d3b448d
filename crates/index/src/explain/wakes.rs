//! The changes that have woken each primary since its last run began.

use std::{collections::BTreeMap, sync::Arc};

use foldhash::HashMap;
use knockon_core::{ObjectName, RunKey, Wake};

use crate::due::schedule::FRESH;

/// How many of a primary's latest changes are remembered.
pub(crate) const REMEMBERED: usize = 8;

/// By operator and primary. Only primaries that are due or running have an entry.
#[derive(Default)]
pub(crate) struct Wakes(BTreeMap<Arc<str>, HashMap<ObjectName, Vec<Arc<Wake>>>>);

impl Wakes {
    pub fn add(&mut self, operator: &Arc<str>, primary: &ObjectName, wake: &Arc<Wake>) {
        let primaries = self.0.entry(operator.clone()).or_default();
        let wakes = primaries.entry(primary.clone()).or_default();
        // One change can alter several of a primary's queries.
        if wakes.last().is_some_and(|last| Arc::ptr_eq(last, wake)) {
            return;
        }
        if wakes.len() == REMEMBERED {
            wakes.remove(0);
        }
        wakes.push(wake.clone());
    }

    /// Oldest first.
    pub fn of(&self, key: &RunKey) -> &[Arc<Wake>] {
        let wakes = self
            .0
            .get(&key.operator)
            .and_then(|it| it.get(&key.primary));
        wakes.map_or(&[], Vec::as_slice)
    }

    /// Forgets a primary's changes, and returns them.
    pub fn take(&mut self, operator: &str, primary: &ObjectName) -> Vec<Arc<Wake>> {
        let Some(primaries) = self.0.get_mut(operator) else {
            return Vec::new();
        };
        let wakes = primaries.remove(primary);
        if primaries.is_empty() {
            // A backlog may have had an entry for every primary.
            primaries.shrink_to(FRESH);
        }
        wakes.unwrap_or_default()
    }

    pub fn clear_operator(&mut self, operator: &str) {
        self.0.remove(operator);
    }

    #[cfg(test)]
    pub fn is_empty(&self) -> bool {
        self.0.values().all(HashMap::is_empty)
    }
}
