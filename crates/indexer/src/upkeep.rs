//! What follows from the declarations: a work queue and a status for each.

use std::{collections::HashMap, convert::Infallible, sync::Arc, time::Duration};

use http::Method;
use k8s_openapi::jiff::Timestamp;
use knockon_bus::Queues;
use knockon_index::{Index, Report};
use knockon_model::{
    TypeKey, Version,
    resource::{OperatorInputsStatus, ServiceAccountName},
};
use knockon_service::{
    describe,
    kubernetes::{ApiError, Call},
};
use serde_json::json;
use tokio::time::{Instant, sleep, timeout};

use crate::{Context, status};

/// Every type's checkpoint signals a possible change, so they are looked at no more often than this.
const PAUSE: Duration = Duration::from_millis(50);
const RETRY: Duration = Duration::from_secs(1);
/// WORK lives in memory, so it can vanish with nothing else to show for it.
const QUEUE_CHECK_INTERVAL: Duration = Duration::from_secs(3);
const API_PATIENCE: Duration = Duration::from_secs(15);

/// Waits for a possible change, and returns what `look` finds in the index if that is current.
async fn next_look<T>(
    context: &Context,
    changes: &mut tokio::sync::watch::Receiver<()>,
    look: impl FnOnce(&Index) -> Vec<T>,
) -> Option<Vec<T>> {
    sleep(PAUSE).await;
    let _ = timeout(RETRY, changes.changed()).await;
    let replica = context.replica()?;
    let index = replica.index.lock();
    index.is_current().then(|| look(&index))
}

/// Each operator with a valid declaration, and its ServiceAccount.
fn operators(index: &Index) -> Vec<(ServiceAccountName, Arc<str>)> {
    let names = index.reports().map(|it| it.object.name.name.clone());
    names
        .filter_map(|name| Some((index.declaration(&name)?.service_account.clone(), name)))
        .collect()
}

pub(crate) async fn keep_queues(context: &Context) -> Infallible {
    let mut changes = context.reports_changed.subscribe();
    let mut queues = Queues::default();
    let mut kept: Option<(Vec<_>, Instant)> = None;
    loop {
        let Some(operators) = next_look(context, &mut changes, operators).await else {
            kept = None;
            continue;
        };
        if (kept.as_ref())
            .is_some_and(|(names, at)| *names == operators && at.elapsed() < QUEUE_CHECK_INTERVAL)
        {
            continue;
        }
        match context.work.keep_queues(&mut queues, &operators).await {
            Ok(()) => kept = Some((operators, Instant::now())),
            Err(error) => {
                tracing::warn!(error = describe(&error), "the work queues are not in order");
                sleep(RETRY).await;
            }
        }
    }
}

pub(crate) async fn keep_statuses(context: &Context) -> Infallible {
    let mut changes = context.reports_changed.subscribe();
    // The version that each last write replaced: until the index moves on, another would conflict.
    let mut replaced: HashMap<Arc<str>, Version> = HashMap::new();
    loop {
        let reports = next_look(context, &mut changes, |index| index.reports().collect())
            .await
            .unwrap_or_default();
        let mut earlier = std::mem::take(&mut replaced);
        let mut failed = false;
        for report in reports {
            let (name, version) = (report.object.name.name.clone(), &report.object.version);
            if earlier.remove(&name).as_ref() == Some(version) {
                replaced.insert(name, version.clone());
            } else if let Some(status) = status::update(&report, Timestamp::now()) {
                match write_status(context, &report, status).await {
                    Ok(()) => drop(replaced.insert(name, version.clone())),
                    Err(error) => {
                        tracing::warn!(operator = &*name, error, "cannot write the status");
                        failed = true;
                    }
                }
            }
        }
        if failed {
            sleep(RETRY).await;
        }
    }
}

async fn write_status(
    context: &Context,
    report: &Report,
    status: OperatorInputsStatus,
) -> Result<(), String> {
    let call = Call::object(&TypeKey::declarations(), &report.object.name).ok_or("invalid name")?;
    let patch = json!({"metadata": {"resourceVersion": report.object.version.0}, "status": status});
    let call = (call
        .segment("status")
        .parameter("fieldManager", "knockon-indexer"))
    .with_body(Method::PATCH, "application/merge-patch+json", &patch);
    let api = context.service.clusters().named("");
    let answer = timeout(API_PATIENCE, api.send(call)).await;
    match answer.map_err(|elapsed| elapsed.to_string())? {
        // The object has changed or gone, and the index will follow.
        Err(ApiError::Status(status)) if matches!(status.code, 404 | 409) => Ok(()),
        other => other.map(drop).map_err(|error| describe(&error)),
    }
}
