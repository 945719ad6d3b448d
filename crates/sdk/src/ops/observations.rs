//! What the operator's own code has read, and so may have based its decisions on.
//!
//! The reads that `apply` and pruning make for themselves are not among these: they wake the primary
//! when someone else changes their result, and leave nothing stale when the run itself does.

use knockon_core::{self as model, ObjectName, Version, Write};

use crate::{
    cache::{Observation, Observations},
    scope::Scope,
};

/// What the code was told about one object.
#[derive(PartialEq)]
pub(super) enum ReadResult {
    Absent,
    At(Version),
}

/// Which kinds of read a write has outdated.
#[derive(Default)]
pub(super) struct Outdated {
    pub indexed: bool,
    pub polled: bool,
}

/// Whether the answer to any of the code's reads could hold an object of this name.
pub(super) fn has_looked_for(scope: &Scope, name: &ObjectName) -> bool {
    with_observations(scope, |it| {
        it.reads.iter().any(|read| read.query.concerns(name))
    })
}

/// Whether the code has found this object and not written it since. A polled read ignores the
/// declared filters, so it counts only if this scope polls too.
pub(super) fn has_found(scope: &Scope, name: &ObjectName) -> bool {
    let is_comparable = |read: &&Observation| !read.polled || scope.run.poll.is_some();
    with_observations(scope, |it| {
        let mut answers = it
            .reads
            .iter()
            .filter(is_comparable)
            .flat_map(|read| &read.found);
        !it.written.contains(name) && answers.any(|found| found.contains_key(name))
    })
}

/// What the code was first told about `object`, unless the run has written it since.
pub(super) fn first_read(scope: &Scope, object: &model::Object) -> Option<ReadResult> {
    with_observations(scope, |it| {
        if it.written.contains(&object.name) {
            return None;
        }
        it.reads
            .iter()
            .find_map(|read| match read.found.as_ref()?.get(&object.name) {
                Some(version) => Some(ReadResult::At(version.clone())),
                None => would_find(scope, read, object).then_some(ReadResult::Absent),
            })
    })
}

/// Notes a write, and tells which of the code's reads would now be answered differently.
pub(super) fn note_write(scope: &Scope, write: &Write) -> Outdated {
    let (name, result) = match write {
        // A write that changes nothing is answered with the version before it.
        Write::Updated { object, based_on } if based_on.as_ref() == Some(&object.version) => {
            return Outdated::default();
        }
        Write::Conflicted(..) => return Outdated::default(),
        Write::Created(object) | Write::Updated { object, .. } => (&object.name, Some(object)),
        Write::Deleted(name, _) | Write::Removed(name, _) => (name, None),
    };
    let is_outdated = |read: &&Observation| match read.found.as_ref().map(|it| it.get(name)) {
        None => read.query.concerns(name),
        Some(Some(seen)) => result.is_none_or(|object| object.version != *seen),
        Some(None) => result.is_some_and(|object| would_find(scope, read, object)),
    };
    with_observations(scope, |it| {
        it.written.insert(name.clone());
        let mut outdated = Outdated::default();
        for read in it.reads.iter().filter(is_outdated) {
            outdated.polled |= read.polled;
            outdated.indexed |= !read.polled;
        }
        outdated
    })
}

fn would_find(scope: &Scope, read: &Observation, object: &model::Object) -> bool {
    read.query.concerns(&object.name) && scope.view_for(read.polled).answers(&read.query, object)
}

pub(super) fn with_observations<T>(scope: &Scope, act: impl FnOnce(&mut Observations) -> T) -> T {
    let type_key = scope.kind.type_key.clone();
    act(scope.cache().observations.entry(type_key).or_default())
}
