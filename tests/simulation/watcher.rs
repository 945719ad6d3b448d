//! One watcher replica's task for one type, around the real [`PublishedState`].

use std::{collections::VecDeque, time::Duration};

use knockon_core::{CLAIM_LENGTH, Heartbeat, Origin, Record, SyncState, Time, Version};
use knockon_watcher::{
    event::{Event, Start},
    published::PublishedState,
};

use super::{World, bus, cluster::Kind};

const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(2);
const LONGEST_REPEAT: Duration = Duration::from_secs(90);
const NEGLECTED_AFTER: Duration = Duration::from_secs(4);

pub struct TypeWatcher {
    replica: &'static str,
    kind: Kind,
    owning: Option<Owning>,
    /// The checkpoint or heartbeat that it last saw while standing by, and when it first saw it.
    heartbeat: (u64, Time),
}

struct Owning {
    published: PublishedState,
    outbox: VecDeque<Record>,
    /// Where the watch has got to; `None` if a list is needed.
    cursor: Option<u64>,
    lists_from: Time,
    next_checkpoint: Time,
    checkpointed_at: Time,
    bus_incarnation: u32,
}

impl TypeWatcher {
    pub fn new(replica: &'static str, kind: Kind) -> Self {
        Self {
            replica,
            kind,
            owning: None,
            heartbeat: (0, Time(0)),
        }
    }

    pub fn crash(&mut self) {
        self.owning = None;
    }

    pub fn is_idle(&self, world: &World) -> bool {
        let sequence = self.last_sign_of_life(world);
        match &self.owning {
            // Its owner may have gone, or be wrong about what STATE holds, until it next checkpoints.
            None => {
                sequence != self.heartbeat.0 || world.now < self.heartbeat.1 + CHECKPOINT_INTERVAL
            }
            Some(it) => {
                let change = |cursor| world.cluster.change_after(self.kind, cursor);
                it.outbox.is_empty() && it.cursor.is_some_and(|cursor| change(cursor).is_none())
            }
        }
    }

    pub fn step(&mut self, world: &mut World) {
        let Some(owning) = &mut self.owning else {
            return self.acquire(world);
        };
        let requested = std::mem::take(&mut world.bus.relists[self.kind as usize]);
        let relist = requested && owning.outbox.is_empty();
        if relist || owning.step(world, self.kind).is_err() {
            self.owning = None;
        }
    }

    fn last_sign_of_life(&self, world: &World) -> u64 {
        let checkpoint = world.bus.last(&bus::checkpoint_of(self.kind));
        checkpoint.max(world.bus.last(&bus::heartbeat_of(self.kind)))
    }

    fn acquire(&mut self, world: &mut World) {
        let sequence = world.bus.last(&bus::checkpoint_of(self.kind));
        let sign = self.last_sign_of_life(world);
        if sign != self.heartbeat.0 {
            self.heartbeat = (sign, world.now);
        }
        let is_taken = matches!(world.bus.records.get(&sequence), Some(Record::Checkpoint(_, it)) if it.owner != self.replica);
        // Replicas can be wrong about each other.
        if is_taken && world.now < self.heartbeat.1 + NEGLECTED_AFTER && !world.is_unlucky() {
            return;
        }
        let mut published = PublishedState::new(self.kind.key().clone(), sequence);
        for (sequence, record) in &world.bus.records {
            if let Record::Delta(type_key, _) | Record::Checkpoint(type_key, _) = record
                && Kind::of(type_key) == self.kind
            {
                published.replay(*sequence, record.clone());
            }
        }
        published.take_over(self.replica);
        self.owning = Some(Owning {
            cursor: match published.start(self.kind.plan()) {
                Start::Watch(version) => Some(version.position()),
                Start::List | Start::Discover => None,
            },
            outbox: [published.checkpoint(self.kind.plan())].into(),
            lists_from: world.bus.created + CLAIM_LENGTH,
            next_checkpoint: world.now + CHECKPOINT_INTERVAL,
            checkpointed_at: world.now,
            bus_incarnation: world.bus.incarnation,
            published,
        });
    }
}

impl Owning {
    fn step(&mut self, world: &mut World, kind: Kind) -> Result<(), bus::Failure> {
        if self.outbox.is_empty() {
            self.fill_outbox(world, kind);
        }
        if let Some(record) = self.outbox.pop_front() {
            if matches!(record, Record::Heartbeat(_)) {
                let _ = world.publish(record, world.bus.last(&bus::heartbeat_of(kind)));
                return Ok(());
            }
            if matches!(record, Record::Checkpoint(..)) {
                self.checkpointed_at = world.now;
            }
            let sequence = world.publish(record.clone(), self.published.replaces(&record))?;
            self.published.stored(&record, sequence);
        }
        Ok(())
    }

    /// A feed of the checkpoints shows a wipe and a later checkpoint, but not that one was lost.
    fn heartbeat_for(&self, checkpoint: &Record, world: &World, kind: Kind) -> Option<Record> {
        let sequence = self.published.repeated_by(checkpoint)?;
        let seems_to_hold = self.bus_incarnation == world.bus.incarnation
            && world.bus.last(&bus::checkpoint_of(kind)) <= sequence
            && world.now < self.checkpointed_at + LONGEST_REPEAT;
        seems_to_hold.then(|| {
            Record::Heartbeat(Heartbeat {
                rights_stand_for: std::time::Duration::ZERO,
                owner: String::new(),
                checkpoints: vec![(kind.key().clone(), sequence)],
            })
        })
    }

    fn fill_outbox(&mut self, world: &World, kind: Kind) {
        let cluster = &world.cluster;
        if world.now >= self.next_checkpoint {
            self.next_checkpoint = world.now + CHECKPOINT_INTERVAL;
            let checkpoint = self.published.checkpoint(kind.plan());
            let heartbeat = self.heartbeat_for(&checkpoint, world, kind);
            return self.outbox.push_back(heartbeat.unwrap_or(checkpoint));
        }
        let event = match self.cursor.filter(|cursor| *cursor >= cluster.compacted) {
            _ if cluster.retired == Some(kind) => {
                self.cursor = None;
                Some(Event::Stalled(SyncState::Failing, "served in v2".into()))
            }
            Some(cursor) => {
                cluster
                    .change_after(kind, cursor)
                    .cloned()
                    .map(|(version, name, object)| {
                        self.cursor = Some(version);
                        Event::Changed(Version::from(version), name, object, Origin::default())
                    })
            }
            None => (world.now >= self.lists_from).then(|| {
                self.cursor = Some(cluster.revision);
                let objects = cluster
                    .objects(kind)
                    .iter()
                    .map(|(name, it)| (name.clone(), (**it).clone()));
                Event::Listed(Version::from(cluster.revision), objects.collect())
            }),
        };
        let batches = event.map(|event| self.published.apply(event, kind.plan()));
        self.outbox.extend(batches.into_iter().flatten().flatten());
    }
}
