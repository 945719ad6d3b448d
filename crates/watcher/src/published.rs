//! What STATE holds of one type, and what to publish so that it follows the API server. No I/O.

mod adoption;

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Duration,
};

use knockon_core::{
    Action, Checkpoint, Delta, Digest, Object, ObjectName, Origin, Progress, Record, SyncState,
    TypeKey, Version,
};

use crate::{editions::Editions, plan::Plan};

/// A batch takes one round trip to NATS, and a checkpoint may have to wait for it.
const BATCH_DELTAS: usize = 512;
const BATCH_BYTES: usize = 4 << 20;
const LATE: &str = "the watcher is more than 10 s behind the API server";
/// How late a change may be published before its type counts as failing.
pub(crate) const MOST_LAG: Duration = Duration::from_secs(10);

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

/// The parts of an [`Event::Changed`].
pub(crate) struct Change {
    pub version: Version,
    pub name: ObjectName,
    pub object: Option<Arc<Object>>,
    pub origin: Origin,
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

/// Records on different subjects. They may be sent without waiting for each other, but in order, and
/// only once the batch before them has been stored.
pub type Batch = Vec<Record>;

/// What each key should come to hold.
type Wanted = BTreeMap<ObjectName, Option<Arc<Object>>>;

/// How full a batch is.
#[derive(Default)]
pub(crate) struct BatchSize {
    deltas: usize,
    bytes: usize,
}

impl BatchSize {
    pub fn add(&mut self, object: Option<&Object>) {
        self.deltas += 1;
        self.bytes += object.map_or(0, |it| it.body.compressed().len());
    }

