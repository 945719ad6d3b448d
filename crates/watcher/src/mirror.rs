//! What STATE holds of one type, and what to publish so that it follows the API server. No I/O.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use knockon_model::{
    Checkpoint, Delta, Digest, Object, ObjectName, Origin, Progress, Record, SyncState, TypeKey,
    Version,
};

use crate::{editions::Editions, plan::Plan};

const DELTAS_AT_ONCE: usize = 64;
/// A checkpoint is also its owner's heartbeat, so a long relist has one between its batches.
const BATCHES_PER_CHECKPOINT: usize = 4;

/// What a list-and-watch has found.
pub enum Event {
    /// Every page of a list has arrived.
    Listed(Version, BTreeMap<ObjectName, Object>),
    /// One key has a new state: `None` if it is deleted or passes no filter.
    Changed(Version, ObjectName, Option<Arc<Object>>, Origin),
    /// A watch is open, and nothing has changed up to this version.
    Advanced(Version),
    /// The API server does not know the type.
    NotServed,
    /// The type cannot be followed for now.
    Stalled(SyncState, String),
}

/// Where a list-and-watch begins.
#[derive(Debug, PartialEq, Eq)]
pub enum Start {
    /// With a list.
    List,
    /// With a watch from this version.
    Watch(Version),
    /// By waiting for the type to be served.
    Discover,
}

/// Records that may be published together, once the batch before them has been stored.
pub type Batch = Vec<Record>;

/// It assumes that every record it hands out gets stored, by compare-and-set. After any failure to
/// do so it is wrong, and must be replaced by one replayed from STATE.
pub struct Mirror {
    type_key: TypeKey,
    held: HashMap<ObjectName, Held>,
    editions: Editions,
    checkpoint: Checkpoint,
    checkpoint_sequence: u64,
    /// During the replay: what the last record said had been published.
    stated: Option<Progress>,
}

#[derive(Clone, Copy, Default)]
struct Held {
    sequence: u64,
    /// `None` for a tombstone.
    fingerprint: Option<Digest>,
}

impl Mirror {
    /// An empty mirror, whose first checkpoint replaces the one with this sequence number.
    pub fn new(type_key: TypeKey, checkpoint_sequence: u64) -> Self {
        Self {
            type_key,
            held: HashMap::new(),
            editions: Editions::default(),
            checkpoint: Checkpoint::default(),
            checkpoint_sequence,
            stated: None,
        }
    }

    /// Takes in the next of the type's stored records.
    pub fn replay(&mut self, sequence: u64, record: Record) {
        match record {
            Record::Delta(_, delta) => {
                self.editions.replay(&delta);
                self.hold(&delta.name, delta.object.as_deref()).sequence = sequence;
                self.stated = delta.progress;
            }
            Record::Checkpoint(_, mut checkpoint) => {
                self.stated = Some(checkpoint.progress.clone());
                checkpoint.progress.summary = self.checkpoint.progress.summary;
                self.checkpoint = checkpoint;
            }
            Record::Claim(..) | Record::Receipt(..) => {}
        }
    }

    /// Ends the replay. If STATE does not hold what was last said to be there, a list is needed.
    pub fn take_over(&mut self, owner: &str) {
        let checkpoint = &mut self.checkpoint;
        owner.clone_into(&mut checkpoint.owner);
        match self.stated.take() {
            Some(stated) if stated.summary == checkpoint.progress.summary => {
                checkpoint.progress = stated;
            }
            _ => checkpoint.state = SyncState::Listing,
        }
        if checkpoint.state == SyncState::Retired {
            checkpoint.state = SyncState::Listing;
        }
    }

    /// Where to begin following `plan`.
    pub fn start(&self, plan: &Plan) -> Start {
        match self.checkpoint.state {
            _ if self.checkpoint.plan != plan.digest() => Start::List,
            SyncState::Synced => Start::Watch(self.checkpoint.progress.version.clone()),
            SyncState::NotServed => Start::Discover,
            _ => Start::List,
        }
    }

    /// The checkpoint as it stands. It covers the plan's declarations if they want nothing new, and
    /// stops covering any other at once.
    pub fn checkpoint(&mut self, plan: &Plan) -> Record {
        if self.checkpoint.plan == plan.digest() {
            self.checkpoint.covers.clone_from(&plan.covers);
        } else {
            self.checkpoint.covers.retain(|it| plan.covers.contains(it));
        }
        self.checkpoint.denials.clone_from(&plan.denials);
        self.snapshot()
    }

    /// The checkpoint that lets another replica take over at once.
    pub fn release(&mut self) -> Record {
        self.checkpoint.owner.clear();
        self.snapshot()
    }

    /// The checkpoint that tells indexers to drop the type, whose objects can then be purged.
    pub fn retire(&mut self) -> Record {
        self.checkpoint = Checkpoint {
            state: SyncState::Retired,
            epoch: self.checkpoint.epoch + 1,
            ..Default::default()
        };
        self.snapshot()
    }

