use std::{sync::Arc, time::Duration};

use knockon_core::{CLAIM_LENGTH, Cause, Query};
use knockon_proto::v1::{
    run_request::{End, Kind as Request, Release, Renew},
    run_response::Kind as Response,
};
use serde_json::json;
use tokio::time::{Instant, advance, timeout};
use tonic::Code;

use super::rig::{Rig, key, object, things};
use crate::session::MISDELIVERY_PAUSE;

#[tokio::test(start_paused = true)]
async fn a_claim_is_refused_while_the_bus_holds_a_record_that_the_index_has_not_seen() {
    let rig = Rig::new(json!({}));
    rig.bus.lock().held = Some(Vec::new());
    let mut first = rig.begin("");
    let waiting = timeout(Duration::from_millis(1), first.receive()).await;
    assert!(
        waiting.is_err(),
        "it started before the index had its claim"
    );
    assert!(matches!(
        rig.begin("").receive().await,
        Response::Skipped(_)
    ));
    rig.catch_up();
    first.started().await;
    first.end().await;
    assert_eq!(rig.bus.lock().receipts.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_claim_is_tried_again_if_the_bus_has_lost_the_record_that_it_would_replace() {
    let rig = Rig::new(json!({}));
    let _lapsing = rig.start().await;
    advance(CLAIM_LENGTH).await;
    rig.bus.lock().runs.clear();
    rig.start().await.end().await;
    assert!(!rig.is_due());
}

#[tokio::test(start_paused = true)]
async fn a_claim_that_lands_on_a_new_stream_starts_no_run() {
    let rig = Rig::new(json!({}));
    rig.bus.lock().sequence = 0;
    assert!(matches!(
        rig.begin("").receive().await,
        Response::Skipped(_)
    ));
    assert_eq!(rig.bus.lock().runs[&key()], 1);
}

#[tokio::test(start_paused = true)]
async fn a_renewal_keeps_the_claim() {
    let rig = Rig::new(json!({}));
    let mut run = rig.start().await;
    for _ in 0..3 {
        advance(CLAIM_LENGTH / 2).await;
        run.send(Request::Renew(Renew {}));
        assert!(matches!(run.receive().await, Response::Renewed(_)));
    }
    assert!(!rig.is_due());
    run.end().await;
}

#[tokio::test(start_paused = true)]
async fn a_run_whose_claim_was_taken_can_neither_renew_nor_end() {
    for request in [Request::Renew(Renew {}), Request::End(End::default())] {
        let rig = Rig::new(json!({}));
        let slow = rig.start().await;
        advance(CLAIM_LENGTH).await;
        let successor = rig.start().await;
        slow.send(request);
        let failure = slow.failure().await;
        assert_eq!(
            (failure.code(), failure.message()),
            (Code::Aborted, "the claim was lost")
        );
        successor.end().await;
        assert_eq!(rig.bus.lock().receipts.len(), 1);
    }
}

/// Claims the primary, gives the claim back, and returns why it was due.
async fn claim_and_release(rig: &Arc<Rig>) -> Cause {
    let mut run = rig.begin("");
    let cause = run.started().await.cause.unwrap().into();
    run.send(Request::Release(Release {}));
    assert!(matches!(run.receive().await, Response::Ended(_)));
    cause
}

#[tokio::test(start_paused = true)]
async fn a_released_primary_is_due_at_once_for_the_same_cause() {
    let rig = Rig::new(json!({}));
    for _ in 0..2 {
        assert_eq!(claim_and_release(&rig).await, Cause::New);
    }
    let mut run = rig.start().await;
    run.read(&Query::Get(key().primary)).await;
    run.end().await;
    rig.put(&things(), &object("a", 2, json!({})));
    for _ in 0..2 {
        let (type_key, name) = (things(), Some(key().primary));
        assert_eq!(
            claim_and_release(&rig).await,
            Cause::Changed { type_key, name }
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_release_hides_no_lapse_and_no_write() {
    let rig = Rig::new(json!({}));
    let writer = rig.start().await;
    writer.created(object("b", 2, json!({})).to_string());
    writer.send(Request::Release(Release {}));
    assert_eq!(writer.failure().await.code(), Code::InvalidArgument);
    for _ in 0..2 {
        assert!(!rig.is_due());
        // The second lapse brings a backoff, and 10 s in all would make the types stale.
        advance(CLAIM_LENGTH + Duration::from_millis(500)).await;
        assert_eq!(claim_and_release(&rig).await, Cause::Lapsed);
    }
}

#[tokio::test(start_paused = true)]
async fn a_wake_up_for_another_revision_is_offered_again_and_its_taker_waits() {
    let rig = Rig::new(json!({}));
    rig.shared
        .index
        .lock()
        .set_replicas(|_| vec!["".into(), "old".into()]);
    let began = Instant::now();
    assert!(matches!(
        rig.begin("old").receive().await,
        Response::Skipped(_)
    ));
    assert!(began.elapsed() >= MISDELIVERY_PAUSE);
    assert_eq!(rig.bus.lock().offers, [key()]);

    rig.start().await.end().await;
    assert!(matches!(
        rig.begin("old").receive().await,
        Response::Skipped(_)
    ));
    assert_eq!(rig.bus.lock().offers.len(), 1, "it is no longer due");
}
