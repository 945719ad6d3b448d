//! Runs that have ended: what is kept of each, in which of two lanes, and how it is found again.
//!
//! ```text
//! Receipt ──▶ PastRun ──▶ Sorter ──▶ a Lane, in batches ──tags──▶ search
//! ```

mod search;
mod sorter;

use std::collections::BTreeSet;

use knockon_core::{ObjectKey, ObjectName, Outcome, PastRun, Query, Receipt, RunKey, TypeKey};

pub use self::{
    search::{Archive, Found, Linked, Search, change_id, id, tags},
    sorter::{Lane, Sorter},
};
use crate::State;

/// A run that read from more places is taken to have read its types everywhere.
const MAX_SCOPES: usize = 64;

impl State {
    /// The object that stands for a primary: itself, or the declaration of an operator with none.
    pub fn subject(&self, key: &RunKey) -> Option<ObjectKey> {
        let (type_key, name) = match &self.declaration(&key.operator)?.primary {
            Some(primary) => (primary.type_key.clone(), key.primary.clone()),
            None => (TypeKey::declarations(), ObjectName::new("", &key.operator)),
        };
        Some(ObjectKey { type_key, name })
    }

    /// What history keeps of a run that has just ended; `None` if it only passed, or its operator has
    /// gone.
    pub fn past_run(&self, key: RunKey, receipt: Receipt) -> Option<PastRun> {
        if receipt.passed {
            return None;
        }
        Some(PastRun {
            subject: self.subject(&key)?,
            read_from: match receipt.outcome {
                Outcome::Succeeded => Vec::new(),
                _ => self.read_from(&key, &receipt),
            },
            key,
            cause: receipt.cause,
            change: receipt.change,
            outcome: receipt.outcome,
            no_retry: receipt.no_retry,
            started_at: receipt.started_at,
            ended_at: receipt.ended_at,
            trace: receipt.trace,
            writes: receipt.writes.into(),
        })
    }

    fn read_from(&self, key: &RunKey, receipt: &Receipt) -> Vec<(TypeKey, String)> {
        let mut scopes = BTreeSet::new();
        for read in &receipt.reads {
            let namespace = match (&read.query, self.view(&key.operator, &read.type_key)) {
                (Query::Served, _) => &key.primary.namespace,
                (query, Some(view)) => view.scope_of(query),
                (query, None) => query.namespace(),
            };
            scopes.insert((&read.type_key, namespace));
        }
        if scopes.len() > MAX_SCOPES {
            scopes = scopes.into_iter().map(|(of, _)| (of, "")).collect();
        }
        let owned = |(of, namespace): (&TypeKey, &str)| (of.clone(), namespace.to_owned());
        scopes.into_iter().map(owned).collect()
    }
}
