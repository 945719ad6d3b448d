//! The example operator, and awkward objects on their way through the pipeline.

use base64::{Engine, prelude::BASE64_STANDARD};
use futures::{FutureExt, StreamExt};
use k8s_openapi::api::rbac::v1::ClusterRole;
use knockon_core::Record;
use knockon_sdk::{Input, Operator, Selector};
use prost::Message;
use serde_json::json;

use super::{
    scripted::{Notes, launch},
    targets::{Example, own_stack, shared_stack},
};

#[tokio::test]
async fn a_target_takes_the_value_of_the_first_config_that_names_it() {
    let stack = shared_stack().await;
    let example = Example::given(
        &stack,
        &["a", "b", "c"],
        &[("s", &["a"]), ("t", &["a", "b"])],
    )
    .await;

    example.point("s", &["c"]).await;
    example.expect("a", "t").await;
    example.expect("c", "s").await;
    assert_eq!(example.ran().await, ["a", "c"]);

    example.configs.delete("t").await;
    example.expect("a", "default").await;
    example.expect("b", "default").await;
    assert_eq!(example.ran().await, ["a", "b"]);
}

#[tokio::test]
async fn a_secret_wakes_its_reader_and_its_value_stays_off_the_bus() {
    const SECRET: &str = "correct-horse-battery-staple";
    const PUBLIC: &str = "a-value-that-is-no-secret";
    let stack = shared_stack().await;
    let nats = stack.nats_client("indexer").await;
    let mut everything = nats.subscribe(">").await.unwrap();
    nats.flush().await.unwrap();
    let example = Example::given(&stack, &["a", "b"], &[(PUBLIC, &[])]).await;
    example
        .targets
        .patch("a", json!({"spec": {"secretName": "db"}}))
        .await;
    example.wait_for_run("a").await;
    example.ran().await;

    let file = stack.dir().join(format!("{}.json", stack.namespace()));
    for keys in [&["user"][..], &["password", "user"]] {
        let data: serde_json::Map<_, _> = keys
            .iter()
            .map(|key| ((*key).into(), json!(SECRET)))
            .collect();
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, "stringData": data});
        std::fs::write(&file, secret.to_string()).unwrap();
        stack
            .kubectl(&["apply", "-f", file.to_str().unwrap()])
            .await;
        example
            .targets
            .wait_for("a", "/status/secretKeys", json!(keys))
            .await;
        assert_eq!(example.ran().await, ["a"]);
    }
    let stored = stack.objects("v1", "Secret").get("db").await;
    assert!(
        stored["metadata"]["annotations"]
            .to_string()
            .contains(SECRET)
    );

    let (mut texts, mut secret_deltas) = (Vec::new(), 0);
    while let Some(Some(message)) = tokio::task::unconstrained(everything.next()).now_or_never() {
        texts.push(String::from_utf8_lossy(&message.payload).into_owned());
        let record = knockon_proto::v1::Record::decode(message.payload).ok();
        let record = record.and_then(|it| Record::try_from(it).ok());
        if let Some(Record::Receipt(_, receipt)) = &record {
            texts.push(format!("{receipt:?}"));
        }
        if let Some(Record::Delta(type_key, delta)) = record {
            secret_deltas +=
                usize::from(&*type_key.resource == "secrets" && &*delta.name.name == "db");
            texts.extend(
                delta
                    .object
                    .map(|it| String::from_utf8(it.json().unwrap()).unwrap()),
            );
        }
    }
    let on_bus = |text: &str| texts.iter().any(|message| message.contains(text));
    assert!(
        secret_deltas >= 2 && on_bus(&format!("\"value\":\"{PUBLIC}\"")),
        "the tap sees bodies"
    );
    assert!(on_bus("outcome: Succeeded"), "the tap sees receipts");
    assert!(!on_bus(SECRET) && !on_bus(&BASE64_STANDARD.encode(SECRET)));

    stack.objects("v1", "Secret").delete("db").await;
    example
        .targets
        .wait_for("a", "/status/secretKeys", json!(null))
        .await;
}

