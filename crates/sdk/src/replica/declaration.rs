//! Keeping a self-declared operator's `OperatorInputs` in place.

use std::{sync::Arc, time::Duration};

use knockon_runtime::Service;
use tokio::{
    sync::watch,
    time::{Instant, sleep},
};

use super::{indexers::Route, runner::Runner};
use crate::own_declaration::{StoredDeclaration, restore};

const MAX_CHECK_INTERVAL: Duration = Duration::from_secs(30);
const MIN_CHECK_INTERVAL: Duration = Duration::from_secs(2);
/// If another revision's declaration has stood this long and this replica still runs, no rollout
/// is replacing the replica, so it restores its own.
const LONGEST_ROLLOUT: Duration = Duration::from_mins(5);

/// Keeps a self-declared operator's `OperatorInputs` until the service stops. The indexer does not
/// know an operator whose declaration has gone, so losing the route is the cue to look.
pub(super) async fn keep_declared(
    service: Service,
    runner: Arc<Runner>,
    mut route: watch::Receiver<Option<Route>>,
) {
    let Some(spec) = &runner.own_declaration else {
        return;
    };
    let (operator, api) = (&runner.name, service.clusters().named(""));
    let keep = async {
        let (mut overwrite_from, mut last_error) = (Instant::now(), String::new());
        loop {
            match restore(
                &api,
                operator,
                spec.clone(),
                Instant::now() >= overwrite_from,
            )
            .await
            {
                Ok(StoredDeclaration::Own) => {
                    overwrite_from = Instant::now() + LONGEST_ROLLOUT;
                    last_error.clear();
                }
                Ok(StoredDeclaration::OtherRevision) => last_error.clear(),
                Err(error) if error.to_string() == last_error => {}
                Err(error) => {
                    last_error = error.to_string();
                    tracing::warn!(
                        operator,
                        error = last_error,
                        "cannot keep the OperatorInputs"
                    );
                }
            }
            sleep(MIN_CHECK_INTERVAL).await;
            let lost = route.wait_for(Option::is_none);
            let _ = tokio::time::timeout(MAX_CHECK_INTERVAL, lost).await;
        }
    };
    service.stopping().run_until_cancelled(keep).await;
}
