//! Watches that cannot be resumed, because the API server has restarted or etcd is restored.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use k8s_openapi::api::core::v1::ConfigMap;
use serde_json::json;

use super::{
    scripted::{Script, config_map},
    targets::{Example, own_stack},
};
use crate::support::Stack;

#[tokio::test]
async fn case_21_relist_case_32_ghost_and_an_etcd_restore() {
    let stack = own_stack().await;
    let configs: &[(_, &[_])] = &[("s", &["a"]), ("t", &["b"]), ("u", &["d"])];
    let example = Example::given(&stack, &["a", "b", "c", "d"], configs).await;

    let script = stop_the_watcher_and_create_a_ghost(&stack).await;
    example.configs.delete("s").await;
    example.point("t", &["c"]).await;
    // A restarted API server has no history, so it answers an old resource version with 410.
    stack.cluster().restart_api_server().await.unwrap();
    let audit = stack.audit();
    stack.replica("watcher-0").start();

    script.expect(&["a created", "a finds false"]).await;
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

    a_restore_is_noticed_by_a_watcher_that_was_down(&stack, &example).await;
}

/// A ghost is an object that a run creates, and that is deleted before the watcher sees it.
async fn stop_the_watcher_and_create_a_ghost(stack: &Stack) -> Script<'_> {
    let script = Script::new(stack).await;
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
    script
}

async fn a_restore_is_noticed_by_a_watcher_that_was_down(stack: &Stack, example: &Example<'_>) {
    example.point("s", &["a"]).await;
    example.expect("a", "s").await;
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
