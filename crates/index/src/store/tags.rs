//! The keys of the reference maps.
//!
//! An object has several tags and a query waits on a few, chosen so that an object in a query's
//! answer always has one of them. Tags only find candidates; `View::answers` decides. A `get` needs
//! no tag, because an object's name leads straight to it.

use knockon_core::{Digest, Object, Query, Requirement, Rule, Test, View};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Tag {
    /// Every object has it.
    Any,
    /// A label, an owner, a reference or an indexed value.
    Value(Digest),
    /// The object's tags are unknown.
    Opaque,
}

/// The tags that the store keeps lists for. It needs none for `Any`.
pub(crate) fn stored(object: &Object) -> impl Iterator<Item = Tag> {
    let labels = object
        .labels
        .iter()
        .flat_map(|(key, value)| [has_label(key), label(key, value)]);
    let owners = object.owners.iter().map(|uid| owner(uid));
    let links = object.links.iter().flat_map(|found| {
        // The second form is what a cluster-scoped primary waits on.
        [&*found.target.namespace, ""].map(|ns| link(found.rule, ns, &found.target.name))
    });
    let opaque = object.opaque.then_some(Tag::Opaque);
    labels.chain(owners).chain(links).chain(opaque)
}

pub(crate) fn of_object(object: &Object) -> impl Iterator<Item = Tag> {
    std::iter::once(Tag::Any).chain(stored(object))
}

/// The tags for `query` to wait on. A selector offers a choice, and `cost` says how many objects
/// and queries already share a tag.
pub(crate) fn of_query(view: &View, query: &Query, cost: impl Fn(Tag) -> usize) -> Vec<Tag> {
    let mut tags = match query {
        Query::Get(_) | Query::Served => return Vec::new(),
        Query::Everything => vec![Tag::Any],
        Query::List { selector, .. } => selector
            .requirements()
            .filter_map(of_requirement)
            .min_by_key(|tags| tags.iter().map(|tag| cost(*tag)).sum::<usize>())
            .unwrap_or_else(|| vec![Tag::Any]),
        Query::Referrers { primary, uid } => view
            .references()
            .map(|rule| link(rule.id(), &primary.namespace, &primary.name))
            .chain([owner(uid)])
            .collect(),
        Query::Indexed { path, value, .. } => vec![link(Rule::index_id(path), "", value)],
    };
    if tags != [Tag::Any] {
        tags.push(Tag::Opaque);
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
    Tag::Value(Digest::of("label").text(key))
}

fn label(key: &str, value: &str) -> Tag {
    Tag::Value(Digest::of("label").text(key).text(value))
}

fn owner(uid: &str) -> Tag {
    Tag::Value(Digest::of("owner").text(uid))
}

fn link(rule: Digest, namespace: &str, name: &str) -> Tag {
    Tag::Value(rule.text(namespace).text(name))
}
