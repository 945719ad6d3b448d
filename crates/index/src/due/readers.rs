//! One operator's reference maps for one type: object → queries → primaries.

use std::{
    cell::OnceCell,
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use foldhash::{HashMap, HashSet};
use knockon_core::{Barrier, Digest, Object, ObjectName, Query, Receipt, TypeKey, View};

use crate::store::{
    Store, Stores,
    small_set::SmallSet,
    tags::{self, ScopedTag, Tag},
};

pub(crate) type Primaries = BTreeSet<ObjectName>;

/// One key's way from one state to another.
pub(crate) struct Transition<'a> {
    pub name: &'a ObjectName,
    pub states: [Option<&'a Object>; 2],
    /// Worked out once, for all the operators that need them.
    tags: OnceCell<Vec<ScopedTag>>,
}

impl<'a> Transition<'a> {
    pub fn new(name: &'a ObjectName, states: [Option<&'a Object>; 2]) -> Self {
        let tags = OnceCell::new();
        Self { name, states, tags }
    }
}

/// Keeps the digest of every query in a receipt current. A change costs the queries that wait on
/// one of the object's tags, plus the primaries of those that it alters.
pub(crate) struct Readers {
    pub view: Arc<View>,
    queries: HashMap<Query, Entry>,
    by_tag: HashMap<ScopedTag, SmallSet<Query>>,
    /// Primaries to evaluate again when the store reaches a position, or when a key changes.
    awaiting_position: BTreeMap<u64, Primaries>,
    awaiting_change: HashMap<ObjectName, Primaries>,
}

pub(crate) struct Entry {
    /// The sum of the stamps in the current answer.
    pub sum: Digest,
    primaries: SmallSet<ObjectName>,
    /// Most queries get one object by its name, and have none.
    search: Option<Box<Search>>,
}

/// What a query needs if it finds objects by their tags.
struct Search {
    scoped_tags: Box<[ScopedTag]>,
    last_changed: Option<ObjectName>,
}

impl Entry {
    /// The object that last changed the answer to a search.
    pub fn last_changed(&self) -> Option<&ObjectName> {
        self.search.as_ref()?.last_changed.as_ref()
    }
}

impl Readers {
    pub fn new(view: View) -> Self {
        Self {
            view: Arc::new(view),
            queries: HashMap::default(),
            by_tag: HashMap::default(),
            awaiting_position: BTreeMap::new(),
            awaiting_change: HashMap::default(),
        }
    }

    /// `None` if the view does not permit the query, or no receipt holds it.
    pub fn entry(&self, query: &Query) -> Option<&Entry> {
        self.queries.get(query)
    }

    /// Replaces `query` with the copy that the maps hold, if they hold one.
    pub fn share(&self, query: &mut Query) {
        if let Some((held, _)) = self.queries.get_key_value(query) {
            query.clone_from(held);
        }
    }

    pub fn count(&self) -> usize {
        self.queries.len()
    }

    #[cfg(test)]
    pub fn entries(&self) -> impl Iterator<Item = (&Query, &Entry)> {
        self.queries.iter()
    }

    pub fn add(&mut self, store: &Store, query: &Query, primary: &ObjectName) {
        if let Some(entry) = self.queries.get_mut(query) {
            entry.primaries.insert(primary.clone());
            return;
        }
        if !self.view.permits(query) {
            return;
        }
        let scoped = |tag: Tag| tag.within(query.namespace());
        let cost = |tag| {
            store.tagged(query).count(tag) + self.by_tag.get(&scoped(tag)).map_or(0, SmallSet::len)
        };
        let tags = tags::of_query(&self.view, query, cost);
        let scoped_tags: Box<[_]> = tags.into_iter().map(scoped).collect();
        for scoped in &scoped_tags {
            let queries = self.by_tag.entry(*scoped).or_default();
            queries.insert(query.clone());
        }
        let mut entry = Entry {
            sum: store.sum(&self.view, query),
            primaries: SmallSet::default(),
            search: (!scoped_tags.is_empty()).then(|| {
                Box::new(Search {
                    scoped_tags,
                    last_changed: None,
                })
            }),
        };
        entry.primaries.insert(primary.clone());
        self.queries.insert(query.clone(), entry);
    }

    pub fn remove(&mut self, query: &Query, primary: &ObjectName) {
        let Some(entry) = self.queries.get_mut(query) else {
            return;
        };
        entry.primaries.remove(primary);
        if !entry.primaries.is_empty() {
            return;
        }
        for scoped in entry.search.iter().flat_map(|it| &it.scoped_tags) {
            if let Some(queries) = self.by_tag.get_mut(scoped) {
                queries.remove(query);
                if queries.is_empty() {
                    self.by_tag.remove(scoped);
                }
            }
        }
        self.queries.remove(query);
    }

