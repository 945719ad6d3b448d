//! The changes behind a run, and those that it makes. The recorder only carries them to the receipt.

use std::sync::Arc;

use knockon_core::{Action, ObjectKey, Time, Trace, TypeKey, Wake, Write, Written};

/// How many of a run's latest writes its receipt names.
const WRITES_IN_RECEIPT: usize = 256;
/// And its claim, which is repeated.
const WRITES_IN_CLAIM: usize = 16;

pub(crate) struct Provenance {
    /// Oldest first.
    pub wakes: Vec<Arc<Wake>>,
    pub due_since: Time,
    pub last_trace: Option<Trace>,
    pub trace: Option<Trace>,
    pub writes: Vec<Written>,
}

impl Provenance {
    pub fn latest_writes(&self) -> Vec<Written> {
        self.writes[self.writes.len().saturating_sub(WRITES_IN_CLAIM)..].to_vec()
    }

    pub fn note_write(&mut self, type_key: &TypeKey, write: &Write, trace: Option<Trace>) {
        let (action, name, version) = match write {
            Write::Created(object) => (Action::Created, &object.name, &object.version),
            Write::Updated { object, based_on } => {
                // A write that changes nothing is answered with the version before it.
                if based_on.as_ref() == Some(&object.version) {
                    return;
                }
                (Action::Updated, &object.name, &object.version)
            }
            Write::Deleted(name, version) | Write::Removed(name, version) => {
                (Action::Deleted, name, version)
            }
            Write::Conflicted(..) => return,
        };
        let key = ObjectKey {
            type_key: type_key.clone(),
            name: name.clone(),
        };
        let Self { wakes, writes, .. } = self;
        if writes.len() == WRITES_IN_RECEIPT {
            writes.remove(0);
        }
        writes.push(Written {
            in_reply: wakes.iter().any(|wake| wake.change.key == key),
            key,
            action,
            version: version.clone(),
            trace,
        });
    }
}
