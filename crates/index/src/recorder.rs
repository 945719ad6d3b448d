//! The record of one run, from its claim to its receipt.

mod expected;
mod lost_writes;
mod prefetch;
mod provenance;
mod receipt;

use std::{
    collections::{BTreeMap, btree_map::Entry},
    sync::Arc,
};

use knockon_core::{
    ApiRequest, Barrier, Cause, Claim, Digest, Effect, Object, ObjectKey, ObjectName, Projection,
    Query, Revision, RunKey, Stage, SyncState, Time, Trace, TypeKey, Version, View, Write,
};

pub use self::prefetch::Prefetch;
pub(crate) use self::provenance::Provenance;
use self::{expected::Expected, lost_writes::LostWrites};
use crate::{
    Index, pacing,
    verdict::{LastRun, RunTerms},
};

/// Answers a run's queries and works out what they should answer once its writes have landed.
///
/// Whatever it cannot account for leaves a digest that the index will not match, so doubt always
/// ends in another run.
pub struct RunRecorder {
    key: RunKey,
    revision: Revision,
    terms: RunTerms,
    provenance: Provenance,
    replaces: u64,
    started_at: Time,
    /// `None` for a query outside the declaration.
    reads: BTreeMap<TypeKey, BTreeMap<Arc<Query>, Option<Expected>>>,
    /// The last run's barriers.
    inherited: Vec<Barrier>,
    barriers: Vec<Barrier>,
    /// What earlier runs may have written unreported.
    lost_writes: LostWrites,
    /// A repeated query gave a result that the run's own writes do not explain.
    diverged: bool,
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

/// A read that the replica makes from the API server, to be finished with [`RunRecorder::observe`].
pub struct LiveRead {
    type_key: TypeKey,
    query: Arc<Query>,
    view: Arc<View>,
    /// The index's answer from before the read began, so older than anything that it finds.
    indexed: Vec<Arc<Object>>,
    base: Digest,
    epoch: u64,
}

impl LiveRead {
    /// What the replica should ask the API server.
    pub fn requests(&self) -> Vec<ApiRequest> {
        self.view.requests_for(&self.query)
    }

    /// Reads an object that the API server returned; `None` if it has no valid metadata.
    pub fn parse(&self, json: &[u8]) -> Option<Object> {
        Some(Projection::new(&self.view, json).ok()?.facts().clone())
    }

    /// The places of those among `found` that answer the query, by namespace and name.
    pub fn select(&self, found: &[Object]) -> Vec<u32> {
        let answers = (0..)
            .zip(found)
            .filter(|(_, it)| self.view.answers(&self.query, it));
        let sorted: BTreeMap<_, _> = answers.map(|(place, it)| (&it.name, place)).collect();
        sorted.into_values().collect()
    }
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
        let receipt = last.and_then(LastRun::standing_receipt);
        Self {
            key: key.clone(),
            revision: revision.clone(),
            replaces: last.map_or(0, |last| last.sequence),
            started_at: now,
            reads: BTreeMap::new(),
            inherited: receipt.map(|it| it.barriers.clone()).unwrap_or_default(),
            barriers: Vec::new(),
            lost_writes: LostWrites::before(&terms.cause, receipt),
            diverged: false,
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
    /// place of `replaced`. What precedes the claim will do if it replaced the very record that was
    /// judged. Otherwise only reading the claim back shows that the index follows the same stream.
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

    /// The types of which the replica must report whole objects, for the sake of their links.
    pub fn body_types<'a>(&self, index: &'a Index) -> Vec<&'a TypeKey> {
        let views = index.declaration(&self.key.operator).map(|it| &it.views);
        let linking = views.into_iter().flatten().filter(|(type_key, view)| {
            view.has_links_in_bodies() && !index.stores.of(type_key).checkpoint().sensitive
        });
        linking.map(|(type_key, _)| type_key).collect()
    }

    /// Reads the result of a write; `None` if it has no valid metadata.
    pub fn parse(&self, index: &Index, type_key: &TypeKey, json: &[u8]) -> Option<Object> {
        let facts = |view| Some(Projection::new(view, json).ok()?.facts().clone());
        match index.view(&self.key.operator, type_key) {
            Some(view) => facts(view),
            None => Some(
                Projection::new(&View::empty(type_key), json)
                    .ok()?
                    .facts()
                    .clone(),
            ),
        }
    }

    /// Answers a query from the index if that cannot take the run back in time.
    pub fn read(&mut self, index: &Index, type_key: &TypeKey, query: &Arc<Query>) -> Answer {
        self.answer(index, type_key, query, false)
    }

    /// Like [`read`](Self::read), for a replica that has found the index out of date.
    pub fn read_live(&mut self, index: &Index, type_key: &TypeKey, query: &Arc<Query>) -> Answer {
        self.answer(index, type_key, query, true)
    }

    fn answer(&mut self, index: &Index, of: &TypeKey, query: &Arc<Query>, live: bool) -> Answer {
        let Some(view) = self.view_for(index, of, query) else {
            self.record(of, query, None);
            return Answer::Refused(undeclared(&self.key.operator, of, query));
        };
        let (answer, expected) = self.look_up(index, view, of, query, live);
        if expected.is_some() {
            self.record(of, query, expected);
        }
        answer
    }

