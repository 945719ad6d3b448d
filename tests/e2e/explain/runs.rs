//! `knockon why`, `graph`, `watch` and `trigger`.

use std::{sync::Arc, time::Duration};

use serde_json::json;
use tokio::sync::Semaphore;

use super::{User, put_secret, stack, unpadded};
use crate::{
    pipeline::{
        scripted::{Script, config_map, read_value},
        targets::Example,
    },
    support::{Foreground, eventually},
};

#[tokio::test]
async fn why_and_graph_tell_the_last_runs_cause_reads_and_writes() {
    let stack = stack().await;
    let admin = User::admin(&stack);
    let example = Example::given(&stack, &["a"], &[("x", &["a"]), ("y", &["a"])]).await;
    example
        .targets
        .patch("a", json!({"spec": {"secretName": "db"}}))
        .await;
    admin
        .until(
            "why target/a",
            &["secret/db (absent)", "when something that it read changes"],
        )
        .await;
    put_secret(&stack, "db", "user").await;

    let expected = "\
Cause: secret/db created by e2e
Read: target/a
 secret/db
 configs that refer to it: x, y
Wrote: target/a (updated)
Next run: when something that it read changes
";
    let why = admin
        .until("why TARGETS a", &["Last run: succeeded", expected])
        .await;
    assert!(!why.contains('\u{1b}') && !why.contains("hunter2"), "{why}");

    let tree = "\
target/a -n NS
├── secret/db read by name
├── config/x referrer
└── config/y referrer
";
    assert_eq!(unpadded(&admin.run("graph target/a").await), tree);
    admin
        .until(
            "graph secret/db",
            &["secret/db -n NS\n└── wakes target/a read by name"],
        )
        .await;
    admin
        .until(
            "graph target/a -o mermaid",
            &["n0 -->|\"read by name\"| n1"],
        )
        .await;
    admin
        .until("graph target/a -o dot", &["n1 [label=\"secret/db\"]"])
        .await;
}

#[tokio::test]
async fn why_names_the_run_whose_write_was_the_cause_and_the_next_timer() {
    let stack = stack().await;
    let admin = User::admin(&stack);
    let script = Script::new(&stack).await;
    script
        .start(async |_, run| {
            if run.name() == "writer" {
                run.apply(&config_map("note", "hello")).await?;
            }
            run.requeue_after(Duration::from_hours(10));
            read_value(&run, "note").await
        })
        .await;
    script.widget("reader", json!({})).await;
    admin
        .until(
            "why widget/reader",
            &["Cause: widget/reader created by e2e", "(timer)"],
        )
        .await;
    script.widget("writer", json!({})).await;
    let cause = "Cause: configmap/note created by NS (widget/writer)";
    admin
        .until("why widget/reader", &[cause, "Next run: in 9h (timer)"])
        .await;
}

#[tokio::test]
async fn a_trigger_causes_one_run_which_a_watch_shows() {
    let stack = stack().await;
    let admin = User::admin(&stack);
    let example = Example::given(&stack, &["a", "b"], &[]).await;
    admin.until_idle("target/a").await;
    let watch = Foreground::start(admin.command("watch target/a")).await;
    watch.line("UTC").await;

    assert_eq!(
        admin.run("trigger target/a").await,
        "target/a triggered (example)\n"
    );
    example.wait_for_run("a").await;
    assert_eq!(example.ran().await, ["a"]);
    example.point("x", &["a", "b"]).await;
    let output = eventually("two runs in the watch", async || {
        Some(unpadded(&watch.output())).filter(|output| output.contains("config/x"))
    })
    .await;
    let lines: Vec<_> = output.lines().skip(1).collect();
    assert_eq!(lines.len(), 2, "{output}");
    for (line, cause) in lines
        .iter()
        .zip(["triggered by admin", "config/x created by e2e"])
    {
        let run = format!("target/a {} example succeeded", stack.namespace());
        assert!(line.contains(&run) && line.ends_with(cause), "{output}");
    }
}

#[tokio::test]
async fn a_trigger_during_a_run_causes_another() {
    let stack = stack().await;
    let admin = User::admin(&stack);
    let script = Script::new(&stack).await;
    let gate = Arc::new(Semaphore::new(0));
    let held = gate.clone();
    script
        .start(move |_, _| {
            let gate = held.clone();
            async move { Ok(gate.acquire().await.map(|_| "ran".into())?) }
        })
        .await;
    script.widget("slow", json!({})).await;
    admin
        .until("why widget/slow", &["Next run: under way"])
        .await;
    admin.run("trigger widget/slow").await;
    gate.add_permits(1);
    admin
        .until("why widget/slow", &["Cause: triggered by admin"])
        .await;
    script.expect(&["slow ran", "slow ran"]).await;
}