    pub fn is_full(&self) -> bool {
        self.deltas >= BATCH_DELTAS || self.bytes >= BATCH_BYTES
    }
}

/// It assumes that every record it hands out gets stored, by compare-and-set. After any failure to
/// do so it is wrong, and must be replaced by one replayed from STATE.
pub struct PublishedState {
    type_key: TypeKey,
    held: HashMap<ObjectName, Held>,
    editions: Editions,
    checkpoint: Checkpoint,
    checkpoint_sequence: u64,
    /// During the replay: what the last record said had been published.
    stated: Option<Progress>,
    /// What a new plan's list has yet to change. Those who are covered need none of it.
    backlog: Option<Wanted>,
    /// Why the declarations that are not covered have no list yet.
    obstacle: Option<String>,
    /// No watch has worked since the last list.
    awaits_watch: bool,
}

#[derive(Clone, Copy, Default)]
struct Held {
    sequence: u64,
    /// `None` for a tombstone.
    fingerprint: Option<Digest>,
}

impl PublishedState {
    /// An empty published, whose first checkpoint replaces the one with this sequence number.
    pub fn new(type_key: TypeKey, checkpoint_sequence: u64) -> Self {
        Self {
            type_key,
            held: HashMap::new(),
            editions: Editions::default(),
            checkpoint: Checkpoint::default(),
            checkpoint_sequence,
            stated: None,
            backlog: None,
            awaits_watch: false,
            obstacle: None,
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
        if checkpoint.state == SyncState::Synced {
            checkpoint.message.clear();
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
    ///
    /// The API server starts its cache of a custom resource at the first request, and may then refuse
    /// to watch from that request's version. So a list counts only after a watch has worked.
    pub fn is_relist(&self, event: &Event, plan: &Plan) -> bool {
        matches!(event, Event::Listed(..))
            && !self.awaits_watch
            && self.checkpoint.plan == plan.digest()
            && self.checkpoint.state != SyncState::NotServed
    }

    /// What to publish for an event.
    pub fn apply(&mut self, event: Event, plan: &Plan) -> Vec<Batch> {
        match event {
            Event::Listed(version, objects) => {
                let objects = objects.into_iter().map(|(name, it)| (name, Arc::new(it)));
                self.relist(version, objects.collect(), plan)
            }
            Event::NotServed => {
                self.checkpoint.epoch += u64::from(self.checkpoint.state != SyncState::NotServed);
                self.replace_all(BTreeMap::new(), plan, SyncState::NotServed, String::new())
            }
            Event::Changed(version, name, object, origin) => {
                vec![self.apply_changes(vec![Change {
                    version,
                    name,
                    object,
                    origin,
                }])]
            }
            Event::Advanced(version) => {
                self.advance(version);
                self.enter(SyncState::Synced, String::new())
            }
            Event::Stalled(state, message) => self.enter(state, message),
        }
    }

    /// What to publish for changes in a row.
    ///
    /// Each delta names the one that it replaces, so a batch has only the last change of an object.
    /// Until that has come, the type is not as it was at any version, and deltas state no progress.
    pub(crate) fn apply_changes(&mut self, changes: Vec<Change>) -> Batch {
        self.awaits_watch = false;
        let places = changes.iter().enumerate();
        let last: HashMap<_, _> = places.map(|(at, it)| (it.name.clone(), at)).collect();
        let (mut skipped, mut deltas) = (HashMap::<_, Origin>::new(), Vec::new());
        for (at, change) in changes.into_iter().enumerate() {
            let mut origin = change.origin;
            if let Some(earlier) = skipped.remove(&change.name) {
                origin.seen_at = earlier.seen_at;
                if (earlier.action, origin.action) == (Action::Created, Action::Updated) {
                    origin.action = Action::Created;
                }
            }
            if last.get(&change.name) != Some(&at) {
                skipped.insert(change.name, origin);
                continue;
            }
            if let Some(backlog) = &mut self.backlog {
                backlog.remove(&change.name);
            }
            self.checkpoint.progress.version = change.version;
            let delta = self.change(change.name, change.object);
            deltas.extend(delta.map(|delta| Delta {
                progress: skipped.is_empty().then(|| self.checkpoint.progress.clone()),
                origin: Some(origin),
                ..delta
            }));
        }
        self.ending_in_progress(deltas)
    }

    /// Says whether changes are being published later than [`MOST_LAG`].
    pub(crate) fn set_late(&mut self, is_late: bool) -> Vec<Batch> {
        match self.checkpoint.state {
            SyncState::Synced if is_late => self.enter(SyncState::Failing, LATE.into()),
            SyncState::Failing if !is_late && self.checkpoint.message == LATE => {
                self.enter(SyncState::Synced, String::new())
            }
            _ => Vec::new(),
        }
    }

    /// Deletes every object, under a state that keeps readers from taking them for absent.
    pub(crate) fn withdraw(&mut self, message: String, plan: &Plan) -> Vec<Batch> {
        self.replace_all(BTreeMap::new(), plan, SyncState::Failing, message)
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

    /// Forgets where the objects are stored, as they are about to be purged. Returns the last place.
    pub(crate) fn forget_stored(&mut self) -> u64 {
        let sequences = self
            .held
            .values_mut()
            .map(|it| std::mem::take(&mut it.sequence));
        let last = sequences.max().unwrap_or(0);
        self.held.retain(|_, held| held.fingerprint.is_some());
        last
    }

    /// A watch that has taken over may begin behind the last bookmark of the one before it.
    fn advance(&mut self, version: Version) {
        self.awaits_watch = false;
        if version.position() >= self.checkpoint.progress.version.position() {
            self.checkpoint.progress.version = version;
        }
    }

    fn relist(
        &mut self,
        version: Version,
        listed: BTreeMap<ObjectName, Arc<Object>>,
        plan: &Plan,
    ) -> Vec<Batch> {
        let restored = version.position() < self.checkpoint.progress.version.position();
        self.checkpoint.epoch += u64::from(restored);
        self.awaits_watch = true;
        self.checkpoint.progress.version = version;
        self.replace_all(listed, plan, SyncState::Synced, String::new())
    }

    /// The difference between a complete list and what is held, deletions included.
    fn replace_all(
        &mut self,
        listed: BTreeMap<ObjectName, Arc<Object>>,
        plan: &Plan,
        state: SyncState,
        message: String,
    ) -> Vec<Batch> {
        (self.checkpoint.state, self.checkpoint.message) = (SyncState::Listing, message);
        self.backlog = None;
        let mut batches = self.in_batches(self.wanted_by(listed));
        self.checkpoint.state = state;
        batches.push(self.complete(plan));
        batches
    }

    fn wanted_by(&self, listed: BTreeMap<ObjectName, Arc<Object>>) -> Wanted {
        let mut wanted: Wanted = self.held.keys().map(|name| (name.clone(), None)).collect();
        wanted.extend(listed.into_iter().map(|(name, it)| (name, Some(it))));
        wanted
    }

    /// Deletions come first, to make room. A checkpoint is also its owner's heartbeat, so there is
    /// one before each batch.
    fn in_batches(&mut self, wanted: Wanted) -> Vec<Batch> {
        let (gone, present): (Vec<_>, Vec<_>) = wanted.into_iter().partition(|it| it.1.is_none());
        let (mut wanted, mut batches) = (gone.into_iter().chain(present), Vec::new());
        loop {
            let (checkpoint, deltas) = (self.snapshot(), self.next_deltas(&mut wanted));
            if deltas.is_empty() {
                return batches;
            }
            batches.extend([vec![checkpoint], self.records(deltas)]);
        }
    }

    fn next_deltas(
        &mut self,
        wanted: &mut impl Iterator<Item = (ObjectName, Option<Arc<Object>>)>,
    ) -> Vec<Delta> {
        let (mut deltas, mut size) = (Vec::new(), BatchSize::default());
        while !size.is_full()
            && let Some((name, object)) = wanted.next()
        {
            if let Some(delta) = self.change(name, object) {
                size.add(delta.object.as_deref());
                deltas.push(delta);
            }
        }
        deltas
    }

    /// A successor can resume only after a record that states the progress.
    fn ending_in_progress(&self, mut deltas: Vec<Delta>) -> Batch {
        if let Some(last) = deltas.last_mut().filter(|it| it.progress.is_none()) {
            last.progress = Some(self.checkpoint.progress.clone());
        }
        self.records(deltas)
    }

    fn records(&self, deltas: Vec<Delta>) -> Batch {
        let record = |delta| Record::Delta(self.type_key.clone(), delta);
        deltas.into_iter().map(record).collect()
    }

    /// The checkpoint that says that the objects are those of `plan`.
    fn complete(&mut self, plan: &Plan) -> Batch {
        (self.checkpoint.plan, self.checkpoint.sensitive) = (plan.digest(), plan.view.sensitive);
        vec![self.checkpoint(plan)]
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
        let mut checkpoint = self.checkpoint.clone();
        if let (SyncState::Synced, Some(obstacle)) = (checkpoint.state, &self.obstacle) {
            checkpoint.message.clone_from(obstacle);
        }
        Record::Checkpoint(self.type_key.clone(), checkpoint)
    }
}

#[cfg(test)]
mod tests;
