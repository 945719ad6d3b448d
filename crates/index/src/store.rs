//! The objects of one type, and how far they can be relied on.

pub(crate) mod small_set;
pub(crate) mod tags;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, OnceLock},
    time::Duration,
};

use foldhash::HashMap;
use knockon_core::{
    Barrier, Checkpoint, Coverage, Delta, Digest, Effect, Object, ObjectKey, ObjectName, Progress,
    Query, Summary, SyncState, Time, TypeKey, View,
};

use self::tags::{Tag, Tagged};

/// One checkpoint can disagree just because a delta before it was replaced by one after it.
const MISMATCHES_TOLERATED: u32 = 1;
/// With no checkpoint for this long, a type is stale. Another watcher would have taken it by then.
pub const STALE_AFTER: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(crate) struct Store {
    objects: HashMap<ObjectName, Arc<Object>>,
    /// Apart, since a search in order reads many names, and most changes leave it as it is.
    names: BTreeSet<ObjectName>,
    /// Made for the first list with a selector, since many types are never read that way.
    by_label: OnceLock<Tagged>,
    by_relation: Tagged,
    summary: Summary,
    checkpoint: Checkpoint,
    checkpoint_sequence: u64,
    /// The store has every change up to this resource version.
    position: u64,
    /// Whether the watcher's last summary was the store's own.
    agrees: bool,
    /// Whether it has been at least once since the last list.
    verified: bool,
    /// The sequence number of the last record whose summary agreed.
    agreed_at: u64,
    /// Checkpoints since the last agreement.
    mismatches: u32,
    /// When the last checkpoint was stored or repeated.
    heard_at: Option<Time>,
    stale: bool,
}

impl Store {
    /// Returns the object replaced.
    pub fn apply_delta(&mut self, delta: &Delta) -> Option<Arc<Object>> {
        let old = match &delta.object {
            Some(new) => self.objects.insert(delta.name.clone(), new.clone()),
            None => self.objects.remove(&delta.name),
        };
        match (&old, &delta.object) {
            (None, Some(_)) => _ = self.names.insert(delta.name.clone()),
            (Some(_), None) => _ = self.names.remove(&delta.name),
            _ => {}
        }
        let (name, states) = (&delta.name, [old.as_deref(), delta.object.as_deref()]);
        self.by_relation.change(name, states, tags::of_relations);
        if let Some(by_label) = self.by_label.get_mut() {
            by_label.change(name, states, tags::of_labels);
        }
        self.summary.replace(
            old.as_deref().map(Object::fingerprint),
            delta.object.as_deref().map(Object::fingerprint),
        );
        if let Some(progress) = &delta.progress {
            self.verify(progress);
        }
        old
    }

    pub fn apply_checkpoint(&mut self, sequence: u64, checkpoint: Checkpoint, now: Time) {
        self.checkpoint_sequence = sequence;
        (self.heard_at, self.stale) = (Some(now), false);
        if checkpoint.epoch != self.checkpoint.epoch {
            self.position = 0;
        }
        if checkpoint.state == SyncState::Listing || checkpoint.plan != self.checkpoint.plan {
            self.verified = false;
        }
        if checkpoint.state == SyncState::Listing {
            self.mismatches = 0;
        } else {
            self.mismatches += 1;
            self.verify(&checkpoint.progress);
        }
        self.checkpoint = checkpoint;
    }

    /// Takes the watcher's word that its checkpoint still holds.
    ///
    /// That word has no place in the order of the type's records, so it does not move
    /// [`Store::agreed_at`]. It does show up a delta that the watcher knows nothing of.
    pub fn repeat_checkpoint(&mut self, now: Time) {
        (self.heard_at, self.stale) = (Some(now), false);
        if self.checkpoint.progress.summary != self.summary {
            self.agrees = false;
            self.mismatches += 1;
        } else if !self.agrees {
            self.verify(&self.checkpoint.progress.clone());
        }
    }

    pub fn checkpoint_sequence(&self) -> u64 {
        self.checkpoint_sequence
    }

    fn verify(&mut self, progress: &Progress) {
        self.agrees = progress.summary == self.summary;
        if self.agrees {
            self.verified = true;
            self.mismatches = 0;
            self.position = progress.version.position();
        }
    }

    /// With nothing left to replay, no later delta can explain a disagreement.
    pub fn finish_replay(&mut self) {
        if !self.agrees && self.checkpoint.state != SyncState::Listing {
            self.mismatches = MISMATCHES_TOLERATED + 1;
        }
    }

    pub fn mismatches(&self) -> u32 {
        self.mismatches
    }

    pub fn is_damaged(&self) -> bool {
        self.mismatches > MISMATCHES_TOLERATED
    }

    /// Notes the sequence number of the summary that has just been applied.
    pub fn summarized_at(&mut self, sequence: u64) {
        if self.agrees {
            self.agreed_at = sequence;
        }
    }

    /// The store had every published object when this record was applied. In between, a reader that
    /// lags can lack one whose delta has been replaced by a later one.
    pub fn agreed_at(&self) -> u64 {
        self.agreed_at
    }