    /// Follows one key's change, and adds the primaries to evaluate again to `dirty`.
    /// Those whose answers it alters are passed to `woken` too.
    pub fn change(
        &mut self,
        transition: &Transition<'_>,
        dirty: &mut Primaries,
        mut woken: impl FnMut(&ObjectName),
    ) {
        let name = transition.name;
        if !self.awaiting_change.is_empty() {
            dirty.extend(self.awaiting_change.remove(name).into_iter().flatten());
        }
        let get = Query::Get(name.clone());
        for query in candidates(&self.by_tag, transition).chain([&get]) {
            let Some(entry) = self.queries.get_mut(query) else {
                continue;
            };
            let difference = self.view.difference(query, transition.states);
            if difference != Digest(0) {
                entry.sum = entry.sum + difference;
                if let Some(search) = &mut entry.search {
                    search.last_changed = Some(name.clone());
                }
                entry.primaries.iter().for_each(&mut woken);
                dirty.extend(entry.primaries.iter().cloned());
            }
        }
    }

    /// The queries that find either version of one key, and the primaries that asked them.
    pub fn finding<'a>(
        &'a self,
        name: &ObjectName,
        versions: [Option<&Object>; 2],
    ) -> BTreeMap<&'a Query, &'a SmallSet<ObjectName>> {
        let finds = |query: &&Query| {
            versions
                .iter()
                .flatten()
                .any(|object| self.view.answers(query, object))
        };
        let get = Query::Get(name.clone());
        candidates(&self.by_tag, &Transition::new(name, versions))
            .chain([&get])
            .filter(finds)
            .filter_map(|query| self.queries.get_key_value(query))
            .map(|(query, entry)| (query, &entry.primaries))
            .collect()
    }

    /// The primaries that have asked anything, some of them more than once.
    pub fn primaries(&self) -> impl Iterator<Item = &ObjectName> {
        self.queries.values().flat_map(|it| it.primaries.iter())
    }

    /// Whether an object's labels, owners, references or indexed values can decide who reads it.
    pub fn is_selective(&self) -> bool {
        self.view.filters.iter().any(|it| !it.selector.is_empty())
            || self.queries.keys().any(|query| match query {
                Query::List(it) => !it.selector.is_empty(),
                Query::Referrers(_) | Query::Indexed(_) => true,
                Query::Get(_) | Query::Served | Query::Everything => false,
            })
    }

    /// Has `primary` evaluated again once the store may have reached `barrier`.
    pub fn await_barrier(&mut self, store: &Store, barrier: &Barrier, primary: &ObjectName) {
        let position = barrier.version.position();
        let waiting = if position > store.position() {
            self.awaiting_position.entry(position).or_default()
        } else {
            let name = barrier.key.name.clone();
            self.awaiting_change.entry(name).or_default()
        };
        waiting.insert(primary.clone());
    }

    pub fn reach(&mut self, position: u64, dirty: &mut Primaries) {
        while let Some(first) = self.awaiting_position.first_entry()
            && *first.key() <= position
        {
            dirty.extend(first.remove());
        }
    }

    /// For a change that affects every answer.
    pub fn mark_all_dirty(&mut self, dirty: &mut Primaries) {
        self.awaiting_position.clear();
        self.awaiting_change.clear();
        for entry in self.queries.values() {
            dirty.extend(entry.primaries.iter().cloned());
        }
    }
}

/// Moves a primary from the queries of one receipt to those of the next. Queries in both keep their
/// entries, which would otherwise be evaluated again.
pub(super) fn relink(
    readers: &mut BTreeMap<TypeKey, Readers>,
    stores: &Stores,
    primary: &ObjectName,
    receipts: [Option<&Receipt>; 2],
) {
    if let [Some(old), Some(new)] = receipts
        && old.reads.len() == new.reads.len()
        && (old.reads.iter().zip(&new.reads))
            .all(|(a, b)| (&a.type_key, &a.query) == (&b.type_key, &b.query))
    {
        return;
    }
    let [old, new] = receipts.map(|receipt| {
        let reads = receipt.into_iter().flat_map(|receipt| &receipt.reads);
        reads
            .map(|read| (&read.type_key, &read.query))
            .collect::<HashSet<_>>()
    });
    for (type_key, query) in old.difference(&new) {
        if let Some(readers) = readers.get_mut(type_key) {
            readers.remove(query, primary);
        }
    }
    for (type_key, query) in new.difference(&old) {
        if let Some(readers) = readers.get_mut(type_key) {
            readers.add(stores.of(type_key), query, primary);
        }
    }
}

/// The queries that wait on a tag of either version of one key.
fn candidates<'a>(
    by_tag: &'a HashMap<ScopedTag, SmallSet<Query>>,
    transition: &Transition<'_>,
) -> impl Iterator<Item = &'a Query> + use<'a> {
    if by_tag.is_empty() {
        return HashSet::default().into_iter();
    }
    let tags = transition
        .tags
        .get_or_init(|| tags::of_change(transition.states));
    let waiting = tags.iter().filter_map(|tag| by_tag.get(tag));
    let queries = waiting.flat_map(SmallSet::iter);
    queries.collect::<HashSet<_>>().into_iter()
}
