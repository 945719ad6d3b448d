//! One previewed run: asking for it, and taking in what it read and wrote.

use knockon_api::plan::Outcome;
use knockon_core::{self as model, Cause, ObjectKey, ObjectName, Query, RunKey, Stage, TypeKey};
use knockon_index::PlannedRun;
use knockon_proto::v1::{
    self,
    preview_request::{End, Wrote},
    preview_response::{
        Run,
        planned::{Gone, State},
    },
};
use tokio::task::yield_now;

use super::{Due, MAX_MEBIBYTES, NO_REPLICA, Planner, Stop};
use crate::explain::plan::{
    edits::is_sensitive,
    session::{Broken, Session},
};

const LOST: &str = "its replica broke off the preview";
const WITHHELD: &str = "it would read an object that you may not get";

/// One of a run's queries.
struct Asked {
    type_key: TypeKey,
    query: Query,
    /// Unversioned.
    found: Vec<ObjectKey>,
    polled: bool,
}

impl Planner<'_> {
    /// Has a replica make one run, and takes in its writes. After any obstacle the session is dropped,
    /// since it holds writes that the plan does not.
    pub(super) async fn preview(
        &mut self,
        due: &Due,
        stage: Stage,
    ) -> Result<Result<(), &'static str>, Stop> {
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
        let to_review = self.to_review(&due.key, &reads);
        if !self.user.may_get(&to_review).await.map_err(Stop::Refused)? {
            self.report.is_partial = true;
            return Ok(Err(WITHHELD));
        }
        self.take_in(due, stage, session.id, (reads, writes), end)
            .await;
        self.sessions.insert(operator.clone(), Some(session));
        Ok(Ok(()))
    }

    /// What the caller must be allowed to get, for a run with these reads to be followed.
    fn to_review(&self, run: &RunKey, reads: &[Asked]) -> Vec<ObjectKey> {
        let index = self.user.shared.index.lock();
        let of_read = |read: &Asked| {
            let is_sensitive = is_sensitive(&index, &read.type_key);
            // A template can put the answer to an old query to a new use, which no mask recognises.
            let is_exposed = is_sensitive && self.is_steered;
            if !is_exposed && index.has_asked(run, &read.type_key, &read.query) {
                return Vec::new();
            }
            read.reveals(is_sensitive, |it| self.changes.is_new(it))
        };
        reads.iter().flat_map(of_read).collect()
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

impl Asked {
    /// The stored objects that the answer tells of, if only that they are absent. A key without a
    /// name stands for all in its namespace.
    fn reveals(&self, is_sensitive: bool, is_new: impl Fn(&ObjectKey) -> bool) -> Vec<ObjectKey> {
        let key = |name| ObjectKey {
            type_key: self.type_key.unversioned(),
            name,
        };
        let mut keys = match &self.query {
            Query::Get(name) => vec![key(name.clone())],
            Query::List(it) if is_sensitive => vec![key(ObjectName::new(&it.namespace, ""))],
            _ => self.found.clone(),
        };
        let is_named_secret = is_sensitive && matches!(self.query, Query::Get(_));
        keys.retain(|it| is_named_secret || !is_new(it));
        keys
    }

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