    pub fn expire(&mut self, now: Time) {
        self.stale = self.heard_at.is_some_and(|at| now.since(at) >= STALE_AFTER);
    }

    pub fn is_stale(&self) -> bool {
        self.stale
    }

    /// Whether it holds all that the type once consisted of, however long ago.
    pub fn is_complete(&self) -> bool {
        self.verified && !self.is_damaged()
    }

    /// Whether it follows the API server.
    pub fn is_synced(&self) -> bool {
        let state = self.checkpoint.state;
        matches!(state, SyncState::Synced | SyncState::NotServed)
            && self.is_complete()
            && !self.stale
    }

    /// Whether it holds everything that this declaration asks for.
    pub fn serves(&self, declaration: &Coverage) -> bool {
        self.is_synced() && self.checkpoint.covers.contains(declaration)
    }

    pub fn checkpoint(&self) -> &Checkpoint {
        &self.checkpoint
    }

    pub fn count(&self) -> u64 {
        self.summary.count
    }

    pub fn position(&self) -> u64 {
        self.position
    }

    /// The digest of an empty answer. Whatever changes it changes every answer about the type.
    pub fn base_digest(&self) -> Digest {
        let checkpoint = &self.checkpoint;
        Digest::of([u8::from(checkpoint.state == SyncState::NotServed)])
            .number(checkpoint.epoch)
            .number(checkpoint.sensitive.into())
    }

    /// Whether the barrier's version has lost its meaning.
    pub fn has_voided(&self, barrier: &Barrier) -> bool {
        barrier.epoch != self.checkpoint.epoch
    }

    pub fn has_reached(&self, barrier: &Barrier) -> bool {
        let held = self.get(&barrier.key.name).map(|object| &object.version);
        let wanted = barrier.version.position();
        let arrived = self.position >= wanted || held.is_some_and(|v| v.position() >= wanted);
        self.has_voided(barrier)
            || match barrier.effect {
                Effect::Written | Effect::Observed | Effect::Floor => arrived,
                Effect::Superseded | Effect::Conflicted => {
                    arrived && held != Some(&barrier.version)
                }
            }
    }

    /// Whether the barrier was reached by the time of the store's position.
    pub fn is_past(&self, barrier: &Barrier) -> bool {
        self.agrees && self.position >= barrier.version.position() && self.has_reached(barrier)
    }

    /// The barrier that stands for everything up to the store's position, or `at_least`.
    pub fn floor(&self, type_key: &TypeKey, at_least: u64) -> Barrier {
        Barrier {
            key: ObjectKey {
                type_key: type_key.clone(),
                name: ObjectName::default(),
            },
            version: self.position.max(at_least).into(),
            effect: Effect::Floor,
            epoch: self.checkpoint.epoch,
        }
    }

    pub fn get(&self, name: &ObjectName) -> Option<&Arc<Object>> {
        self.objects.get(name)
    }

    pub fn objects(&self) -> impl Iterator<Item = &Arc<Object>> {
        self.names.iter().filter_map(|name| self.get(name))
    }

    /// Where the tags of `query` lead.
    pub fn tagged(&self, query: &Query) -> &Tagged {
        let Query::List(_) = query else {
            return &self.by_relation;
        };
        self.by_label
            .get_or_init(|| Tagged::by_label(self.objects()))
    }

    /// The answer to `query`, sorted by namespace and name.
    pub fn select(&self, view: &View, query: &Query) -> Vec<Arc<Object>> {
        if let Query::Get(name) = query {
            let found = self.get(name).filter(|object| view.answers(query, object));
            return Vec::from_iter(found.cloned());
        }
        let first = ObjectName::new(query.namespace(), "");
        let tags = tags::of_query(view, query, |tag| self.tagged(query).count(tag));
        let candidates: BTreeSet<&ObjectName> = if tags == [Tag::ANY] {
            let names = self.names.range(&first..);
            names.take_while(|name| query.concerns(name)).collect()
        } else {
            tags.iter()
                .filter_map(|tag| self.tagged(query).names(*tag))
                .flat_map(|names| {
                    names
                        .starting_at(&first)
                        .take_while(|name| query.concerns(name))
                })
                .collect()
        };
        candidates
            .into_iter()
            .filter_map(|name| self.get(name))
            .filter(|object| view.answers(query, object))
            .cloned()
            .collect()
    }

    /// The sum of the stamps in the answer to `query`.
    pub fn sum(&self, view: &View, query: &Query) -> Digest {
        let answer = self.select(view, query);
        answer.iter().map(|object| view.stamp(query, object)).sum()
    }
}

/// Every type's store. A type with no record yet reads as an empty one that is still being listed.
#[derive(Default)]
pub(crate) struct Stores {
    pub by_type: BTreeMap<TypeKey, Store>,
    unknown: Store,
}

impl Stores {
    pub fn of(&self, type_key: &TypeKey) -> &Store {
        self.by_type.get(type_key).unwrap_or(&self.unknown)
    }

    pub fn has_reached(&self, barrier: &Barrier) -> bool {
        self.of(&barrier.key.type_key).has_reached(barrier)
    }
}