    fn view_for<'a>(&self, index: &'a Index, of: &TypeKey, query: &Query) -> Option<&'a Arc<View>> {
        index
            .view(&self.key.operator, of)
            .filter(|view| view.permits(query))
    }

    /// The answer to a declared query and, unless it is to be read live, what to record of it.
    fn look_up(
        &self,
        index: &Index,
        view: &Arc<View>,
        type_key: &TypeKey,
        query: &Arc<Query>,
        live: bool,
    ) -> (Answer, Option<Expected>) {
        let store = index.stores.of(type_key);
        let objects = store.select(view, query);
        let expected = || Expected::new(view, store.base_digest(), objects.iter().cloned());
        if store.checkpoint().sensitive
            && matches!(**query, Query::Referrers { .. })
            && view.has_links_in_bodies()
        {
            let reason = format!(
                "another operator declares {type_key} sensitive, so references can only be read \
                 from its metadata"
            );
            return (Answer::Refused(reason), Some(expected()));
        }
        let barriers = || {
            self.inherited
                .iter()
                .chain(&self.barriers)
                .filter(|it| it.concerns(type_key, query))
        };
        let operator = index.operators.get(&self.key.operator);
        let behind = barriers().any(|barrier| !store.has_reached(barrier))
            || !operator.is_some_and(|operator| operator.is_served_by(&index.stores, type_key));
        // Whether the index has a write from another epoch cannot be told.
        let lost = self.lost_writes.include(type_key)
            || barriers().any(|it| it.effect != Effect::Floor && store.has_voided(it));
        // An opaque object counts as matching every query, and may not.
        let lost = lost || live || objects.iter().any(|it| it.opaque);
        if (behind || lost) && **query != Query::Served {
            let live = LiveRead {
                type_key: type_key.clone(),
                query: query.clone(),
                view: view.clone(),
                indexed: objects,
                base: store.base_digest(),
                epoch: store.checkpoint().epoch,
            };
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
        let mut members: BTreeMap<ObjectName, Arc<Object>> = found
            .into_iter()
            .map(|object| (object.name.clone(), Arc::new(object)))
            .collect();
        let mut news: Vec<(ObjectName, Version, Effect)> = Vec::new();
        let mut known = Vec::new();
        let scope = read.view.scope_of(&read.query);
        for indexed in read.indexed {
            let live = members.get(&indexed.name);
            // The API server may have left an opaque object out for labels that only it knows, and
            // was not asked about one whose owner is of another namespace.
            let namespace = &*indexed.name.namespace;
            let unlisted = !scope.is_empty() && !namespace.is_empty() && namespace != scope;
            if live.map_or(indexed.opaque || unlisted, |live| {
                live.version == indexed.version
            }) {
                members.remove(&indexed.name);
                known.push(indexed);
            } else if !live.is_some_and(|live| read.view.answers(&read.query, live)) {
                news.push((
                    indexed.name.clone(),
                    indexed.version.clone(),
                    Effect::Superseded,
                ));
            }
        }
        members.retain(|_, object| read.view.answers(&read.query, object));
        news.extend(
            members
                .values()
                .map(|o| (o.name.clone(), o.version.clone(), Effect::Observed)),
        );
        for (name, version, effect) in news {
            self.raise_barrier(&read.type_key, name, version, effect, read.epoch);
        }
        let members = members.into_values().chain(known);
        let expected = Expected::new(&read.view, read.base, members);
        self.record(&read.type_key, &read.query, Some(expected));
    }

    /// Records a write, and the span of its request. Its echo will not wake the primary.
    pub fn write(&mut self, index: &Index, type_key: &TypeKey, write: Write, span: Option<Trace>) {
        self.await_echo(index, type_key, &write, span);
        if let Some(reads) = self.reads.get_mut(type_key) {
            expected::account_for(reads, write);
        }
    }

    /// Records a write to something that the operator's own code had read. Its echo will wake the
    /// primary, like anyone else's.
    pub fn write_over_read(
        &mut self,
        index: &Index,
        type_key: &TypeKey,
        write: Write,
        span: Option<Trace>,
    ) {
        self.await_echo(index, type_key, &write, span);
        if let Some(reads) = self.reads.get_mut(type_key)
            && let Write::Created(object) | Write::Updated { object, .. } = write
        {
            expected::spoil_absences(reads, &object);
        }
    }

    fn await_echo(
        &mut self,
        index: &Index,
        type_key: &TypeKey,
        write: &Write,
        span: Option<Trace>,
    ) {
        self.note_write(type_key, write, span);
        let (name, version, effect) = match write {
            Write::Created(object) | Write::Updated { object, .. } => {
                (&object.name, &object.version, Effect::Written)
            }
            Write::Deleted(name, version) | Write::Removed(name, version) => {
                (name, version, Effect::Superseded)
            }
            Write::Conflicted(name, version) => (name, version, Effect::Doubted),
        };
        // The index would never reach a barrier for a key that it does not follow.
        if index
            .view(&self.key.operator, type_key)
            .is_some_and(|view| view.covers(name))
        {
            let epoch = index.stores.of(type_key).checkpoint().epoch;
            self.raise_barrier(type_key, name.clone(), version.clone(), effect, epoch);
        }
    }

    fn raise_barrier(
        &mut self,
        type_key: &TypeKey,
        name: ObjectName,
        version: Version,
        effect: Effect,
        epoch: u64,
    ) {
        let type_key = type_key.clone();
        self.barriers.push(Barrier {
            key: ObjectKey { type_key, name },
            version,
            effect,
            epoch,
        });
    }

    fn record(&mut self, type_key: &TypeKey, query: &Arc<Query>, result: Option<Expected>) {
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

fn undeclared(operator: &str, type_key: &TypeKey, query: &Query) -> String {
    let (group, version, resource) = (&type_key.group, &type_key.version, &type_key.resource);
    let mut input = vec![format!(
        "group: {group:?}, version: {version}, resource: {resource}"
    )];
    if !query.namespace().is_empty() {
        input.push(format!("namespaces: [{:?}]", query.namespace()));
    }
    format!(
        "{type_key} ({query}) is outside the declaration of {operator}; add the input {{{}}}",
        input.join(", ")
    )
}
