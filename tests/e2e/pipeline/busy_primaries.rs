//! The status of a primary that is edited during each run.

use serde_json::{Value, json};

use super::{
    scripted::{Script, widget_kind},
    targets::shared_stack,
};

/// Each run makes the next edit behind its own back, sets the status twice and says how that went.
async fn edit_during_runs(script: &Script<'_>, edits: Vec<Value>) {
    let (widgets, edits) = (
        script.widgets.api().await,
        parking_lot::Mutex::new(edits.into_iter()),
    );
    script
        .start(move |widget, run| {
            let (widgets, edit) = (widgets.clone(), edits.lock().next());
            async move {
                let Some(edit) = edit else {
                    return Ok("rests".to_owned());
                };
                let patch = kube::api::Patch::Merge(&edit);
                widgets
                    .patch(run.name(), &kube::api::PatchParams::default(), &patch)
                    .await?;
                let own = run.objects(&widget_kind());
                for step in 1..=2 {
                    let status = json!({"step": step, "text": "a < b & c", "edit": edit});
                    if own.set_status(&widget, status).await.is_err() {
                        return Ok("conflicts".to_owned());
                    }
                }
                Ok("sets".to_owned())
            }
        })
        .await;
    script.widget("a", json!({})).await;
}

#[tokio::test]
async fn annotations_fail_no_status_write_and_still_wake_the_primary() {
    let stack = shared_stack().await;
    let script = Script::new(&stack).await;
    let edit = |text| json!({"metadata": {"annotations": {"touched": text}}});
    edit_during_runs(&script, vec![edit("once"), edit("twice")]).await;
    script.expect(&["a sets", "a sets", "a rests"]).await;
    let status = script.widgets.get("a").await["status"].take();
    assert_eq!(
        (&status["step"], &status["edit"]),
        (&json!(2), &edit("twice"))
    );
}

#[tokio::test]
async fn a_new_spec_does_fail_it() {
    let stack = shared_stack().await;
    let script = Script::new(&stack).await;
    edit_during_runs(&script, vec![json!({"spec": {"size": 2}})]).await;
    script.expect(&["a conflicts", "a rests"]).await;
    assert_eq!(script.widgets.get("a").await["status"], Value::Null);
}
