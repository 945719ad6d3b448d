//! One indexer replica, around the real [`Index`].

use knockon_index::{Index, Readiness, Repair, Repairs, Task};
use knockon_model::Time;

use super::{World, cluster::Kind};

#[derive(Default)]
pub struct Indexer {
    pub index: Index,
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

    pub fn is_idle(&self, world: &World) -> bool {
        let unread = world.bus.records.range(self.index.applied() + 1..);
        self.alarm.is_none()
            && self.bus_incarnation == world.bus.incarnation
            && unread.count() == 0
            && self
                .index
                .report("copier")
                .is_some_and(|it| it.readiness == Readiness::Ready)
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
        let mut unread = world.bus.records.range(self.index.applied() + 1..);
        for (sequence, record) in unread.by_ref().take(most) {
            self.index.apply(*sequence, record.clone(), world.now);
        }
        if unread.next().is_none() {
            let repairs = self
                .repairs
                .get_or_insert_with(|| self.index.finish_replay());
            match repairs.needed(&self.index) {
                Repair::Replay(_) => return self.restart(),
                Repair::Relist(types) => {
                    for type_key in types {
                        world.bus.relists[Kind::of(type_key) as usize] = true;
                    }
                }
            }
        }
        self.index.expire(world.now);
        self.index.attend(|_| world.rollout.roster());
        let step = self.index.advance(world.now);
        self.alarm = step.alarm;
        for task in step.tasks {
            match task {
                Task::Offer(key) => world.offer(&key),
                Task::Discard(_, sequence) => world.bus.purge(sequence),
            }
        }
    }
}
