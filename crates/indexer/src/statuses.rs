//! Keeping the status of each `OperatorInputs`, also while the bus or the watchers are away.
//!
//! Every indexer does this, by compare-and-set. They agree because each writes only what it has
//! just seen.

use std::{collections::HashMap, convert::Infallible, sync::Arc, time::Duration};

use http::Method;
use k8s_openapi::jiff::Timestamp;
use knockon_index::{Index, LONGEST_WAIT, STALE_AFTER};
use knockon_model::{Coverage, TypeKey, Version, resource::OperatorInputsStatus};
use knockon_service::{
    describe,
    kubernetes::{ApiError, Call},
};
use serde_json::json;
use tokio::time::{Instant, sleep, timeout};

use crate::{Context, queues::next_change, replica::Replica, status::Draft};

const RETRY: Duration = Duration::from_secs(1);
/// Finding troubles takes a look at every primary.
const CENSUS_INTERVAL: Duration = Duration::from_secs(2);
/// An indexer that was itself paused has caught up by then.
const BENEFIT_OF_DOUBT: Duration = Duration::from_secs(1);
const API_PATIENCE: Duration = Duration::from_secs(15);

struct Scribe<'a> {
    context: &'a Context,
    /// Each declaration's last write, until the index moves on from the version that it was for.
    written: HashMap<Arc<str>, LastWrite>,
    next_census: Instant,
    /// Since when the index has not been current.
    behind_since: Option<Instant>,
    /// This indexer may be the only one, or only cut off while another works. So it gives each
    /// declaration a cause once, and leaves the last word to the other.
    told: HashMap<Arc<str>, (Coverage, String)>,
}

struct LastWrite {
    version: Version,
    /// The status that was sent, if the API server dropped all that was new in it.
    ignored: Option<OperatorInputsStatus>,
}

pub(crate) async fn keep(context: &Context) -> Infallible {
    let mut changes = context.reports_changed.subscribe();
    let mut scribe = Scribe {
        context,
        written: HashMap::new(),
        next_census: Instant::now(),
        behind_since: None,
        told: HashMap::new(),
    };
    loop {
        next_change(&mut changes).await;
        if let Err(error) = scribe.look().await {
            tracing::warn!(error, "cannot keep the statuses");
            sleep(RETRY).await;
        }
    }
}

