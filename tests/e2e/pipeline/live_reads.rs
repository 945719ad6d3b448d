//! Reads that go to the API server: what they may conclude, and what they may cost.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use k8s_openapi::api::core::v1::ConfigMap;
use knockon_sandbox::crd::{Scope, StandIn};
use knockon_sdk::{Error, Input, Kind, RawWrite, Selector, Verb};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{
    scripted::{Script, config_map},
    targets::shared_stack,
};
use crate::support::eventually;

#[tokio::test]
async fn a_version_that_is_not_served_is_an_error_and_no_absence() {
    const GROUP: &str = "retired.knockon.dev";
    let stack = shared_stack().await;
    let script = Script::new(&stack).await;
    let relics = StandIn::new(GROUP, "v2", "Relic", "relics", Scope::Namespaced);
    stack.install_crds([relics.crd()]).await;
    let rule =
        json!({"apiGroups": [GROUP], "resources": ["*"], "verbs": ["get", "list", "delete"]});
    let declaration = script
        .declaration()
        .allow(serde_json::from_value(rule).unwrap());
    script
        .start_as(declaration, &[], async |_, run| {
            let (version, plural) = run.name().split_once('-').unwrap();
            let name = if plural == "relics" { "Relic" } else { "Other" };
            let kind: Kind = Kind::namespaced(&format!("{GROUP}/{version}"), name, plural);
            let relics = run.polled(Duration::from_hours(1)).objects(&kind);
            let answers = [
                relics.get("r").await.map(|it| it.is_some()),
                relics
                    .list(&Selector::default())
                    .await
                    .map(|it| !it.is_empty()),
                relics.is_served().await,
                run.discover(&kind.api_version(), name)
                    .await
                    .map(|it| it.is_some()),
                relics
                    .send(RawWrite::new(Verb::Delete, "r", Value::Null))
                    .await
                    .map(|()| false),
            ];
            let told = |answer: Result<bool, Error>| match answer {
                Err(error) if error.to_string().contains("v2") => "see-v2".to_owned(),
                other => format!("{other:?}"),
            };
            Ok(answers.map(told).join(" "))
        })
        .await;
    for (name, expected) in [
        (
            "v2-relics",
            "Ok(false) Ok(false) Ok(true) Ok(true) Ok(false)",
        ),
        (
            "v1-others",
            "Ok(false) Ok(false) Ok(false) Ok(false) Ok(false)",
        ),
        ("v1-relics", "see-v2 see-v2 see-v2 see-v2 see-v2"),
    ] {
        script.widget(name, json!({})).await;
        assert_eq!(script.note_of(name).await, expected);
    }
}

/// Starts an operator that finds its child and then shrugs off a write that gets a 500, and waits
/// for its fifth run. Returns when each began.
async fn lose_five_writes(script: &Script<'_>) -> Vec<Instant> {
    let starts = Arc::new(Mutex::new(Vec::new()));
    let noted = starts.clone();
    let declaration = script.declaration().reads(Input::<ConfigMap>::all());
    script
        .start_as(declaration, &[], move |_, run| {
            noted.lock().push(Instant::now());
            async move {
                let mut child = config_map("child", "body");
                run.own(&mut child);
                run.apply(&child).await?;
                let children = run.referrers::<ConfigMap>().await?;
                // The API server answers an apply that does not fit the schema with a 500.
                let unfit = json!({"metadata": {"name": "unfit"}, "data": {"value": 1}});
                let maps: Kind = Kind::namespaced("v1", "ConfigMap", "configmaps");
                let unfit = serde_json::from_value(unfit)?;
                let code = run.objects(&maps).apply(&unfit).await.unwrap_err().code();
                let data: Vec<_> = children.into_iter().map(|it| it.data).collect();
                Ok(format!("{} {code:?}", json!(data)))
            }
        })
        .await;
    script.widget("a", json!({})).await;
    let note = r#"a [{"value":"body"}] Some(500)"#;
    assert_eq!(format!("a {}", script.note_of("a").await), note);
    eventually("four more runs", async || script.notes.count(note) >= 4).await;
    script.widgets.delete("a").await;
    starts.lock().clone()
}

#[tokio::test]
async fn after_a_lost_write_only_its_type_is_read_live_and_only_in_the_primarys_namespace() {
    let stack = shared_stack().await;
    let (script, audit) = (Script::new(&stack).await, stack.audit());
    lose_five_writes(&script).await;
    let mut reads = audit.requests(script.name());
    reads.retain(|it| ["get", "list"].contains(&&*it.verb) && it.resource != "operatorinputs");
    assert!(reads.iter().any(|it| it.verb == "list"), "{reads:?}");
    reads.retain(|it| it.resource != "configmaps" || it.namespace != script.name());
    assert_eq!(reads, []);
}

#[tokio::test]
async fn repeats_after_a_handled_5xx_back_off() {
    let stack = shared_stack().await;
    let starts = lose_five_writes(&Script::new(&stack).await).await;
    // A lower bound, which a slow machine cannot break.
    let fourth_wait = starts[4] - starts[3];
    assert!(fourth_wait > Duration::from_millis(1900), "{fourth_wait:?}");
}
