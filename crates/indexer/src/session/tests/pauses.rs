use std::time::Duration;

use knockon_core::{Cause, Trigger};
use knockon_proto::v1::run_response::Kind as Response;
use serde_json::json;
use tokio::time::timeout;

use super::rig::{Rig, key};
use crate::session::trigger;

#[tokio::test(start_paused = true)]
async fn an_indexer_that_lags_starts_no_run_once_a_pause_is_stored_and_loses_none() {
    for has_run in [true, false] {
        let rig = Rig::new(json!({}));
        let asked = Trigger::new("ann", "");
        if has_run {
            rig.start().await.end().await;
            trigger(&*rig, &rig.shared, key(), asked.clone())
                .await
                .unwrap();
        }
        rig.bus.lock().held = Some(Vec::new());
        rig.set_status(2, &json!({"pauses": [{"by": "ann"}]}));
        let mut replica = rig.begin("");
        let early = timeout(Duration::from_millis(1), replica.receive()).await;
        assert!(early.is_err(), "{early:?}");
        rig.catch_up();
        assert!(matches!(replica.receive().await, Response::Skipped(_)));

        rig.set_status(3, &json!({}));
        let expected = if has_run {
            Cause::Triggered(asked.into())
        } else {
            Cause::New
        };
        let started = rig.begin("").started().await;
        assert_eq!(Cause::from(started.cause.unwrap()), expected);
    }
}
