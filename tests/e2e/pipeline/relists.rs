//! Watches that expire, and lists that fail.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use axum::{http::StatusCode, response::IntoResponse};
use futures::StreamExt;
use k8s_openapi::api::core::v1::ConfigMap;
use serde_json::json;

use super::{
    scripted::{Script, config_map},
    targets::{Example, own_stack},
};
use crate::{
    api_server::gateway::{Gateway, asks},
    support::Stack,
};

/// A restarted API server has no history, so it answers an old resource version with 410.
async fn expire_watches(stack: &Stack) {
    stack.cluster().restart_api_server().await.unwrap();
}

#[tokio::test]
async fn case_21_relist() {
    let stack = own_stack().await;
    let configs: &[(_, &[_])] = &[("s", &["a"]), ("t", &["b"]), ("u", &["d"])];
    let example = Example::given(&stack, &["a", "b", "c", "d"], configs).await;

    let watcher = stack.replica("watcher-0");
    watcher.stop().await;
    example.configs.delete("s").await;
    example.point("t", &["c"]).await;
    expire_watches(&stack).await;
    let audit = stack.audit();
    watcher.start();

    for (target, value) in [("a", "default"), ("b", "default"), ("c", "t")] {
        example.expect(target, value).await;
    }
    assert_eq!(example.ran().await, ["a", "b", "c"]);
    let requests = audit.requests("watcher");
    assert!(
        requests
            .iter()
            .any(|it| it.verb == "list" && it.resource == "configs")
    );
}

#[tokio::test]
async fn an_etcd_restore_is_noticed_by_a_watcher_that_was_down() {
    let stack = own_stack().await;
    let example = Example::given(&stack, &["a", "b"], &[("s", &["a"])]).await;
    let snapshot = stack.cluster().snapshot().unwrap();
    // Enough for the restored cluster not to get as far by itself.
    for edit in 0..100 {
        example.point("lost", &[&format!("nobody-{edit}")]).await;
    }
    example.point("s", &["b"]).await;
    example.expect("b", "s").await;

    stack.replica("watcher-0").stop().await;
    stack.cluster().restore(&snapshot).await.unwrap();
    example.point("t", &["b"]).await;
    stack.replica("watcher-0").start();
    example.expect("b", "t").await;
    example.expect("a", "s").await;
}

#[tokio::test]
async fn case_22_partial_list() {
    let stack = own_stack().await;
    let example = Example::given(&stack, &["a", "b"], &[("y", &["a"]), ("z", &["b"])]).await;
    let first_page = futures::stream::iter(0..500)
        .map(|n| json!({"metadata": {"name": format!("c{n}")}, "spec": {}}));
    first_page
        .for_each_concurrent(8, async |config| drop(example.configs.create(config).await))
        .await;
    example.ran().await;

    stack.replica("watcher-0").stop().await;
    example.configs.delete("z").await;
    expire_watches(&stack).await;
    let gateway = Gateway::start(&stack).await;
    gateway.intercept(|request| {
        asks(request, &["continue="]).then(|| StatusCode::INTERNAL_SERVER_ERROR.into_response())
    });
    gateway.start_watcher(&stack, &[]).await;
    gateway.wait_for_answers(2).await;
    assert_eq!(example.targets.get("b").await["status"]["value"], "z");

    gateway.heal();
    example.expect("b", "default").await;
    assert_eq!(example.ran().await, ["b"]);
}

#[tokio::test]
async fn case_32_ghost() {
    let stack = Stack::start().await;
    let script = Script::new(&stack).await;
    let (watcher, created) = (stack.replica("watcher-0"), Arc::new(AtomicBool::new(false)));
    script
        .start(move |_, run| {
            let (watcher, created) = (watcher.clone(), created.clone());
            async move {
                let exists = run.get::<ConfigMap>("s").await?.is_some();
                if !created.swap(true, Ordering::Relaxed) {
                    watcher.stop().await;
                    run.create(&config_map("s", "ghost")).await?;
                    return Ok("created".into());
                }
                Ok(format!("finds {exists}"))
            }
        })
        .await;
    script.widget("a", json!({})).await;
    script.notes.wait_for("a created").await;

    script.maps.delete("s").await;
    expire_watches(&stack).await;
    stack.replica("watcher-0").start();
    script.expect(&["a created", "a finds false"]).await;
}
