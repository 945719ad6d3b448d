//! Answering a run's likely queries before it asks.

use std::sync::Arc;

use knockon_core::{Object, ObjectName, Query, TypeKey};

use super::expected::Expected;
use crate::due::operator::Operator;

/// A run that asks more than this spends its time elsewhere.
const MOST_QUERIES: usize = 32;
pub(super) const MOST_OBJECTS_EACH: usize = 16;

/// What the index said to a query at the start of a run. It is on record only once it is taken.
pub struct Prefetch {
    /// The type asked about.
    pub type_key: TypeKey,
    /// The question.
    pub query: Query,
    /// Sorted by namespace and name.
    pub objects: Vec<Arc<Object>>,
    /// Whether the API server knows the type.
    pub served: bool,
    pub(super) expected: Expected,
}

/// The query for the primary, and those of its last run.
pub(super) fn likely_queries<'a>(
    operator: &'a Operator,
    primary: &ObjectName,
) -> impl Iterator<Item = (&'a TypeKey, Query)> + use<'a> {
    let get = Query::Get(primary.clone());
    let first = operator.primary_type().map(|type_key| (type_key, get));
    let receipt = operator
        .runs
        .get(primary)
        .and_then(|run| run.receipt.as_deref());
    let reads = receipt.into_iter().flat_map(|receipt| &receipt.reads);
    let earlier = reads.map(|read| (&read.type_key, read.query.clone()));
    first
        .clone()
        .into_iter()
        .chain(
            earlier.filter(move |read| Some(read) != first.as_ref() && read.1 != Query::Everything),
        )
        .take(MOST_QUERIES)
}
