//! The record of one run, from its claim to its receipt.

mod barriers;
mod expected;
mod gate;
mod live_read;
mod lost_writes;
mod prefetch;
mod provenance;
mod receipt;
mod refusal;

use std::{
    collections::{BTreeMap, btree_map::Entry},
    sync::Arc,
};

use knockon_core::{
    Cause, Change, Claim, Effect, Ending, Object, Outcome, Projection, Query, Receipt, Revision,
    RunKey, Stage, SyncState, Time, Trace, TypeKey, View, Wake, Write,
};

pub(crate) use self::provenance::Provenance;
use self::{barriers::Barriers, expected::Expected, lost_writes::LostWrites};
pub use self::{gate::Gate, live_read::LiveRead, prefetch::Prefetch};
use crate::due::{State, decision::RunTerms, last_run::LastRun, pacing};

/// Answers a run's queries and works out what they should answer once its writes have landed.
///
/// Whatever it cannot account for leaves a digest that the index will not match, and so causes
/// another run.
pub struct RunRecorder {
    key: RunKey,
    revision: Revision,
    terms: RunTerms,
    provenance: Provenance,
    replaces: u64,
    started_at: Time,
    reads: BTreeMap<TypeKey, expected::Results>,
    barriers: Barriers,
    /// What earlier runs may have written unreported.
    lost_writes: LostWrites,
    /// A repeated query gave a result that the run's own writes do not explain.
    diverged: bool,
    /// Set if the run may pass.
    gate: Option<Box<Gate>>,
}

/// What the index can say to a query.
pub enum Answer {
    /// The result, which is now on record.
    Found {
        /// Sorted by namespace and name.
        objects: Vec<Arc<Object>>,
        /// Whether the API server knows the type.
        served: bool,
    },
    /// The index lacks something that the run must see. Ask again later, or read live.
    Behind(LiveRead),
    /// The run must read live.
    Live(LiveRead),
    /// The query cannot be answered, for this reason.
    Refused(String),
}

impl RunRecorder {
    pub(crate) fn open(
        key: &RunKey,
        revision: &Revision,
        mut terms: RunTerms,
        provenance: Provenance,
        last: Option<&LastRun>,
        now: Time,
    ) -> Self {
        terms.counters = pacing::charge(terms.counters, now);
        let receipt = last.and_then(LastRun::current_receipt);
        Self {
            key: key.clone(),
            revision: revision.clone(),
            replaces: last.map_or(0, |last| last.sequence),
            started_at: now,
            reads: BTreeMap::new(),
            barriers: Barriers::after(receipt),
            lost_writes: LostWrites::before(&terms.cause, receipt),
            diverged: false,
            gate: None,
            terms,
            provenance,
        }
    }

    /// The claim to publish, and to publish again as a renewal.
    pub fn claim(&self) -> Claim {
        Claim {
            uid: self.terms.uid.clone(),
            revision: self.revision.clone(),
            counters: self.terms.counters,
            writes: self.provenance.latest_writes(),
        }
    }

    /// The sequence number of the record that the claim replaces; 0 if there is none.
    pub fn replaces(&self) -> u64 {
        self.replaces
    }

    /// The sequence number that the index must reach, once the claim has been stored as `claim` in
    /// place of `replaced`. If that is the record which made the primary due, the records before
    /// the claim are enough. Otherwise the index must read the claim, to show that it follows the
    /// same stream.
    pub fn starts_at(&self, claim: u64, replaced: u64) -> u64 {
        if replaced != 0 && replaced == self.replaces {
            claim.saturating_sub(1)
        } else {
            claim
        }
    }

    /// Why the primary runs.
    pub fn cause(&self) -> &Cause {
        &self.terms.cause
    }

    /// Where the primary is in its life.
    pub fn stage(&self) -> Stage {
        self.terms.stage
    }

    /// The latest few of the changes that the run is for, oldest first. There are none for a timer,
    /// for example.
    pub fn wakes(&self) -> &[Arc<Wake>] {
        &self.provenance.wakes
    }

    /// Since when the run could have started.
    pub fn due_since(&self) -> Time {
        self.provenance.due_since
    }

    /// The trace of the run before this one.
    pub fn last_trace(&self) -> Option<Trace> {
        self.provenance.last_trace
    }

    /// Sets the trace that the receipt will name.
    pub fn set_trace(&mut self, trace: Option<Trace>) {
        self.provenance.trace = trace;
    }