#[tokio::test]
async fn a_name_that_no_object_can_have_is_simply_absent() {
    let stack = shared_stack().await;
    let example = Example::given(&stack, &[], &[]).await;
    for (target, secret) in [("a", ".."), ("b", "../configmaps/x?y"), ("c", "")] {
        let object = json!({"metadata": {"name": target}, "spec": {"secretName": secret}});
        example.targets.create(object).await;
        example
            .targets
            .wait_for(target, "/status", json!({"value": "default"}))
            .await;
    }
}

#[tokio::test]
async fn names_of_253_characters_work() {
    let stack = shared_stack().await;
    let [target, config] = ["t", "c"].map(|letter| format!("{}{letter}", "a.".repeat(126)));
    let example = Example::given(&stack, &[&target], &[(&config, &[&target])]).await;
    example.configs.delete(&config).await;
    example.expect(&target, "default").await;
}

#[tokio::test]
async fn names_with_subject_syntax_work_as_primaries_and_inputs() {
    let stack = shared_stack().await;
    let (name, notes) = (stack.namespace(), Notes::default());
    let ours = || Selector::from_iter([("test".to_owned(), name.to_owned())]);
    let runs = notes.clone();
    let operator = Operator::named(name, "1", Input::<ClusterRole>::all().labels(ours()))
        .cleanup("test.knockon.dev/odd", async |_, _| {
            Ok(knockon_sdk::Cleanup::Done)
        })
        .reconcile(move |_, run| {
            let runs = runs.clone();
            async move {
                let partner = run.get::<ClusterRole>(&format!("{}.*", run.name())).await?;
                runs.add(format!("{} {}", run.name(), partner.is_some()));
                Ok(())
            }
        });
    launch(&stack, name, operator, &[]).await;

    let roles = stack.objects("rbac.authorization.k8s.io/v1", "ClusterRole");
    let long = "*".repeat(5000);
    for odd in ["a.b", "system:c", "*", ">", "two words", "ünï ?#&", &long] {
        for (role, note) in [(odd.to_owned(), "false"), (format!("{odd}.*"), "true")] {
            roles
                .create(json!({"metadata": {"name": role, "labels": {"test": name}}}))
                .await;
            notes.wait_for(&format!("{odd} {note}")).await;
        }
    }
}

/// Printable text that Zstandard can shrink by no more than a fifth.
fn noise(bytes: usize) -> String {
    let alphabet = ('!'..='~')
        .filter(|c| !"\"\\<>&".contains(*c))
        .collect::<Vec<_>>();
    std::iter::repeat_with(|| alphabet[fastrand::usize(..alphabet.len())])
        .take(bytes)
        .collect()
}

#[tokio::test]
async fn an_object_too_large_for_the_bus_is_followed_and_read() {
    let stack = shared_stack().await;
    let example = Example::given(&stack, &["a", "b"], &[]).await;
    let value = noise(1_450_000);
    let spec = json!({"targetNames": ["a"], "value": value});
    example
        .configs
        .create(json!({"metadata": {"name": "large"}, "spec": spec}))
        .await;
    example.expect("a", &value).await;
    assert_eq!(example.ran().await, ["a"]);

    example
        .configs
        .patch("large", json!({"spec": {"targetNames": ["b"]}}))
        .await;
    example.expect("a", "default").await;
    example.expect("b", &value).await;
    assert_eq!(example.ran().await, ["a", "b"]);
}

#[tokio::test]
async fn an_object_whose_links_alone_are_too_large_for_the_bus_is_followed() {
    let stack = own_stack().await;
    let example = Example::given(&stack, &["a", "b"], &[]).await;
    let mut names: Vec<_> = (0..6000).map(|_| noise(200)).collect();
    names.push("a".into());
    let spec = json!({"targetNames": names, "value": "many"});
    example
        .configs
        .create(json!({"metadata": {"name": "many"}, "spec": spec}))
        .await;
    example.expect("a", "many").await;
    example.ran().await;
    example.expect("b", "default").await;
    assert!(example.ran().await.is_empty());

    example.configs.delete("many").await;
    example.expect("a", "default").await;
}
