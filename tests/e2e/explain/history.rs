//! `knockon history`.

use std::time::Duration;

use async_nats::jetstream::{self, Context};
use serde_json::{Value, json};

use super::{User, stack, start_on, unpadded};
use crate::{
    faults::storage::{Hog, limit_server},
    pipeline::{
        scripted::{Script, config_map, read_value},
        targets::Example,
    },
    support::{Stack, eventually},
};

const MIB: u64 = 1 << 20;

#[tokio::test]
async fn history_tells_causes_authors_and_writes_even_after_a_deletion() {
    let stack = stack().await;
    let (admin, script) = (User::admin(&stack), Script::new(&stack).await);
    script
        .start(async |widget, run| {
            if run.name() == "writer" {
                let value = widget.data["spec"]["value"].as_str().unwrap_or_default();
                run.apply(&config_map("note", value)).await?;
                return Ok(String::new());
            }
            // Not before, or a timer's run could see the note in place of the run that it wakes.
            let value = read_value(&run, "note").await?;
            if value != "absent" {
                run.requeue_after(Duration::from_millis(100));
            }
            Ok(value)
        })
        .await;
    script.widget("reader", json!({})).await;
    script.notes.wait_for("reader absent").await;
    script.widget("writer", json!({"value": "hunter2"})).await;
    let reader = [
        "widget/reader created by e2e nothing",
        "configmap/note created by NS (widget/writer) nothing",
        " runs since ",
    ];
    let table = admin.until("history widget/reader", &reader).await;
    assert!(
        unpadded(&table).starts_with("UTC OPERATOR OUTCOME TOOK CAUSE WROTE\n"),
        "{table}"
    );
    for name in ["reader", "writer"] {
        script.widgets.delete(name).await;
    }
    eventually("the deletion", async || {
        admin.attempt("why widget/writer").await.is_err()
    })
    .await;

    let wrote = "widget/writer created by e2e configmap/note (created)";
    admin.until("history widget/writer", &[wrote]).await;
    admin
        .until("history cm/note", &[" widget/writer NS succeeded ", wrote])
        .await;
    let history = admin.json("history widget/writer --cascade").await;
    let (first, woken) = (&history["entries"][0], &history["cascade"][0]);
    assert_eq!(woken["primary"]["name"], "reader", "{history}");
    assert_eq!(
        woken["wokenBy"],
        json!({"id": first["id"], "primary": first["primary"]})
    );
    assert!(!history.to_string().contains("hunter2"));

    let limited = admin.json("history widget/reader --limit=1").await;
    assert_eq!(limited["entries"][0]["cause"]["action"], "Created");
    assert_eq!(limited["truncated"], true);
    assert_eq!(
        admin.json("history widget/writer --since=1h").await["entries"][0],
        *first
    );
    assert_eq!(
        admin.run("history widget/writer --since=2999-01-01").await,
        "No run on record reconciled or wrote widget/writer -n NS.\n"
    );
}

#[tokio::test]
async fn history_holds_only_what_the_caller_may_list() {
    let stack = stack().await;
    let (admin, script) = (User::admin(&stack), Script::new(&stack).await);
    script
        .start(async |_, run| {
            run.apply(&config_map("private-copy", "")).await?;
            match &*read_value(&run, "private-input").await? {
                "absent" => Ok(String::new()),
                value => Err(std::io::Error::other(format!("cannot use {value}")).into()),
            }
        })
        .await;
    script.widget("w", json!({})).await;
    script.notes.wait_for("w ").await;
    script.map("private-input", "private-value").await;
    let error = "cannot use private-value";
    admin.until("history widget/w", &[error]).await;

    let [owner, reader] = ["owner", "reader"].map(|it| User::named(&stack, it));
    for line in ["history widget/w", "history widget/none"] {
        let refusal = owner.attempt(line).await.unwrap_err();
        assert!(refusal.contains("may not list widgets"), "{refusal}");
    }
    owner.allow("list", "test.knockon.dev", "widgets").await;
    let hidden = ["a change to something that you may not list", "(hidden: "];
    owner.until("history widget/w", &hidden).await;
    let answer = owner.json("history widget/w --cascade").await;
    assert!(
        !answer.to_string().contains("private") && answer["partial"] == true,
        "{answer}"
    );
    owner.allow("list", "", "configmaps").await;
    owner.until("history widget/w", &[error]).await;

    reader.allow("list", "", "configmaps").await;
    let answer = reader.json("history cm/private-copy").await;
    assert_eq!(
        [&answer["entries"], &answer["partial"]],
        [&json!([]), &json!(true)]
    );
}

/// Waits until the two streams may hold so many bytes between them.
async fn until_reserved(nats: &Context, bytes: u64) {
    eventually(&format!("history to have {bytes} bytes"), async || {
        let mut reserved = 0;
        for name in ["knockon_HISTORY", "knockon_ROUTINE"] {
            let stream = nats.get_stream(name).await;
            reserved += stream.map_or(0, |it| it.cached_info().config.max_bytes);
        }
        (reserved == bytes.cast_signed())
            .then_some(())
            .ok_or(reserved.to_string())
    })
    .await;
}

fn causes(history: &Value) -> Vec<&str> {
    let entries = history["entries"].as_array().unwrap().iter();
    entries
        .filter_map(|it| it["cause"]["object"]["name"].as_str())
        .collect()
}

#[tokio::test]
async fn history_gives_way_to_state_holds_up_no_run_and_a_pause_outlasts_a_wipe() {
    let stack = Stack::bare().await;
    limit_server(&stack, 20 * MIB);
    stack.nats().restart().await.unwrap();
    let _api = start_on(&stack, &["--history-age=1h"]).await;
    let admin = User::admin(&stack);
    let nats = jetstream::new(stack.nats_client("indexer").await);
    until_reserved(&nats, MIB).await;
    let example = Example::given(&stack, &["a", "b"], &[]).await;
    admin.until("history target/a", &["target/a created"]).await;

    // Runs go on while the stream refuses them, and are recorded once it takes them again.
    let stream = nats.get_stream("knockon_HISTORY").await.unwrap();
    let mut config = stream.cached_info().config.clone();
    assert_eq!(config.max_age, Duration::from_hours(1));
    config.max_message_size = 1;
    nats.update_stream(&config).await.unwrap();
    example.point("z", &["a"]).await;
    example.expect("a", "z").await;
    assert_eq!(causes(&admin.json("history target/a").await), ["a"]);
    config.max_message_size = -1;
    nats.update_stream(&config).await.unwrap();
    admin.until("history target/a", &["config/z created"]).await;

    let hog = Hog::declare(&stack).await;
    hog.grow(0..18).await;
    until_reserved(&nats, 0).await;
    hog.wait_until("Synced").await;
    example.point("y", &["a"]).await;
    example.expect("a", "y").await;
    admin
        .until("history target/a", &["Runs are not being recorded"])
        .await;
    hog.shrink(0..18).await;
    until_reserved(&nats, MIB).await;

    admin.run("pause target/a").await;
    example.ran().await;
    stack.nats().wipe().await.unwrap();
    example.point("x", &["a", "b"]).await;
    example.expect("b", "x").await;
    assert!(!example.ran().await.contains(&"a".to_owned()));
    admin.until("why target/a", &["Paused: by admin"]).await;
    admin.run("resume target/a").await;
    example.expect("a", "x").await;
    admin
        .until("history target/a", &["target/a (updated)"])
        .await;
}
