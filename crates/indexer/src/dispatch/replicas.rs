//! Each operator's replicas and their revisions, whichever indexer they call.

use std::{collections::HashMap, convert::Infallible, pin::pin, time::Duration};

use futures::StreamExt;
use knockon_bus::Bus;
use knockon_core::{Revision, spec::Builds};
use knockon_index::{BUILDS_REMEMBERED, succession};
use knockon_proto::v1::GetOperatorRequest;
use knockon_runtime::Retry;
use parking_lot::Mutex;
use tokio::{sync::Notify, time::Instant};

use crate::session::stated_revision;

/// A replica calls every second.
const SILENCE: Duration = Duration::from_secs(5);
/// One that has missed a call is no longer relied on to choose the indexer that makes the offers.
const MISSED_CALL: Duration = Duration::from_secs(2);
/// This indexer's own report of a call comes back within this time, and the next call does not.
const ECHO: Duration = Duration::from_millis(500);
const MOST_REVISIONS: usize = 32;

#[derive(Default)]
pub(crate) struct Replicas {
    operators: Mutex<HashMap<String, OperatorReplicas>>,
    /// A revision has got its first replica.
    pub arrival: Notify,
}

struct OperatorReplicas {
    /// Since when the operator has always had some replica.
    since: Instant,
    /// When each last called.
    replicas: HashMap<u64, Instant>,
    /// When each last called this indexer, and was told that it could run.
    served: HashMap<u64, Instant>,
    /// When each revision last called, in the order in which they arrived.
    revisions: Vec<(Revision, Instant)>,
}

impl OperatorReplicas {
    fn new() -> Self {
        Self {
            since: Instant::now(),
            replicas: HashMap::new(),
            served: HashMap::new(),
            revisions: Vec::new(),
        }
    }

    fn count(&self) -> usize {
        let calls = self.replicas.values();
        calls.filter(|at| at.elapsed() < SILENCE).count()
    }

    fn present(&self) -> impl Iterator<Item = &Revision> {
        self.revisions
            .iter()
            .filter_map(|(it, at)| (at.elapsed() < SILENCE).then_some(it))
    }

    /// Returns whether the revision had no replica.
    fn note(&mut self, replica: u64, revision: Revision, now: Instant) -> bool {
        if self.replicas.values().all(|at| now - *at >= SILENCE) {
            self.since = now;
        }
        self.replicas.insert(replica, now);
        if let Some((_, at)) = self.revisions.iter_mut().find(|it| it.0 == revision) {
            return now - std::mem::replace(at, now) >= SILENCE;
        }
        if self.revisions.len() == MOST_REVISIONS {
            let longest_away = self.revisions.iter().map(|it| it.1).min();
            self.revisions.retain(|it| Some(it.1) != longest_away);
        }
        self.revisions.push((revision, now));
        true
    }
}

impl Replicas {
    pub fn count(&self, operator: &str) -> usize {
        self.operators
            .lock()
            .get(operator)
            .map_or(0, OperatorReplicas::count)
    }

    /// Whether the operator's replica with the lowest number uses this indexer, or it has no replica.
    pub fn first_calls_here(&self, operator: &str) -> bool {
        self.operators.lock().get(operator).is_none_or(|it| {
            let alive = it
                .replicas
                .iter()
                .filter(|(_, at)| at.elapsed() < MISSED_CALL);
            alive.min().is_none_or(|(first, called)| {
                it.served
                    .get(first)
                    .is_some_and(|served| *called < *served + ECHO)
            })
        })
    }

    /// Notes a call that has come to this indexer.
    pub fn note_served(&self, call: &GetOperatorRequest) {
        let mut operators = self.operators.lock();
        let replicas = operators
            .entry(call.operator.clone())
            .or_insert_with(OperatorReplicas::new);
        replicas.served.insert(call.replica, Instant::now());
    }

    /// Whether any operator has a replica.
    pub fn has_any(&self) -> bool {
        self.operators.lock().values().any(|it| it.count() > 0)
    }

    /// The revisions that have a replica.
    pub fn present(&self, operator: &str) -> Vec<Revision> {
        let operators = self.operators.lock();
        let present = operators.get(operator).into_iter();
        present
            .flat_map(OperatorReplicas::present)
            .cloned()
            .collect()
    }

    /// What an operator's status should say of the builds of its declared revision.
    pub fn builds(&self, operator: &str, declared: &str, stored: &Builds) -> Builds {
        let operators = self.operators.lock();
        let Some(replicas) = operators.get(operator) else {
            return stored.clone();
        };
        let present = replicas.present().filter(|it| *it.name == *declared);
        let present: Vec<_> = present.map(|it| &*it.build).collect();
        succession(stored, declared, &present, |build| {
            let calls = replicas.revisions.iter();
            let calls = calls.filter(|(it, _)| *it.name == *declared && *it.build == *build);
            let last = calls.map(|it| it.1).fold(replicas.since, Instant::max);
            last.elapsed()
        })
    }

    pub async fn keep(&self, bus: &Bus) -> Infallible {
        let (mut swept, mut retry) = (Instant::now(), Retry::default());
        loop {
            if let Ok(calls) = bus.signals().calls().await {
                let mut calls = pin!(calls);
                while let Some(call) = calls.next().await {
                    self.note(call);
                    if swept.elapsed() > SILENCE {
                        swept = Instant::now();
                        self.sweep();
                    }
                }
            }
            retry.pause().await;
        }
    }

    fn note(&self, call: GetOperatorRequest) {
        let (mut operators, now) = (self.operators.lock(), Instant::now());
        let replicas = operators
            .entry(call.operator)
            .or_insert_with(OperatorReplicas::new);
        let stated = stated_revision(&call.revision, &call.build);
        if stated.is_ok_and(|revision| replicas.note(call.replica, revision, now)) {
            self.arrival.notify_one();
        }
    }

    fn sweep(&self) {
        self.operators.lock().retain(|_, it| {
            it.replicas.retain(|_, at| at.elapsed() < SILENCE);
            it.served.retain(|_, at| at.elapsed() < SILENCE);
            it.revisions
                .retain(|(_, at)| at.elapsed() < BUILDS_REMEMBERED);
            !it.replicas.is_empty()
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn one_indexer_is_responsible_as_replicas_move_and_leave() {
        let indexers = [Replicas::default(), Replicas::default()];
        // The calls of one second, each from a replica to an indexer.
        let responsible_after = async |calls: &[(u64, usize)]| {
            tokio::time::advance(Duration::from_secs(1)).await;
            for &(replica, indexer) in calls {
                let call = GetOperatorRequest {
                    operator: "op".into(),
                    replica,
                    ..Default::default()
                };
                indexers[indexer].note_served(&call);
                for indexer in &indexers {
                    indexer.note(call.clone());
                }
            }
            indexers.each_ref().map(|it| it.first_calls_here("op"))
        };
        assert_eq!(responsible_after(&[]).await, [true, true]);
        assert_eq!(responsible_after(&[(1, 0), (2, 1)]).await, [true, false]);
        assert_eq!(responsible_after(&[(1, 1), (2, 0)]).await, [false, true]);
        assert_eq!(responsible_after(&[(2, 0)]).await, [false, true]);
        assert_eq!(responsible_after(&[(2, 0)]).await, [true, false]);
    }
}