impl Scribe<'_> {
    async fn look(&mut self) -> Result<(), String> {
        let replica = self.context.replica();
        let (is_current, outage) = replica.as_ref().map_or((false, None), |it| {
            let index = it.index.lock();
            (index.is_current(), index.outage())
        });
        if let Some(replica) = replica.as_ref().filter(|_| is_current) {
            self.behind_since = None;
            self.told.clear();
            let drafts = self.drafts(replica);
            return self.write_all(drafts).await;
        }
        let behind = self.behind_since.get_or_insert_with(Instant::now).elapsed();
        let cause = match (outage, &replica) {
            (Some(cause), _) if behind >= BENEFIT_OF_DOUBT => cause,
            // Only an indexer that knows the operators reports their replicas' calls.
            _ if behind < STALE_AFTER || self.context.roster.has_any() => return Ok(()),
            (_, Some(_)) => "the indexer has not got the declarations from NATS".into(),
            (_, None) => "the indexer cannot read from NATS".into(),
        };
        // The index's copies are out of date.
        let mut drafts = self.list().await?;
        let replica = self.context.replica();
        match replica.as_ref().map(|it| it.index.lock()) {
            Some(index) if index.is_current() => return Ok(()),
            index => mark_stale(&mut drafts, index.as_deref(), &cause),
        }
        drafts.retain(|draft| {
            let news = (draft.coverage.clone(), cause.clone());
            if draft.differs() {
                return self.told.get(&draft.name) != Some(&news);
            }
            self.told.insert(draft.name.clone(), news);
            false
        });
        for draft in drafts {
            let written = self.write(&draft).await;
            if written.map_err(|error| describe(&error))?.is_some() {
                (self.told).insert(draft.name, (draft.coverage, cause.clone()));
            }
        }
        sleep(RETRY).await;
        Ok(())
    }

    fn drafts(&mut self, replica: &Replica) -> Vec<Draft> {
        let (index, now) = (replica.index.lock(), Timestamp::now());
        let mut earlier = std::mem::take(&mut self.written);
        let mut drafts = Vec::new();
        for report in index.reports() {
            let (name, version) = (&report.object.name.name, &report.object.version);
            if let Some(last) = earlier.remove(name).filter(|it| it.version == *version) {
                let would_conflict = last.ignored.is_none();
                self.written.insert(name.clone(), last);
                if would_conflict {
                    continue;
                }
            }
            let mut draft = Draft::of(&report.object, now);
            if let Some(declared) = index.declaration(name) {
                let (roster, builds) = (&self.context.roster, &mut draft.wanted.builds);
                *builds = roster.builds(name, &declared.revision, builds);
            }
            draft.set_readiness(report);
            drafts.push(draft);
        }
        if drafts.iter().any(Draft::differs) || self.next_census <= Instant::now() {
            self.next_census = Instant::now() + CENSUS_INTERVAL;
            let troubles = index.troubles(self.context.clock.now());
            let young = replica.born.elapsed() < LONGEST_WAIT + CENSUS_INTERVAL;
            for draft in &mut drafts {
                if let Some(troubles) = troubles.get(&draft.name) {
                    draft.set_health(&index, troubles, young);
                }
            }
        }
        drafts
    }

    async fn list(&self) -> Result<Vec<Draft>, String> {
        let (api, mut drafts) = (self.context.service.clusters().named(""), Vec::new());
        let call = Call::collection(&TypeKey::declarations(), "");
        let collect = |json: &[u8]| drafts.extend(Draft::parse(json, Timestamp::now()));
        let listed = timeout(API_PATIENCE, api.list(&call, collect)).await;
        (listed.map_err(Into::into).flatten()).map_err(|error: ApiError| describe(&error))?;
        Ok(drafts)
    }

    /// One that fails spares the rest.
    async fn write_all(&mut self, drafts: Vec<Draft>) -> Result<(), String> {
        let mut outcome = Ok(());
        for draft in drafts.into_iter().filter(Draft::differs) {
            let last = self.written.get(&draft.name);
            if last.is_some_and(|it| it.ignored.as_ref() == Some(&draft.wanted)) {
                continue;
            }
            match self.write(&draft).await {
                Ok(stored) => {
                    let ignored = (stored.as_ref() == Some(&draft.version)).then_some(draft.wanted);
                    let version = draft.version;
                    self.written
                        .insert(draft.name, LastWrite { version, ignored });
                }
                Err(error) => outcome = Err(format!("{}: {}", draft.name, describe(&error))),
            }
        }
        outcome
    }

    /// Returns the version that is now stored, unless the draft was out of date.
    async fn write(&self, draft: &Draft) -> Result<Option<Version>, ApiError> {
        let patch =
            json!({"metadata": {"resourceVersion": draft.version.0}, "status": draft.wanted});
        let call = Call::collection(&TypeKey::declarations(), "")
            .segment(&draft.name)
            .segment("status")
            .parameter("fieldManager", "knockon-indexer")
            .with_body(Method::PATCH, "application/merge-patch+json", &patch);
        let api = self.context.service.clusters().named("");
        let (_, stored) = match timeout(API_PATIENCE, api.send(call)).await? {
            // The object has changed or gone, and the index will follow.
            Err(error) if error.code() == Some(409) || error.is_object_not_found() => {
                return Ok(None);
            }
            other => other?,
        };
        if let Some(health) = draft.new_health() {
            let (operator, reason) = (&*draft.name, &health.reason);
            tracing::info!(operator, reason, "{}", health.message);
        }
        Ok(Draft::parse(&stored, Timestamp::now()).map(|it| it.version))
    }
}

fn mark_stale(drafts: &mut [Draft], index: Option<&Index>, cause: &str) {
    let index = index.filter(|index| index.outage().is_some());
    for draft in drafts {
        let report = index.and_then(|index| index.report(&draft.name));
        let report = report.filter(|it| Coverage::from(&*it.object) == draft.coverage);
        match index.zip(report) {
            Some((index, report)) => {
                let troubles = report.trouble().map(|it| (it, 1)).into_iter().collect();
                draft.set_readiness(report);
                draft.set_health(index, &troubles, false);
            }
            None => draft.set_stale(cause),
        }
    }
}
