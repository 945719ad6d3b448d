use knockon_core::{ObjectName, Query};
use knockon_proto::v1::{
    run_request::{Kind as Request, Observed},
    run_response::Kind as Response,
};
use serde_json::json;
use tonic::Code;

use super::rig::Rig;

#[tokio::test(start_paused = true)]
async fn the_first_query_past_the_limit_is_refused_and_the_run_can_still_end() {
    let mut run = Rig::new(json!({})).start().await;
    for _ in 0..10_000 {
        assert!(matches!(run.read(&Query::Served).await, Response::Found(_)));
    }
    let answer = run.read(&Query::Served).await;
    assert!(matches!(answer, Response::Refused(it) if it.reason.contains("at most 10000 queries")));
    run.end().await;
}

#[tokio::test(start_paused = true)]
async fn a_run_that_sends_too_much_ends_without_a_receipt() {
    let rig = Rig::new(json!({}));
    let mut run = rig.start().await;
    let long = Query::Get(ObjectName::new("ns", &"x".repeat(15 << 20)));
    for _ in 0..8 {
        assert!(matches!(run.read(&long).await, Response::Found(_)));
    }
    run.ask(&long, false);
    assert_eq!(run.failure().await.code(), Code::ResourceExhausted);
    assert!(rig.bus.lock().receipts.is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_malformed_object_ends_the_run() {
    for json in ["", "{", "[]", "{}", r#"{"metadata": {"name": 7}}"#] {
        let writer = Rig::new(json!({})).start().await;
        writer.created(json.into());
        let reader = Rig::new(json!({})).start().await;
        reader.ask(&Query::Everything, true);
        reader.send(Request::Observed(Observed {
            id: 1,
            objects: vec![json.into()],
            more: false,
        }));
        for run in [writer, reader] {
            let failure = run.failure().await;
            assert_eq!(failure.code(), Code::InvalidArgument, "{json}");
            assert_eq!(failure.message(), "an object has no valid metadata");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn objects_that_nobody_asked_for_end_the_run() {
    let run = Rig::new(json!({})).start().await;
    run.observe(&[], false);
    assert_eq!(
        run.failure().await.message(),
        "Observed answers no ReadLive"
    );
}
