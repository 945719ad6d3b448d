//! Writes that must not land on an object which the run has not seen, or which is someone else's.

use std::time::Duration;

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use knockon_sdk::{Error, Input, Kind, Run, Selector};
use serde_json::{Value, json};

use super::{
    scripted::{Script, config_map, intrude, read_value},
    targets::shared_stack,
};

fn told<T>(result: Result<T, Error>) -> String {
    result.map_or_else(|error| error.to_string(), |_| "wrote".into())
}

fn owned(run: &Run, name: &str) -> ConfigMap {
    let mut map = config_map(name, "ours");
    run.own(&mut map);
    map
}

#[tokio::test]
async fn apply_after_absent_spares_an_object_that_has_appeared() {
    let stack = shared_stack().await;
    let script = Script::new(&stack).await;
    let maps = script.maps.api().await;
    script
        .start(move |_, run| {
            let maps = maps.clone();
            async move {
                let name = run.name();
                let value = read_value(&run, name).await?;
                if value == "absent" {
                    intrude(&maps, name, json!({"value": "theirs"})).await?;
                    while name == "indexed" && read_value(&run, name).await? == "absent" {
                        tokio::time::sleep(Duration::from_millis(10)).await;
                    }
                    run.apply(&config_map(name, "generated")).await?;
                }
                Ok(format!("found {value}"))
            }
        })
        .await;
    for name in ["racing", "indexed"] {
        script.widget(name, json!({})).await;
        assert_eq!(script.note_of(name).await, "found theirs");
        assert_eq!(script.maps.get(name).await["data"]["value"], "theirs");
    }
}

#[tokio::test]
async fn apply_does_not_revive_an_object_that_went_after_the_run_read_it() {
    let stack = shared_stack().await;
    let script = Script::new(&stack).await;
    script.map("s", "theirs").await;
    let maps = script.maps.api().await;
    script
        .start(move |_, run| {
            let maps = maps.clone();
            async move {
                if read_value(&run, "s").await? == "absent" {
                    return Ok("finds nothing".into());
                }
                maps.delete("s", &kube::api::DeleteParams::default())
                    .await?;
                while read_value(&run, "s").await? != "absent" {
                    tokio::time::sleep(Duration::from_millis(10)).await;
                }
                run.apply(&config_map("s", "edited")).await?;
                Ok("edited".into())
            }
        })
        .await;
    script.expect(&[]).await;
    script.widget("a", json!({})).await;
    assert_eq!(script.note_of("a").await, "finds nothing");
    assert_eq!(script.maps.find("s").await, None);
}

#[tokio::test]
async fn an_object_outside_the_filter_is_named_and_left_alone() {
    let stack = shared_stack().await;
    let script = Script::new(&stack).await;
    let ours = Input::<Secret>::all()
        .namespaces([script.name()])
        .labels(Selector::from_iter([("ours", "")]));
    let declaration = script.declaration().manages(ours);
    script
        .start_as(declaration, &[], async |_, run| {
            if run.get::<Secret>(run.name()).await?.is_some() {
                return Ok("found".into());
            }
            let secret: Secret = serde_json::from_value(json!({
                "metadata": {"name": run.name(), "labels": {"ours": ""}},
                "stringData": {"password": "generated"},
            }))?;
            Ok(told(match run.name() {
                "apply" => run.apply(&secret).await,
                "adopt" => run.adopt(&secret).await,
                _ => run.create(&secret).await,
            }))
        })
        .await;
    let secrets = stack.objects("v1", "Secret");
    let try_to = async |verb: &str| {
        let theirs = json!({"metadata": {"name": verb}, "data": {"password": "dXNlcg=="}});
        secrets.create(theirs).await;
        script.widget(verb, json!({})).await;
        let note = script.note_of(verb).await;
        (note, secrets.get(verb).await["data"]["password"].take())
    };
    for verb in ["apply", "create"] {
        let (note, password) = try_to(verb).await;
        assert_eq!(password, "dXNlcg==");
        assert!(note.contains("exists, but lacks the labels"), "{note}");
    }
    assert_eq!(try_to("adopt").await.1, "Z2VuZXJhdGVk");
}

