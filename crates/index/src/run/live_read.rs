//! A query that the replica answers from the API server.

use std::{collections::BTreeMap, sync::Arc};

use knockon_core::{
    ApiRequest, Digest, Effect, Object, ObjectName, Projection, Query, TypeKey, Version, View,
};

use super::{barriers::Barriers, expected::Expected};
use crate::store::Store;

/// A read that the replica makes from the API server, to be finished with
/// [`RunRecorder::observe`](super::RunRecorder::observe).
pub struct LiveRead {
    pub(super) type_key: TypeKey,
    pub(super) query: Query,
    view: Arc<View>,
    /// The index's answer from before the read began, so older than anything that it finds.
    indexed: Vec<Arc<Object>>,
    base: Digest,
    epoch: u64,
}

impl LiveRead {
    pub(super) fn new(
        type_key: &TypeKey,
        query: &Query,
        view: &Arc<View>,
        store: &Store,
        indexed: Vec<Arc<Object>>,
    ) -> Self {
        Self {
            type_key: type_key.clone(),
            query: query.clone(),
            view: view.clone(),
            indexed,
            base: store.base_digest(),
            epoch: store.checkpoint().epoch,
        }
    }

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

    /// The result to record. Each difference from the index's answer adds a barrier.
    pub(super) fn finish(self, found: Vec<Object>, barriers: &mut Barriers) -> Expected {
        let mut members: BTreeMap<ObjectName, Arc<Object>> = found
            .into_iter()
            .map(|object| (object.name.clone(), Arc::new(object)))
            .collect();
        let mut news: Vec<(ObjectName, Version, Effect)> = Vec::new();
        let mut known = Vec::new();
        let scope = self.view.scope_of(&self.query);
        for indexed in self.indexed {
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
            } else if !live.is_some_and(|live| self.view.answers(&self.query, live)) {
                news.push((
                    indexed.name.clone(),
                    indexed.version.clone(),
                    Effect::Superseded,
                ));
            }
        }
        members.retain(|_, object| self.view.answers(&self.query, object));
        news.extend(
            members
                .values()
                .map(|o| (o.name.clone(), o.version.clone(), Effect::Observed)),
        );
        for (name, version, effect) in news {
            barriers.add(&self.type_key, name, version, effect, self.epoch);
        }
        Expected::new(&self.view, self.base, members.into_values().chain(known))
    }
}
