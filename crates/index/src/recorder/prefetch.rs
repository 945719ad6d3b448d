//! Answering a run's likely queries before it asks.

use std::sync::Arc;

use knockon_core::{Object, Query, TypeKey};

use super::{Answer, RunRecorder, expected::Expected};
use crate::Index;

/// A run that asks more than this spends its time elsewhere.
const MOST_QUERIES: usize = 32;
const MOST_OBJECTS_EACH: usize = 16;

/// What the index said to a query at the start of a run. It is on record only once it is taken.
pub struct Prefetch {
    /// The type asked about.
    pub type_key: TypeKey,
    /// The question.
    pub query: Arc<Query>,
    /// Sorted by namespace and name.
    pub objects: Vec<Arc<Object>>,
    /// Whether the API server knows the type.
    pub served: bool,
    expected: Expected,
}

impl RunRecorder {
    /// Answers the query for the primary and those of the last run, where the index can.
    pub fn prefetches(&self, index: &Index) -> Vec<Prefetch> {
        let Some(operator) = index.operators.get(&self.key.operator) else {
            return Vec::new();
        };
        let primary_type = operator.declaration().and_then(|it| it.primary.as_ref());
        let get_primary = Arc::new(Query::Get(self.key.primary.clone()));
        let primary = primary_type.map(|it| (&it.type_key, &get_primary));
        let last = operator.runs.get(&self.key.primary);
        let earlier = last
            .and_then(|run| run.receipt.as_deref())
            .into_iter()
            .flat_map(|receipt| &receipt.reads)
            .map(|read| (&read.type_key, &read.query))
            .filter(|&read| Some(read) != primary && **read.1 != Query::Everything);
        primary
            .into_iter()
            .chain(earlier)
            .take(MOST_QUERIES)
            .filter_map(|(type_key, query)| self.prefetch(index, type_key, query))
            .collect()
    }

    fn prefetch(&self, index: &Index, type_key: &TypeKey, query: &Arc<Query>) -> Option<Prefetch> {
        let view = self.view_for(index, type_key, query)?;
        let (Answer::Found { objects, served }, Some(expected)) =
            self.look_up(index, view, type_key, query, false)
        else {
            return None;
        };
        (objects.len() <= MOST_OBJECTS_EACH).then(|| Prefetch {
            type_key: type_key.clone(),
            query: query.clone(),
            objects,
            served,
            expected,
        })
    }

    /// Records a prefetch as read. A run that has written must not take one: it lacks that write.
    pub fn take(&mut self, prefetch: Prefetch) {
        self.record(&prefetch.type_key, &prefetch.query, Some(prefetch.expected));
    }
}