#[tokio::test]
async fn a_strangers_object_is_adopted_only_on_purpose() {
    let stack = shared_stack().await;
    let script = Script::new(&stack).await;
    script
        .start(async |widget, run| {
            let map = owned(&run, run.name());
            Ok(told(match widget.data["spec"]["adopt"].as_bool() {
                Some(true) => run.adopt(&map).await,
                _ => run.apply(&map).await,
            }))
        })
        .await;
    let boss = script.maps.apply(json!(config_map("boss", ""))).await;
    let boss = json!([{
        "apiVersion": "v1", "kind": "ConfigMap", "name": "boss",
        "uid": boss["metadata"]["uid"], "controller": true,
    }]);
    for (name, owners, reason) in [
        ("free", Value::Null, "was made by someone else"),
        ("taken", boss, "is controlled by ConfigMap boss"),
    ] {
        let theirs = json!({"metadata": {"name": name, "ownerReferences": owners}});
        let theirs = script.maps.create(theirs).await;
        script.widget(name, json!({})).await;
        let note = script.note_of(name).await;
        assert!(note.contains(reason), "{note}");
        assert_eq!(script.maps.get(name).await, theirs);

        let widget = script.widget(name, json!({"adopt": true})).await;
        let map = script.maps.wait_for(name, "/data/value", json!("ours"));
        let owners = map.await["metadata"]["ownerReferences"].take();
        assert_eq!(owners.as_array().unwrap().len(), 1);
        assert_eq!(owners[0]["uid"], widget["metadata"]["uid"]);
    }
}

#[tokio::test]
async fn an_owner_in_another_cluster_is_refused() {
    let stack = shared_stack().await;
    let script = Script::new(&stack).await;
    let kubeconfig = kube::config::Kubeconfig::read_from(stack.kubeconfig()).unwrap();
    let options = kube::config::KubeConfigOptions::default();
    let config = kube::Config::from_custom_kubeconfig(kubeconfig, &options);
    let config = config.await.unwrap();
    script
        .start(move |_, run| {
            let config = config.clone();
            async move {
                let map = owned(&run, "s");
                let remote = run.remote(config, Duration::from_hours(1))?;
                let named = run.objects(&Kind::of().on_cluster("other"));
                let (remote, named) = (remote.apply(&map).await, named.create(&map).await);
                Ok(format!("{}; {}", told(remote), told(named)))
            }
        })
        .await;
    script.widget("a", json!({})).await;
    let note = script.note_of("a").await;
    let refusals = note.matches("cannot be owned by a primary of another cluster");
    assert_eq!(refusals.count(), 2, "{note}");
}

#[tokio::test]
async fn a_run_narrowed_to_one_namespace_writes_to_no_other() {
    let stack = shared_stack().await;
    let script = Script::new(&stack).await;
    script
        .start(async |_, run| {
            let mut map = config_map("s", "");
            map.metadata.namespace = run.primary_namespace().map(Into::into);
            Ok(told(run.namespace("default").apply(&map).await))
        })
        .await;
    script.widget("a", json!({})).await;
    let note = script.note_of("a").await;
    assert!(note.contains("is not in the namespace default"), "{note}");
    assert_eq!(script.maps.find("s").await, None);
}

#[tokio::test]
async fn a_handled_already_exists_is_no_reason_to_run_again() {
    let stack = shared_stack().await;
    let script = Script::new(&stack).await;
    script.map("s", "theirs").await;
    script
        .start(async |_, run| {
            let refused = run.create(&config_map("s", "ours")).await.err();
            Ok(format!("{:?}", refused.and_then(|error| error.code())))
        })
        .await;
    script.widget("a", json!({})).await;
    script.expect(&["a Some(409)"]).await;
}

#[tokio::test]
async fn an_error_or_a_panic_after_a_conflict_is_a_failure() {
    let stack = shared_stack().await;
    let script = Script::new(&stack).await;
    script.map("s", "").await;
    script
        .start(async |_, run| {
            let mut stale = run.get::<ConfigMap>("s").await?.ok_or("no ConfigMap")?;
            stale.metadata.resource_version = Some("1".into());
            let refused = run.patch(&stale, json!({"data": {"a": "b"}})).await;
            assert!(matches!(refused, Err(Error::Conflict { .. })));
            assert!(run.name() != "panics", "its own fault");
            Err("its own fault".into())
        })
        .await;
    for name in ["fails", "panics"] {
        script.widget(name, json!({})).await;
        let error = script.failure_of(name).await;
        assert!(error.contains("its own fault"), "{error}");
        script.widgets.delete(name).await;
    }
}
