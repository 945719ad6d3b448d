//! An API server that sheds load or stands behind a faulty gateway, and a type that is large.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{
    http::StatusCode,
    response::{Html, IntoResponse},
};
use knockon_core::TypeKey;
use knockon_kube::{Api, Call, list};
use parking_lot::Mutex;
use serde_json::json;

use super::gadgets::{input_becomes, lists, shared_stack, start_example};
use crate::{
    pipeline::{
        scripted::{Script, config_map, read_value},
        targets::Example,
    },
    support::{
        Stack,
        gateway::{Asked, Gateway, asks},
    },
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
    list::all(&api, &paged, |_| found += 1).await.unwrap();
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
async fn the_watcher_loses_nothing_to_a_failing_authorizer_a_stray_404_or_throttling() {
    let stack = Stack::bare().await;
    stack.expect_faults();
    let gateway = Gateway::start(&stack).await;
    let flags = [gateway.flags(), ["--access-review-interval", "2s"]].concat();
    let example = start_example(&stack, &flags).await;

    an_evaluation_error_is_no_denial_and_holds_up_nobody(&stack, &gateway, &example).await;
    a_stray_404_empties_nothing(&stack, &gateway, &example).await;
    a_list_goes_on_from_a_throttled_page(&gateway, &example).await;
}

async fn an_evaluation_error_is_no_denial_and_holds_up_nobody(
    stack: &Stack,
    gateway: &Gateway,
    example: &Example<'_>,
) {
    let before = lists(stack);
    gateway.intercept(|request| {
        let status = json!({"allowed": false, "evaluationError": "the authorizer is down"});
        let body = String::from_utf8_lossy(request.body());
        let review = axum::Json(json!({"spec": {}, "status": status}));
        body.contains(":knockon-example")
            .then(|| review.into_response())
    });
    gateway.wait_for_hit().await;
    let other = Script::new(stack).await;
    other.start(async |_, _| Ok("runs".into())).await;
    other.widget("w", json!({})).await;
    other.expect(&["w runs"]).await;

    // A watcher that has just started has no earlier decision to go by.
    let while_running = lists(stack);
    assert_eq!(while_running, before + 2, "Widgets and ConfigMaps are new");
    stack.replica("watcher-0").restart().await;
    input_becomes(
        stack,
        "example",
        "configs",
        "Forbidden",
        "authorizer is down",
    )
    .await;
    gateway.heal();
    assert_eq!(example.ran().await, [""; 0]);
    assert_eq!(lists(stack), while_running);
}

async fn a_stray_404_empties_nothing(stack: &Stack, gateway: &Gateway, example: &Example<'_>) {
    for (lost, cause) in [
        ("/configs", "although discovery lists"),
        ("/apis?", "discovery does not answer"),
    ] {
        gateway.intercept(move |request| {
            let page = (StatusCode::NOT_FOUND, Html("<h1>No route</h1>"));
            (asks(request, &["/configs"]) || asks(request, &[lost])).then(|| page.into_response())
        });
        gateway.cut();
        input_becomes(stack, "example", "configs", "Failing", cause).await;
    }
    gateway.heal();
    assert_eq!(example.ran().await, [""; 0]);
}

async fn a_list_goes_on_from_a_throttled_page(gateway: &Gateway, example: &Example<'_>) {
    // With this third Config, a list has a page that is refused.
    example.point("z", &[]).await;
    let pauses = throttle(gateway, "/configs");
    // A custom resource whose watch ends early is listed again.
    gateway.cut();
    gateway.wait_for_hit().await;
    example.point("r", &["a"]).await;
    example.expect("a", "r").await;
    assert_as_told(&pauses.lock());
}
