//! A user who never rests.

use std::{
    cell::{Cell, RefCell},
    time::{Duration, SystemTime},
};

use kube::{
    Api,
    api::{DeleteParams, DynamicObject, Patch, PatchParams},
};
use serde_json::{Value, json};

use super::recorder::API_VERSION;
use crate::support::{Stack, eventually};

const PAUSE: Duration = Duration::from_millis(25);
/// Edits go to the newest few Mirrors, so that many arrive during a run. An older one keeps whatever
/// a missed wake-up left it with.
const MIRRORS_IN_USE: u64 = 6;
const EDITS_PER_NEW_MIRROR: u64 = 8;
const EDITS_PER_DELETION: u64 = 8;

/// Creates Mirrors, and creates, changes and deletes their ConfigMaps.
pub struct Editor {
    pub mirrors: Api<DynamicObject>,
    sources: Api<DynamicObject>,
    random: RefCell<fastrand::Rng>,
    attempts: Cell<u64>,
    /// Without deletions no source returns to an earlier state, so every wake-up calls for a write.
    pub deletes: Cell<bool>,
    /// The Mirror and the time of each edit that the API server accepted.
    pub accepted: RefCell<Vec<(String, SystemTime)>>,
}

impl Editor {
    pub async fn new(stack: &Stack, seed: u64) -> Self {
        Self {
            mirrors: stack.objects(API_VERSION, "Mirror").api().await,
            sources: stack.objects("v1", "ConfigMap").api().await,
            random: RefCell::new(fastrand::Rng::with_seed(seed)),
            attempts: Cell::new(0),
            deletes: Cell::new(true),
            accepted: RefCell::default(),
        }
    }

    /// Makes one edit, unless the API server is down.
    pub async fn edit(&self) {
        let count = self.attempts.replace(self.attempts.get() + 1);
        let newest = count / EDITS_PER_NEW_MIRROR;
        let pick = |below| self.random.borrow_mut().u64(..below);
        let mut name = format!("m{}", newest.saturating_sub(pick(MIRRORS_IN_USE)));
        let result = if count.is_multiple_of(EDITS_PER_NEW_MIRROR) {
            name = format!("m{newest}");
            self.create_mirror(&name).await
        } else if self.deletes.get() && pick(EDITS_PER_DELETION) == 0 {
            let deleted = self.sources.delete(&name, &DeleteParams::default()).await;
            deleted.map(drop)
        } else {
            self.set(&name, &count.to_string()).await
        };
        if result.is_ok() {
            self.accepted.borrow_mut().push((name, SystemTime::now()));
        } else if !matches!(result, Err(kube::Error::Api(status)) if status.code == 404) {
            // Going on would leave only Mirrors that were never created.
            self.attempts.set(count);
        }
        tokio::time::sleep(PAUSE).await;
    }

    /// Waits until `count` more edits have been accepted.
    pub async fn wait_for(&self, count: usize) {
        let goal = self.accepted.borrow().len() + count;
        eventually("edits", async || self.accepted.borrow().len() >= goal).await;
    }

    pub async fn create_mirror(&self, name: &str) -> kube::Result<()> {
        let mirror = json!({"apiVersion": API_VERSION, "kind": "Mirror"});
        apply(&self.mirrors, name, mirror).await
    }

    pub async fn set(&self, name: &str, value: &str) -> kube::Result<()> {
        let source = json!({"apiVersion": "v1", "kind": "ConfigMap", "data": {"value": value}});
        apply(&self.sources, name, source).await
    }
}

async fn apply(api: &Api<DynamicObject>, name: &str, mut object: Value) -> kube::Result<()> {
    object["metadata"] = json!({"name": name});
    let params = PatchParams::apply("editor").force();
    let applied = api.patch(name, &params, &Patch::Apply(object)).await;
    applied.map(drop)
}
