//! Keeping the status of each `OperatorInputs`, also while the bus or the watchers are away.
//!
//! Every indexer does this, by compare-and-set. They agree because each writes only what it has
//! just seen.

use std::{collections::HashMap, convert::Infallible, sync::Arc, time::Duration};

use k8s_openapi::jiff::Timestamp;
use knockon_api::OperatorInputsStatus;
use knockon_core::{Coverage, TypeKey, Version, describe};
use knockon_index::{Index, LONGEST_WAIT, STALE_AFTER};
use knockon_kube::{ApiError, Call, list};
use knockon_runtime::Retry;
use tokio::time::{Instant, sleep, timeout};

use super::status_update::StatusUpdate;
use crate::{Context, shared_index::SharedIndex};

/// Every type's checkpoint signals a possible change, so they are looked at no more often than this.
const PAUSE: Duration = Duration::from_millis(50);
/// And at least this often.
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// While the index is behind, the declarations are listed from the API server this often.
const LIST_INTERVAL: Duration = Duration::from_secs(1);
/// Finding troubles takes a look at every primary.
const HEALTH_INTERVAL: Duration = Duration::from_secs(2);
/// An indexer that was itself paused has caught up by then.
const OUTAGE_GRACE: Duration = Duration::from_secs(1);
const API_TIMEOUT: Duration = Duration::from_secs(15);

struct StatusWriter<'a> {
    context: &'a Context,
    /// Each declaration's last write, until the index moves on from the version that it was for.
    written: HashMap<Arc<str>, LastWrite>,
    next_health_check: Instant,
    /// Since when the index has not been current.
    behind_since: Option<Instant>,
    /// The outage last written to each declaration. Each is written only once: this indexer may
    /// merely be cut off, and must not keep overwriting one that works.
    told: HashMap<Arc<str>, (Coverage, String)>,
}

struct LastWrite {
    version: Version,
    /// The status that was sent, if the API server dropped all that was new in it.
    ignored: Option<OperatorInputsStatus>,
}

pub(crate) async fn keep(context: &Context) -> Infallible {
    let mut changes = context.reports_changed.subscribe();
    let mut retry = Retry::default();
    let mut writer = StatusWriter {
        context,
        written: HashMap::new(),
        next_health_check: Instant::now(),
        behind_since: None,
        told: HashMap::new(),
    };
    loop {
        sleep(PAUSE).await;
        let _ = timeout(LONGEST_PAUSE, changes.changed()).await;
        if let Err(error) = writer.look().await {
            tracing::warn!(error, "cannot keep the statuses");
            retry.pause().await;
        }
    }
}

