//! The versions that the index must have reached before it answers a run.

use std::collections::BTreeMap;

use foldhash::HashSet;
use knockon_core::{
    Barrier, Effect, ObjectKey, ObjectName, Query, Receipt, TypeKey, Version, Write,
};

use crate::due::State;

pub(super) struct Barriers {
    /// The last run's.
    inherited: Vec<Barrier>,
    own: Vec<Barrier>,
}

impl Barriers {
    pub fn after(last: Option<&Receipt>) -> Self {
        Self {
            inherited: last.map(|it| it.barriers.to_vec()).unwrap_or_default(),
            own: Vec::new(),
        }
    }

    pub fn concerning(&self, type_key: &TypeKey, query: &Query) -> impl Iterator<Item = &Barrier> {
        let all = self.inherited.iter().chain(&self.own);
        all.filter(move |it| it.concerns(type_key, query))
    }

    pub fn add(
        &mut self,
        type_key: &TypeKey,
        name: ObjectName,
        version: Version,
        effect: Effect,
        epoch: u64,
    ) {
        let type_key = type_key.clone();
        self.own.push(Barrier {
            key: ObjectKey { type_key, name },
            version,
            effect,
            epoch,
        });
    }

    /// Every key written, the barriers still ahead of the index, and a floor in place of the rest.
    pub fn for_receipt<'a>(
        &'a self,
        index: &State,
        operator: &str,
        types_read: impl Iterator<Item = &'a TypeKey>,
    ) -> Box<[Barrier]> {
        let mut floors: BTreeMap<&TypeKey, u64> = types_read.map(|it| (it, 0)).collect();
        let mut lasting = Vec::new();
        let inherited = self.inherited.iter().map(|barrier| (barrier, false));
        for (barrier, own) in inherited.chain(self.own.iter().map(|barrier| (barrier, true))) {
            let store = index.stores.of(&barrier.key.type_key);
            let effect = match barrier.effect {
                Effect::Written | Effect::Superseded | Effect::Conflicted if own => barrier.effect,
                Effect::Conflicted => continue,
                _ if store.has_voided(barrier) => continue,
                // What the store has by its position, any other replica has at that position.
                _ if barrier.effect == Effect::Floor || store.is_past(barrier) => {
                    let floor = floors.entry(&barrier.key.type_key).or_default();
                    *floor = barrier.version.position().max(*floor);
                    continue;
                }
                Effect::Superseded => Effect::Superseded,
                _ => Effect::Observed,
            };
            lasting.push(Barrier {
                effect,
                ..barrier.clone()
            });
        }
        // While the index lags, every run observes the same versions again.
        let mut seen = HashSet::default();
        lasting.retain(|it| seen.insert((it.key.clone(), it.version.clone(), it.effect)));
        for (type_key, floor) in floors {
            if index.view(operator, type_key).is_some() {
                lasting.push(index.stores.of(type_key).floor(type_key, floor));
            }
        }
        lasting.into()
    }
}

/// What a write tells about its object.
pub(super) fn of_write(write: &Write) -> (&ObjectName, &Version, Effect) {
    match write {
        Write::Created(object) | Write::Updated { object, .. } => {
            (&object.name, &object.version, Effect::Written)
        }
        Write::Deleted(name, version) | Write::Removed(name, version) => {
            (name, version, Effect::Superseded)
        }
        Write::Conflicted(name, version) => (name, version, Effect::Conflicted),
    }
}
