//! An API server that sheds load, and a type that is large.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{http::StatusCode, response::IntoResponse};
use knockon_core::TypeKey;
use knockon_kube::{Api, Call};
use parking_lot::Mutex;
use serde_json::json;

use super::{
    gadgets::{input_becomes, lists, shared_stack},
    gateway::{Asked, Gateway, asks},
};
use crate::{
    pipeline::{
        scripted::{Script, config_map, read_value},
        targets::Example,
    },
    support::Stack,
};

/// Makes each page one object long, and refuses every third request for one. Returns how long after
/// each refusal the next request came.
fn throttle(gateway: &Gateway, resource: &'static str) -> Arc<Mutex<Vec<Duration>>> {
    let pauses = Arc::<Mutex<Vec<_>>>::default();
    let (seen, mut requests, mut refused_at) = (pauses.clone(), 0, None::<Instant>);
    gateway.intercept(move |request| {
        if !asks(request, &[resource, "limit=500"]) {
            return None;
        }
        let uri = request.uri().to_string().replace("limit=500", "limit=1");
        *request.uri_mut() = uri.parse().unwrap();
        seen.lock().extend(refused_at.take().map(|it| it.elapsed()));
        requests += 1;
        (requests % 3 == 0).then(|| {
            refused_at = Some(Instant::now());
            (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "2")]).into_response()
        })
    });
    pauses
}

fn assert_as_told(pauses: &[Duration]) {
    let shortest = pauses.iter().min();
    assert!(shortest >= Some(&Duration::from_secs(2)), "{pauses:?}");
}

#[tokio::test]
async fn a_list_goes_on_from_a_throttled_page_and_a_refused_watch_lists_nothing() {
    let (stack, gateway) = Gateway::with_example(&[]).await;
    let example = Example::given(&stack, &["a"], &[("x", &[]), ("y", &[])]).await;

    let whole_lists = Arc::<Mutex<usize>>::default();
    let counted = whole_lists.clone();
    gateway.intercept(move |request| {
        *counted.lock() += usize::from(asks(request, &["/configs", "limit=500"]));
        let refusal = || StatusCode::BAD_GATEWAY.into_response();
        asks(request, &["/configs", "watch=true"]).then(refusal)
    });
    gateway.cut();
    gateway.wait_for_answers(4).await;
    assert!(*whole_lists.lock() <= 1, "{whole_lists:?} lists");
    input_becomes(&stack, "example", "configs", "Failing", "(502)").await;

    example.point("z", &["a"]).await;
    let pauses = throttle(&gateway, "/configs");
    example.expect("a", "z").await;
    assert_as_told(&pauses.lock());
}

#[tokio::test]
async fn reads_are_retried_as_told_and_writes_never_and_both_name_their_sender() {
    let stack = shared_stack().await;
    for name in ["a", "b", "c"] {
        let map = json!({"metadata": {"name": name, "labels": {"paged": "yes"}}});
        stack.objects("v1", "ConfigMap").create(map).await;
    }
    let gateway = Gateway::start(&stack).await;
    let api = Api::new(kube::Config::new(gateway.url().parse().unwrap())).unwrap();
    let maps = Call::collection(&TypeKey::local("", "v1", "configmaps"), stack.namespace());

    let (pauses, mut found) = (throttle(&gateway, "/configmaps"), 0);
    let paged = maps.clone().parameter("labelSelector", "paged");
    api.list(&paged, |_| found += 1).await.unwrap();
    assert_eq!(found, 3);
    assert_as_told(&pauses.lock());

    let refuse_once = || {
        let mut refusal = Some((StatusCode::SERVICE_UNAVAILABLE, [("retry-after", "0")]));
        gateway.intercept(move |request: &mut Asked| {
            let agent = request.headers()["user-agent"].to_str().unwrap();
            assert!(agent.contains("knockon/"), "{agent}");
            refusal.take().map(IntoResponse::into_response)
        });
    };
    refuse_once();
    api.send(maps.clone().segment("a")).await.unwrap();
    refuse_once();
    let body = json!(config_map("d", ""));
    let create = maps.with_body(http::Method::POST, "application/json", &body);
    assert_eq!(api.send(create).await.unwrap_err().code(), Some(503));
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn the_watcher_never_holds_a_whole_page() {
    const MEGABYTES: usize = 64;

    let stack = Stack::start().await;
    let unwanted = stack.objects("v1", "ConfigMap").in_namespace("default");
    for number in 0..MEGABYTES {
        let map = config_map(&format!("large-{number}"), &"x".repeat(1_000_000));
        unwanted.create(json!(map)).await;
    }
    let peak = || {
        let file = format!(
            "/proc/{}/status",
            stack.replica("watcher-0").process().pid()
        );
        let status = std::fs::read_to_string(file).unwrap();
        let mut words = status.split_whitespace().skip_while(|it| *it != "VmHWM:");
        words.nth(1).unwrap().parse::<usize>().unwrap() / 1000
    };
    let (script, before) = (Script::new(&stack).await, peak());
    script
        .start(async |_, run| read_value(&run, "m").await)
        .await;
    script.widget("a", json!({})).await;
    script.expect(&["a absent"]).await;
    assert!(
        peak() - before < MEGABYTES / 2,
        "{before} MB, then {}",
        peak()
    );
}

#[tokio::test]
async fn a_review_with_an_evaluation_error_is_no_verdict_and_holds_up_nobody() {
    let (stack, gateway) = Gateway::with_example(&["--access-review-interval", "2s"]).await;
    let example = Example::given(&stack, &["a"], &[("s", &["a"])]).await;

    let before = lists(&stack);
    gateway.intercept(|request| {
        let status = json!({"allowed": false, "evaluationError": "the authorizer is down"});
        let body = String::from_utf8_lossy(request.body());
        let review = axum::Json(json!({"spec": {}, "status": status}));
        body.contains(":knockon-example")
            .then(|| review.into_response())
    });
    gateway.wait_for_answers(1).await;
    let other = Script::new(&stack).await;
    other.start(async |_, _| Ok("runs".into())).await;
    other.widget("w", json!({})).await;
    other.expect(&["w runs"]).await;

    // A watcher that has just started has no earlier verdict to go by.
    let while_running = lists(&stack);
    assert_eq!(while_running, before + 2, "Widgets and ConfigMaps are new");
    stack.replica("watcher-0").restart().await;
    input_becomes(
        &stack,
        "example",
        "configs",
        "Forbidden",
        "authorizer is down",
    )
    .await;
    gateway.heal();
    assert_eq!(example.ran().await, [""; 0]);
    assert_eq!(lists(&stack), while_running);
}
