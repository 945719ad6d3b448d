//! Running an operator's background tasks in a replica.

use std::sync::Arc;

use knockon_runtime::Service;
use tokio::sync::watch;
use tracing::Instrument;

use super::{
    election::Election, indexers::Route, lease::ApiLease, runner::Runner, triggers::IndexerTriggers,
};
use crate::{background::Replicas, trigger::TriggerTransport};

/// Runs the tasks and connects the triggers, until the service stops.
pub(super) async fn run(
    service: Service,
    runner: Arc<Runner>,
    route: watch::Receiver<Option<Route>>,
) {
    let operator = runner.name.as_str().into();
    let transport: Arc<dyn TriggerTransport> = Arc::new(IndexerTriggers { operator, route });
    let _connected = runner.background.connect(&transport);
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
    async { tokio::join!(on_all, on_one, stopping.cancelled()) }
        .instrument(tracing::info_span!("background", operator = runner.name))
        .await;
}

/// The pod's name, for people, and a number that tells its restarts apart.
fn identity() -> String {
    let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "replica".into());
    format!("{host}_{:016x}", fastrand::u64(..))
}
