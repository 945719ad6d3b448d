//! What the operator's own code has read, and so may have based its decisions on.
//!
//! The reads that `apply` and pruning make for themselves are not among these: they wake the primary
//! when someone else changes their result, and leave nothing stale when the run itself does.

use std::collections::{HashMap, HashSet};

use knockon_core as model;
use knockon_core::{ObjectName, Query, Version, Write};

use super::{Known, Objects, read::Part};
use crate::{Error, Object};

/// The code's reads of one type, in order.
#[derive(Default)]
pub(crate) struct Observations {
    reads: Vec<Observation>,
    /// The objects that the run has written since, of which the reads are no longer the last word.
    written: HashSet<ObjectName>,
}

struct Observation {
    query: Query,
    polled: bool,
    /// `None` until the answer has come.
    found: Option<HashMap<ObjectName, Version>>,
}

/// What the code was told about one object.
#[derive(PartialEq)]
pub(super) enum Sighting {
    Absent,
    At(Version),
}

/// Which kinds of read a write has outdated.
#[derive(Default)]
pub(super) struct Outdated {
    pub indexed: bool,
    pub polled: bool,
}

impl<K: Object> Objects<K> {
    /// Reads for the operator's code.
    pub(super) async fn observe(&self, query: &Query, part: Part) -> Result<Vec<Known>, Error> {
        // Noted first, since a concurrent write may be reported before the answer is.
        let place = self.with_observations(|it| {
            it.reads.push(Observation {
                query: query.clone(),
                polled: self.run.poll.is_some(),
                found: None,
            });
            it.reads.len() - 1
        });
        let found = self.read(query, part).await;
        let versions = found
            .iter()
            .flatten()
            .map(|it| (it.name.clone(), it.version.clone()));
        let versions = found.is_ok().then(|| versions.collect());
        self.with_observations(|it| it.reads[place].found = versions);
        found
    }

    /// Whether the answer to any of the code's reads could hold an object of this name.
    pub(super) fn has_looked_for(&self, name: &ObjectName) -> bool {
        self.with_observations(|it| it.reads.iter().any(|read| read.query.concerns(name)))
    }

    /// Whether the code has found this object, by a read that sees no more than this one would, and
    /// the run has not written it since.
    pub(super) fn has_found(&self, name: &ObjectName) -> bool {
        let is_comparable = |read: &&Observation| !read.polled || self.run.poll.is_some();
        self.with_observations(|it| {
            let mut answers = it
                .reads
                .iter()
                .filter(is_comparable)
                .flat_map(|read| &read.found);
            !it.written.contains(name) && answers.any(|found| found.contains_key(name))
        })
    }

    /// What the code was first told about `object`, unless the run has written it since.
    pub(super) fn first_sighting(&self, object: &model::Object) -> Option<Sighting> {
        self.with_observations(|it| {
            if it.written.contains(&object.name) {
                return None;
            }
            it.reads
                .iter()
                .find_map(|read| match read.found.as_ref()?.get(&object.name) {
                    Some(version) => Some(Sighting::At(version.clone())),
                    None => self.would_find(read, object).then_some(Sighting::Absent),
                })
        })
    }

    /// Notes a write, and tells which of the code's reads would now be answered differently.
    pub(super) fn note_write(&self, write: &Write) -> Outdated {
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
            Some(None) => result.is_some_and(|object| self.would_find(read, object)),
        };
        self.with_observations(|it| {
            it.written.insert(name.clone());
            let mut outdated = Outdated::default();
            for read in it.reads.iter().filter(is_outdated) {
                outdated.polled |= read.polled;
                outdated.indexed |= !read.polled;
            }
            outdated
        })
    }

    fn would_find(&self, read: &Observation, object: &model::Object) -> bool {
        read.query.concerns(&object.name) && self.view_for(read.polled).answers(&read.query, object)
    }

    fn with_observations<T>(&self, act: impl FnOnce(&mut Observations) -> T) -> T {
        let type_key = self.kind.type_key.clone();
        act(self.memory().observations.entry(type_key).or_default())
    }
}
