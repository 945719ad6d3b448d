//! The reverse lookup that kube-rs leaves to its users.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use futures::{Stream, StreamExt, stream};
use knockon_bench::App;
use kube::{Resource, ResourceExt};
use kube_runtime::{
    reflector::ObjectRef,
    watcher::{self, Event},
};
use parking_lot::Mutex;

/// A namespace and a name.
type Key = (Option<String>, String);

/// The Apps that name each object in one field. A stale entry costs a needless reconcile at worst.
#[derive(Clone)]
pub struct Readers {
    field: fn(&App) -> &String,
    apps: Arc<Mutex<HashMap<Key, HashSet<ObjectRef<App>>>>>,
}

impl Readers {
    pub fn new(field: fn(&App) -> &String) -> Self {
        let apps = Arc::default();
        Self { field, apps }
    }

    pub fn follow(&self, event: &Event<App>) {
        let (Event::Apply(app) | Event::InitApply(app) | Event::Delete(app)) = event else {
            return;
        };
        let mut apps = self.apps.lock();
        let readers = apps
            .entry((app.namespace(), (self.field)(app).clone()))
            .or_default();
        if matches!(event, Event::Delete(_)) {
            readers.remove(&ObjectRef::from_obj(app));
        } else {
            readers.insert(ObjectRef::from_obj(app));
        }
    }

    /// A list hides deletions and reaches the cache only at its end, which therefore wakes everyone.
    pub fn woken_by<K: Resource>(
        self,
        events: impl Stream<Item = watcher::Result<Event<K>>>,
    ) -> impl Stream<Item = ObjectRef<App>> {
        events.flat_map(move |event| {
            let apps = self.apps.lock();
            stream::iter(match event {
                Ok(Event::Apply(object) | Event::Delete(object)) => {
                    let readers = apps.get(&(object.namespace(), object.name_any()));
                    readers.into_iter().flatten().cloned().collect()
                }
                Ok(Event::InitDone) => apps.values().flatten().cloned().collect(),
                Ok(Event::Init | Event::InitApply(_)) | Err(_) => Vec::new(),
            })
        })
    }
}
