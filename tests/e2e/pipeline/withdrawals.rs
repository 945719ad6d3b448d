//! What an operator stops applying goes, and leaves what it asked for.

use k8s_openapi::api::core::v1::Secret;
use knockon_sandbox::crd::{Scope, StandIn};
use knockon_sdk::{Input, Kind};
use serde_json::{Value, json};

use super::{scripted::Script, targets::shared_stack};

fn gadgets() -> Kind {
    Kind::namespaced("test.knockon.dev/v1", "Gadget", "gadgets")
}

fn gadget_crd() -> Value {
    let map_of = |values: Value| json!({"type": "object", "additionalProperties": values});
    let (text, group) = (json!({"type": "string"}), "test.knockon.dev");
    let part = json!({"type": "object", "required": ["name"], "properties": {
        "name": text, "selector": map_of(text.clone()),
    }});
    let spec = json!({"type": "object", "properties": {
        "selector": map_of(text.clone()),
        "volumes": map_of(part.clone()),
        "parts": {
            "type": "array", "items": part,
            "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"],
        },
        "free": {"type": "object", "x-kubernetes-preserve-unknown-fields": true},
    }});
    let mut crd = json!(StandIn::new(group, "v1", "Gadget", "gadgets", Scope::Namespaced).crd());
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"] =
        json!({"type": "object", "properties": {"spec": spec}});
    crd
}

#[tokio::test]
async fn an_emptied_map_or_list_becomes_empty() {
    let stack = shared_stack().await;
    let script = Script::new(&stack).await;
    stack.install_crds([gadget_crd()]).await;
    let input = Input::of(gadgets()).namespaces([script.name()]);
    let declaration = script.declaration().manages(input);
    script
        .start_as(declaration, &[], async |widget, run| {
            let spec: Value = serde_json::from_str(widget.data["spec"]["json"].as_str().unwrap())?;
            let gadget = serde_json::from_value(json!({"metadata": {"name": "g"}, "spec": spec}))?;
            let applied = run.objects(&gadgets()).apply(&gadget).await;
            Ok(applied.map_or_else(|it| it.to_string(), |it| it.data["spec"].to_string()))
        })
        .await;
    let apply = async |spec: &Value| {
        script.widget("a", json!({"json": spec.to_string()})).await;
        script.note_of("a").await
    };
    let one = json!({"a/b": "1"});
    let full = json!({
        "selector": one, "volumes": {"v": {"name": "v", "selector": one}},
        "parts": [{"name": "p"}, {"name": "q", "selector": one}], "free": {"deep": one},
    });
    let inner = json!({
        "selector": {}, "volumes": {"v": {"name": "v", "selector": {}}},
        "parts": [{"name": "q", "selector": {}}], "free": {"deep": {}},
    });
    let outer = json!({"selector": {}, "volumes": {}, "parts": [], "free": {}});
    for spec in [&full, &inner, &outer, &full, &json!({}), &full, &outer] {
        assert_eq!(apply(spec).await, spec.to_string());
    }

    let audit = stack.audit();
    script.widgets.patch("a", json!({"spec": {"n": 1}})).await;
    script.expect(&[&format!("a {outer}")]).await;
    assert_eq!(audit.writes(script.name()), []);

    apply(&full).await;
    let theirs = json!({"spec": {"selector": {"theirs": "1"}}});
    let stored = stack.objects("test.knockon.dev/v1", "Gadget");
    stored.patch("g", theirs).await;
    script.note_of("a").await;
    let shared = apply(&json!({"selector": {}})).await;
    assert_eq!(shared, r#"{"selector":{"theirs":"1"}}"#);
}

#[tokio::test]
async fn a_key_withdrawn_from_string_data_goes() {
    let stack = shared_stack().await;
    let script = Script::new(&stack).await;
    let input = Input::<Secret>::all().namespaces([script.name()]);
    let declaration = script.declaration().manages(input);
    script
        .start_as(declaration, &[], async |widget, run| {
            let secret = json!({"metadata": {"name": "s"}, "stringData": widget.data["spec"]});
            let secret = run
                .apply::<Secret>(&serde_json::from_value(secret)?)
                .await?;
            Ok(json!(secret.data).to_string())
        })
        .await;
    script.widget("a", json!({"x": "1", "y": "2"})).await;
    assert_eq!(script.note_of("a").await, r#"{"x":"MQ==","y":"Mg=="}"#);
    script.widget("a", json!({"x": "1"})).await;
    assert_eq!(script.note_of("a").await, r#"{"x":"MQ=="}"#);

    let audit = stack.audit();
    let label = json!({"metadata": {"labels": {"touched": ""}}});
    script.widgets.patch("a", label).await;
    script.expect(&[r#"a {"x":"MQ=="}"#]).await;
    assert_eq!(audit.writes(script.name()), []);
}
