//! The expected result of a query: its first result, with the run's seen writes put in.

use std::{collections::BTreeMap, sync::Arc};

use knockon_core::{Digest, Object, ObjectName, Query, Read, TypeKey, View, Write};

use crate::due::decision::UNDECLARED;

/// What a run has read of one type. `None` stands for a query outside the declaration.
pub(super) type Results = BTreeMap<Query, Option<Expected>>;

pub(super) struct Expected {
    view: Arc<View>,
    base: Digest,
    members: BTreeMap<ObjectName, Arc<Object>>,
}

impl Expected {
    pub fn new(view: &Arc<View>, base: Digest, members: impl Iterator<Item = Arc<Object>>) -> Self {
        Self {
            view: view.clone(),
            base,
            members: members
                .map(|object| (object.name.clone(), object))
                .collect(),
        }
    }

    /// The only object of a `Get`'s result.
    pub fn object(&self) -> Option<&Object> {
        self.members.values().next().map(Arc::as_ref)
    }

    /// Whether the result has this very version.
    pub fn holds(&self, object: &Object) -> bool {
        self.members
            .get(&object.name)
            .is_some_and(|held| held.version == object.version)
    }

    /// Puts `new` in place of `old`, unless the result had the key in some other state: the run has
    /// then not seen everything that led to `new`, as far as this query goes.
    fn replace(&mut self, query: &Query, old: Option<&Object>, new: &Arc<Object>) {
        let old = old.filter(|old| self.view.answers(query, old));
        let held = self.members.get(&new.name);
        if held.map(|held| &held.version) != old.map(|old| &old.version) {
            return;
        }
        if self.view.answers(query, new) {
            self.members.insert(new.name.clone(), new.clone());
        } else {
            self.members.remove(&new.name);
        }
    }
}

pub(super) fn digest(query: &Query, result: Option<&Expected>) -> Digest {
    result.map_or(UNDECLARED, |result| {
        let members = result.members.values();
        result.base + members.map(|object| result.view.stamp(query, object)).sum()
    })
}

/// Puts a write into the results of its type, if it is seen: a create, or an update or removal
/// conditional on a version that the run read. Anyone else's change could hide in any other write.
pub(super) fn account_for(reads: &mut Results, write: Write) {
    let (old, new) = match write {
        Write::Created(object) => (None, object),
        Write::Updated {
            object,
            based_on: Some(version),
        } => {
            let read = reads
                .values()
                .flatten()
                .filter_map(|result| result.members.get(&object.name))
                .find(|read| read.version == version);
            match read {
                Some(read) => (Some(read.clone()), object),
                None => return invalidate_absences(reads, &object),
            }
        }
        Write::Updated { object, .. } => return invalidate_absences(reads, &object),
        Write::Removed(name, version) => {
            for result in reads.values_mut().flatten() {
                if result
                    .members
                    .get(&name)
                    .is_some_and(|read| read.version == version)
                {
                    result.members.remove(&name);
                }
            }
            return;
        }
        Write::Deleted(..) | Write::Conflicted(..) => return,
    };
    let new = Arc::new(new.succeeding(old.as_deref()));
    for (query, result) in reads {
        if let Some(result) = result.as_mut().filter(|_| query.concerns(&new.name)) {
            result.replace(query, old.as_deref(), &new);
        }
    }
}

/// An unseen write can bring an object into a result that lacked it, as when it restores a label.
/// Were the object to leave again, the result would be as it was read, with the write undone. So
/// such a result is made to match nothing.
pub(super) fn invalidate_absences(reads: &mut Results, written: &Object) {
    for (query, result) in reads {
        if let Some(result) = result
            && result.view.answers(query, written)
            && !result.members.contains_key(&written.name)
        {
            result.base = result.base + Digest::of("an unseen write");
        }
    }
}

pub(super) fn for_receipt(by_type: &BTreeMap<TypeKey, Results>) -> Box<[Read]> {
    let mut reads = Vec::new();
    for (type_key, results) in by_type {
        reads.extend(results.iter().map(|(query, result)| Read {
            type_key: type_key.clone(),
            query: query.clone(),
            digest: digest(query, result.as_ref()),
        }));
    }
    reads.into()
}
