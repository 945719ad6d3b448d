//! Keeping a work queue for each declaration.

use std::{convert::Infallible, sync::Arc, time::Duration};

use knockon_bus::Queues;
use knockon_core::{describe, spec::ServiceAccountName};
use knockon_index::Index;
use knockon_runtime::Retry;
use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout},
};

use crate::Context;

/// Every type's checkpoint signals a possible change, so they are looked at no more often than this.
const PAUSE: Duration = Duration::from_millis(50);
/// And at least this often.
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// WORK lives in memory, so it can vanish with nothing else to show for it.
const QUEUE_CHECK_INTERVAL: Duration = Duration::from_secs(3);

/// Waits until a declaration's report may have changed.
pub(crate) async fn next_change(changes: &mut watch::Receiver<()>) {
    sleep(PAUSE).await;
    let _ = timeout(LONGEST_PAUSE, changes.changed()).await;
}

/// Each operator with a valid declaration, and its ServiceAccount; `None` if they are unknown.
fn operators(index: &Index) -> Option<Vec<(ServiceAccountName, Arc<str>)>> {
    let with_account = |name: &Arc<str>| {
        Some((
            index.declaration(name)?.service_account.clone(),
            name.clone(),
        ))
    };
    index
        .is_current()
        .then(|| index.operators().filter_map(with_account).collect())
}

pub(crate) async fn keep(context: &Context) -> Infallible {
    let mut changes = context.reports_changed.subscribe();
    let mut retry = Retry::default();
    let mut queues = Queues::default();
    let mut kept: Option<(Vec<_>, Instant)> = None;
    loop {
        next_change(&mut changes).await;
        let Some(operators) = context
            .shared_index()
            .and_then(|it| operators(&it.index.lock()))
        else {
            kept = None;
            continue;
        };
        if kept
            .as_ref()
            .is_some_and(|(names, at)| *names == operators && at.elapsed() < QUEUE_CHECK_INTERVAL)
        {
            continue;
        }
        match context.work.keep_queues(&mut queues, &operators).await {
            Ok(()) => kept = Some((operators, Instant::now())),
            Err(error) => {
                tracing::warn!(error = describe(&error), "the work queues are not in order");
                retry.pause().await;
            }
        }
    }
}
