//! The watcher, the bus and the indexer, as their real state machines with no I/O between them.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
};

use knockon_core::{
    Object, ObjectKey, Origin, Projection, Receipt, Record, RunKey, Time, TypeKey, Version,
};
use knockon_index::{Index, Task};
use knockon_indexer::{SharedIndex, session::Backend};
use knockon_watcher::{
    event::Event,
    plan::{WatchPlan, plans},
    published::PublishedState,
};
use parking_lot::Mutex;
use serde_json::Value;
use tonic::Status;

use super::store::Store;

pub(super) struct Platform {
    pub shared: SharedIndex,
    watches: Mutex<BTreeMap<TypeKey, (WatchPlan, PublishedState)>>,
    bus: Mutex<Bus>,
}

#[derive(Default)]
struct Bus {
    now: Time,
    sequence: u64,
    /// Each primary's claim or receipt.
    runs: BTreeMap<RunKey, (u64, Record)>,
    work: VecDeque<RunKey>,
}

/// The object as the watcher would publish it, if it would.
fn project(plan: &WatchPlan, json: &Value) -> Option<Object> {
    let json = json.to_string();
    let object = Projection::new(&plan.view, json.as_bytes())
        .ok()?
        .into_object(|_| true)
        .ok()?;
    plan.view
        .filters
        .iter()
        .any(|it| it.admits(&object))
        .then_some(object)
}

impl Platform {
    /// Lists what the declarations in `store` ask for. No primary has run yet.
    pub fn start(store: &Store, now: Time) -> Self {
        let list = |type_key: &TypeKey, plan: &WatchPlan| -> BTreeMap<_, _> {
            let objects = store
                .of_type(type_key)
                .filter_map(|(_, it)| project(plan, it));
            objects.map(|it| (it.name.clone(), it)).collect()
        };
        let own_type = TypeKey::declarations();
        let declared = list(&own_type, &plans(&[], |_| None)[&own_type]);
        let platform = Self {
            shared: SharedIndex::default(),
            watches: Mutex::default(),
            bus: Mutex::new(Bus {
                now,
                ..Bus::default()
            }),
        };
        for (type_key, plan) in plans(&declared.values().collect::<Vec<_>>(), |_| None) {
            let mut state = PublishedState::new(type_key.clone(), 0);
            let listed = Event::Listed(Version::from(store.version), list(&type_key, &plan));
            platform.store_all(state.apply(listed, &plan).into_iter().flatten());
            platform.watches.lock().insert(type_key, (plan, state));
        }
        platform.shared.index.lock().finish_replay();
        platform
    }

    pub fn now(&self) -> Time {
        self.bus.lock().now
    }

    /// Moves the clock on. The watches stay fresh, however far that is.
    pub fn move_to(&self, now: Time) {
        let later = now.max(self.now());
        self.bus.lock().now = later;
        let mut watches = self.watches.lock();
        self.store_all(
            watches
                .values_mut()
                .map(|(plan, state)| state.checkpoint(plan)),
        );
    }

    pub fn changed(&self, version: u64, key: &ObjectKey, json: Option<&Value>) {
        if let Some((plan, state)) = self.watches.lock().get_mut(&key.type_key) {
            let object = json.and_then(|it| project(plan, it)).map(Arc::new);
            let event = Event::Changed(
                Version::from(version),
                key.name.clone(),
                object,
                Origin::default(),
            );
            self.store_all(state.apply(event, plan).into_iter().flatten());
        }
    }

    /// Judges what has changed. Returns the primaries on offer, and when the next timer is due.
    pub fn due(&self) -> (Vec<RunKey>, Option<Time>) {
        let step = self.shared.index.lock().advance(self.now());
        let mut bus = self.bus.lock();
        for task in step.tasks {
            match task {
                Task::Offer(key) if !bus.work.contains(&key) => bus.work.push_back(key),
                Task::Offer(_) | Task::DiscardTrigger(..) => {}
                Task::Discard(key, _) => {
                    bus.runs.remove(&key);
                }
            }
        }
        (bus.work.iter().cloned().collect(), step.alarm)
    }

    pub fn take(&self, key: &RunKey) {
        self.bus.lock().work.retain(|it| it != key);
    }

    /// Whether the primary's last run left work undone, which a retry or a lapse will take up.
    pub fn awaits_retry(&self, key: &RunKey) -> bool {
        match self.bus.lock().runs.get(key) {
            Some((_, Record::Receipt(_, it))) => {
                it.timer.is_some() && !it.no_retry && (it.counters.failures > 0 || it.read_live)
            }
            claim => claim.is_some(),
        }
    }

    /// Whether the primary's last run ended without an error.
    pub fn has_succeeded(&self, key: &RunKey) -> bool {
        matches!(self.bus.lock().runs.get(key), Some((_, Record::Receipt(_, it))) if it.counters.failures == 0)
    }

    fn store_all(&self, records: impl Iterator<Item = Record>) {
        for record in records {
            self.store(&mut self.bus.lock(), record);
        }
    }

    fn store(&self, bus: &mut Bus, record: Record) -> u64 {
        bus.sequence += 1;
        if let Record::Claim(key, _) | Record::Released(key) | Record::Receipt(key, _) = &record {
            bus.runs.insert(key.clone(), (bus.sequence, record.clone()));
        }
        self.shared
            .index
            .lock()
            .apply(bus.sequence, record, bus.now);
        self.shared.progress.send_replace(());
        bus.sequence
    }
}

impl Backend for Platform {
    fn authorize(&self, _: &str, _: &Index) -> Result<(), Status> {
        Ok(())
    }

    async fn publish(&self, record: &Record, replaces: u64) -> Result<Option<u64>, Status> {
        let (Record::Claim(key, _) | Record::Released(key) | Record::Receipt(key, _)) = record
        else {
            return Err(Status::internal("a run stores only claims and receipts"));
        };
        let mut bus = self.bus.lock();
        let is_current = bus.runs.get(key).map_or(0, |it| it.0) == replaces;
        Ok(is_current.then(|| self.store(&mut bus, record.clone())))
    }

    async fn overwrite(&self, record: &Record) -> Result<(), Status> {
        self.store(&mut self.bus.lock(), record.clone());
        Ok(())
    }

    async fn last_run(&self, key: &RunKey) -> Result<u64, Status> {
        Ok(self.bus.lock().runs.get(key).map_or(0, |it| it.0))
    }

    fn fits(&self, _: &RunKey, _: &Receipt) -> bool {
        true
    }

    async fn offer(&self, key: &RunKey) {
        self.bus.lock().work.push_back(key.clone());
    }
}
