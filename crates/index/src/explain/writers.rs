//! Which run made which change, found by the version that it wrote.

use foldhash::HashMap;
use knockon_core::{
    Action, Change, Digest, ObjectKey, ObjectName, RunKey, Trace, TypeKey, Version, Written,
};

/// The entries in each of two generations. A write takes one, or two if it is a reply.
const GENERATION: usize = 14_000;

/// The run behind a change.
#[derive(Clone, Debug)]
pub struct Writer {
    /// Its operator and primary.
    pub run: RunKey,
    /// The span of its request. Few are sampled.
    pub trace: Option<Box<Trace>>,
    pub(crate) in_reply: bool,
}

/// Identifies an object by its type and name, at any API version.
pub(crate) fn place(type_key: &TypeKey, name: &ObjectName) -> Digest {
    Digest::of(&*type_key.cluster)
        .text(&type_key.group)
        .text(&type_key.resource)
        .text(&name.namespace)
        .text(&name.name)
}

/// The two ways to recognise a change: by the version that it made, or as the deletion of the
/// version before, since the answer to a deletion tells no new version.
#[derive(Clone, Copy)]
pub(crate) struct WriteKeys(pub [Digest; 2]);

impl WriteKeys {
    pub fn of(change: &Change) -> Self {
        let place = place(&change.key.type_key, &change.key.name);
        Self([
            write_key(place, &change.version, false),
            write_key(place, &change.previous, true),
        ])
    }
}

/// The one of its change's [`WriteKeys`] that a write has.
pub(crate) fn key_of(write: &Written) -> Digest {
    let place = place(&write.key.type_key, &write.key.name);
    write_key(place, &write.version, write.action == Action::Deleted)
}

fn write_key(place: Digest, version: &Version, deleted: bool) -> Digest {
    place.version(version).number(deleted.into())
}

/// Whether this write is this change.
pub(crate) fn made(write: &Written, change: &Change) -> bool {
    let version = match write.action {
        Action::Deleted => &change.previous,
        _ => &change.version,
    };
    write.version == *version && write.key == change.key
}

/// The latest writes by their keys, and the last reply at each place.
#[derive(Default)]
pub(crate) struct Writers {
    newer: HashMap<Digest, Writer>,
    older: HashMap<Digest, Writer>,
}

impl Writers {
    /// Returns the objects that this run wrote in reply to a change, as another primary's did last.
    pub fn learn<'a>(&mut self, run: &RunKey, writes: &'a [Written]) -> Vec<&'a ObjectKey> {
        let mut contested = Vec::new();
        for write in writes {
            let place = place(&write.key.type_key, &write.key.name);
            let key = write_key(place, &write.version, write.action == Action::Deleted);
            // Claims and the receipt repeat a write, and a write that changes nothing is answered
            // with someone else's version.
            if self.get(key).is_some() {
                continue;
            }
            let entry = Writer {
                run: run.clone(),
                trace: write.trace.map(Box::new),
                in_reply: write.in_reply,
            };
            if write.in_reply {
                if self.get(place).is_some_and(|last| last.run != *run) {
                    contested.push(&write.key);
                }
                self.insert(place, entry.clone());
            }
            self.insert(key, entry);
        }
        contested
    }

    pub fn of(&self, keys: WriteKeys) -> Option<&Writer> {
        keys.0.into_iter().find_map(|write_key| self.get(write_key))
    }

    fn get(&self, key: Digest) -> Option<&Writer> {
        self.newer.get(&key).or_else(|| self.older.get(&key))
    }

    fn insert(&mut self, key: Digest, writer: Writer) {
        if self.newer.len() >= GENERATION {
            self.older = std::mem::take(&mut self.newer);
        }
        self.newer.insert(key, writer);
    }
}