    /// The types of which the replica must report whole objects, for the sake of their links.
    pub fn body_types<'a>(&self, index: &'a State) -> Vec<&'a TypeKey> {
        let views = index.declaration(&self.key.operator).map(|it| &it.views);
        let linking = views.into_iter().flatten().filter(|(type_key, view)| {
            view.has_links_in_bodies() && !index.stores.of(type_key).checkpoint().sensitive
        });
        linking.map(|(type_key, _)| type_key).collect()
    }

    /// Reads the result of a write; `None` if it has no valid metadata.
    pub fn parse(&self, index: &State, type_key: &TypeKey, json: &[u8]) -> Option<Object> {
        let facts = |view: &View| Some(Projection::new(view, json).ok()?.facts().clone());
        let view = index.view(&self.key.operator, type_key);
        view.map_or_else(|| facts(&View::empty(type_key)), |view| facts(view))
    }

    /// Answers the query for the primary and those of the last run, where the index can.
    pub fn prefetches(&self, index: &State) -> Vec<Prefetch> {
        let operator = index.operators.get(&self.key.operator).into_iter();
        let queries = operator.flat_map(|it| prefetch::likely_queries(it, &self.key.primary));
        queries
            .filter_map(|(type_key, query)| self.prefetch(index, type_key, &query))
            .collect()
    }

    fn prefetch(&self, index: &State, type_key: &TypeKey, query: &Query) -> Option<Prefetch> {
        let view = self.view_for(index, type_key, query)?;
        let (Answer::Found { objects, served }, Some(expected)) =
            self.look_up(index, view, type_key, query, false)
        else {
            return None;
        };
        (objects.len() <= prefetch::MOST_OBJECTS_EACH).then(|| Prefetch {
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

    /// Answers a query from the index if that cannot take the run back in time.
    pub fn read(&mut self, index: &State, type_key: &TypeKey, query: &Query) -> Answer {
        self.answer(index, type_key, query, false)
    }

    /// Like [`read`](Self::read), for a replica that has found the index out of date.
    pub fn read_live(&mut self, index: &State, type_key: &TypeKey, query: &Query) -> Answer {
        self.answer(index, type_key, query, true)
    }

    fn answer(&mut self, index: &State, of: &TypeKey, query: &Query, live: bool) -> Answer {
        let Some(view) = self.view_for(index, of, query) else {
            self.record(of, query, None);
            return Answer::Refused(refusal::undeclared(index, &self.key.operator, of, query));
        };
        let (answer, expected) = self.look_up(index, view, of, query, live);
        if expected.is_some() {
            self.record(of, query, expected);
        }
        answer
    }

    fn view_for<'a>(&self, index: &'a State, of: &TypeKey, query: &Query) -> Option<&'a Arc<View>> {
        index
            .view(&self.key.operator, of)
            .filter(|view| view.permits(query))
    }

    /// The answer to a declared query and, unless it is to be read live, what to record of it.
    fn look_up(
        &self,
        index: &State,
        view: &Arc<View>,
        type_key: &TypeKey,
        query: &Query,
        live: bool,
    ) -> (Answer, Option<Expected>) {
        let store = index.stores.of(type_key);
        let objects = store.select(view, query);
        let expected = || Expected::new(view, store.base_digest(), objects.iter().cloned());
        if store.checkpoint().sensitive && view.selects_by_body(query) {
            let reason = refusal::sensitive(type_key, query);
            return (Answer::Refused(reason), Some(expected()));
        }
        let barriers = || self.barriers.concerning(type_key, query);

        let behind = barriers().any(|barrier| !store.has_reached(barrier))
            || !index.is_synced(&self.key.operator, type_key);
        // Whether the index has a write from another epoch cannot be told.
        let lost = self.lost_writes.include(type_key)
            || barriers().any(|it| it.effect != Effect::Floor && store.has_voided(it));
        // An opaque object counts as matching every query, and may not.
        let lost = lost || live || objects.iter().any(|it| it.opaque);
        if (behind || lost) && *query != Query::Served {
            let live = LiveRead::new(type_key, query, view, store, objects);
            let answer = if lost { Answer::Live } else { Answer::Behind };
            return (answer(live), None);
        }
        let expected = expected();
        let served = store.checkpoint().state != SyncState::NotServed;
        (Answer::Found { objects, served }, Some(expected))
    }

    /// Records a live read. `found` is all that the API server returned for the query's name,
    /// namespaces and selector.
    pub fn observe(&mut self, read: LiveRead, found: Vec<Object>) {
        let (type_key, query) = (read.type_key.clone(), read.query.clone());
        let expected = read.finish(found, &mut self.barriers);
        self.record(&type_key, &query, Some(expected));
    }

    /// Records a write, and the span of its request. Its echo will not wake the primary.
    pub fn write(&mut self, index: &State, type_key: &TypeKey, write: Write, span: Option<Trace>) {
        self.await_echo(index, type_key, &write, span);
        if let Some(reads) = self.reads.get_mut(type_key) {
            expected::account_for(reads, write);
        }
    }

    /// Records a write to something that the operator's own code had read. Its echo will wake the
    /// primary, like anyone else's.
    pub fn write_over_read(
        &mut self,
        index: &State,
        type_key: &TypeKey,
        write: Write,
        span: Option<Trace>,
    ) {
        self.await_echo(index, type_key, &write, span);
        if let Some(reads) = self.reads.get_mut(type_key)
            && let Write::Created(object) | Write::Updated { object, .. } = write
        {
            expected::invalidate_absences(reads, &object);
        }
    }

    fn await_echo(
        &mut self,
        index: &State,
        type_key: &TypeKey,
        write: &Write,
        span: Option<Trace>,
    ) {
        let mut results = self
            .reads
            .get(type_key)
            .into_iter()
            .flat_map(|it| it.values())
            .flatten();
        // A write that changes nothing is answered with the version that was read.
        if !matches!(write, Write::Updated { object, .. } if results.any(|it| it.holds(object))) {
            self.provenance.note_write(type_key, write, span);
        }
        let (name, version, effect) = barriers::of_write(write);
        // The index would never reach a barrier for a key that it does not follow.
        if index
            .view(&self.key.operator, type_key)
            .is_some_and(|view| view.covers(name))
        {
            let epoch = index.stores.of(type_key).checkpoint().epoch;
            self.barriers
                .add(type_key, name.clone(), version.clone(), effect, epoch);
        }
    }

    pub(crate) fn close(
        mut self,
        index: &State,
        mut ending: Ending,
        change: Option<Box<Change>>,
        now: Time,
        fits: impl Fn(&Receipt) -> bool,
    ) -> Receipt {
        if let Outcome::Conflicted(error) | Outcome::Failed(error) = &mut ending.outcome {
            error.truncate(error.floor_char_boundary(Outcome::MAX_ERROR_LENGTH));
        }
        let gate = self.gate.take().filter(|_| ending.pass);
        ending.pass = gate.is_some();
        if let Some(mut kept) = gate.and_then(|it| self.kept_receipt(index, *it)) {
            let requeue = ending.requeue_after.map(|delay| now + delay);
            kept.timer = kept.timer.into_iter().chain(requeue).min();
            receipt::shrink(&mut kept, index, &self.key.operator, fits);
            return kept;
        }
        let counters = receipt::counters_after(self.terms.counters, &ending);
        let (read_live, live_types) = self.lost_writes.after(&ending);
        let mut receipt = Receipt {
            timer: receipt::delay(&ending, counters, self.diverged).map(|delay| now + delay),
            no_retry: ending.no_retry && matches!(ending.outcome, Outcome::Failed(_)),
            passed: ending.pass,
            trigger_seen: self.terms.trigger_seen,
            triggered_by: None,
            read_live,
            live_types,
            reads: expected::for_receipt(&self.reads),
            barriers: self
                .barriers
                .for_receipt(index, &self.key.operator, self.reads.keys()),
            change,
            trace: self.provenance.trace,
            writes: self.provenance.writes.into(),
            uid: self.terms.uid,
            stage: self.terms.stage,
            revision: self.revision,
            cause: self.terms.cause,
            outcome: ending.outcome,
            started_at: self.started_at,
            ended_at: now,
            counters,
        };
        receipt::shrink(&mut receipt, index, &self.key.operator, fits);
        receipt
    }

    fn record(&mut self, type_key: &TypeKey, query: &Query, result: Option<Expected>) {
        let reads = self.reads.entry(type_key.clone()).or_default();
        match reads.entry(query.clone()) {
            Entry::Vacant(entry) => {
                entry.insert(result);
            }
            Entry::Occupied(first) => {
                let digest = |result| expected::digest(query, result);
                self.diverged |= digest(first.get().as_ref()) != digest(result.as_ref());
            }
        }
    }
}
