//! Following an edit from run to run, until nothing more is woken or a limit is reached.

use std::{
    collections::{BTreeSet, HashMap, VecDeque},
    sync::Arc,
};

use knockon_api::plan::Outcome;
use knockon_core::{self as model, Cause, ObjectKey, Query, RunKey, Stage, TypeKey};
use knockon_index::{Collection, Index, PlannedRun, Readiness};
use knockon_proto::v1::{
    self,
    preview_request::{End, Wrote},
    preview_response::{
        Run,
        planned::{Gone, State},
    },
};
use tokio::{task::yield_now, time::timeout};

use super::{
    MAX_DURATION,
    changes::Changes,
    edits::Admitted,
    report::Report,
    session::{Broken, Session},
};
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
const LOST: &str = "its replica broke off the preview";
const WITHHELD: &str = "it would newly read an object that you may not get";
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

/// One of a run's queries.
struct Asked {
    type_key: TypeKey,
    query: Query,
    /// Unversioned.
    found: Vec<ObjectKey>,
    polled: bool,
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
                let held = marked.map(|(key, it)| (key.clone(), it.finalizers.clone()));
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

    /// Has a replica make one run, and takes in its writes. After any obstacle the session is dropped,
    /// since it holds writes that the plan does not.
    async fn preview(&mut self, due: &Due, stage: Stage) -> Result<Result<(), &'static str>, Stop> {
        let (shared, operator) = (self.user.shared.clone(), &due.key.operator);
        let session = match self.sessions.remove(operator) {
            Some(session) => session,
            None => Session::open(&self.user.context, operator, self.runs).await,
        };
        let Some(mut session) = session else {
            return Ok(Err(NO_REPLICA));
        };
        self.runs += 1;
        let (news, run) = {
            let index = shared.index.lock();
            let cause = Cause::Changed {
                type_key: due.cause.type_key.clone(),
                name: Some(due.cause.name.clone()),
            };
            let run = Run {
                primary: Some((&due.key.primary).into()),
                stage: v1::Stage::from(stage).into(),
                cause: Some((&cause).into()),
                sensitive_types: index.sensitive_types().map(Into::into).collect(),
            };
            let news = self
                .changes
                .news(&index, operator, session.id, session.heard);
            (news, run)
        };
        session.heard = self.changes.count();
        let (writes, mut end) = match session.run(news, run, &mut self.room).await {
            Ok(ended) => ended,
            Err(Broken::Lost) => return Ok(Err(LOST)),
            Err(Broken::TooLarge) => {
                return Err(Stop::Limit(format!("it may hold {MAX_MEBIBYTES} MiB")));
            }
        };
        let reads = std::mem::take(&mut end.reads).into_iter();
        let Some(reads) = reads.map(Asked::parse).collect::<Option<Vec<_>>>() else {
            return Ok(Err(LOST));
        };
        // Nobody has checked the edit against admission but its author. So it must not turn an
        // operator into a way of reading what the author may not.
        let newly_read = self.newly_read(&due.key, &reads);
        if !self
            .user
            .may_get(&newly_read)
            .await
            .map_err(Stop::Refused)?
        {
            self.report.is_partial = true;
            return Ok(Err(WITHHELD));
        }
        self.take_in(due, stage, session.id, (reads, writes), end)
            .await;
        self.sessions.insert(operator.clone(), Some(session));
        Ok(Ok(()))
    }

    /// The stored objects that a run has found by queries which the last real run did not make.
    fn newly_read(&self, run: &RunKey, reads: &[Asked]) -> Vec<ObjectKey> {
        let index = self.user.shared.index.lock();
        let new = reads
            .iter()
            .filter(|it| !index.has_asked(run, &it.type_key, &it.query));
        let found = new.flat_map(|it| &it.found);
        found
            .filter(|it| !self.changes.is_new(it))
            .cloned()
            .collect()
    }

    async fn take_in(
        &mut self,
        due: &Due,
        stage: Stage,
        session: usize,
        (reads, writes): (Vec<Asked>, Vec<Wrote>),
        end: End,
    ) {
        let shared = self.user.shared.clone();
        let outcome = model::Outcome::from(end.outcome.unwrap_or_default());
        let is_final = outcome == model::Outcome::Succeeded && !end.again && !end.has_timer;
        let primary = self.report.primary(&due.key, &due.cause);
        primary.outcome = match outcome {
            model::Outcome::Succeeded => Outcome::Succeeded,
            model::Outcome::Conflicted(error) | model::Outcome::Failed(error) => {
                Outcome::Failed { error: Some(error) }
            }
        };
        let mut waking = Vec::new();
        for read in reads {
            let (reader, asked) = ((&*due.key.operator, session), (&read.type_key, &read.query));
            let caveats = self
                .changes
                .caveats(&shared.index.lock(), reader, asked, &read.found);
            primary.caveats.extend(caveats);
            if let Query::Get(name) = &read.query {
                let (type_key, name) = (read.type_key.unversioned(), name.clone());
                primary.used.insert(ObjectKey { type_key, name });
            }
            primary.used.extend(read.found);
            waking.extend((!read.polled).then_some((read.type_key, read.query)));
            yield_now().await;
        }
        let run = PlannedRun {
            stage,
            reads: waking,
            is_final,
        };
        self.changes.cascade.ran(due.key.clone(), run);
        for wrote in writes {
            self.add_write(due, session, wrote);
            yield_now().await;
        }
        if end.again {
            self.wake([due.key.clone()], &due.cause, due.depth + 1);
        }
    }

    fn add_write(&mut self, due: &Due, session: usize, wrote: Wrote) {
        let key = ObjectKey {
            type_key: wrote.type_key.clone().unwrap_or_default().into(),
            name: wrote.name.clone().unwrap_or_default().into(),
        };
        let mut woken = {
            let index = self.user.shared.index.lock();
            let (facts, state) = match (index.facts(&key.type_key, &wrote.after), &wrote.masked) {
                (None, _) => (None, State::Gone(Gone {})),
                (facts, masked) if masked.is_empty() => (facts, State::Whole(wrote.after.clone())),
                (facts, masked) => (facts, State::Masked(masked.clone())),
            };
            if let (None, Some(old)) = (&facts, index.facts(&key.type_key, &wrote.before)) {
                self.changes.cascade.note_gone(&old.uid);
            }
            let is_creation = wrote.before.is_empty();
            self.changes
                .add(&index, &key, (facts, state), is_creation, Some(session))
        };
        // The replica says whether a run's own writes wake it.
        woken.remove(&due.key);
        self.wake(woken, &key, due.depth + 1);
        self.report.wrote(&due.key, &key, wrote);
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

impl Asked {
    fn parse(asked: v1::preview_request::Asked) -> Option<Self> {
        let type_key = TypeKey::from(asked.type_key?);
        let key = |name: v1::ObjectName| ObjectKey {
            type_key: type_key.unversioned(),
            name: name.into(),
        };
        Some(Self {
            found: asked.found.into_iter().map(key).collect(),
            query: asked.query?.try_into().ok()?,
            polled: asked.polled,
            type_key,
        })
    }
}
