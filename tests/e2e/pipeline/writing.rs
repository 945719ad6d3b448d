//! Apply, prune and status, against the API server's own merging.

use k8s_openapi::api::{
    apps::v1::Deployment,
    core::v1::{ConfigMap, Service},
};
use knockon_sdk::{Input, Severity};
use serde_json::{Value, json};

use super::{
    scripted::{Script, config_map, widget_kind},
    targets::shared_stack,
};

fn workload(labels: &Value, env: &Value) -> Value {
    let container = json!({"name": "c", "image": "i", "env": env, "ports": [{"containerPort": 80}], "resources": {}});
    json!({
        "deployment": {
            "metadata": {"name": "w", "labels": labels},
            "spec": {
                "selector": {"matchLabels": {"app": "w"}},
                "template": {
                    "metadata": {"labels": {"app": "w"}},
                    "spec": {"containers": [container], "hostNetwork": false, "volumes": []},
                },
            },
        },
        "service": {"metadata": {"name": "w"}, "spec": {"ports": [{"port": 80}]}},
    })
}

#[tokio::test]
async fn apply_stores_any_text_as_it_is() {
    const TEXT: &str = "\u{7f} \u{85} \u{9f} \u{2028} \u{2029} \u{feff} \u{ffff} \r\n \\u0041 é 🙂";
    let stack = shared_stack().await;
    let script = Script::new(&stack).await;
    script
        .start(async |_, run| {
            run.apply(&config_map("text", TEXT)).await?;
            Ok("applied".into())
        })
        .await;
    script.widget("a", json!({})).await;
    script.expect(&["a applied"]).await;
    assert_eq!(script.maps.get("text").await["data"]["value"], TEXT);
}

#[tokio::test]
async fn apply_writes_only_a_difference_and_removes_only_its_own_fields() {
    let stack = shared_stack().await;
    let script = Script::new(&stack).await;
    let declaration = script
        .declaration()
        .manages(Input::<Deployment>::all().namespaces([script.name()]))
        .manages(Input::<Service>::all().namespaces([script.name()]));
    script
        .start_as(declaration, &[], async |mut widget, run| {
            let mut spec = widget.data["spec"].take();
            run.apply::<Deployment>(&serde_json::from_value(spec["deployment"].take())?)
                .await?;
            run.apply::<Service>(&serde_json::from_value(spec["service"].take())?)
                .await?;
            Ok("applied".into())
        })
        .await;
    let deployments = stack.objects("apps/v1", "Deployment");
    let env = json!([{"name": "A", "value": "1"}, {"name": "B", "value": ""}]);
    script
        .widget("a", workload(&json!({"kept": "1", "dropped": "1"}), &env))
        .await;
    script.expect(&["a applied"]).await;

    let audit = stack.audit();
    let written = || {
        audit
            .writes(script.name())
            .into_iter()
            .map(|it| it.resource)
            .collect::<Vec<_>>()
    };
    deployments
        .patch("w", json!({"metadata": {"labels": {"foreign": "1"}}}))
        .await;
    script.expect(&["a applied"]).await;
    assert_eq!(written(), [""; 0]);

    deployments
        .patch("w", json!({"metadata": {"labels": {"kept": "drifted"}}}))
        .await;
    script.expect(&["a applied"]).await;
    script
        .widget("a", workload(&json!({"kept": "1"}), &json!([])))
        .await;
    script.expect(&["a applied"]).await;
    let deployment = deployments.get("w").await;
    assert_eq!(
        deployment["metadata"]["labels"],
        json!({"kept": "1", "foreign": "1"})
    );
    assert_eq!(
        deployment["spec"]["template"]["spec"]["containers"][0]["env"],
        json!(null)
    );
    assert_eq!(written(), ["deployments"; 2]);
}

#[tokio::test]
async fn pruning_deletes_what_the_primary_no_longer_wants_and_nothing_else() {
    let stack = shared_stack().await;
    let script = Script::new(&stack).await;
    script
        .start(async |mut widget, run| {
            for name in serde_json::from_value::<Vec<String>>(widget.data["spec"]["maps"].take())? {
                let mut map = config_map(&name, "");
                run.own(&mut map);
                run.apply(&map).await?;
            }
            run.prune_owned::<ConfigMap>().await?;
            Ok("pruned".into())
        })
        .await;
    script.map("unowned", "").await;
    script.widget("a", json!({"maps": ["a1", "a2"]})).await;
    script.widget("b", json!({"maps": ["b1"]})).await;
    script.expect(&["a pruned", "b pruned"]).await;

    let owners = script.maps.get("a1").await["metadata"]["ownerReferences"].take();
    script
        .maps
        .create(json!({"metadata": {"name": "a0", "ownerReferences": owners}}))
        .await;
    script.widget("a", json!({"maps": ["a2"]})).await;
    script.maps.wait_until_gone("a1").await;
    for kept in ["a0", "a2", "b1", "unowned"] {
        assert!(script.maps.find(kept).await.is_some(), "{kept}");
    }
}

#[tokio::test]
async fn writes_in_one_run_build_on_each_other_and_repeat_nothing() {
    let stack = shared_stack().await;
    let script = Script::new(&stack).await;
    script
        .start(async |mut widget, run| {
            let widgets = run.objects(&widget_kind());
            if widget.data["status"].is_null() {
                widgets
                    .set_status(&widget, json!({"step": 1, "scratch": true}))
                    .await?;
                run.event(Severity::Normal, "Started", "for the first time")
                    .await;
            }
            // Editing the copy must not make the status look written already.
            widget.data["status"] = json!({"step": 2});
            widgets.set_status(&widget, &widget.data["status"]).await?;
            Ok("done".into())
        })
        .await;
    script.widget("a", json!({})).await;
    script.expect(&["a done"]).await;
    assert_eq!(script.widgets.get("a").await["status"], json!({"step": 2}));
    let events = stack.objects("v1", "Event").list("").await;
    assert_eq!(
        events
            .iter()
            .map(|event| &event["reason"])
            .collect::<Vec<_>>(),
        ["Started"]
    );

    let audit = stack.audit();
    script.widget("a", json!({"edited": true})).await;
    script.expect(&["a done"]).await;
    assert_eq!(audit.writes(script.name()), []);
}
