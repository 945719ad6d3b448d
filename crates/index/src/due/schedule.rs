//! One operator's due and sleeping primaries, and the window of them that is on offer.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use foldhash::HashMap;
use knockon_core::{ObjectName, Time};

use super::pacing;

/// How many primaries of one operator are on offer at a time.
pub const WINDOW: usize = 128;
/// How many of the primaries woken last go ahead of the rest.
pub(crate) const FRESH: usize = 32;
/// Every so many offers go to the backlog, so that fresh changes cannot starve it.
const BACKLOG_TURN: u64 = 8;
const LONGEST_REOFFER: Duration = Duration::from_secs(4);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Priority {
    Fresh,
    Backlog,
}

#[derive(Clone, Copy)]
enum Slot {
    Asleep {
        until: Time,
    },
    Queued {
        since: Time,
        priority: Priority,
        ticket: u64,
    },
    Offered {
        since: Time,
        until: Time,
        times: u32,
        /// How many of those offers went to a replica. The others only kept it queued.
        handed_out: u32,
    },
}

impl Slot {
    fn due_since(&self) -> Option<Time> {
        match *self {
            Self::Asleep { .. } => None,
            Self::Queued { since, .. } | Self::Offered { since, .. } => Some(since),
        }
    }
}

fn repeat_after(offers: u32) -> Duration {
    pacing::backoff(offers).min(LONGEST_REOFFER)
}

/// A primary has at most one slot, however often it is woken. An offer can be lost, so it is
/// repeated until the slot is cleared.
#[derive(Default)]
pub(crate) struct Schedule {
    slots: HashMap<ObjectName, Slot>,
    queues: [BTreeMap<u64, ObjectName>; 2],
    alarms: BTreeSet<(Time, ObjectName)>,
    on_offer: usize,
    tickets_issued: u64,
    offers_made: u64,
}

impl Schedule {
    pub fn clear(&mut self, name: &ObjectName) {
        match self.slots.remove(name) {
            Some(Slot::Asleep { until }) => {
                self.alarms.remove(&(until, name.clone()));
            }
            Some(Slot::Queued {
                priority, ticket, ..
            }) => {
                self.queues[priority as usize].remove(&ticket);
            }
            Some(Slot::Offered { until, .. }) => {
                self.alarms.remove(&(until, name.clone()));
                self.on_offer -= 1;
            }
            None => {}
        }
    }

    pub fn sleep(&mut self, name: &ObjectName, until: Time) {
        self.clear(name);
        self.alarms.insert((until, name.clone()));
        self.slots.insert(name.clone(), Slot::Asleep { until });
    }

    /// Queues a due primary as fresh, unless it has as good a place. The oldest fresh one then joins
    /// the backlog if there are too many.
    pub fn queue(&mut self, name: &ObjectName, now: Time) {
        if let Some(
            Slot::Offered { .. }
            | Slot::Queued {
                priority: Priority::Fresh,
                ..
            },
        ) = self.slots.get(name)
        {
            return;
        }
        self.enqueue(name, Priority::Fresh, now);
        let fresh = &self.queues[Priority::Fresh as usize];
        if let Some(oldest) = fresh.values().next().filter(|_| fresh.len() > FRESH) {
            self.enqueue(&oldest.clone(), Priority::Backlog, now);
        }
    }

    /// Puts a primary whose claim was released on offer again. It has had its wait in the queues.
    pub fn put_back(&mut self, name: &ObjectName, since: Time, now: Time) {
        self.clear(name);
        self.on_offer += 1;
        self.alarms.insert((now, name.clone()));
        let slot = Slot::Offered {
            since,
            until: now,
            times: 0,
            handed_out: 0,
        };
        self.slots.insert(name.clone(), slot);
    }

