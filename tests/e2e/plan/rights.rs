//! A plan shows only what its caller may get, and never a Secret's value.

use futures::StreamExt;
use k8s_openapi::{ByteString, api::core::v1::Secret};
use knockon_sdk::{Input, Run};
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::{Value, json};

use super::{config, manifest, plan, secret, stack, target, until_at_rest, widget};
use crate::{
    explain::User,
    pipeline::{
        scripted::{Script, config_map, read_value},
        targets::Example,
    },
    support::{eventually, finished_lines},
};

const GROUP: &str = "example.knockon.dev";
const WITHHELD: &str = "it would read an object that you may not get";

/// Sends edits to the indexer with no dry run before, as a changed client could.
async fn send(user: &User<'_>, edits: &Value) -> Result<Value, String> {
    let file = Kubeconfig::read_from(user.stack.kubeconfig()).unwrap();
    let options = KubeConfigOptions::default();
    let config = kube::Config::from_custom_kubeconfig(file, &options).await;
    let mut config = config.unwrap();
    config.auth_info.impersonate.clone_from(&user.name);
    config.proxy_url = None;
    let client = kube::Client::try_from(config).unwrap();
    eventually("room for a plan", async || {
        let request = http::Request::post(knockon_api::explain::path(knockon_api::plan::PLANS))
            .header("content-type", "application/json")
            .body(json!({"edits": edits}).to_string().into_bytes());
        let answer = client.request::<Value>(request.unwrap()).await;
        Some(answer.map_err(|it| it.to_string()))
            .filter(|it| !format!("{it:?}").contains("already"))
    })
    .await
}

#[tokio::test]
async fn a_caller_plans_only_its_own_edits_and_sees_only_what_it_may_get() {
    let stack = stack().await;
    let tenant = User::named(&stack, "tenant");
    let example = Example::given(&stack, &["private"], &[("greeting", &["private"])]).await;
    stack
        .apply(secret(&json!({"private-key": "hunter2"})))
        .await;
    until_at_rest(&stack, "example", "").await;
    let edit = [config("hello", &["private"])];

    tenant.allow("get", GROUP, "configs").await;
    let refused = plan(&tenant, &edit, &[]).await;
    refused.assert(2, &["cannot patch resource \"configs\""]);
    let object = json!({"group": GROUP, "resource": "configs", "namespace": stack.namespace(), "name": "greeting"});
    let result = example.configs.get("greeting").await;
    let direct = |action| json!([{"object": object, "version": "v1", "action": action, "result": result, "masked": false}]);
    for (action, verb) in [("update", "patch"), ("delete", "delete")] {
        let error = send(&tenant, &direct(action)).await.unwrap_err();
        assert!(
            error.contains(&format!("may not {verb} configs")),
            "{error}"
        );
    }

    tenant.allow("patch", GROUP, "configs").await;
    let hidden = plan(&tenant, &edit, &["-o", "json"]).await.plan();
    assert!(
        hidden.partial && !hidden.complete && hidden.runs.is_empty(),
        "{hidden:?}"
    );
    for verb in ["get", "patch"] {
        tenant.allow(verb, GROUP, "targets").await;
    }
    let shown = plan(&tenant, &edit, &["-o", "json"]).await.plan();
    assert!(
        shown.complete && shown.runs[0].changes.len() == 1,
        "{shown:?}"
    );

    // The operator would copy the Secret's keys to where the tenant can see them.
    let prying = plan(&tenant, &[target("private", Some("db"))], &[]).await;
    prying.assert(1, &[WITHHELD]);
    assert!(!prying.stdout.contains("private-key"), "{prying:?}");
    let guessing = plan(&tenant, &[target("private", Some("absent"))], &[]).await;
    guessing.assert(1, &[WITHHELD]);

    // A status that the tenant could not really write is not passed on, so nothing is put right.
    let mut forged = example.targets.get("private").await;
    forged["status"]["value"] = json!("forged");
    forged["metadata"]["resourceVersion"] = json!("forged");
    let object = json!({"group": GROUP, "resource": "targets", "namespace": stack.namespace(), "name": "private"});
    let edits = json!([{"object": object, "version": "v1", "action": "update", "result": forged, "masked": false}]);
    let answer = send(&tenant, &edits).await.unwrap();
    assert_eq!(answer["runs"][0]["changes"], json!([]), "{answer}");

    // The real run reads the Secret too, but only a deletion cannot steer what it does with it.
    stack.apply(target("private", Some("db"))).await;
    eventually("the keys", async || {
        example.targets.get("private").await["status"]["secretKeys"] == json!(["private-key"])
    })
    .await;
    until_at_rest(&stack, "example", "").await;
    let mut labelled = target("private", Some("db"));
    labelled["metadata"]["labels"] = json!({"a": "b"});
    plan(&tenant, &[labelled, edit[0].clone()], &[])
        .await
        .assert(1, &[WITHHELD]);
    plan(&tenant, &edit, &[]).await.assert(1, &[WITHHELD]);
    tenant.allow("delete", GROUP, "configs").await;
    let deletion = plan(&tenant, &edit, &["--delete"]).await;
    deletion.assert(1, &["+  value: default"]);
}

