use knockon_core::{Cause, Ending, ObjectName, Outcome, RunKey, Trigger};
use knockon_proto::v1::{
    run_request::{Kind as Request, Renew},
    run_response::Kind as Response,
};
use serde_json::json;
use tonic::{Code, Status};

use super::rig::{Rig, key};
use crate::session;

async fn trigger(rig: &Rig, key: RunKey, reason: &str) -> Result<bool, Status> {
    session::trigger(rig, &rig.shared, key, Trigger::new("op", reason)).await
}

#[tokio::test(start_paused = true)]
async fn triggers_during_a_run_leave_its_claim_alone_and_cause_one_more() {
    let rig = Rig::new(json!({}));
    let mut run = rig.start().await;
    for reason in ["first", &"é".repeat(200)] {
        assert!(trigger(&rig, key(), reason).await.unwrap());
    }
    run.send(Request::Renew(Renew {}));
    assert!(matches!(run.receive().await, Response::Renewed(_)));
    assert!(!rig.is_due());
    run.end().await;

    let mut next = rig.begin("");
    let cause = Cause::from(next.started().await.cause.unwrap());
    assert_eq!(
        cause.to_string(),
        format!("triggered by op: {}", "é".repeat(128))
    );
    next.end().await;
    assert!(!rig.is_due());
}

#[tokio::test(start_paused = true)]
async fn a_trigger_that_the_index_had_not_seen_when_a_run_began_causes_another() {
    let rig = Rig::new(json!({}));
    rig.bus.lock().held = Some(Vec::new());
    assert!(trigger(&rig, key(), "").await.unwrap());
    let mut run = rig.begin("");
    tokio::task::yield_now().await;
    rig.catch_up();
    run.started().await;
    run.end().await;
    assert!(rig.is_due());
}

#[tokio::test(start_paused = true)]
async fn a_trigger_that_is_not_stored_says_why() {
    let rig = Rig::new(json!({}));
    let before = rig.bus.lock().sequence;
    let unnameable = RunKey {
        primary: ObjectName::new("ns", &"b".repeat(1024)),
        ..key()
    };
    let refusal = trigger(&rig, unnameable, "").await.unwrap_err();
    assert_eq!(refusal.code(), Code::InvalidArgument);
    let foreign = RunKey {
        operator: "other".into(),
        ..key()
    };
    let refusal = trigger(&rig, foreign, "").await.unwrap_err();
    assert_eq!(refusal.code(), Code::PermissionDenied);
    rig.bus.lock().is_down = true;
    let failure = trigger(&rig, key(), "").await.unwrap_err();
    assert_eq!(failure.code(), Code::Unavailable);
    assert_eq!(rig.bus.lock().sequence, before);
}

#[tokio::test(start_paused = true)]
async fn a_failure_without_a_retry_sets_no_timer_and_a_trigger_still_wakes_it() {
    let rig = Rig::new(json!({}));
    let ending = Ending {
        outcome: Outcome::Failed("invalid".into()),
        no_retry: true,
        ..Ending::default()
    };
    rig.start().await.end_with(&ending).await;
    let receipt = rig.bus.lock().receipts[0].clone();
    assert_eq!((receipt.no_retry, receipt.timer), (true, None));
    assert!(trigger(&rig, key(), "").await.unwrap());
    assert!(rig.is_due());
}

#[tokio::test(start_paused = true)]
async fn a_trigger_is_stored_even_if_this_index_does_not_know_the_primary_yet() {
    let rig = Rig::new(json!({}));
    let before = rig.bus.lock().sequence;
    let unknown = RunKey {
        primary: ObjectName::new("ns", "b"),
        ..key()
    };
    assert!(!trigger(&rig, unknown, "").await.unwrap());
    assert_eq!(rig.bus.lock().sequence, before + 1);
}
