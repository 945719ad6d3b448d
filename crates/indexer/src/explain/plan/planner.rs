//! Following an edit from run to run, until nothing more is woken or a limit is reached.

mod runs;

use std::{
    collections::{BTreeSet, HashMap, VecDeque},
    sync::Arc,
};

use knockon_core::{ObjectKey, RunKey};
use knockon_index::{Collection, Index, Readiness};
use knockon_proto::v1::preview_response::planned::State;
use tokio::{task::yield_now, time::timeout};

use super::{MAX_DURATION, changes::Changes, edits::Admitted, report::Report, session::Session};
use crate::explain::{Refusal, User};

/// Runs in a row, each woken by the one before.
const MAX_DEPTH: usize = 32;
const MAX_RUNS: usize = 500;
const MAX_OBJECTS: usize = 2000;
const MAX_MEBIBYTES: usize = 32;

const NOT_PREVIEWABLE: &str = "its operator does not declare that it can be previewed";
const PAUSED: &str = "it is paused, and runs only once it is resumed";
const NOT_READY: &str = "its operator is not ready";
const NO_REPLICA: &str = "no replica of the declared revision is free for a preview";
const AT_LIMIT: &str = "it has reached a limit";

pub(super) struct Planner<'a> {
    user: &'a mut User,
    changes: Changes,
    /// Each primary at most once.
    due: VecDeque<Due>,
    queued: BTreeSet<RunKey>,
    /// `None` for an operator that has no replica to offer.
    sessions: HashMap<Arc<str>, Option<Session>>,
    report: Report,
    /// Whether any edit [can steer](Admitted::can_steer). Writes carry its values on to any run.
    is_steered: bool,
    runs: usize,
    /// In bytes.
    room: usize,
}

#[derive(Clone)]
struct Due {
    key: RunKey,
    cause: ObjectKey,
    depth: usize,
}

/// Why a plan does not go on.
enum Stop {
    Limit(String),
    Refused(Refusal),
}

impl<'a> Planner<'a> {
    pub fn new(user: &'a mut User) -> Self {
        Self {
            user,
            changes: Changes::default(),
            due: VecDeque::new(),
            queued: BTreeSet::new(),
            sessions: HashMap::new(),
            report: Report::default(),
            is_steered: false,
            runs: 0,
            room: MAX_MEBIBYTES << 20,
        }
    }

    pub async fn follow(mut self, edits: Vec<Admitted>) -> Result<Report, Refusal> {
        let followed = timeout(MAX_DURATION, self.cascade(edits)).await;
        let seconds = MAX_DURATION.as_secs();
        match followed.unwrap_or_else(|_| Err(Stop::Limit(format!("it may take {seconds} s")))) {
            Ok(()) => {
                let marked = self.changes.cascade.terminating();
                let held =
                    marked.map(|(key, it)| (key.clone(), it.relations.finalizers().to_vec()));
                self.report.held = held.collect();
            }
            Err(Stop::Limit(limit)) => self.report.limit = Some(limit),
            Err(Stop::Refused(refusal)) => return Err(refusal),
        }
        for due in self.due.iter().take(MAX_OBJECTS) {
            self.report.stop(&due.key, &due.cause, AT_LIMIT);
        }
        Ok(self.report)
    }

    async fn cascade(&mut self, edits: Vec<Admitted>) -> Result<(), Stop> {
        self.is_steered = edits.iter().any(Admitted::can_steer);
        for edit in edits {
            self.make(edit);
            yield_now().await;
        }
        self.collect(0).await?;
        // It stays in the queue during its run, so that it is listed if the time runs out.
        while let Some(due) = self.due.front().cloned() {
            if self.runs == MAX_RUNS {
                return Err(Stop::Limit(format!("it may follow {MAX_RUNS} runs")));
            }
            if due.depth > MAX_DEPTH {
                let limit = format!("the cascade does not rest after {MAX_DEPTH} runs in a row");
                return Err(Stop::Limit(limit));
            }
            self.queued.remove(&due.key);
            self.visit(&due).await?;
            self.due.pop_front();
            self.collect(due.depth).await?;
        }
        Ok(())
    }

    fn make(&mut self, edit: Admitted) {
        let (shared, key) = (self.user.shared.clone(), &edit.key);
        let index = shared.index.lock();
        let known = self.changes.cascade.get(&index, key);
        let woken = if edit.is_deletion {
            let object = known.map_or(edit.facts, Arc::unwrap_or_clone);
            let step = Collection::of(key, &object).unwrap_or(Collection::Remove);
            self.changes.collect(&index, key, object, step)
        } else {
            let state = if edit.masked {
                State::Masked(edit.json)
            } else {
                State::Whole(edit.json)
            };
            let change = (Some(edit.facts), state);
            self.changes
                .add(&index, key, change, edit.is_creation, None)
        };
        self.wake(woken, key, 1);
    }

    fn wake(&mut self, primaries: impl IntoIterator<Item = RunKey>, by: &ObjectKey, depth: usize) {
        for key in primaries {
            if self.queued.insert(key.clone()) {
                let cause = by.clone();
                self.due.push_back(Due { key, cause, depth });
            }
        }
    }

    /// Plays Kubernetes' own part in a deletion.
    async fn collect(&mut self, depth: usize) -> Result<(), Stop> {
        let shared = self.user.shared.clone();
        loop {
            yield_now().await;
            let steps = self.changes.cascade.collect(&shared.index.lock());
            if self.changes.cascade.size() + steps.len() > MAX_OBJECTS {
                return Err(Stop::Limit(format!("it may change {MAX_OBJECTS} objects")));
            }
            if steps.is_empty() {
                return Ok(());
            }
            for (key, step) in steps {
                yield_now().await;
                let index = shared.index.lock();
                if let Some(object) = self.changes.cascade.get(&index, &key) {
                    let object = Arc::unwrap_or_clone(object);
                    let woken = self.changes.collect(&index, &key, object, step);
                    self.wake(woken, &key, depth + 1);
                    self.report.collected.insert(key, step);
                }
            }
        }
    }

    async fn visit(&mut self, due: &Due) -> Result<(), Stop> {
        let (shared, operator) = (self.user.shared.clone(), &due.key.operator);
        let (stage, obstacle) = {
            let index = shared.index.lock();
            let stage = self.changes.cascade.stage(&index, &due.key);
            (stage, obstacle(&index, &due.key))
        };
        let Some(stage) = stage.filter(|_| !self.report.has_stopped(&due.key)) else {
            return Ok(());
        };
        let obstacle = match obstacle {
            None => self.preview(due, stage).await?.err(),
            obstacle => obstacle,
        };
        if let Some(reason) = obstacle {
            if self.report.size() == MAX_OBJECTS {
                return Err(Stop::Limit(format!("it may list {MAX_OBJECTS} primaries")));
            }
            self.report.stop(&due.key, &due.cause, reason);
            if reason == NO_REPLICA {
                self.sessions.insert(operator.clone(), None);
            }
        }
        Ok(())
    }
}

/// What keeps a primary from being previewed.
fn obstacle(index: &Index, run: &RunKey) -> Option<&'static str> {
    let report = index.explain().report(&run.operator);
    if index.is_paused(run) {
        Some(PAUSED)
    } else if !index
        .declaration(&run.operator)
        .is_some_and(|it| it.previewable)
    {
        Some(NOT_PREVIEWABLE)
    } else if report.is_none_or(|it| matches!(it.readiness, Readiness::Waiting { .. })) {
        Some(NOT_READY)
    } else {
        None
    }
}
