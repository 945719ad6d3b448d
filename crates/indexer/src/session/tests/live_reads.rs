use std::time::Duration;

use knockon_core::{ObjectName, Query, Selector, spec::LabelSelector};
use knockon_proto::v1::run_response::Kind as Response;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::rig::{Rig, key, object, things};

fn get(name: &str) -> Query {
    Query::Get(ObjectName::new("ns", name))
}

fn web_servers() -> Query {
    let selector: LabelSelector =
        serde_json::from_value(json!({"matchLabels": {"app": "web"}})).unwrap();
    Query::list("ns", Selector::try_from(&selector).unwrap())
}

fn referrers() -> Query {
    Query::referrers(key().primary, "a".into())
}

fn labelled(name: &str, app: &str) -> Value {
    let mut object = object(name, 5, json!({}));
    object["metadata"]["labels"] = json!({"app": app});
    object
}

#[tokio::test(start_paused = true)]
async fn a_read_waits_for_the_runs_own_write() {
    let (rig, written) = (Rig::new(json!({})), object("x", 5, json!({})));
    let mut run = rig.start().await;
    run.created(written.to_string());
    run.ask(&get("x"), false);
    sleep(Duration::from_millis(900)).await;
    rig.put(&things(), &written);
    assert!(matches!(run.receive().await, Response::Found(found) if found.items.len() == 1));
}

#[tokio::test(start_paused = true)]
async fn a_run_waits_a_second_in_all_and_then_reads_live() {
    let (rig, written) = (Rig::new(json!({})), object("x", 5, json!({})));
    let (mut run, began) = (rig.start().await, Instant::now());
    run.created(written.to_string());
    for _ in 0..2 {
        let Response::ReadLive(live) = run.read(&get("x")).await else {
            panic!("the index answered without the write");
        };
        assert_eq!(live.requests[0].name, "x");
        assert_eq!(began.elapsed().as_secs(), 1);
        assert_eq!(run.select(std::slice::from_ref(&written)).await, [0]);
    }
    run.end().await;
    assert!(!rig.is_due());
    rig.put(&things(), &written);
    assert!(!rig.is_due(), "the run has seen that version");
    rig.put(&things(), &object("x", 6, json!({})));
    assert!(rig.is_due());
}

#[tokio::test(start_paused = true)]
async fn objects_observed_in_parts_are_selected_by_label_sorted_and_once_each() {
    let rig = Rig::new(json!({}));
    let mut run = rig.start().await;
    run.ask(&web_servers(), true);
    let Response::ReadLive(live) = run.receive().await else {
        panic!("a live read was answered from the index");
    };
    assert_eq!(live.requests[0].namespace, "ns");
    run.observe(&[labelled("z", "web"), labelled("y", "db")], true);
    run.observe(&[], true);
    assert_eq!(
        run.select(&[labelled("x", "web"), labelled("z", "web")])
            .await,
        [2, 3]
    );
}

#[tokio::test(start_paused = true)]
async fn observed_referrers_are_selected_by_their_bodies_and_owners() {
    let rig = Rig::new(json!({"references": [{"name": "$.spec.target"}]}));
    let mut run = rig.begin("");
    assert_eq!(run.started().await.body_types, [(&things()).into()]);
    run.ask(&referrers(), true);
    assert!(matches!(run.receive().await, Response::ReadLive(_)));
    let mut owned = object("owned", 5, json!({}));
    owned["metadata"]["ownerReferences"] = json!([{"uid": "a"}]);
    let [ours, theirs] = ["a", "b"].map(|it| object(it, 5, json!({"target": it})));
    assert_eq!(run.select(&[theirs, owned, ours]).await, [2, 1]);
}

#[tokio::test(start_paused = true)]
async fn an_opaque_object_is_checked_live_at_once_and_wakes_the_reader_only_by_changing() {
    let rig = Rig::new(json!({}));
    rig.put(&things(), &object("x", 5, json!("huge")));
    let (mut run, began) = (rig.start().await, Instant::now());
    assert!(matches!(
        run.read(&web_servers()).await,
        Response::ReadLive(_)
    ));
    assert_eq!(began.elapsed(), Duration::ZERO);
    assert!(run.select(&[labelled("x", "db")]).await.is_empty());
    run.end().await;
    assert!(!rig.is_due());
    rig.put(&things(), &object("x", 6, json!("huge")));
    assert!(rig.is_due());
}

#[tokio::test(start_paused = true)]
async fn no_body_is_asked_for_of_a_type_that_anyone_declares_sensitive() {
    let rig = Rig::new(json!({"references": [{"name": "$.spec.target"}]}));
    rig.checkpoint(&things(), true);
    let mut run = rig.begin("");
    assert!(run.started().await.body_types.is_empty());
    let answer = run.read(&referrers()).await;
    assert!(matches!(answer, Response::Refused(it) if it.reason.contains("sensitive")));
}

fn indexed(path: &str, value: &str) -> Query {
    Query::indexed("ns", path, value)
}

#[tokio::test(start_paused = true)]
async fn a_field_index_gives_the_same_answer_live() {
    let rig = Rig::new(json!({"indexes": ["$.spec.port"]}));
    let objects =
        [("x", 443), ("y", 80)].map(|(name, port)| object(name, 5, json!({"port": port})));
    for object in &objects {
        rig.put(&things(), object);
    }
    let (mut run, query) = (rig.begin(""), indexed("$.spec.port", "80"));
    assert_eq!(run.started().await.body_types, [(&things()).into()]);
    assert!(matches!(run.read(&query).await, Response::Found(it) if it.items.len() == 1));
    run.ask(&query, true);
    assert!(matches!(run.receive().await, Response::ReadLive(_)));
    assert_eq!(run.select(&objects).await, [1]);
    run.end().await;
    assert!(!rig.is_due());
}

#[tokio::test(start_paused = true)]
async fn of_a_sensitive_type_only_the_indexes_in_the_metadata_answer() {
    let rig = Rig::new(json!({"indexes": ["$.spec.port", "$.metadata.name"]}));
    rig.checkpoint(&things(), true);
    let mut run = rig.start().await;
    let answer = run.read(&indexed("$.spec.port", "80")).await;
    assert!(matches!(answer, Response::Refused(it) if it.reason.contains("sensitive")));
    for query in [indexed("$.metadata.name", "x"), referrers()] {
        assert!(matches!(run.read(&query).await, Response::Found(_)));
    }
}
