//! Requests for a run.
//!
//! STATE keeps each primary's last trigger, and a receipt names the last one from before its run.
//! A later trigger makes the primary due. So any number of them cause one run, on whichever
//! indexer, and a run that never ends uses up none.

use std::collections::BTreeMap;

use knockon_core::{ObjectName, Receipt, Trigger};

/// One operator's, with their sequence numbers. Each is kept for as long as its primary.
#[derive(Default)]
pub(crate) struct Triggers(BTreeMap<ObjectName, (u64, Trigger)>);

impl Triggers {
    pub fn insert(&mut self, primary: ObjectName, sequence: u64, trigger: Trigger) {
        self.0.insert(primary, (sequence, trigger));
    }

    pub fn remove(&mut self, primary: &ObjectName) {
        self.0.remove(primary);
    }

    pub fn sequence(&self, primary: &ObjectName) -> Option<u64> {
        Some(self.0.get(primary)?.0)
    }

    /// The trigger that came after the receipt's run began.
    pub fn pending(&self, primary: &ObjectName, receipt: &Receipt) -> Option<Trigger> {
        match self.0.get(primary) {
            Some((sequence, trigger)) if *sequence > receipt.trigger_seen => Some(trigger.clone()),
            _ => receipt.triggered_by.as_ref().map(|by| Trigger::new(by, "")),
        }
    }

    pub fn primaries(&self) -> impl Iterator<Item = &ObjectName> {
        self.0.keys()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
