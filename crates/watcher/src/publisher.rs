//! One type's subjects in STATE, and the knowledge of what they hold.

use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    sync::Arc,
    time::Duration,
};

use futures::future::try_join_all;
use knockon_bus::{Bus, Error, Scope};
use knockon_model::{
    Checkpoint, Delta, Digest, Object, ObjectName, Progress, Record, Summary, SyncState, TypeKey,
    Version,
};
use tokio::time::Instant;

use crate::{plan::Plan, source::Event};

pub(crate) const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(2);
/// An indexer that lags further than this misses the deletion, and finds out by a checkpoint.
const TOMBSTONE_LIFE: Duration = Duration::from_mins(5);
const PUBLISHES_AT_ONCE: usize = 64;

/// Every publish is compare-and-set, so any error means that this knowledge may be wrong, and the
/// publisher must be dropped.
pub(crate) struct Publisher {
    bus: Bus,
    type_key: TypeKey,
    held: HashMap<ObjectName, Held>,
    tombstones: VecDeque<(Instant, ObjectName, u64)>,
    /// What the next checkpoint will say.
    pub checkpoint: Checkpoint,
    checkpoint_sequence: u64,
    checkpointed_at: Instant,
}

#[derive(Clone, Copy, Default)]
struct Held {
    sequence: u64,
    /// `None` for a tombstone.
    fingerprint: Option<Digest>,
}

impl Publisher {
    /// Reads what STATE holds of a type. If that is not what the last publisher said it published,
    /// the checkpoint goes back to `Listing`. The first checkpoint must replace `sequence`.
    pub async fn load(bus: &Bus, type_key: &TypeKey, sequence: u64) -> Result<Self, Error> {
        let mut this = Self {
            bus: bus.clone(),
            type_key: type_key.clone(),
            held: HashMap::new(),
            tombstones: VecDeque::new(),
            checkpoint: Checkpoint::default(),
            checkpoint_sequence: sequence,
            checkpointed_at: Instant::now(),
        };
        let mut feed = bus.follow(Scope::Type(type_key)).await?;
        let mut stated = None;
        while !feed.has_replayed() {
            let entry = feed.next().await?;
            match entry.record {
                Some(Record::Delta(_, delta)) => {
                    this.note(&delta, entry.sequence);
                    stated = delta.progress;
                }
                Some(Record::Checkpoint(_, checkpoint)) => {
                    stated = Some(checkpoint.progress.clone());
                    let progress = this.checkpoint.progress;
                    this.checkpoint = Checkpoint {
                        progress,
                        ..checkpoint
                    };
                }
                // It would refuse every later write to its subject.
                _ if entry.sequence != sequence => bus.purge_entry(&entry).await?,
                _ => {}
            }
        }
        let stated = stated.unwrap_or_default();
        if stated.summary != this.summary() || this.checkpoint.state == SyncState::Retired {
            this.checkpoint.state = SyncState::Listing;
        }
        this.checkpoint.progress.version = stated.version;
        Ok(this)
    }

    fn summary(&self) -> Summary {
        self.checkpoint.progress.summary
    }

    fn held(&self, name: &ObjectName) -> Held {
        self.held.get(name).copied().unwrap_or_default()
    }

    fn note(&mut self, delta: &Delta, sequence: u64) {
        let fingerprint = delta.object.as_deref().map(Object::fingerprint);
        let old = self.held(&delta.name).fingerprint;
        self.checkpoint.progress.summary.replace(old, fingerprint);
        self.held.insert(
            delta.name.clone(),
            Held {
                sequence,
                fingerprint,
            },
        );
        if fingerprint.is_none() {
            self.tombstones
                .push_back((Instant::now(), delta.name.clone(), sequence));
        }
    }

    pub async fn apply(&mut self, event: Event, plan: &Plan) -> Result<(), Error> {
        match event {
            Event::Listed(version, objects) => {
                let restored = version.position() < self.checkpoint.progress.version.position();
                self.replace_all(objects).await?;
                self.checkpoint.epoch += u64::from(restored);
                self.checkpoint.progress.version = version;
                self.adopt(plan, SyncState::Synced).await
            }
            Event::NotServed => {
                let was_served = self.checkpoint.state != SyncState::NotServed;
                self.replace_all(BTreeMap::new()).await?;
                self.checkpoint.epoch += u64::from(was_served);
                self.adopt(plan, SyncState::NotServed).await
            }
            Event::Changed(version, name, object) => self.change(version, name, object).await,
            Event::Advanced(version) => {
                self.checkpoint.progress.version = version;
                self.enter(SyncState::Synced, String::new()).await
            }
            Event::Stalled(state, message) => self.enter(state, message).await,
        }
    }

