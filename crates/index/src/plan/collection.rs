//! What Kubernetes deletes by itself, among the objects that the index or the plan holds.

use std::collections::{BTreeMap, BTreeSet};

use knockon_core::{Object, ObjectKey, ObjectName, Query, Selector, TypeKey, View};

use super::Cascade;
use crate::due::State;

/// The API server takes it off a CRD once that has no objects left.
const CRD_CLEANUP: &str = "customresourcecleanup.apiextensions.k8s.io";

/// One step towards an object's deletion.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Collection {
    /// It is marked, and waits for its finalizers or for what it holds.
    Mark,
    /// It goes.
    Remove,
}

impl Collection {
    /// What a request to delete an object does; `None` if it is already marked.
    pub fn of(key: &ObjectKey, object: &Object) -> Option<Self> {
        let is_held = key.is_container() || !object.relations.finalizers().is_empty();
        (!object.terminating).then_some(if is_held { Self::Mark } else { Self::Remove })
    }
}

impl Cascade {
    /// The next steps of the garbage collector, and of the controllers of namespaces and CRDs. Once
    /// they are [laid over](Self::change) the index, there may be more.
    pub fn collect(&mut self, index: &State) -> BTreeMap<ObjectKey, Collection> {
        let mut candidates = BTreeSet::new();
        for uid in std::mem::take(&mut self.unswept) {
            let primary = ObjectName::default();
            let dependents = Query::referrers(primary, uid);
            candidates.extend(stored(index, |_| true, &dependents));
        }
        if !self.gone.is_empty() {
            candidates.extend(self.objects.keys().cloned());
        }
        let mut doomed: Vec<_> = candidates
            .into_iter()
            .filter(|key| {
                self.get(index, key).is_some_and(|it| {
                    let is_gone = |uid: &String| self.gone.contains(&**uid);
                    !it.relations.owners().is_empty() && it.relations.owners().iter().all(is_gone)
                })
            })
            .collect();

        let mut steps = BTreeMap::new();
        for (key, container) in self.terminating().filter(|it| it.0.is_container()) {
            let contents = self.contents(index, key);
            if contents.is_empty()
                && container
                    .relations
                    .finalizers()
                    .iter()
                    .all(|it| it == CRD_CLEANUP)
            {
                steps.insert(key.clone(), Collection::Remove);
            }
            doomed.extend(contents);
        }
        for key in doomed {
            if let Some(step) = self
                .get(index, &key)
                .and_then(|it| Collection::of(&key, &it))
            {
                steps.insert(key, step);
            }
        }
        steps
    }

    /// The objects that are left in a namespace, or of a CRD.
    fn contents(&self, index: &State, container: &ObjectKey) -> Vec<ObjectKey> {
        let is_namespace = container.is_namespace();
        let namespace = is_namespace.then_some(&*container.name.name);
        let all = Query::list(namespace.unwrap_or_default(), Selector::default());
        let can_hold = |it: &TypeKey| {
            if is_namespace {
                it.cluster == container.type_key.cluster
            } else {
                it.crd() == *container
            }
        };
        let planned = self.objects.keys();
        let planned = planned.filter(|it| all.concerns(&it.name) && can_hold(&it.type_key));
        let mut contents = stored(index, can_hold, &all);
        contents.extend(planned.cloned());
        contents.retain(|it| self.get(index, it).is_some());
        contents
    }
}

/// The unversioned keys of the stored objects of these types that answer a query.
fn stored(index: &State, of: impl Fn(&TypeKey) -> bool, query: &Query) -> Vec<ObjectKey> {
    let mut keys = Vec::new();
    for (type_key, store) in index.stores.by_type.iter().filter(|it| of(it.0)) {
        let found = store.select(&View::unrestricted(type_key), query);
        keys.extend(found.iter().map(|it| ObjectKey {
            type_key: type_key.unversioned(),
            name: it.name.clone(),
        }));
    }
    keys
}