    fn enqueue(&mut self, name: &ObjectName, priority: Priority, now: Time) {
        let since = self.due_since(name).unwrap_or(now);
        self.clear(name);
        self.tickets_issued += 1;
        let ticket = self.tickets_issued;
        self.queues[priority as usize].insert(ticket, name.clone());
        self.slots.insert(
            name.clone(),
            Slot::Queued {
                since,
                priority,
                ticket,
            },
        );
    }

    /// Removes and returns the primaries whose sleep is over.
    pub fn wake(&mut self, now: Time) -> Vec<ObjectName> {
        let woken = self.expired(now, |slot| matches!(slot, Slot::Asleep { .. }));
        for name in &woken {
            self.clear(name);
        }
        woken
    }

    /// The primaries to offer now, for the first time or again.
    pub fn offer(&mut self, now: Time) -> Vec<ObjectName> {
        if self.slots.is_empty() {
            // A backlog may have had a slot for every primary.
            self.slots.shrink_to(FRESH);
        }
        let mut offers = self.expired(now, |slot| matches!(slot, Slot::Offered { .. }));
        for _ in self.on_offer..WINDOW {
            offers.extend(self.next_in_line());
        }
        for name in &offers {
            let times = self.times_offered(name).saturating_add(1);
            let until = now + repeat_after(times);
            let since = self.due_since(name).unwrap_or(now);
            let handed_out = match self.slots.get(name) {
                Some(Slot::Offered { handed_out, .. }) => *handed_out,
                _ => 0,
            };
            self.clear(name);
            self.on_offer += 1;
            self.alarms.insert((until, name.clone()));
            self.slots.insert(
                name.clone(),
                Slot::Offered {
                    since,
                    until,
                    times,
                    handed_out,
                },
            );
        }
        offers
    }

    /// An offer has gone to a replica. It is repeated soon, however long it had been queued.
    pub fn handed_out(&mut self, name: &ObjectName, now: Time) {
        if let Some(Slot::Offered {
            until, handed_out, ..
        }) = self.slots.get_mut(name)
        {
            self.alarms.remove(&(*until, name.clone()));
            *handed_out = handed_out.saturating_add(1);
            *until = now + repeat_after(*handed_out);
            self.alarms.insert((*until, name.clone()));
        }
    }

    pub fn times_offered(&self, name: &ObjectName) -> u32 {
        match self.slots.get(name) {
            Some(Slot::Offered { times, .. }) => *times,
            _ => 0,
        }
    }

    pub fn due_since(&self, name: &ObjectName) -> Option<Time> {
        self.slots.get(name)?.due_since()
    }

    pub fn due(&self) -> impl Iterator<Item = &ObjectName> {
        let slots = self.slots.iter();
        slots.filter_map(|(name, slot)| slot.due_since().map(|_| name))
    }

    /// Since when each due primary has been waiting.
    pub fn waits(&self) -> impl Iterator<Item = Time> {
        self.slots.values().filter_map(Slot::due_since)
    }

    pub fn next_alarm(&self) -> Option<Time> {
        self.alarms.first().map(|(at, _)| *at)
    }

    #[cfg(test)]
    pub fn on_offer(&self) -> impl Iterator<Item = &ObjectName> {
        let slots = self.slots.iter();
        slots.filter_map(|(name, slot)| matches!(slot, Slot::Offered { .. }).then_some(name))
    }

    fn expired(&self, now: Time, wanted: impl Fn(&Slot) -> bool) -> Vec<ObjectName> {
        self.alarms
            .iter()
            .take_while(|(at, _)| *at <= now)
            .filter(|(_, name)| self.slots.get(name).is_some_and(&wanted))
            .map(|(_, name)| name.clone())
            .collect()
    }

    fn next_in_line(&mut self) -> Option<ObjectName> {
        let [fresh, backlog] = &mut self.queues;
        let (first, second) = if (self.offers_made + 1).is_multiple_of(BACKLOG_TURN) {
            (backlog, fresh)
        } else {
            (fresh, backlog)
        };
        let (_, name) = first.pop_first().or_else(|| second.pop_first())?;
        self.offers_made += 1;
        Some(name)
    }
}
