//! Primaries that keep waking each other by overwriting one object.
//!
//! Once two primaries have each answered a change to an object by writing it, its changes are
//! followed. It is a fight if they take turns for long enough with nobody else in between. A cascade
//! that converges ends too soon for that, and each edit by a person starts the count again.

use std::{
    collections::{BTreeSet, HashMap, VecDeque},
    time::Duration,
};

use knockon_core::{Change, Digest, Object, ObjectKey, ObjectName, RunKey, Time, TypeKey};

use super::writers::{WriteKeys, Writers, place};

/// How many times in a row the object must change hands.
pub(crate) const TURNS: usize = 20;
/// A run can write an object several times in its turn.
const CHANGES_KEPT: usize = 4 * TURNS;
/// The last changes can be ahead of their writers' reports.
const UNREPORTED: usize = 4;
/// A fight is over when its object has been left alone for this long.
pub(crate) const FIGHT_OVER_AFTER: Duration = Duration::from_secs(30);
const OBJECTS_FOLLOWED: usize = 128;

/// Primaries that keep overwriting each other's changes to one object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fight {
    /// What they fight over.
    pub object: ObjectKey,
    /// Two or more, sorted.
    pub writers: Vec<RunKey>,
}

/// The objects that may be fought over.
#[derive(Default)]
pub(crate) struct FightDetector(HashMap<Digest, Contested>);

struct Contested {
    object: ObjectKey,
    changes: Changes,
    /// Those that changed the generation, or all if there is none.
    /// A fight over a Deployment's spec is interspersed
    /// with its controller's updates of the status.
    changes_of_spec: Changes,
}

struct Changes {
    keys: VecDeque<WriteKeys>,
    last_at: Time,
}

impl FightDetector {
    /// Starts following an object, in place of the quietest if there are too many.
    pub fn open(&mut self, object: &ObjectKey, now: Time) {
        let place = place(&object.type_key, &object.name);
        if self.0.contains_key(&place) {
            return;
        }
        if self.0.len() >= OBJECTS_FOLLOWED {
            let activity = |contested: &Contested| {
                let changes = &contested.changes;
                (changes.is_recent(now), changes.keys.len(), changes.last_at)
            };
            let quietest = self
                .0
                .iter()
                .min_by_key(|(_, contested)| activity(contested));
            if let Some((&place, _)) = quietest {
                self.0.remove(&place);
            }
        }
        let contested = Contested {
            object: object.clone(),
            changes: Changes::since(now),
            changes_of_spec: Changes::since(now),
        };
        self.0.insert(place, contested);
    }

    pub fn fights(&self, writers: &Writers, now: Time) -> Vec<Fight> {
        let fight = |contested: &Contested| {
            let views = [&contested.changes, &contested.changes_of_spec];
            let fighting = views.into_iter().find_map(|it| it.writers(writers, now))?;
            let object = contested.object.clone();
            Some(Fight {
                object,
                writers: fighting,
            })
        };
        let mut fights: Vec<_> = self.0.values().filter_map(fight).collect();
        fights.sort_by(|a, b| a.object.cmp(&b.object));
        fights
    }

    pub fn follows(&self, type_key: &TypeKey, name: &ObjectName) -> bool {
        !self.0.is_empty() && self.0.contains_key(&place(type_key, name))
    }

    pub fn changed(&mut self, change: &Change, versions: [Option<&Object>; 2], now: Time) {
        let place = place(&change.key.type_key, &change.key.name);
        let Some(contested) = self.0.get_mut(&place) else {
            return;
        };
        contested.changes.add(change, now);
        let [old, new] = versions.map(|object| object.map_or(0, |object| object.generation));
        if new == 0 || old != new {
            contested.changes_of_spec.add(change, now);
        }
    }
}

impl Changes {
    fn since(last_at: Time) -> Self {
        let keys = VecDeque::new();
        Self { keys, last_at }
    }

    fn is_recent(&self, now: Time) -> bool {
        now.since(self.last_at) < FIGHT_OVER_AFTER
    }

    fn add(&mut self, change: &Change, now: Time) {
        if !self.is_recent(now) {
            self.keys.clear();
        } else if self.keys.len() == CHANGES_KEPT {
            self.keys.pop_front();
        }
        self.keys.push_back(WriteKeys::of(change));
        self.last_at = now;
    }

    /// Those who have taken the latest turns, if there were enough.
    fn writers(&self, writers: &Writers, now: Time) -> Option<Vec<RunKey>> {
        let latest_first = || self.keys.iter().rev().map(|keys| writers.of(*keys));
        let unbroken = |skipped| {
            let replies = latest_first().skip(skipped);
            let replies = replies.map_while(|writer| writer.filter(|it| it.in_reply));
            let mut turns: Vec<&RunKey> = replies.map(|writer| &writer.run).collect();
            turns.dedup();
            (turns.len() >= TURNS).then_some(turns)
        };
        let turns = (0..=UNREPORTED).find_map(unbroken)?;
        let writers: BTreeSet<_> = turns.into_iter().cloned().collect();
        self.is_recent(now).then(|| writers.into_iter().collect())
    }
}