#[tokio::test]
async fn an_error_and_a_cause_are_shown_only_to_one_who_may_get_what_they_name() {
    let stack = stack().await;
    let (script, tenant) = (Script::new(&stack).await, User::named(&stack, "tenant"));
    let reconcile = async |widget: kube::api::DynamicObject, run: Run| {
        let value = read_value(&run, "private").await?;
        if widget.data["spec"]["fails"] == true {
            return Err(format!("cannot use {value}").into());
        }
        run.apply(&config_map(
            "private-copy",
            &widget.data["spec"].to_string(),
        ))
        .await?;
        Ok("ran".to_owned())
    };
    script.map("private", "private-value").await;
    script
        .start_as(script.declaration().previewable(), &[], reconcile)
        .await;
    script.widget("w", json!({})).await;
    script.notes.wait_for("w ran").await;
    until_at_rest(&stack, script.name(), "").await;
    for verb in ["get", "patch"] {
        tenant.allow(verb, "test.knockon.dev", "widgets").await;
    }
    let failing = [widget("w", &json!({"fails": true}))];
    for (edit, part) in [
        (&failing, "# It would fail.\n"),
        (&[widget("w", &json!({"a": 1}))], ""),
    ] {
        let printed = plan(&tenant, edit, &[]).await;
        printed.assert(1, &[part, "Objects that you may not get are left out."]);
        assert!(!printed.stdout.contains("private"), "{printed:?}");
    }
    let printed = plan(&User::admin(&stack), &failing, &[]).await;
    printed.assert(1, &["cannot use private-value"]);
}

#[tokio::test]
async fn a_secrets_keys_are_followed_and_its_values_go_nowhere() {
    let stack = stack().await;
    let (script, admin) = (Script::new(&stack).await, User::admin(&stack));
    let secrets = Input::<Secret>::all().namespaces([stack.namespace()]);
    let reconcile = async |_, run: Run| {
        let data = run.get::<Secret>("db").await?.unwrap_or_default().data;
        let text = |key: &str| String::from_utf8(data.as_ref().unwrap()[key].0.clone()).unwrap();
        let keys: Vec<_> = data.iter().flatten().map(|it| it.0.clone()).collect();
        let mut map = config_map("plain", &keys.join(" "));
        map.data
            .as_mut()
            .unwrap()
            .insert("url".into(), format!("db://{}", text("kept")));
        run.apply(&map).await?;
        // A copy that moves has no counterpart to be masked with.
        let mut moving = config_map("moving", "");
        moving.data = Some([(keys.len().to_string(), text("changed"))].into());
        run.apply(&moving).await?;
        let mut copy = json!({"metadata": {"name": "copy"}, "data": data});
        copy["stringData"] = json!({"generated": format!("planted-{}", keys.len())});
        run.apply(&serde_json::from_value::<Secret>(copy)?).await?;
        Ok(format!("kept {}", text("kept")))
    };
    stack
        .apply(secret(
            &json!({"kept": "planted-kept", "changed": "planted-old"}),
        ))
        .await;
    let declaration = script.declaration().manages(secrets).previewable();
    script.start_as(declaration, &[], reconcile).await;
    script.widget("w", json!({})).await;
    script.expect(&["w kept planted-kept"]).await;
    until_at_rest(&stack, script.name(), "").await;
    let nats = stack.nats_client("indexer").await;
    let mut traffic = nats.subscribe("_INBOX.>").await.unwrap();
    nats.flush().await.unwrap();

    let edit = [secret(
        &json!({"kept": "planted-kept", "changed": "planted-new", "added": "planted-too"}),
    )];
    let printed = plan(&admin, &edit, &[]).await;
    let parts = [
        "-  changed: \"*** (before)\"\n+  added: \"*** (after)\"\n+  changed: \"*** (after)\"\n   kept: \"***\"\n",
        "+++ secret/copy",
        "+++ configmap/moving",
        "   url: \"***\"\n-  value: changed kept\n+  value: added changed kept\n",
        "with a stand-in for each secret value",
    ];
    printed.assert(1, &parts);
    // The preview had the stored value of the key that stays.
    assert_eq!(script.notes.take(), ["w kept planted-kept"]);

    let mut seen = printed.stdout + &plan(&admin, &edit, &["-o", "json"]).await.stdout;
    nats.publish("_INBOX.end", "".into()).await.unwrap();
    let mut relayed = String::new();
    while let Some(message) = traffic
        .next()
        .await
        .filter(|it| &*it.subject != "_INBOX.end")
    {
        relayed += &String::from_utf8_lossy(&message.payload);
    }
    assert!(
        relayed.contains("added changed kept"),
        "the preview went another way"
    );
    seen += &relayed;
    for replica in stack.replicas() {
        seen += &finished_lines(replica.process().log(), 0);
    }
    let encoded = json!(ByteString("plante".into()));
    assert!(!seen.contains("planted") && !seen.contains(encoded.as_str().unwrap()));

    for (fields, reason) in [
        (
            json!({"stringData": {"pin": 31_415_926}}),
            "\"pin\" in stringData is not a string",
        ),
        (
            json!({"data": {"pin": "31415926!"}}),
            "\"pin\" in data is not base64",
        ),
        (
            json!({"immutable": "31415926"}),
            "Internal Server Error; details of a sensitive type are withheld",
        ),
    ] {
        let refused = plan(&admin, &[manifest("v1", "Secret", "db", fields)], &[]).await;
        refused.assert(2, &[reason]);
        assert!(!refused.stderr.contains("31415926"), "{refused:?}");
    }
}