impl StatusWriter<'_> {
    async fn look(&mut self) -> Result<(), String> {
        let shared = self.context.shared_index();
        let (is_current, outage) = shared.as_ref().map_or((false, None), |it| {
            let index = it.index.lock();
            (index.is_current(), index.explain().outage())
        });
        if let Some(shared) = shared.as_ref().filter(|_| is_current) {
            self.behind_since = None;
            self.told.clear();
            let updates = self.updates(shared);
            return self.write_all(updates).await;
        }
        let behind = self.behind_since.get_or_insert_with(Instant::now).elapsed();
        let cause = match (outage, &shared) {
            (Some(cause), _) if behind >= OUTAGE_GRACE => cause,
            // Only an indexer that knows the operators reports their replicas' calls.
            _ if behind < STALE_AFTER || self.context.replicas.has_any() => return Ok(()),
            (_, Some(_)) => "the indexer has not got the declarations from NATS".into(),
            (_, None) => "the indexer cannot read from NATS".into(),
        };
        // The index's copies are out of date.
        let mut updates = self.list().await?;
        let shared = self.context.shared_index();
        match shared.as_ref().map(|it| it.index.lock()) {
            Some(index) if index.is_current() => return Ok(()),
            index => mark_stale(&mut updates, index.as_deref(), &cause),
        }
        updates.retain(|update| {
            let news = (update.coverage.clone(), cause.clone());
            if update.differs() {
                return self.told.get(&update.name) != Some(&news);
            }
            self.told.insert(update.name.clone(), news);
            false
        });
        for update in updates {
            let written = self.write(&update).await;
            if written.map_err(|error| describe(&error))?.is_some() {
                self.told
                    .insert(update.name, (update.coverage, cause.clone()));
            }
        }
        sleep(LIST_INTERVAL).await;
        Ok(())
    }

    fn updates(&mut self, shared: &SharedIndex) -> Vec<StatusUpdate> {
        let (index, now) = (shared.index.lock(), Timestamp::now());
        let mut earlier = std::mem::take(&mut self.written);
        let mut updates = Vec::new();
        for report in index.explain().reports() {
            let (name, version) = (&report.object.name.name, &report.object.version);
            if let Some(last) = earlier.remove(name).filter(|it| it.version == *version) {
                let would_conflict = last.ignored.is_none();
                self.written.insert(name.clone(), last);
                if would_conflict {
                    continue;
                }
            }
            let mut update = StatusUpdate::of(&report.object, now);
            if let Some(declared) = index.declaration(name) {
                let (replicas, builds) = (&self.context.replicas, &mut update.wanted.builds);
                *builds = replicas.builds(name, &declared.revision, builds);
            }
            let pauses = &mut update.wanted.pauses;
            pauses.retain(|it| !index.has_outlived_primary(name, it));
            update.set_readiness(report);
            updates.push(update);
        }
        if updates.iter().any(StatusUpdate::differs) || self.next_health_check <= Instant::now() {
            self.next_health_check = Instant::now() + HEALTH_INTERVAL;
            let troubles = index.explain().troubles(self.context.clock.now());
            let young = shared.born.elapsed() < LONGEST_WAIT + HEALTH_INTERVAL;
            for update in &mut updates {
                if let Some(troubles) = troubles.get(&update.name) {
                    update.set_health(&index, troubles, young);
                }
            }
        }
        updates
    }

    async fn list(&self) -> Result<Vec<StatusUpdate>, String> {
        let (api, mut updates) = (self.context.service.clusters().named(""), Vec::new());
        let call = Call::collection(&TypeKey::declarations(), "");
        let collect = |json: &[u8]| updates.extend(StatusUpdate::parse(json, Timestamp::now()));
        let listed = timeout(API_TIMEOUT, list::all(&api, &call, collect)).await;
        listed
            .map_err(Into::into)
            .flatten()
            .map_err(|error: ApiError| describe(&error))?;
        Ok(updates)
    }

    /// A write that fails does not stop the others.
    async fn write_all(&mut self, updates: Vec<StatusUpdate>) -> Result<(), String> {
        let mut outcome = Ok(());
        for update in updates.into_iter().filter(StatusUpdate::differs) {
            let last = self.written.get(&update.name);
            if last.is_some_and(|it| it.ignored.as_ref() == Some(&update.wanted)) {
                continue;
            }
            match self.write(&update).await {
                Ok(stored) => {
                    let ignored =
                        (stored.as_ref() == Some(&update.version)).then_some(update.wanted);
                    let version = update.version;
                    self.written
                        .insert(update.name, LastWrite { version, ignored });
                }
                Err(error) => outcome = Err(format!("{}: {}", update.name, describe(&error))),
            }
        }
        outcome
    }

    /// Returns the version that is now stored, unless the update was out of date.
    async fn write(&self, update: &StatusUpdate) -> Result<Option<Version>, ApiError> {
        let api = self.context.service.clusters().named("");
        let (_, stored) = match timeout(API_TIMEOUT, api.send(update.call())).await? {
            // The object has changed or gone, and the index will follow.
            Err(error) if error.code() == Some(409) || error.is_object_not_found() => {
                return Ok(None);
            }
            other => other?,
        };
        if let Some(health) = update.new_health() {
            let (operator, reason) = (&*update.name, &health.reason);
            tracing::info!(operator, reason, "{}", health.message);
        }
        Ok(StatusUpdate::parse(&stored, Timestamp::now()).map(|it| it.version))
    }
}

fn mark_stale(updates: &mut [StatusUpdate], index: Option<&Index>, cause: &str) {
    let index = index.filter(|index| index.explain().outage().is_some());
    for update in updates {
        let report = index.and_then(|index| index.explain().report(&update.name));
        let report = report.filter(|it| Coverage::from(&*it.object) == update.coverage);
        match index.zip(report) {
            Some((index, report)) => {
                let troubles = report.trouble().map(|it| (it, 1)).into_iter().collect();
                update.set_readiness(report);
                update.set_health(index, &troubles, false);
            }
            None => update.set_stale(cause),
        }
    }
}
