//! Changes that are laid over the index without entering it, and the runs that they would cause.

mod collection;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use knockon_core::{
    Digest, Object, ObjectKey, Projection, Query, Revision, RunKey, Stage, SyncState, TypeKey, Uid,
    View,
};

pub use self::collection::Collection;
use crate::{
    due::{State, rollout::Rank},
    store::Store,
};

/// What one plan has changed and run so far.
#[derive(Default)]
pub struct Cascade {
    /// By unversioned key.
    objects: BTreeMap<ObjectKey, Option<Arc<Object>>>,
    /// Each takes the place of its primary's receipt.
    runs: BTreeMap<RunKey, PlannedRun>,
    /// The UIDs of the objects that have gone.
    gone: BTreeSet<Arc<str>>,
    /// Those among them whose stored dependents have not been looked for.
    unswept: Vec<Arc<str>>,
}

/// The last run of a primary within a plan.
pub struct PlannedRun {
    /// The point in the primary's life that it saw.
    pub stage: Stage,
    /// Its queries.
    pub reads: Vec<(TypeKey, Query)>,
    /// Whether it succeeded and asked for no other.
    pub is_final: bool,
}

impl Cascade {
    /// An object as the plan has left it.
    pub fn get(&self, index: &State, key: &ObjectKey) -> Option<Arc<Object>> {
        let planned = self.objects.get(&key.unversioned()).cloned();
        planned.unwrap_or_else(|| index.stored(key).cloned())
    }

    /// How many objects it has changed.
    pub fn size(&self) -> usize {
        self.objects.len()
    }

    /// The changed objects that are marked for deletion.
    pub fn terminating(&self) -> impl Iterator<Item = (&ObjectKey, &Arc<Object>)> {
        let objects = self.objects.iter();
        objects.filter_map(|(key, it)| Some((key, it.as_ref().filter(|it| it.terminating)?)))
    }

    /// Notes a run, whose queries decide from now on what wakes its primary.
    pub fn ran(&mut self, key: RunKey, run: PlannedRun) {
        self.runs.insert(key, run);
    }

    /// Lays a change over the index, and returns the primaries that it wakes.
    pub fn change(
        &mut self,
        index: &State,
        key: &ObjectKey,
        new: Option<Object>,
    ) -> BTreeSet<RunKey> {
        let old = self.get(index, key);
        let new = new.map(|it| Arc::new(it.succeeding(old.as_deref())));
        let woken = self.woken(index, key, [old.as_deref(), new.as_deref()]);
        if let Some(old) = old.filter(|_| new.is_none()) {
            self.note_gone(&old.uid);
        }
        self.objects.insert(key.unversioned(), new);
        woken
    }

    /// Says that an owner has gone, which the index need not hold.
    pub fn note_gone(&mut self, uid: &Uid) {
        let uid = Arc::<str>::from(uid.to_string());
        if !uid.is_empty() && self.gone.insert(uid.clone()) {
            self.unswept.push(uid);
        }
    }

    fn woken(
        &self,
        index: &State,
        key: &ObjectKey,
        versions: [Option<&Object>; 2],
    ) -> BTreeSet<RunKey> {
        let mut woken = BTreeSet::new();
        let comes_or_goes = versions[0].is_some() != versions[1].is_some();
        for (name, operator) in &index.operators {
            let run = |primary: &_| RunKey {
                operator: name.clone(),
                primary: Clone::clone(primary),
            };
            let planned = || self.runs.iter().filter(|it| it.0.operator == *name);
            for (type_key, readers) in &operator.readers {
                let is_served =
                    index.stores.of(type_key).checkpoint().state != SyncState::NotServed;
                // A type that comes or goes alters every answer about it.
                let is_reset = comes_or_goes
                    && key.is_container()
                    && is_served != versions[1].is_some()
                    && type_key.crd() == key.unversioned();
                if !is_reset && !type_key.is_resource(&key.type_key) {
                    continue;
                }
                let alters = |query: &Query| {
                    is_reset || readers.view.difference(query, versions) != Digest(0)
                };
                let stored: Vec<_> = if is_reset {
                    readers.primaries().collect()
                } else {
                    let finding = readers.finding(&key.name, versions).into_iter();
                    let altered = finding.filter(|(query, _)| alters(query));
                    altered.flat_map(|(_, it)| it.iter()).collect()
                };
                let stored = stored.into_iter().map(run);
                woken.extend(stored.filter(|it| !self.runs.contains_key(it)));
                let altered = planned().filter(|(_, run)| {
                    let mut reads = run.reads.iter();
                    reads.any(|(of, query)| of == type_key && alters(query))
                });
                woken.extend(altered.map(|it| it.0.clone()));
            }
            let primary = operator.declaration().and_then(|it| it.primary.as_ref());
            if let Some(primary) = primary.filter(|it| it.type_key.is_resource(&key.type_key)) {
                let [before, after] = versions.map(|object| {
                    let admitted = object.filter(|it| primary.filter.admits(it));
                    admitted.map(|it| &it.uid)
                });
                let has_receipt = operator
                    .runs
                    .get(&key.name)
                    .is_some_and(|it| it.receipt.is_some());
                if before != after || (after.is_some() && !has_receipt) {
                    woken.insert(run(&key.name));
                }
            }
        }
        woken
    }