    async fn change(
        &mut self,
        version: Version,
        name: ObjectName,
        object: Option<Arc<Object>>,
    ) -> Result<(), Error> {
        let (old, new) = (
            self.held(&name).fingerprint,
            object.as_deref().map(Object::fingerprint),
        );
        if old != new {
            let mut summary = self.summary();
            summary.replace(old, new);
            let version = version.clone();
            let progress = Some(Progress { version, summary });
            self.publish(vec![Delta {
                name,
                object,
                progress,
            }])
            .await?;
        }
        self.checkpoint.progress.version = version;
        Ok(())
    }

    /// Publishes the difference between a complete list and what is held, deletions included.
    async fn replace_all(&mut self, listed: BTreeMap<ObjectName, Object>) -> Result<(), Error> {
        let vanished = self.held.keys().filter(|name| !listed.contains_key(name));
        let vanished: Vec<_> = vanished.map(|name| (name.clone(), None)).collect();
        let listed = listed
            .into_iter()
            .map(|(name, object)| (name, Some(Arc::new(object))));
        let mut deltas: Vec<_> = (vanished.into_iter().chain(listed))
            .filter(|(name, new)| {
                self.held(name).fingerprint != new.as_deref().map(Object::fingerprint)
            })
            .map(|(name, object)| Delta {
                name,
                object,
                progress: None,
            })
            .collect();
        if !deltas.is_empty() {
            self.enter(SyncState::Listing, String::new()).await?;
        }
        while !deltas.is_empty() {
            let batch = deltas.split_off(deltas.len().saturating_sub(PUBLISHES_AT_ONCE));
            self.publish(batch).await?;
            if self.next_checkpoint() <= Instant::now() {
                self.save().await?;
            }
        }
        Ok(())
    }

    async fn publish(&mut self, deltas: Vec<Delta>) -> Result<(), Error> {
        let sequences = try_join_all(deltas.iter().map(async |delta| {
            let record = Record::Delta(self.type_key.clone(), delta.clone());
            self.bus
                .publish(&record, self.held(&delta.name).sequence)
                .await
        }));
        for (delta, sequence) in deltas.iter().zip(sequences.await?) {
            self.note(delta, sequence);
        }
        Ok(())
    }

    /// Says that what is held now follows `plan`.
    async fn adopt(&mut self, plan: &Plan, state: SyncState) -> Result<(), Error> {
        let checkpoint = &mut self.checkpoint;
        (checkpoint.state, checkpoint.message) = (state, String::new());
        (checkpoint.plan, checkpoint.sensitive) = (plan.digest(), plan.view.sensitive);
        checkpoint.covers.clone_from(&plan.covers);
        self.save().await
    }

    async fn enter(&mut self, state: SyncState, message: String) -> Result<(), Error> {
        if (self.checkpoint.state, &self.checkpoint.message) == (state, &message) {
            return Ok(());
        }
        if !message.is_empty() {
            tracing::warn!("{message}");
        }
        (self.checkpoint.state, self.checkpoint.message) = (state, message);
        self.save().await
    }

    pub fn next_checkpoint(&self) -> Instant {
        self.checkpointed_at + CHECKPOINT_INTERVAL
    }

    /// Publishes the checkpoint.
    pub async fn save(&mut self) -> Result<(), Error> {
        let record = Record::Checkpoint(self.type_key.clone(), self.checkpoint.clone());
        self.checkpoint_sequence = self.bus.publish(&record, self.checkpoint_sequence).await?;
        self.checkpointed_at = Instant::now();
        Ok(())
    }

    /// Purges old tombstones, for a small part of a checkpoint interval.
    pub async fn tidy(&mut self) -> Result<(), Error> {
        let deadline = self.checkpointed_at + CHECKPOINT_INTERVAL / 10;
        let is_old = |(since, ..): &mut (Instant, _, _)| since.elapsed() > TOMBSTONE_LIFE;
        while Instant::now() < deadline
            && let Some((_, name, sequence)) = self.tombstones.pop_front_if(is_old)
        {
            if self.held(&name).sequence == sequence {
                self.bus
                    .purge_object(&self.type_key, &name, sequence)
                    .await?;
                self.held.remove(&name);
            }
        }
        Ok(())
    }

    /// Removes the type's objects from STATE. The checkpoint stays, to tell a lagging indexer.
    pub async fn retire(mut self) -> Result<(), Error> {
        self.checkpoint = Checkpoint {
            state: SyncState::Retired,
            epoch: self.checkpoint.epoch + 1,
            ..Default::default()
        };
        self.save().await?;
        self.bus
            .purge_objects(&self.type_key, self.checkpoint_sequence)
            .await
    }
}
