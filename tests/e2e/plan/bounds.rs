//! A plan leaves no trace, holds up no real run, and ends.

use std::sync::Arc;

use futures::{FutureExt, StreamExt, future::join_all};
use knockon_sdk::{Run, Severity};
use serde_json::json;
use tokio::sync::watch;

use super::{plan, stack, try_plan, until_at_rest, widget};
use crate::{
    explain::User,
    pipeline::scripted::{Script, config_map, read_value},
    support::eventually,
};

#[tokio::test]
async fn an_operator_that_does_not_declare_it_is_not_run() {
    let stack = stack().await;
    let script = Script::new(&stack).await;
    script.start(async |_, _| Ok("ran".into())).await;
    until_at_rest(&stack, script.name(), "").await;
    let printed = plan(&User::admin(&stack), &[widget("w", &json!({}))], &[]).await;
    let stop =
        "The plan stops here, because its operator does not declare that it can be previewed";
    printed.assert(1, &[stop, "1 primary would run without a preview"]);
    script.expect(&[]).await;
}

#[tokio::test]
async fn a_plan_leaves_no_claim_receipt_or_event_and_is_cut_off_if_it_never_rests() {
    let stack = stack().await;
    let (script, admin) = (Script::new(&stack).await, User::admin(&stack));
    let reconcile = async |widget: kube::api::DynamicObject, run: Run| {
        run.event(Severity::Normal, "Ran", "It ran").await;
        if widget.data["spec"]["fails"] == true {
            return Err("it was asked to".into());
        }
        let count = read_value(&run, run.name()).await?.parse().unwrap_or(0);
        run.apply(&config_map(run.name(), &(count + 1).to_string()))
            .await?;
        Ok("counted".to_owned())
    };
    script
        .start_as(script.declaration().previewable(), &[], reconcile)
        .await;
    until_at_rest(&stack, script.name(), "").await;
    let nats = stack.nats_client("indexer").await;
    let records = nats.subscribe(format!("knockon.run.{}.>", script.name()));
    let mut records = records.await.unwrap();
    nats.flush().await.unwrap();

    let failing = plan(&admin, &[widget("w", &json!({"fails": true}))], &[]).await;
    failing.assert(1, &["# It would fail: it was asked to"]);
    let endless = plan(&admin, &[widget("w", &json!({}))], &[]).await;
    endless.assert(
        1,
        &["value: \"32\"", "does not rest after 32 runs in a row"],
    );
    let many: Vec<_> = (0..501)
        .map(|n| widget(&format!("w{n}"), &json!({})))
        .collect();
    plan(&admin, &many, &[])
        .await
        .assert(2, &["at most 500 objects"]);

    // The first record is that of the first real run.
    script.widget("fence", json!({})).await;
    let subject = records.next().await.unwrap().subject;
    assert!(subject.ends_with(".fence"), "{subject}");
    assert_eq!(stack.objects("v1", "Event").list("").await, [""; 0]);
    assert_eq!(script.maps.find("w").await, None);
}

#[tokio::test]
async fn previews_and_real_runs_do_not_wait_for_each_other_and_plans_are_limited_in_number() {
    let stack = stack().await;
    let (script, admin) = (Script::new(&stack).await, User::admin(&stack));
    let (gate, notes) = (Arc::new(watch::Sender::new(false)), script.notes.clone());
    let opened = gate.clone();
    let reconcile = move |widget: kube::api::DynamicObject, run: Run| {
        let (mut opened, notes) = (opened.subscribe(), notes.clone());
        async move {
            if widget.data["spec"]["waits"] == true {
                notes.add(format!("waiting, preview {}", run.is_preview()));
                opened.wait_for(|it| *it).map(drop).await;
            }
            Ok(format!("preview {}", run.is_preview()))
        }
    };
    let declaration = script.declaration().previewable();
    script
        .start_as(declaration, &["--concurrency", "1"], reconcile)
        .await;
    until_at_rest(&stack, script.name(), "").await;
    let (waiting, quick) = (
        [widget("slow", &json!({"waits": true}))],
        [widget("quick", &json!({}))],
    );

    let plans = join_all([(); 4].map(|()| plan(&admin, &waiting, &[])));
    let meanwhile = async {
        eventually("four previews", async || {
            script.notes.count("waiting, preview true") >= 4
        })
        .await;
        assert!(try_plan(&admin, &quick, &[]).await.is_busy());
        script.widget("real", json!({})).await;
        script.notes.wait_for("real preview false").await;
        gate.send_replace(true);
    };
    for printed in tokio::join!(plans, meanwhile).0 {
        printed.assert(1, &["1 primary would run and write nothing"]);
    }

    gate.send_replace(false);
    script.widget("slow", json!({"waits": true})).await;
    script.notes.wait_for("waiting, preview false").await;
    let printed = plan(&admin, &quick, &[]).await;
    printed.assert(1, &["1 primary would run and write nothing"]);
    gate.send_replace(true);
}
