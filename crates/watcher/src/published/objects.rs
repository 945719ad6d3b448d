//! A fingerprint and a sequence number for each of a type's objects in STATE.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use knockon_core::{Delta, Digest, Object, ObjectName, Summary};

use crate::{batch::BatchSize, editions::Content};

/// What each key should come to hold.
pub(super) type Wanted = BTreeMap<ObjectName, Option<Arc<Object>>>;

/// Each method that changes an object also updates the type's `summary`.
#[derive(Default)]
pub(super) struct StoredObjects {
    /// Boxed, since up to half of a map is empty.
    held: HashMap<ObjectName, Box<Held>>,
}

#[derive(Default)]
struct Held {
    sequence: u64,
    /// The fingerprint and the content; `None` for a tombstone.
    object: Option<(Digest, Content)>,
}

impl Held {
    fn fingerprint(&self) -> Option<Digest> {
        self.object.as_ref().map(|it| it.0)
    }
}

impl StoredObjects {
    /// Takes in a delta that STATE holds.
    pub fn replay(&mut self, sequence: u64, delta: &Delta, summary: &mut Summary) {
        let object = delta
            .object
            .as_deref()
            .map(|it| (it.fingerprint(), Content::of(it)));
        self.hold(&delta.name, object, summary).sequence = sequence;
    }

    /// The sequence number of a key's record; 0 if it has none.
    pub fn sequence(&self, name: &ObjectName) -> u64 {
        self.held.get(name).map_or(0, |held| held.sequence)
    }

    pub fn set_sequence(&mut self, name: &ObjectName, sequence: u64) {
        self.held.entry(name.clone()).or_default().sequence = sequence;
    }

    pub fn forget(&mut self, name: &ObjectName, sequence: u64) -> bool {
        let is_current = self
            .held
            .get(name)
            .is_some_and(|held| held.sequence == sequence);
        is_current && self.held.remove(name).is_some()
    }

    pub fn forget_stored(&mut self) -> u64 {
        let sequences = self
            .held
            .values_mut()
            .map(|it| std::mem::take(&mut it.sequence));
        let last = sequences.max().unwrap_or(0);
        self.held.retain(|_, held| held.object.is_some());
        last
    }

    /// The objects of a complete list, and a deletion for every other key.
    pub fn wanted_by(&self, listed: BTreeMap<ObjectName, Arc<Object>>) -> Wanted {
        let mut wanted: Wanted = self.held.keys().map(|name| (name.clone(), None)).collect();
        wanted.extend(listed.into_iter().map(|(name, it)| (name, Some(it))));
        wanted
    }

    /// Takes from `wanted` until the deltas fill a batch.
    pub fn next_deltas(
        &mut self,
        wanted: &mut impl Iterator<Item = (ObjectName, Option<Arc<Object>>)>,
        summary: &mut Summary,
    ) -> Vec<Delta> {
        let (mut deltas, mut size) = (Vec::new(), BatchSize::default());
        while !size.is_full()
            && let Some((name, object)) = wanted.next()
        {
            if let Some(delta) = self.change(name, object, summary) {
                size.add(delta.object.as_deref());
                deltas.push(delta);
            }
        }
        deltas
    }

    /// The delta that gives a key this state, unless it has it already.
    pub fn change(
        &mut self,
        name: ObjectName,
        mut object: Option<Arc<Object>>,
        summary: &mut Summary,
    ) -> Option<Delta> {
        let old = self.held.get(&name).and_then(|held| held.object.as_ref());
        let new = object.as_mut().map(|object| {
            let content = Content::number(object, old.map(|it| &it.1));
            (object.fingerprint(), content)
        });
        if old.map(|it| it.0) == new.as_ref().map(|it| it.0) {
            return None;
        }
        self.hold(&name, new, summary);
        Some(Delta {
            name,
            object,
            ..Delta::default()
        })
    }

    fn hold(
        &mut self,
        name: &ObjectName,
        object: Option<(Digest, Content)>,
        summary: &mut Summary,
    ) -> &mut Held {
        let held = self.held.entry(name.clone()).or_default();
        let old = held.fingerprint();
        held.object = object;
        summary.replace(old, held.fingerprint());
        held
    }
}
