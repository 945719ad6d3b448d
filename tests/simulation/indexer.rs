//! One indexer replica, around the real index.

use std::sync::Arc;

use knockon_core::Time;
use knockon_index::{Readiness, Repair, Repairs, Task};
use knockon_indexer::SharedIndex;

use super::{World, cluster::Kind};

#[derive(Default)]
pub struct Indexer {
    pub shared: Arc<SharedIndex>,
    /// Rises with each new index, which ends the old one's runs.
    pub life: u32,
    pub bus_incarnation: u32,
    pub alarm: Option<Time>,
    /// `None` until the replay is over.
    repairs: Option<Repairs>,
}

impl Indexer {
    pub fn restart(&mut self) {
        *self = Self {
            life: self.life + 1,
            bus_incarnation: self.bus_incarnation,
            ..Self::default()
        };
    }

    pub fn readiness(&self) -> Option<Readiness> {
        Some(
            self.shared
                .index
                .lock()
                .explain()
                .report("copier")?
                .readiness,
        )
    }

    pub fn is_idle(&self, world: &World) -> bool {
        let applied = self.shared.index.lock().applied();
        self.alarm.is_none()
            && self.bus_incarnation == world.bus.incarnation
            && world.bus.records.range(applied + 1..).count() == 0
            && self.readiness() == Some(Readiness::Ready)
    }

    pub fn step(&mut self, world: &mut World) {
        if self.bus_incarnation != world.bus.incarnation {
            self.bus_incarnation = world.bus.incarnation;
            return self.restart();
        }
        let most = if world.trouble == 0 {
            usize::MAX
        } else {
            world.random.usize(..6)
        };
        let shared = self.shared.clone();
        let mut index = shared.index.lock();
        shared.progress.send_replace(());
        let mut unread = world.bus.records.range(index.applied() + 1..);
        for (sequence, record) in unread.by_ref().take(most) {
            index.apply(*sequence, record.clone(), world.now);
        }
        if unread.next().is_none() {
            let repairs = self.repairs.get_or_insert_with(|| index.finish_replay());
            match repairs.needed(&index) {
                Repair::Replay(_) => return self.restart(),
                Repair::Relist(types) => {
                    for type_key in types {
                        world.bus.relists[Kind::of(type_key) as usize] = true;
                    }
                }
            }
        }
        index.expire(world.now);
        index.set_replicas(|_| world.rollout.replicas());
        let step = index.advance(world.now);
        self.alarm = step.alarm;
        for task in step.tasks {
            match task {
                Task::Offer(key) => world.offer(&key),
                Task::Discard(_, sequence) | Task::DiscardTrigger(_, sequence) => {
                    world.bus.purge(sequence);
                }
            }
        }
    }
}