    /// Whether `event` is a list that neither a new plan nor a newly served type called for.
    pub fn is_relist(&self, event: &Event, plan: &Plan) -> bool {
        matches!(event, Event::Listed(..))
            && self.checkpoint.plan == plan.digest()
            && self.checkpoint.state != SyncState::NotServed
    }

    /// What to publish for an event.
    pub fn apply(&mut self, event: Event, plan: &Plan) -> Vec<Batch> {
        match event {
            Event::Listed(version, objects) => {
                let restored = version.position() < self.checkpoint.progress.version.position();
                self.checkpoint.epoch += u64::from(restored);
                self.checkpoint.progress.version = version;
                self.replace_all(objects, plan, SyncState::Synced)
            }
            Event::NotServed => {
                self.checkpoint.epoch += u64::from(self.checkpoint.state != SyncState::NotServed);
                self.replace_all(BTreeMap::new(), plan, SyncState::NotServed)
            }
            Event::Changed(version, name, object, origin) => {
                self.checkpoint.progress.version = version;
                let delta = self.change(name, object).map(|delta| Delta {
                    progress: Some(self.checkpoint.progress.clone()),
                    origin: Some(origin),
                    ..delta
                });
                Vec::from_iter(delta.map(|it| vec![Record::Delta(self.type_key.clone(), it)]))
            }
            Event::Advanced(version) => {
                self.checkpoint.progress.version = version;
                self.enter(SyncState::Synced, String::new())
            }
            Event::Stalled(state, message) => self.enter(state, message),
        }
    }

    /// The sequence number that `record` must replace.
    pub fn replaces(&self, record: &Record) -> u64 {
        match record {
            Record::Delta(_, delta) => self.held.get(&delta.name).map_or(0, |held| held.sequence),
            _ => self.checkpoint_sequence,
        }
    }

    /// Says that `record` was stored under this sequence number.
    pub fn stored(&mut self, record: &Record, sequence: u64) {
        match record {
            Record::Delta(_, it) => {
                self.held.entry(it.name.clone()).or_default().sequence = sequence;
            }
            _ => self.checkpoint_sequence = sequence,
        }
    }

    /// Forgets a tombstone that is about to be purged. False if it has been replaced since.
    pub fn forget(&mut self, name: &ObjectName, sequence: u64) -> bool {
        let is_current = self
            .held
            .get(name)
            .is_some_and(|held| held.sequence == sequence);
        is_current && self.held.remove(name).is_some()
    }

    /// The difference between a complete list and what is held, deletions included.
    fn replace_all(
        &mut self,
        listed: BTreeMap<ObjectName, Object>,
        plan: &Plan,
        state: SyncState,
    ) -> Vec<Batch> {
        let mut wanted: BTreeMap<_, _> =
            self.held.keys().map(|name| (name.clone(), None)).collect();
        wanted.extend(
            listed
                .into_iter()
                .map(|(name, object)| (name, Some(Arc::new(object)))),
        );
        let mut deltas = Vec::new();
        for (name, object) in wanted {
            let delta = self.change(name, object);
            deltas.extend(delta.map(|delta| Record::Delta(self.type_key.clone(), delta)));
        }
        self.checkpoint.message.clear();
        self.checkpoint.state = SyncState::Listing;
        let mut batches = Vec::new();
        for (index, batch) in deltas.chunks(DELTAS_AT_ONCE).enumerate() {
            if index.is_multiple_of(BATCHES_PER_CHECKPOINT) {
                batches.push(vec![self.snapshot()]);
            }
            batches.push(batch.to_vec());
        }
        let checkpoint = &mut self.checkpoint;
        (checkpoint.plan, checkpoint.sensitive) = (plan.digest(), plan.view.sensitive);
        checkpoint.state = state;
        batches.push(vec![self.checkpoint(plan)]);
        batches
    }

    fn change(&mut self, name: ObjectName, object: Option<Arc<Object>>) -> Option<Delta> {
        let object = self.editions.number(&name, object);
        let held = self.held.get(&name).and_then(|held| held.fingerprint);
        if held == object.as_deref().map(Object::fingerprint) {
            return None;
        }
        self.hold(&name, object.as_deref());
        Some(Delta {
            name,
            object,
            ..Delta::default()
        })
    }

    fn hold(&mut self, name: &ObjectName, object: Option<&Object>) -> &mut Held {
        let (held, new) = (
            self.held.entry(name.clone()).or_default(),
            object.map(Object::fingerprint),
        );
        self.checkpoint
            .progress
            .summary
            .replace(held.fingerprint, new);
        held.fingerprint = new;
        held
    }

    fn enter(&mut self, state: SyncState, message: String) -> Vec<Batch> {
        if (self.checkpoint.state, &self.checkpoint.message) == (state, &message) {
            return Vec::new();
        }
        (self.checkpoint.state, self.checkpoint.message) = (state, message);
        vec![vec![self.snapshot()]]
    }

    fn snapshot(&self) -> Record {
        Record::Checkpoint(self.type_key.clone(), self.checkpoint.clone())
    }
}
