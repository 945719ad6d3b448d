//! Which primaries a change would wake, from the maps that would wake them.

use std::collections::BTreeMap;

use knockon_core::{Object, ObjectKey, ObjectName, Query, spec::WakeOn};

use super::{Absence, Explainer};

/// What a change to one object would mean to one operator.
#[derive(Debug, Default)]
pub struct Impact {
    /// The primaries that would run, each with a query that finds the object, or with none if the
    /// object is that primary.
    pub wakes: BTreeMap<ObjectName, Option<Query>>,
    /// Whether the object exists, if the operator's filters let the index know.
    pub exists: Option<bool>,
    /// Whether other labels, owners, references or indexed values could wake other primaries.
    pub selective: bool,
    /// Whether the operator ignores changes that leave the generation as it is.
    pub by_generation: bool,
}

pub(super) fn impact(
    explainer: Explainer<'_>,
    name: &str,
    key: &ObjectKey,
    proposed: Option<&Object>,
) -> Impact {
    let Some((operator, readers)) = explainer
        .state
        .operators
        .get(name)
        .and_then(|operator| Some((operator, operator.readers.get(&key.type_key)?)))
    else {
        return Impact::default();
    };
    let bare = Object {
        name: key.name.clone(),
        ..Object::default()
    };
    let old = explainer
        .state
        .stores
        .of(&key.type_key)
        .get(&key.name)
        .map(|it| &**it);
    let new = proposed.or(old).unwrap_or(&bare);

    let mut wakes = BTreeMap::new();
    for (query, primaries) in readers.finding(&key.name, [old, Some(new)]) {
        for primary in primaries.iter() {
            if operator.can_wake(&explainer.state.stores, primary) {
                wakes
                    .entry(primary.clone())
                    .or_insert_with(|| Some(query.clone()));
            }
        }
    }
    let primary = operator.declaration().and_then(|it| it.primary.as_ref());
    if let Some(primary) = primary.filter(|it| it.type_key == key.type_key) {
        let is_primary = old.is_some_and(|old| primary.filter.admits(old));
        if operator.can_wake(&explainer.state.stores, &key.name) && is_primary
            || primary.filter.admits(new) && !is_primary
        {
            wakes.insert(key.name.clone(), None);
        }
    }

    let view = &readers.view;
    Impact {
        wakes,
        exists: match explainer.absence(name, &key.type_key, &key.name) {
            _ if old.is_some() => Some(true),
            Absence::Absent => Some(false),
            _ => None,
        },
        selective: view.covers(&key.name) && readers.is_selective(),
        by_generation: view.wake_on == WakeOn::Generation
            && old.is_some_and(|old| old.generation != 0),
    }
}
