//! What STATE holds of one type, and what to publish so that it follows the API server. No I/O.

mod objects;

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Duration,
};

use knockon_core::{
    Action, Checkpoint, Coverage, Delta, Digest, Object, ObjectName, Origin, Progress, Record,
    SyncState, TypeKey, Version,
};

use self::objects::{StoredObjects, Wanted};
use crate::{
    batch::Batch,
    event::{Change, Event, Start},
    plan::WatchPlan,
};

/// Stands for the plan while the objects come from more than one.
const MIXED: Digest = Digest(0);
const LATE: &str = "the watcher is more than 10 s behind the API server";
/// How late a change may be published before its type counts as failing.
pub(crate) const MAX_LAG: Duration = Duration::from_secs(10);

/// What STATE holds of one type.
///
/// It assumes that every record it hands out gets stored, by compare-and-set. After any failure to
/// do so it is wrong, and must be replaced by one replayed from STATE.
pub struct PublishedState {
    type_key: TypeKey,
    objects: StoredObjects,
    checkpoint: Checkpoint,
    checkpoint_sequence: u64,
    /// The last record that was stored, if it is a checkpoint.
    last_stored: Option<Checkpoint>,
    /// During the replay: what the last record said had been published.
    stated: Option<Progress>,
    /// What a new plan's list has yet to change. Covered declarations need none of it.
    backlog: Option<Wanted>,
    /// Why the declarations that are not covered have no list yet.
    wait_reason: Option<String>,
    /// No watch has worked since the last list.
    awaits_watch: bool,
}

impl PublishedState {
    /// An empty state, whose first checkpoint replaces the one with this sequence number.
    pub fn new(type_key: TypeKey, checkpoint_sequence: u64) -> Self {
        Self {
            type_key,
            objects: StoredObjects::default(),
            checkpoint: Checkpoint::default(),
            checkpoint_sequence,
            last_stored: None,
            stated: None,
            backlog: None,
            awaits_watch: false,
            wait_reason: None,
        }
    }

