//! Every verb, and whose change wakes the operator.

use serde_json::{Value, json};

use super::{
    host::{self, config_map, outcomes},
    operator::{Operator, Request, entry},
    sample::CONFIG,
};
use crate::support::{Objects, Replica, Stack};

/// An operator that may write some ConfigMaps, which exist, and its host.
async fn writer(stack: &Stack, names: &[&str], also: &[Value]) -> (Operator, Replica, Objects) {
    let (config_maps, mut declared) = (stack.objects("v1", "ConfigMap"), also.to_vec());
    for name in names {
        config_maps
            .create(config_map(name, &json!({"old": "1"})))
            .await;
        declared.push(entry("v1/configmaps", stack.namespace(), name));
    }
    let outputs = json!({"managementResources": {"exactResources": declared}});
    let operator = host::operator(stack, "writer", &json!({}), &outputs);
    (operator, host::start(stack, &[]).await, config_maps)
}

fn request(stack: &Stack, action: &str, name: &str, body: Value) -> Request {
    Request::new(
        "Management",
        action,
        &entry("v1/configmaps", stack.namespace(), name),
        body,
    )
}

#[tokio::test]
async fn no_verb_wakes_its_author_and_the_next_run_sees_them_all() {
    let stack = host::shared_stack().await;
    let (own, proxies) = (stack.namespace(), stack.objects(CONFIG, "Proxy"));
    let (proxy, absent) = (
        entry(&format!("{CONFIG}/proxies"), "", own),
        entry("v1/configmaps", own, "absent"),
    );
    proxies.create(json!({"metadata": {"name": own}})).await;
    let names = ["changed", "deleted", "held", "rehearsed"];
    let (operator, host, config_maps) =
        writer(&stack, &names, &[proxy.clone(), absent.clone()]).await;
    operator.next_call().await.succeed();
    config_maps
        .patch(
            "held",
            json!({"metadata": {"finalizers": ["e2e.test/hold"]}}),
        )
        .await;

    let call = operator.next_call().await;
    let change = |action, body| request(&stack, action, "changed", body);
    call.write(change(
        "Update",
        config_map("changed", &json!({"updated": "1"})),
    ));
    call.write(
        change(
            "Patch",
            json!([{"op": "add", "path": "/data/json", "value": "1"}]),
        )
        .patch_type("json-patch"),
    );
    call.write(change("Patch", json!({"data": {"merge": "1"}})).patch_type("merge-patch"));
    call.write(
        change("Patch", json!({"data": {"strategic": "1"}})).patch_type("strategic-merge-patch"),
    );
    call.write(
        change("Apply", config_map("changed", &json!({"applied": "1"})))
            .options(json!({"fieldManager": "m"})),
    );
    for name in ["deleted", "held", "absent"] {
        call.write(request(
            &stack,
            "Delete",
            name,
            json!({"apiVersion": "v1", "kind": "DeleteOptions"}),
        ));
    }
    let dry_run = json!({"dryRun": ["All"]});
    call.write(
        request(
            &stack,
            "Update",
            "rehearsed",
            config_map("rehearsed", &json!({})),
        )
        .options(dry_run.clone()),
    );
    call.write(request(&stack, "Delete", "rehearsed", json!({})).options(dry_run));
    let mut with_status = call.get(&proxy).unwrap();
    with_status["status"] = json!({"noProxy": "a"});
    call.write(Request::new(
        "Management",
        "UpdateStatus",
        &proxy,
        with_status,
    ));
    call.succeed();
    assert_eq!(outcomes(&host, &operator, 2).await, ["succeeded"; 2]);
    operator.stays_idle().await;

    config_maps
        .patch("held", json!({"metadata": {"finalizers": null}}))
        .await;
    let call = operator.next_call().await;
    assert_eq!(call.names(&absent), ["changed", "rehearsed"]);
    let all = json!({"updated": "1", "json": "1", "merge": "1", "strategic": "1", "applied": "1"});
    let data: Vec<_> = call
        .list(&absent)
        .iter()
        .map(|it| it["data"].clone())
        .collect();
    assert_eq!(data, [all, json!({"old": "1"})]);
    assert_eq!(call.get(&proxy).unwrap()["status"]["noProxy"], "a");
    call.succeed();
}

#[tokio::test]
async fn a_foreign_change_does_not_hide_behind_an_apply_or_a_patch() {
    let stack = host::shared_stack().await;
    let (operator, host, config_maps) = writer(&stack, &["a"], &[]).await;
    let requests = [
        request(
            &stack,
            "Apply",
            "a",
            config_map("a", &json!({"own-0": "1"})),
        ),
        request(
            &stack,
            "Patch",
            "a",
            json!([{"op": "add", "path": "/data/own-1", "value": "1"}]),
        )
        .patch_type("json-patch"),
    ];
    let mut call = operator.next_call().await;
    for (round, request) in requests.into_iter().enumerate() {
        config_maps
            .patch("a", json!({"data": {"foreign": round.to_string()}}))
            .await;
        call.write(request);
        call.succeed();
        call = operator.next_call().await;
        let data = call
            .get(&entry("v1/configmaps", stack.namespace(), "a"))
            .unwrap()["data"]
            .take();
        assert_eq!(data["foreign"], round.to_string());
        assert_eq!(data[format!("own-{round}")], "1");
    }
    call.succeed();
    assert_eq!(outcomes(&host, &operator, 3).await, ["succeeded"; 3]);
    operator.stays_idle().await;
}

#[tokio::test]
async fn scenario_12_conflict() {
    let stack = host::shared_stack().await;
    let (operator, host, config_maps) = writer(&stack, &["a", "b"], &[]).await;
    for is_overtaken in [true, false] {
        let call = operator.next_call().await;
        let mut object = call
            .get(&entry("v1/configmaps", stack.namespace(), "a"))
            .unwrap();
        object["data"]["own"] = json!("1");
        call.write(request(&stack, "Update", "a", object));
        if is_overtaken {
            config_maps
                .patch("a", json!({"data": {"foreign": "1"}}))
                .await;
            call.write(request(&stack, "Delete", "b", json!({})));
        }
        call.succeed();
    }
    assert_eq!(
        outcomes(&host, &operator, 2).await,
        ["conflicted", "succeeded"]
    );
    assert_eq!(
        config_maps.get("a").await["data"],
        json!({"old": "1", "own": "1", "foreign": "1"})
    );
    // It came after the request that failed.
    assert_eq!(config_maps.find("b").await, None);
}
