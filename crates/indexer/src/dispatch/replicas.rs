//! Each operator's replicas and their revisions, whichever indexer they call.

use std::{collections::HashMap, convert::Infallible, pin::pin, time::Duration};

use futures::StreamExt;
use knockon_bus::Bus;
use knockon_core::{Digest, ObjectName, Revision, spec::Builds};
use knockon_index::{BUILDS_REMEMBERED, succession};
use knockon_proto::v1::GetOperatorRequest;
use knockon_runtime::Retry;
use parking_lot::Mutex;
use tokio::{sync::Notify, time::Instant};

use crate::session::stated_revision;

/// A replica calls every second.
const SILENCE: Duration = Duration::from_secs(5);
/// One that has missed a call has no share of the primaries.
const MISSED_CALL: Duration = Duration::from_secs(2);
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
    replicas: HashMap<u64, Call>,
    /// When each revision last called, in the order in which they arrived.
    revisions: Vec<(Revision, Instant)>,
}

/// A replica's last call.
#[derive(Clone, Copy)]
struct Call {
    at: Instant,
    came_here: bool,
}

/// The primaries of an operator that fall to this indexer's replicas. Each replica draws a lot for
/// each primary, so indexers that know the same replicas agree without talking.
pub(crate) struct Share(Vec<(u64, Call)>);

impl Share {
    pub fn includes(&self, primary: &ObjectName) -> bool {
        let name = Digest::of(&*primary.namespace).text(&primary.name);
        let winner = self
            .0
            .iter()
            .max_by_key(|(replica, _)| name.number(*replica));
        winner.is_none_or(|(_, call)| call.came_here)
    }
}

impl OperatorReplicas {
    fn new() -> Self {
        Self {
            since: Instant::now(),
            replicas: HashMap::new(),
            revisions: Vec::new(),
        }
    }

    fn count(&self) -> usize {
        let calls = self.replicas.values();
        calls.filter(|it| it.at.elapsed() < SILENCE).count()
    }

    fn present(&self) -> impl Iterator<Item = &Revision> {
        self.revisions
            .iter()
            .filter_map(|(it, at)| (at.elapsed() < SILENCE).then_some(it))
    }

    /// Returns whether the revision had no replica.
    fn note(&mut self, replica: u64, revision: Revision, call: Call) -> bool {
        let now = call.at;
        if self.replicas.values().all(|it| now - it.at >= SILENCE) {
            self.since = now;
        }
        self.replicas.insert(replica, call);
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

    pub fn share(&self, operator: &str) -> Share {
        let operators = self.operators.lock();
        let calls = operators
            .get(operator)
            .into_iter()
            .flat_map(|it| &it.replicas);
        let alive = calls.filter(|(_, call)| call.at.elapsed() < MISSED_CALL);
        Share(alive.map(|(replica, call)| (*replica, *call)).collect())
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
                while let Some((request, came_here)) = calls.next().await {
                    self.note(request, came_here);
                    if swept.elapsed() > SILENCE {
                        swept = Instant::now();
                        self.sweep();
                    }
                }
            }
            retry.pause().await;
        }
    }

    fn note(&self, request: GetOperatorRequest, came_here: bool) {
        let (mut operators, at) = (self.operators.lock(), Instant::now());
        let replicas = operators
            .entry(request.operator)
            .or_insert_with(OperatorReplicas::new);
        let stated = stated_revision(&request.revision, &request.build);
        if stated.is_ok_and(|it| replicas.note(request.replica, it, Call { at, came_here })) {
            self.arrival.notify_one();
        }
    }

    fn sweep(&self) {
        self.operators.lock().retain(|_, it| {
            it.replicas.retain(|_, it| it.at.elapsed() < SILENCE);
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
    async fn each_primary_is_in_one_indexers_share_as_replicas_move_and_leave() {
        let indexers = [Replicas::default(), Replicas::default()];
        // The calls of one second, each from a replica to an indexer.
        let shares_after = async |calls: &[(u64, usize)]| {
            tokio::time::advance(Duration::from_secs(1)).await;
            for &(replica, called) in calls {
                let request = GetOperatorRequest {
                    operator: "op".into(),
                    replica,
                    ..Default::default()
                };
                for (number, indexer) in indexers.iter().enumerate() {
                    indexer.note(request.clone(), number == called);
                }
            }
            indexers.each_ref().map(|indexer| {
                let share = indexer.share("op");
                let includes = |it: &u32| share.includes(&ObjectName::new("", &it.to_string()));
                (0..100).filter(includes).collect::<Vec<_>>()
            })
        };
        let [first, second] = shares_after(&[(1, 0), (2, 1)]).await;
        assert!((30..70).contains(&first.len()), "{first:?}");
        assert!((0..100).all(|it| first.contains(&it) != second.contains(&it)));
        let swapped = [second, first];
        assert_eq!(shares_after(&[(1, 1), (2, 0)]).await, swapped);
        assert_eq!(shares_after(&[(2, 0)]).await, swapped);
        assert_eq!(shares_after(&[(2, 0)]).await.map(|it| it.len()), [100, 0]);
    }
}
