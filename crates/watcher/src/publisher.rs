//! Carries out a [`PublishedState`]'s decisions on the bus.

use std::{collections::VecDeque, time::Duration};

use futures::future::try_join_all;
use knockon_bus::{Bus, Error, Scope};
use knockon_core::{CLAIM_LENGTH, ObjectName, Record, TypeKey};
use tokio::time::Instant;

use crate::{budget::Sizes, heartbeats::Heartbeats, published::PublishedState};

pub(crate) const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(2);
/// An indexer that lags further than this misses the deletion, and finds out by a checkpoint.
pub(crate) const TOMBSTONE_LIFE: Duration = Duration::from_secs(30);
/// Only a real checkpoint lets an indexer drop the trigger of a primary that does not exist.
const LONGEST_REPEAT: Duration = Duration::from_secs(90);
const PURGES_AT_ONCE: usize = 64;

/// After any error it must be dropped, as its `state` may be wrong.
pub(crate) struct Publisher {
    bus: Bus,
    heartbeats: Heartbeats,
    type_key: TypeKey,
    pub state: PublishedState,
    /// No list starts before this. After NATS is wiped, runs with older claims may write until
    /// then, and the list must see their writes.
    pub lists_from: Instant,
    pub next_checkpoint: Instant,
    checkpointed_at: Instant,
    tombstones: VecDeque<(Instant, ObjectName, u64)>,
}

impl Publisher {
    /// Reads what STATE holds of a type. The first checkpoint must replace `sequence`.
    pub async fn load(
        bus: &Bus,
        heartbeats: &Heartbeats,
        type_key: &TypeKey,
        sequence: u64,
    ) -> Result<(Self, Sizes), Error> {
        let mut sizes = Sizes::default();
        let mut feed = bus.follow(Scope::Type(type_key)).await?;
        let mut this = Self {
            bus: bus.clone(),
            heartbeats: heartbeats.clone(),
            checkpointed_at: Instant::now(),
            type_key: type_key.clone(),
            state: PublishedState::new(type_key.clone(), sequence),
            lists_from: Instant::now() + CLAIM_LENGTH.saturating_sub(feed.stream_age()),
            next_checkpoint: Instant::now(),
            tombstones: VecDeque::new(),
        };
        while !feed.has_replayed() {
            let entry = feed.next().await?;
            match entry.record {
                Some(record) => {
                    if let Record::Delta(_, delta) = &record {
                        sizes.set(&delta.name, delta.object.as_deref());
                    }
                    this.note(&record, entry.sequence);
                    this.state.replay(entry.sequence, record);
                }
                // An unreadable record would fail every later compare-and-set on its subject.
                None if entry.sequence != sequence => bus.purge_entry(&entry).await?,
                None => {}
            }
        }
        Ok((this, sizes))
    }

    /// Takes one round trip, however long the batch. Returns the sequence number of its last record.
    pub async fn publish(&mut self, batch: &[Record]) -> Result<u64, Error> {
        self.heartbeats.stop_repeating(&self.type_key);
        let records = batch
            .iter()
            .map(|it| (it, self.state.replaces(it)))
            .collect();
        let sequences = self.bus.publish_all(records).await?;
        for (record, sequence) in batch.iter().zip(&sequences) {
            self.state.stored(record, *sequence);
            self.note(record, *sequence);
            if matches!(record, Record::Checkpoint(..)) {
                self.checkpointed_at = Instant::now();
                self.next_checkpoint = self.checkpointed_at + CHECKPOINT_INTERVAL;
            }
        }
        Ok(sequences.last().copied().unwrap_or_default())
    }

    /// Leaves a checkpoint that says nothing new to the heartbeats. False if it must be published.
    pub fn repeat(&mut self, checkpoint: &Record) -> bool {
        let last = self.state.repeated_by(checkpoint);
        let is_repeated = self.checkpointed_at.elapsed() < LONGEST_REPEAT
            && last.is_some_and(|it| self.heartbeats.repeat(&self.type_key, it));
        if is_repeated {
            self.next_checkpoint = Instant::now() + CHECKPOINT_INTERVAL;
        }
        is_repeated
    }

    fn note(&mut self, record: &Record, sequence: u64) {
        if let Record::Delta(_, delta) = record
            && delta.object.is_none()
        {
            let expiry = Instant::now() + TOMBSTONE_LIFE;
            self.tombstones
                .push_back((expiry, delta.name.clone(), sequence));
        }
    }

    /// Frees the storage of all objects. Indexers keep them until their deletions are published.
    pub async fn purge_objects(&mut self) -> Result<(), Error> {
        self.tombstones.clear();
        let last = self.state.forget_stored();
        self.bus.purge_objects(&self.type_key, last).await
    }

    pub fn next_purge(&self) -> Option<Instant> {
        self.tombstones.front().map(|(expiry, ..)| *expiry)
    }

    /// Purges some of the tombstones that have expired.
    pub async fn purge(&mut self) -> Result<(), Error> {
        let now = Instant::now();
        let expired = std::iter::from_fn(|| self.tombstones.pop_front_if(|it| it.0 <= now));
        let mut expired: Vec<_> = expired.take(PURGES_AT_ONCE).collect();
        expired.retain(|(_, name, sequence)| self.state.forget(name, *sequence));
        let purges = expired
            .iter()
            .map(|(_, name, sequence)| self.bus.purge_object(&self.type_key, name, *sequence));
        try_join_all(purges).await.map(drop)
    }
}
