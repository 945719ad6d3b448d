//! Running an operator's background tasks in a replica.

use std::sync::Arc;

use knockon_runtime::Service;
use tracing::Instrument;

use super::{election::Election, lease::ApiLease, runner::Runner};
use crate::background::Replicas;

/// Runs the tasks until the service stops.
pub(super) async fn run(service: Service, runner: Arc<Runner>) {
    let (api, stopping) = (service.clusters().named(""), service.stopping());
    let tasks = |replicas| {
        runner
            .background
            .run(replicas, &api, &runner.workers.handle)
    };
    let on_one = async {
        if !runner.background.needs_lease() {
            return;
        }
        let mut election = Election::new(ApiLease::new(api.clone(), &runner.name), identity());
        let lead = async {
            loop {
                Box::pin(election.lead(tasks(Replicas::One))).await;
            }
        };
        stopping.run_until_cancelled(lead).await;
        Box::pin(election.resign()).await;
    };
    let on_all = stopping.run_until_cancelled(tasks(Replicas::All));
    async { tokio::join!(on_all, on_one) }
        .instrument(tracing::info_span!("background", operator = runner.name))
        .await;
}

/// The pod's name, for people, and a number that tells its restarts apart.
fn identity() -> String {
    let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "replica".into());
    format!("{host}_{:016x}", fastrand::u64(..))
}
