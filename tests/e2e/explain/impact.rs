//! `knockon impact` names exactly the primaries that then run.

use k8s_openapi::api::core::v1::Secret;
use knockon_sdk::Input;
use serde_json::json;

use super::{User, put_secret, stack};
use crate::pipeline::{scripted::Script, targets::Example};

/// The names of the Targets and of the Widgets that would wake.
async fn predict(user: &User<'_>, arguments: &str) -> [Vec<String>; 2] {
    let impact = user.json(&format!("impact {arguments}")).await;
    ["targets", "widgets"].map(|resource| {
        let primaries = impact["wakes"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| &it["primary"]);
        primaries
            .filter(|primary| primary["resource"] == resource)
            .map(|primary| primary["name"].as_str().unwrap().to_owned())
            .collect()
    })
}

#[tokio::test]
async fn a_secret_wakes_what_was_predicted_in_every_operator_before_and_after_it_exists() {
    let stack = stack().await;
    let admin = User::admin(&stack);
    let example = Example::given(&stack, &["a", "b", "c"], &[]).await;
    for (target, secret) in [("a", "db"), ("b", "db"), ("c", "other")] {
        let patch = json!({"spec": {"secretName": secret}});
        example.targets.patch(target, patch).await;
        example.wait_for_run(target).await;
    }
    let script = Script::new(&stack).await;
    let secrets = Input::<Secret>::all().namespaces([stack.namespace()]);
    let declaration = script.declaration().reads(secrets);
    script
        .start_as(declaration, &[], async |_, run| {
            run.get::<Secret>(run.name()).await?;
            Ok("ran".into())
        })
        .await;
    for name in ["db", "other"] {
        script.widget(name, json!({})).await;
    }
    script.expect(&["db ran", "other ran"]).await;
    example.ran().await;

    for (key, change) in [("user", "Creating"), ("host", "A change to")] {
        let expected = format!(
            "{change} secret/db -n NS would wake 3 primaries:\n\n\
             PRIMARY NAMESPACE OPERATOR BECAUSE IT\n\
             target/a NS example reads it by name\n\
             target/b NS example reads it by name\n\
             widget/db NS NS reads it by name\n"
        );
        admin.until("impact secret/db", &[&expected]).await;
        let [targets, widgets] = predict(&admin, "secret/db").await;
        put_secret(&stack, "db", key).await;
        for target in &targets {
            example.wait_for_run(target).await;
        }
        let notes: Vec<_> = widgets.iter().map(|name| format!("{name} ran")).collect();
        script
            .expect(&notes.iter().map(String::as_str).collect::<Vec<_>>())
            .await;
        assert_eq!(example.ran().await, targets);
    }
    let unread = admin.run("impact secret/unread").await;
    assert!(
        unread.starts_with("Creating secret/unread -n NS would wake nothing."),
        "{unread}"
    );
}

#[tokio::test]
async fn a_manifest_that_moves_a_reference_wakes_both_ends() {
    let stack = stack().await;
    let admin = User::admin(&stack);
    let example = Example::given(&stack, &["a", "b", "c"], &[("x", &["a"])]).await;
    let hint = "ask with -f FILE";
    admin
        .until(
            "impact config/x",
            &[
                "wake 1 primary",
                "target/a NS example reads the configs that refer",
                hint,
            ],
        )
        .await;

    let file = stack.dir().join(format!("{}.yaml", stack.namespace()));
    let manifest = "\u{feff}# Moved\r\napiVersion: example.knockon.dev/v1\r\nkind: Config\r\n\
        metadata: {name: x}\r\nspec: {targetNames: [b], value: x}\r\n---\r\n";
    std::fs::write(&file, manifest).unwrap();
    let [predicted, _] = predict(&admin, &format!("-f {}", file.display())).await;
    assert_eq!(predicted, ["a", "b"]);
    example.point("x", &["b"]).await;
    assert_eq!(example.ran().await, predicted);

    for target in ["target/c", "target/new"] {
        admin
            .until(
                &format!("impact {target}"),
                &["wake 1 primary", "is the object"],
            )
            .await;
    }
}
