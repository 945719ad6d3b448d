//! Each changed primary as its last run read it, so that the operator can judge the change.

use std::{collections::BTreeMap, sync::Arc};

use knockon_core::{Object, ObjectName};

/// Of the versions that are replaced during a run, its receipt will most likely name the first,
/// which it read, or one of the latest, which it wrote.
const MOST_CANDIDATES: usize = 8;

/// One operator's. A primary is here only while it is due or running.
#[derive(Default)]
pub(crate) struct Previous(BTreeMap<ObjectName, Vec<Arc<Object>>>);

impl Previous {
    pub fn keep(&mut self, replaced: &Arc<Object>) {
        let candidates = self.0.entry(replaced.name.clone()).or_default();
        if candidates.len() == MOST_CANDIDATES {
            candidates.remove(1);
        }
        candidates.push(replaced.clone());
    }

    /// Drops every version of a primary but the one that a receipt expects.
    pub fn narrow(&mut self, name: &ObjectName, is_expected: impl Fn(&Object) -> bool) {
        let mut candidates = self.0.remove(name).into_iter().flatten();
        if let Some(expected) = candidates.find(|it| is_expected(it)) {
            self.keep(&expected);
        }
    }

    /// Forgets a primary's versions, and returns the one that [`Self::of`] gave.
    pub fn take(&mut self, name: &ObjectName) -> Option<Arc<Object>> {
        self.0.remove(name)?.into_iter().next()
    }

    pub fn of(&self, name: &ObjectName) -> Option<&Arc<Object>> {
        self.0.get(name)?.first()
    }
}
