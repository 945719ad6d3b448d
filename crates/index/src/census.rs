//! How much the index holds, and how much work is waiting.

use std::sync::Arc;

use knockon_core::{Time, TypeKey};

use crate::{Index, readers::Readers};

/// Counts of one operator's primaries.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Workload {
    /// Those that have a claim or a receipt.
    pub primaries: usize,
    /// Those that may run now and have not been claimed.
    pub due: usize,
    /// Since when the longest of those has waited.
    pub oldest_due: Option<Time>,
    /// The distinct queries in their receipts.
    pub queries: usize,
}

impl Index {
    /// Each declared operator's workload. It visits every primary.
    pub fn workloads(&self) -> impl Iterator<Item = (&Arc<str>, Workload)> {
        let declared = self.operators.iter().filter(|it| it.1.declared.is_some());
        declared.map(|(name, operator)| {
            let workload = Workload {
                primaries: operator.runs.len(),
                due: operator.schedule.waits().count(),
                oldest_due: operator.schedule.waits().min(),
                queries: operator.readers.values().map(Readers::count).sum(),
            };
            (name, workload)
        })
    }

    /// How many objects of each type the index holds.
    pub fn sizes(&self) -> impl Iterator<Item = (&TypeKey, u64)> {
        let stores = self.stores.by_type.iter();
        stores.map(|(type_key, store)| (type_key, store.count()))
    }
}
