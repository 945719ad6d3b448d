//! Whether a running system has anything left to do.
//!
//! It is idle if, by what STATE held a moment ago, nothing is due or running, and the cluster is
//! still exactly as STATE had it.

use std::{
    collections::BTreeMap,
    time::{Duration, SystemTime},
};

use knockon_bus::{Bus, Scope};
use knockon_core::{
    ObjectName, Outcome, Projection, Record, Time, TypeKey, Version, View, describe,
};
use knockon_index::{Index, Readiness, Task};
use knockon_kube::{Api, Call, list};

/// After so many failures in a row, waiting for the next retry is of no use.
const MOST_FAILURES: u32 = 3;
/// The rate limit holds a run up for no longer.
const SHORT_WAIT: Duration = Duration::from_millis(300);

pub(super) enum NotIdle {
    Busy(String),
    Failing(String),
}

type Versions = BTreeMap<ObjectName, Version>;

fn busy(error: impl std::error::Error) -> NotIdle {
    NotIdle::Busy(describe(&error))
}

pub(super) async fn check(bus: &Bus, api: &Api, operators: &[String]) -> Result<(), NotIdle> {
    let (mut feed, mut index) = (
        bus.follow(Scope::Everything).await.map_err(busy)?,
        Index::default(),
    );
    let (now, mut published) = (
        Time::from(SystemTime::now()),
        BTreeMap::<_, BTreeMap<_, _>>::new(),
    );
    let mut unfinished = BTreeMap::new();
    while !feed.has_replayed() {
        let entry = feed.next().await.map_err(busy)?;
        let Some(record) = entry.record else { continue };
        match &record {
            Record::Delta(type_key, delta) => {
                published
                    .entry(type_key.clone())
                    .or_default()
                    .insert(delta.name.clone(), delta.object.clone());
            }
            Record::Claim(key, _) | Record::Receipt(key, _) => {
                unfinished.insert(key.clone(), unfinished_work(&key.primary, &record));
            }
            Record::Checkpoint(..)
            | Record::Heartbeat(_)
            | Record::Released(_)
            | Record::Trigger(..) => {}
        }
        index.apply(entry.sequence, record, now);
    }
    index.finish_replay();
    // A run can end during the replay, and ask for another at that later time.
    let now = Time::from(SystemTime::now());
    let step = index.advance(now);
    for task in &step.tasks {
        match task {
            Task::Offer(key) => return Err(NotIdle::Busy(format!("{} is due", key.primary))),
            Task::DiscardTrigger(..) => {}
            Task::Discard(key, _) => {
                unfinished.remove(key);
            }
        }
    }
    for name in operators {
        let readiness = index.explain().report(name).map(|it| it.readiness);
        let views = index.declaration(name).map(|it| &it.views);
        let (Some(Readiness::Ready | Readiness::PrimaryNotServed(_)), Some(views)) =
            (&readiness, views)
        else {
            return Err(NotIdle::Busy(format!("{name} is not ready: {readiness:?}")));
        };
        for (type_key, view) in views {
            let held = published
                .get(type_key)
                .into_iter()
                .flat_map(|it| it.values().flatten());
            let held = held.filter(|it| view.filters.iter().any(|filter| filter.admits(it)));
            let held: Versions = held
                .map(|it| (it.name.clone(), it.version.clone()))
                .collect();
            if live(api, type_key, view).await? != held {
                return Err(NotIdle::Busy(format!(
                    "a change to {type_key} is on its way"
                )));
            }
        }
    }
    if step.alarm.is_some_and(|it| it.since(now) <= SHORT_WAIT) {
        return Err(NotIdle::Busy("a run is about to start".into()));
    }
    unfinished
        .into_values()
        .flatten()
        .next()
        .map_or(Ok(()), Err)
}

fn unfinished_work(primary: &ObjectName, record: &Record) -> Option<NotIdle> {
    let Record::Receipt(_, receipt) = record else {
        return Some(NotIdle::Busy(format!("{primary} is running")));
    };
    let (Outcome::Failed(error) | Outcome::Conflicted(error)) = &receipt.outcome else {
        return None;
    };
    let failure = format!("{primary} fails: {error}");
    let will_retry =
        receipt.timer.is_some() && !receipt.no_retry && receipt.counters.failures < MOST_FAILURES;
    Some(if will_retry {
        NotIdle::Busy(failure)
    } else {
        NotIdle::Failing(failure)
    })
}

async fn live(api: &Api, type_key: &TypeKey, view: &View) -> Result<Versions, NotIdle> {
    let mut versions = Versions::new();
    let note = |json: &[u8]| {
        let object = Projection::new(view, json)
            .map(|it| it.facts().clone())
            .ok();
        let admitted = object.filter(|it| view.filters.iter().any(|filter| filter.admits(it)));
        versions.extend(admitted.map(|it| (it.name, it.version)));
    };
    match list::all(api, &Call::collection(type_key, "").metadata_list(), note).await {
        Err(error) if error.code() != Some(404) => Err(busy(error)),
        _ => Ok(versions),
    }
}