    /// Takes in the next of the type's stored records.
    pub fn replay(&mut self, sequence: u64, record: Record) {
        match record {
            Record::Delta(_, delta) => {
                self.objects
                    .replay(sequence, &delta, &mut self.checkpoint.progress.summary);
                self.stated = delta.progress;
            }
            Record::Checkpoint(_, mut checkpoint) => {
                self.stated = Some(checkpoint.progress.clone());
                checkpoint.progress.summary = self.checkpoint.progress.summary;
                self.checkpoint = checkpoint;
            }
            Record::Heartbeat(_)
            | Record::Claim(..)
            | Record::Released(_)
            | Record::Receipt(..)
            | Record::Trigger(..) => {}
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
    pub fn start(&self, plan: &WatchPlan) -> Start {
        match self.checkpoint.state {
            _ if self.checkpoint.plan != plan.digest() => Start::List,
            SyncState::Synced => Start::Watch(self.checkpoint.progress.version.clone()),
            SyncState::NotServed => Start::Discover,
            _ => Start::List,
        }
    }

    /// The checkpoint as it stands. It covers the plan's declarations if they want nothing new, and
    /// stops covering any other at once.
    pub fn checkpoint(&mut self, plan: &WatchPlan) -> Record {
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

    /// Whether `event` repeats a list, and is not the first for a new plan or a newly served type.
    ///
    /// The API server starts its cache of a custom resource at the first request, and may then refuse
    /// to watch from that request's version. So a list counts only after a watch has worked.
    pub fn is_relist(&self, event: &Event, plan: &WatchPlan) -> bool {
        matches!(event, Event::Listed(..))
            && !self.awaits_watch
            && self.checkpoint.plan == plan.digest()
            && self.checkpoint.state != SyncState::NotServed
    }

    /// What to publish for an event.
    pub fn apply(&mut self, event: Event, plan: &WatchPlan) -> Vec<Batch> {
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
            let delta = self.objects.change(
                change.name,
                change.object,
                &mut self.checkpoint.progress.summary,
            );
            deltas.extend(delta.map(|delta| Delta {
                progress: skipped.is_empty().then(|| self.checkpoint.progress.clone()),
                origin: Some(origin),
                ..delta
            }));
        }
        self.ending_in_progress(deltas)
    }

    /// Says whether changes are being published later than [`MAX_LAG`].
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
    pub(crate) fn withdraw(&mut self, message: String, plan: &WatchPlan) -> Vec<Batch> {
        self.replace_all(BTreeMap::new(), plan, SyncState::Failing, message)
    }

    /// The sequence number that `record` must replace.
    pub fn replaces(&self, record: &Record) -> u64 {
        match record {
            Record::Delta(_, delta) => self.objects.sequence(&delta.name),
            _ => self.checkpoint_sequence,
        }
    }

    /// Says that `record` was stored under this sequence number.
    pub fn stored(&mut self, record: &Record, sequence: u64) {
        self.last_stored = None;
        match record {
            Record::Delta(_, it) => self.objects.set_sequence(&it.name, sequence),
            Record::Checkpoint(_, it) => {
                (self.checkpoint_sequence, self.last_stored) = (sequence, Some(it.clone()));
            }
            _ => {}
        }
    }

    /// The sequence number of the last checkpoint, if a heartbeat that repeats it would do for `record`.
    ///
    /// It never does for the declarations, since indexers order runs by their checkpoints.
    pub fn repeated_by(&self, record: &Record) -> Option<u64> {
        let last = self.last_stored.as_ref()?;
        let is_quiet = matches!(record, Record::Checkpoint(_, it) if it == last)
            && matches!(last.state, SyncState::Synced | SyncState::NotServed)
            && self.type_key != TypeKey::declarations();
        is_quiet.then_some(self.checkpoint_sequence)
    }

    /// Forgets a tombstone that is about to be purged. False if it has been replaced since.
    pub fn forget(&mut self, name: &ObjectName, sequence: u64) -> bool {
        self.objects.forget(name, sequence)
    }

    /// Forgets where the objects are stored, as they are about to be purged. Returns the highest of
    /// their sequence numbers.
    pub(crate) fn forget_stored(&mut self) -> u64 {
        self.objects.forget_stored()
    }

    /// Whether the published objects were listed for this declaration.
    pub(crate) fn covers(&self, declaration: &Coverage) -> bool {
        self.checkpoint.covers.contains(declaration)
    }

    /// Lets a watch for `plan` go on from objects that were listed for another, which is good enough
    /// for the declarations that both cover. Returns where, if that is possible and necessary.
    pub(crate) fn inherit_for(&mut self, plan: &WatchPlan) -> Option<Version> {
        let checkpoint = &mut self.checkpoint;
        if checkpoint.state != SyncState::Synced || checkpoint.plan == plan.digest() {
            return None;
        }
        checkpoint.plan = MIXED;
        checkpoint.sensitive |= plan.view.sensitive;
        Some(checkpoint.progress.version.clone())
    }

    /// Sets what the checkpoints of a synced type tell the declarations that they do not cover.
    pub(crate) fn set_wait_reason(&mut self, wait_reason: Option<String>) {
        self.wait_reason = wait_reason;
    }

    /// Moves to the list of a new plan, which has every change that has been published. A synced type
    /// stays so: only what is newer goes out now, and the rest by [`PublishedState::backfill`].
    pub(crate) fn adopt(
        &mut self,
        version: Version,
        listed: BTreeMap<ObjectName, Arc<Object>>,
        plan: &WatchPlan,
    ) -> Vec<Batch> {
        if self.checkpoint.state != SyncState::Synced {
            return self.relist(version, listed, plan);
        }
        let reached = self.checkpoint.progress.version.position();
        let wanted = self.objects.wanted_by(listed).into_iter();
        let (newer, rest): (Wanted, Wanted) = wanted.partition(|(name, object)| match object {
            // Without numbers for versions, any object may be newer.
            Some(object) => !(1..=reached).contains(&object.version.position()),
            None => plan.view.covers(name),
        });
        self.checkpoint.plan = MIXED;
        self.checkpoint.sensitive |= plan.view.sensitive;
        self.checkpoint.covers.retain(|it| plan.covers.contains(it));
        let mut batches = self.in_batches(newer);
        self.advance(version);
        self.backlog = Some(rest);
        batches.push(vec![self.snapshot()]);
        batches
    }

    pub(crate) fn is_backfilling(&self) -> bool {
        self.backlog.is_some()
    }

    /// Gives up an adopted list, whose watch has ended.
    pub(crate) fn stop_backfilling(&mut self) {
        self.backlog = None;
    }

    /// The next part of an adopted list. After the last, its plan's declarations are covered.
    pub(crate) fn backfill(&mut self, plan: &WatchPlan) -> Vec<Batch> {
        let Some(mut backlog) = self.backlog.take() else {
            return Vec::new();
        };
        let mut wanted = std::iter::from_fn(|| backlog.pop_first());
        let deltas = self
            .objects
            .next_deltas(&mut wanted, &mut self.checkpoint.progress.summary);
        let mut batches = vec![self.ending_in_progress(deltas)];
        if backlog.is_empty() {
            batches.push(self.complete(plan));
        } else {
            self.backlog = Some(backlog);
        }
        batches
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
        plan: &WatchPlan,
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
        plan: &WatchPlan,
        state: SyncState,
        message: String,
    ) -> Vec<Batch> {
        (self.checkpoint.state, self.checkpoint.message) = (SyncState::Listing, message);
        self.backlog = None;
        let mut batches = self.in_batches(self.objects.wanted_by(listed));
        self.checkpoint.state = state;
        batches.push(self.complete(plan));
        batches
    }

    /// Deletions come first, to free storage. A checkpoint is also its owner's heartbeat, so there is
    /// one before each batch.
    fn in_batches(&mut self, wanted: Wanted) -> Vec<Batch> {
        let (gone, present): (Vec<_>, Vec<_>) = wanted.into_iter().partition(|it| it.1.is_none());
        let (mut wanted, mut batches) = (gone.into_iter().chain(present), Vec::new());
        loop {
            let checkpoint = self.snapshot();
            let deltas = self
                .objects
                .next_deltas(&mut wanted, &mut self.checkpoint.progress.summary);
            if deltas.is_empty() {
                return batches;
            }
            batches.extend([vec![checkpoint], self.records(deltas)]);
        }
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
    fn complete(&mut self, plan: &WatchPlan) -> Batch {
        (self.checkpoint.plan, self.checkpoint.sensitive) = (plan.digest(), plan.view.sensitive);
        vec![self.checkpoint(plan)]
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
        if let (SyncState::Synced, Some(wait_reason)) = (checkpoint.state, &self.wait_reason) {
            checkpoint.message.clone_from(wait_reason);
        }
        Record::Checkpoint(self.type_key.clone(), checkpoint)
    }
}

#[cfg(test)]
mod tests;
