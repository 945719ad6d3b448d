//! The API server's content and the platform that follows it, shared by the test and the operator.

use std::{collections::BTreeMap, sync::Arc, time::SystemTime};

use knockon_core::{ObjectName, TypeKey};
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::{fault::Fault, platform::Platform, report::Report, store::Store};
use crate::kind::Kind;

pub(super) const DEFAULT_NAMESPACE: &str = "default";

pub(super) struct World {
    store: Mutex<Store>,
    platform: Mutex<Arc<Platform>>,
    /// What discovery knows.
    pub kinds: Mutex<BTreeMap<TypeKey, Kind>>,
    pub faults: Mutex<Vec<Fault>>,
    /// A crash has struck the present run.
    pub crashed: Notify,
    pub report: Mutex<Report>,
}

/// A name as reports show it.
pub(super) fn short(name: &ObjectName) -> String {
    match &*name.namespace {
        DEFAULT_NAMESPACE => name.name.to_string(),
        _ => name.to_string(),
    }
}

impl World {
    pub fn new(mut store: Store) -> Self {
        store.changes.clear();
        Self {
            platform: Mutex::new(Arc::new(Platform::start(&store, SystemTime::now().into()))),
            store: Mutex::new(store),
            kinds: Mutex::default(),
            faults: Mutex::default(),
            crashed: Notify::new(),
            report: Mutex::default(),
        }
    }

    pub fn platform(&self) -> Arc<Platform> {
        self.platform.lock().clone()
    }

    /// Works on the store. The index has every change by the time that this returns.
    pub fn with_store<T>(&self, act: impl FnOnce(&mut Store) -> T) -> T {
        let mut store = self.store.lock();
        let result = act(&mut store);
        for (version, key, json) in std::mem::take(&mut store.changes) {
            self.platform().changed(version, &key, json.as_ref());
        }
        result
    }

    /// Wipes the bus, so that every primary is due. Returns the platform as it was.
    pub fn wipe(&self) -> Arc<Platform> {
        let fresh = Platform::start(&self.store.lock(), self.platform().now());
        std::mem::replace(&mut self.platform.lock(), Arc::new(fresh))
    }

    /// Undoes [`wipe`](Self::wipe). Nothing may have been written since.
    pub fn restore(&self, platform: Arc<Platform>) {
        *self.platform.lock() = platform;
    }
}
