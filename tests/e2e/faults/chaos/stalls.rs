//! Ready means working: no edit goes unreconciled for 15 s without a status that says why and an
//! alert whose expression holds.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    convert::Infallible,
    time::{Duration, Instant},
};

use futures::future::join_all;
use tokio::time::{sleep, timeout};

use super::{
    alerts::{PROBE_TIMEOUT, Scrapes},
    recorder,
    rig::Rig,
};
use crate::support::{Replica, eventually};

const LIMIT: Duration = Duration::from_secs(15);
/// How long an edit waits, or an explanation lasts, before the next one is looked for.
const WORTH_ASKING: Duration = Duration::from_secs(5);
const POLL_INTERVAL: Duration = Duration::from_secs(1);

/// Since when each Mirror has lacked the value that it should have.
#[derive(Default)]
pub struct Stalls(RefCell<BTreeMap<(String, String), Instant>>);

impl Stalls {
    fn update(&self, lacking: Vec<(String, String)>, now: Instant) {
        let before = self.0.take();
        let since = |edit| (before.get(&edit).copied().unwrap_or(now), edit);
        let stalls = lacking.into_iter().map(since);
        self.0
            .replace(stalls.map(|(at, edit)| (edit, at)).collect());
    }

    /// Whether no edit has waited this long.
    pub fn is_below(&self, wait: Duration) -> bool {
        self.oldest()
            .is_none_or(|(since, _)| since.elapsed() < wait)
    }

    fn oldest(&self) -> Option<(Instant, String)> {
        let stalls = self.0.borrow();
        let oldest = stalls.iter().min_by_key(|(_, since)| **since);
        oldest.map(|((mirror, _), since)| (*since, mirror.clone()))
    }
}

/// What a user would be told.
#[derive(Debug, Default)]
struct Explanation {
    causes: Vec<String>,
    alerts: BTreeSet<String>,
}

impl Explanation {
    fn is_whole(&self) -> bool {
        !self.causes.is_empty() && !self.alerts.is_empty()
    }
}

impl Rig {
    /// Fails if an edit waits for 15 s during `work`, and in no part of them is explained.
    pub async fn without_silent_stalls<T>(&self, work: impl Future<Output = T>) -> T {
        tokio::select! {
            done = work => done,
            never = Box::pin(self.watch_for_stalls()) => match never {},
        }
    }

    async fn watch_for_stalls(&self) -> Infallible {
        let (mut explained_at, mut scrapes) = (Instant::now(), Scrapes::new());
        let mut last = Explanation::default();
        self.stalls.0.take();
        loop {
            sleep(POLL_INTERVAL).await;
            let polled_at = Instant::now();
            // While the API server is down, what was lacking still is.
            if let Ok(Ok(lacking)) = timeout(WORTH_ASKING, self.lacking()).await {
                self.stalls.update(lacking, Instant::now());
            }
            let Some((since, mirror)) = self.stalls.oldest() else {
                continue;
            };
            let unexplained = polled_at.saturating_duration_since(since.max(explained_at));
            if unexplained < WORTH_ASKING {
                continue;
            }
            let had_time = unexplained > LIMIT;
            let found = self.explanation(&mut scrapes).await;
            if found.is_whole() {
                explained_at = Instant::now();
                if found.causes != last.causes {
                    eprintln!("  after {:.0?}: {found:?}", since.elapsed());
                }
                last = found;
            } else if had_time {
                // The status may have cleared because the edit has just gone through.
                let lacking = self.lacking().await.ok();
                let has_ended = lacking.is_some_and(|all| all.iter().all(|it| it.0 != mirror));
                assert!(
                    has_ended,
                    "{mirror} has waited {unexplained:.0?} unexplained: {found:?}"
                );
            }
        }
    }

    /// Keeps a fault up until an edit has waited 15 s, and asserts that `cause` is named by then.
    pub async fn wait_for_a_stall(&self, cause: &str) {
        let mut scrapes = Scrapes::new();
        scrapes.scrape(&self.stack).await;
        eventually("an edit to wait 15 s", async || {
            !self.stalls.is_below(LIMIT)
        })
        .await;
        let found = self.explanation(&mut scrapes).await;
        let is_named = found.causes.iter().any(|it| it.contains(cause));
        assert!(found.is_whole() && is_named, "no {cause:?} in {found:?}");
    }

    /// Without this, an alert that always holds would explain every stall.
    pub async fn wait_until_nothing_is_amiss(&self) {
        eventually("no trouble and no alert", async || {
            let mut scrapes = Scrapes::new();
            scrapes.scrape(&self.stack).await;
            let (causes, alerts) = (self.causes().await, scrapes.alerts(self.stack.dir()).await);
            let is_quiet = causes.is_empty() && alerts.is_empty();
            is_quiet
                .then_some(())
                .ok_or(format!("{causes:?} {alerts:?}"))
        })
        .await;
    }

    async fn explanation(&self, scrapes: &mut Scrapes) -> Explanation {
        let (causes, ()) = tokio::join!(self.causes(), scrapes.scrape(&self.stack));
        let mut alerts = BTreeSet::new();
        if !causes.is_empty() {
            alerts = scrapes.alerts(self.stack.dir()).await;
        }
        Explanation { causes, alerts }
    }

    /// From the recorder's declaration or, if nobody can write that, from the probes.
    async fn causes(&self) -> Vec<String> {
        let declaration = timeout(PROBE_TIMEOUT, self.declarations.get(recorder::NAME)).await;
        let has_writer = !self.running("indexer").is_empty();
        if let (Ok(Ok(declaration)), true) = (declaration, has_writer) {
            let conditions = declaration.data["status"]["conditions"].as_array();
            let unmet = conditions
                .into_iter()
                .flatten()
                .filter(|it| it["status"] != "True");
            let causes = unmet.map(|it| format!("{}: {}", it["reason"], it["message"]));
            return causes.collect();
        }
        let complaint = async |replica: Replica| {
            let answer = timeout(PROBE_TIMEOUT, replica.probe("/readyz")).await;
            answer.ok()?.err().filter(|it| it.contains("waiting for"))
        };
        let complaints = join_all(self.stack.replicas().into_iter().map(complaint)).await;
        complaints.into_iter().flatten().collect()
    }
}