    /// The stage at which a woken primary runs; `None` if its operator has let go of it.
    pub fn stage(&self, index: &State, run: &RunKey) -> Option<Stage> {
        let operator = index.operators.get(&run.operator)?;
        let Some(primary) = &operator.declaration()?.primary else {
            return Some(Stage::Live);
        };
        let key = ObjectKey {
            type_key: primary.type_key.clone(),
            name: run.primary.clone(),
        };
        let object = self.get(index, &key).filter(|it| primary.filter.admits(it));
        let planned = self.runs.get(run);
        let (stage, runs) = match (object, &primary.finalizer) {
            (Some(object), _) if !object.terminating => return Some(Stage::Live),
            (Some(_), _) if primary.run_while_terminating => return Some(Stage::Terminating),
            (Some(object), Some(name)) => return object.holds(name).then_some(Stage::Terminating),
            (Some(_), None) => (Stage::Terminating, true),
            (None, _) => (Stage::Gone, primary.run_after_deletion),
        };
        let is_wanted = match planned {
            Some(planned) => planned.stage != stage || !planned.is_final,
            None if stage == Stage::Gone => operator
                .runs
                .get(&run.primary)
                .is_some_and(|it| it.uid().is_some()),
            None => operator.can_wake(&index.stores, &run.primary),
        };
        (runs && is_wanted).then_some(stage)
    }
}

/// What a plan asks of the index itself.
impl State {
    fn stores_of<'a>(&'a self, resource: &'a TypeKey) -> impl Iterator<Item = &'a Store> {
        let stores = self.stores.by_type.iter();
        stores.filter_map(|(it, store)| it.is_resource(resource).then_some(store))
    }

    /// The object, at whichever version the index has it.
    pub fn stored<'a>(&'a self, key: &'a ObjectKey) -> Option<&'a Arc<Object>> {
        self.stores_of(&key.type_key)
            .find_map(|it| it.get(&key.name))
    }

    /// An operator's views of a resource, with the version of each.
    pub fn views_of<'a>(
        &'a self,
        operator: &str,
        resource: &'a TypeKey,
    ) -> impl Iterator<Item = (&'a TypeKey, &'a View)> + use<'a> {
        let views = self.declaration(operator).into_iter();
        views
            .flat_map(|it| &it.views)
            .filter(|it| it.0.is_resource(resource))
    }

    /// An object's JSON as the watcher would publish it, without a body.
    pub fn facts(&self, resource: &TypeKey, json: &[u8]) -> Option<Object> {
        let mut merged = View::empty(resource);
        for (_, view) in self.operators().flat_map(|it| self.views_of(it, resource)) {
            merged.merge(view.clone());
        }
        Some(Projection::new(&merged, json).ok()?.facts().clone())
    }

    /// The types of which some operator keeps the bodies off the bus.
    pub fn sensitive_types(&self) -> impl Iterator<Item = &TypeKey> {
        let stores = self.stores.by_type.iter();
        stores.filter_map(|(it, store)| store.checkpoint().sensitive.then_some(it))
    }

    /// Whether a replica has the code that the operator's next real run will have.
    pub fn previews_with(&self, operator: &str, revision: &Revision) -> bool {
        self.operators.get(operator).is_some_and(|it| {
            it.declaration().is_some_and(|it| it.previewable) && it.rank(revision) == Rank::Current
        })
    }

    /// Whether a primary's last real run made this query.
    pub fn has_asked(&self, run: &RunKey, type_key: &TypeKey, query: &Query) -> bool {
        let last = self.operators.get(&run.operator);
        let receipt = last.and_then(|it| it.runs.get(&run.primary)?.receipt.as_deref());
        let mut reads = receipt.into_iter().flat_map(|it| &it.reads);
        reads.any(|it| it.type_key == *type_key && it.query == *query)
    }

    /// The answer to a query and whether the type is served, without any record of it. It is `None`
    /// if the operator may not ask, or must read live.
    pub fn peek(
        &self,
        operator: &str,
        type_key: &TypeKey,
        query: &Query,
    ) -> Option<(Vec<Arc<Object>>, bool)> {
        let view = self
            .view(operator, type_key)
            .filter(|it| it.permits(query))?;
        let store = self.stores.of(type_key);
        let objects = store.select(view, query);
        let is_reliable = self.is_synced(operator, type_key)
            && !(store.checkpoint().sensitive && view.selects_by_body(query))
            && objects.iter().all(|it| !it.opaque);
        is_reliable.then(|| (objects, store.checkpoint().state != SyncState::NotServed))
    }
}
