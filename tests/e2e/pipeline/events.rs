//! What reaches a primary's Events, and how often.

use k8s_openapi::api::core::v1::Secret;
use knockon_sdk::{Input, Severity};
use serde_json::{Value, json};

use super::{scripted::Script, targets::shared_stack};
use crate::support::{Stack, eventually};

async fn events_about(stack: &Stack, widget: &str) -> Vec<Value> {
    let mut events = stack.objects("v1", "Event").list("").await;
    events.retain(|event| event["involvedObject"]["name"] == widget);
    events
}

#[tokio::test]
async fn repeated_failures_are_one_event_that_counts_them() {
    let stack = shared_stack().await;
    let script = Script::new(&stack).await;
    script.start(async |_, _| Err("no luck".into())).await;
    script.widget("a", json!({})).await;
    let folded = async |failures: u64| {
        let events = eventually("the failures to be recorded", async || {
            let events = events_about(&stack, "a").await;
            let counts = events.iter().map(|it| it["count"].as_u64().unwrap());
            (counts.sum::<u64>() >= failures).then_some(events)
        })
        .await;
        assert_eq!(events.len(), 1, "{events:?}");
        assert_eq!(events[0]["message"], "no luck");
        events[0]["metadata"]["name"].as_str().unwrap().to_owned()
    };

    // Events expire, and the count goes on.
    stack.objects("v1", "Event").delete(&folded(3).await).await;
    script.widget("a", json!({"edited": true})).await;
    folded(4).await;
    script.widgets.delete("a").await;
}

#[tokio::test]
async fn an_operators_own_events_are_combined_and_limited() {
    let stack = shared_stack().await;
    let script = Script::new(&stack).await;
    script
        .start(async |_, run| {
            for n in 0..30 {
                run.event(Severity::Normal, "Step", &format!("step {n}"))
                    .await;
            }
            run.event(Severity::Warning, "Tired", "enough").await;
            Ok("done".into())
        })
        .await;
    script.widget("a", json!({})).await;
    script.expect(&["a done"]).await;

    let events = events_about(&stack, "a").await;
    let count_of = |message: &str| {
        let found = events.iter().find(|it| it["message"] == message);
        found.and_then(|it| it["count"].as_u64())
    };
    assert_eq!(events.len(), 11);
    assert_eq!(count_of("step 8"), Some(1));
    assert_eq!(
        count_of("(combined from similar events): step 24"),
        Some(16)
    );
    assert_eq!(count_of("enough"), Some(1));
}

#[tokio::test]
async fn the_error_of_a_run_that_read_a_secret_stays_out_of_events() {
    let stack = shared_stack().await;
    let script = Script::new(&stack).await;
    let secret = json!({"metadata": {"name": "a"}, "stringData": {"url": "db://me:hunter2@host"}});
    stack.objects("v1", "Secret").create(secret).await;
    let secrets = Input::<Secret>::all().namespaces([script.name()]);
    let declaration = script.declaration().reads(secrets);
    script
        .start_as(declaration, &[], async |_, run| {
            let secret = run.get::<Secret>(run.name()).await?.ok_or("no Secret")?;
            let url = String::from_utf8(secret.data.unwrap()["url"].0.clone())?;
            Err(format!("{} was refused", &url[5..15]).into())
        })
        .await;
    for widget in ["a", "b"] {
        script.widget(widget, json!({})).await;
    }

    let message = script.failure_of("a").await;
    assert!(!message.contains("hunter2"), "{message}");
    let command = format!(
        "knockon why widgets.test.knockon.dev/a -n {}",
        script.name()
    );
    assert!(message.contains(&command), "{message}");
    assert_eq!(script.failure_of("b").await, "no Secret");
    for widget in ["a", "b"] {
        script.widgets.delete(widget).await;
    }
}
