//! The keys of the reference maps.
//!
//! An object has several tags and a query waits on a few, chosen so that an object in a query's
//! answer always has one of them. Tags only find candidates; `View::answers` decides. A `get` needs
//! no tag, because an object's name leads straight to it.

use std::sync::Arc;

use foldhash::HashMap;
use knockon_core::{Digest, Object, ObjectName, Query, Requirement, Rule, Test, View};

use super::small_set::SmallSet;

/// A label, an owner, a reference or an indexed value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Tag(Digest);

/// A tag within one namespace, or within all.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct ScopedTag(Digest);

impl Tag {
    /// Every object has it.
    pub const ANY: Self = Self(Digest(0));
    /// The object's tags are unknown.
    const OPAQUE: Self = Self(Digest(1));

    /// An empty name stands for all namespaces.
    pub fn within(self, namespace: &str) -> ScopedTag {
        ScopedTag(self.0.text(namespace))
    }
}

/// A type's objects by some of their tags. It needs no list for [`Tag::ANY`].
#[derive(Default)]
pub(crate) struct Tagged(HashMap<Tag, SmallSet<ObjectName>>);

impl Tagged {
    /// Builds each set in one go, with no search for each name, since other operators wait meanwhile.
    pub fn by_label<'a>(objects: impl Iterator<Item = &'a Arc<Object>>) -> Self {
        let mut lists = HashMap::<Tag, Vec<ObjectName>>::default();
        for object in objects {
            for tag in of_labels(object) {
                lists.entry(tag).or_default().push(object.name.clone());
            }
        }
        let sets = lists.into_iter();
        Self(
            sets.map(|(tag, it)| (tag, it.into_iter().collect()))
                .collect(),
        )
    }

    /// Follows one key from one state to another.
    pub fn change<'a, Tags: Iterator<Item = Tag>>(
        &mut self,
        name: &ObjectName,
        [old, new]: [Option<&'a Object>; 2],
        tags_of: fn(&'a Object) -> Tags,
    ) {
        if are_alike([old, new]) {
            return;
        }
        for tag in old.into_iter().flat_map(tags_of) {
            if let Some(names) = self.0.get_mut(&tag) {
                names.remove(name);
                if names.is_empty() {
                    self.0.remove(&tag);
                }
            }
        }
        for tag in new.into_iter().flat_map(tags_of) {
            self.0.entry(tag).or_default().insert(name.clone());
        }
    }

    pub fn names(&self, tag: Tag) -> Option<&SmallSet<ObjectName>> {
        self.0.get(&tag)
    }

    pub fn count(&self, tag: Tag) -> usize {
        self.names(tag).map_or(0, SmallSet::len)
    }

    #[cfg(test)]
    pub fn tags_held(&self) -> usize {
        self.0.len()
    }
}

/// The tags by which a list finds an object.
pub(crate) fn of_labels(object: &Object) -> impl Iterator<Item = Tag> {
    let labels = object.labels.iter();
    let labels = labels.flat_map(|(key, value)| [has_label(key), label(key, value)]);
    labels.chain(object.opaque.then_some(Tag::OPAQUE))
}

/// Those by which any other search does.
pub(crate) fn of_relations(object: &Object) -> impl Iterator<Item = Tag> {
    let owners = object.relations.owners().iter().map(|uid| owner(uid));
    let links = object.relations.links().iter().flat_map(|found| {
        // The second form is what a cluster-scoped primary waits on.
        [&*found.target.namespace, ""].map(|ns| link(found.rule, ns, &found.target.name))
    });
    let opaque = object.opaque.then_some(Tag::OPAQUE);
    owners.chain(links).chain(opaque)
}

/// Whether two states of a key are sure to have the same tags.
fn are_alike([old, new]: [Option<&Object>; 2]) -> bool {
    old.zip(new).is_some_and(|(a, b)| {
        (
            &a.labels,
            a.relations.owners(),
            a.relations.links(),
            a.opaque,
        ) == (
            &b.labels,
            b.relations.owners(),
            b.relations.links(),
            b.opaque,
        )
    })
}

/// What a query must wait on in order to find either state of a key.
pub(crate) fn of_change(states: [Option<&Object>; 2]) -> Vec<ScopedTag> {
    let distinct = states.into_iter().skip(are_alike(states).into()).flatten();
    let scoped = distinct.flat_map(|object| {
        let tags = of_labels(object)
            .chain(of_relations(object))
            .chain([Tag::ANY]);
        tags.flat_map(|tag| [tag.within(&object.name.namespace), tag.within("")])
    });
    scoped.collect()
}

/// The tags for `query` to wait on. A selector offers a choice, and `cost` says how many objects
/// and queries already share a tag.
pub(crate) fn of_query(view: &View, query: &Query, cost: impl Fn(Tag) -> usize) -> Vec<Tag> {
    let mut tags = match query {
        Query::Get(_) | Query::Served => return Vec::new(),
        Query::Everything => vec![Tag::ANY],
        Query::List(it) => it
            .selector
            .requirements()
            .filter_map(of_requirement)
            .min_by_key(|tags| tags.iter().map(|tag| cost(*tag)).sum::<usize>())
            .unwrap_or_else(|| vec![Tag::ANY]),
        Query::Referrers(it) => view
            .references()
            .map(|rule| link(rule.id(), &it.primary.namespace, &it.primary.name))
            .chain([owner(&it.uid)])
            .collect(),
        Query::Indexed(it) => vec![link(Rule::index_id(&it.path), "", &it.value)],
    };
    if tags != [Tag::ANY] {
        tags.push(Tag::OPAQUE);
    }
    tags
}

fn of_requirement(Requirement { key, test, values }: &Requirement) -> Option<Vec<Tag>> {
    match test {
        Test::In => Some(values.iter().map(|value| label(key, value)).collect()),
        Test::Exists => Some(vec![has_label(key)]),
        Test::NotIn | Test::DoesNotExist => None,
    }
}

fn has_label(key: &str) -> Tag {
    Tag(Digest::of("label").text(key))
}

fn label(key: &str, value: &str) -> Tag {
    Tag(Digest::of("label").text(key).text(value))
}

fn owner(uid: &str) -> Tag {
    Tag(Digest::of("owner").text(uid))
}

fn link(rule: Digest, namespace: &str, name: &str) -> Tag {
    Tag(rule.text(namespace).text(name))
}
