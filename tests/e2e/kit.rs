//! The test kit's two clusters: the sandbox, and the one in memory held against it.

use http::{Method, Request};
use k8s_openapi::api::{apps::v1::Deployment, core::v1::ConfigMap};
use knockon_app::{App, Dns, operator};
use knockon_sandbox::{
    ScratchDir,
    crd::{self, Scope, StandIn},
};
use knockon_sdk::testing::{Sandbox, TestCluster};
use kube::{
    Api, Client,
    api::{DeleteParams, Patch, PatchParams, PostParams},
};
use serde_json::{Value, from_value, json};

use crate::support::Metrics;

/// Each request as a verb, a field manager, a path below the collection, and a body. A
/// resourceVersion of `last` stands for that of the last object returned.
#[expect(clippy::too_many_lines, reason = "it is a table")]
fn cases() -> Vec<(&'static str, &'static str, &'static str, Value)> {
    let named = |mut fields: Value| {
        json_patch::merge(
            &mut fields,
            &json!({"apiVersion": "kit.knockon.dev/v1", "kind": "Thing", "metadata": {"name": "a"}}),
        );
        fields
    };
    let at = |version: &str, spec: Value| {
        named(json!({"metadata": {"resourceVersion": version}, "spec": spec}))
    };
    let owned = json!({"labels": {"x": "1"}, "finalizers": ["kit.knockon.dev/a"]});
    vec![
        ("get", "", "/a", Value::Null),
        ("merge", "u", "/a", json!({"spec": {}})),
        ("delete", "", "/a", json!({})),
        (
            "apply",
            "op",
            "/a?dryRun=All",
            named(json!({"spec": {"a": 1}})),
        ),
        (
            "apply",
            "op",
            "/a?force=true",
            at("1", json!({"a": 1, "b": {"c": 1, "d": 1}, "list": [1]})),
        ),
        ("apply", "op", "/a?force=true", at("1", json!({"a": 2}))),
        ("create", "u", "", named(json!({}))),
        ("merge", "u", "/a", json!({"spec": {"a": 1}})),
        (
            "merge",
            "u",
            "/a",
            json!({"spec": {"a": 5, "theirs": 1}, "status": {"ignored": 1}}),
        ),
        ("apply", "op", "/a", named(json!({"spec": {"a": 1}}))),
        (
            "apply",
            "op",
            "/a?force=true",
            named(json!({"metadata": owned, "spec": {"a": 1, "b": {"c": 1}, "list": [2]}})),
        ),
        ("apply", "other", "/a", named(json!({"spec": {"a": 1}}))),
        (
            "apply",
            "op",
            "/a?force=true",
            named(json!({"metadata": owned, "spec": {"list": [2]}})),
        ),
        (
            "merge",
            "u",
            "/a/status",
            json!({"status": {"ready": true}, "spec": {"ignored": 1}}),
        ),
        ("merge", "u", "/a", at("2", json!({"a": 7}))),
        (
            "merge",
            "u",
            "/a",
            json!({"metadata": {"annotations": {"n": "1"}}}),
        ),
        (
            "json",
            "u",
            "/a",
            json!([{"op": "test", "path": "/spec/a", "value": 9}]),
        ),
        (
            "json",
            "u",
            "/a",
            json!([{"op": "remove", "path": "/spec/theirs"}]),
        ),
        (
            "json",
            "u",
            "/a",
            json!([{"op": "test", "path": "/spec/none", "value": null}]),
        ),
        ("get", "", "?labelSelector=x%3D1", Value::Null),
        ("get", "", "?labelSelector=x%3D2", Value::Null),
        (
            "delete",
            "",
            "/a",
            json!({"preconditions": {"uid": "another"}}),
        ),
        ("delete", "", "/a", json!({})),
        (
            "merge",
            "u",
            "/a",
            json!({"metadata": {"resourceVersion": "last", "finalizers": null}}),
        ),
        ("get", "", "/a", Value::Null),
        (
            "create",
            "u",
            "",
            named(json!({"spec": {"a": 1}, "status": {"ignored": 1}})),
        ),
        ("update", "v", "/a", at("last", json!({"b": 1}))),
        ("delete", "", "/a", json!({})),
        ("get", "", "", Value::Null),
    ]
}

/// The leaves of a `fieldsV1`. A real API server also lists the maps that hold them.
fn leaves(path: &str, tree: &Value) -> Vec<String> {
    let children = tree
        .as_object()
        .into_iter()
        .flatten()
        .filter(|it| it.0 != ".");
    let below: Vec<_> = children
        .flat_map(|(step, it)| leaves(&format!("{path}/{step}"), it))
        .collect();
    if below.is_empty() {
        vec![path.to_owned()]
    } else {
        below
    }
}

/// What an operator can tell from each answer.
async fn answers(client: &Client) -> Vec<Value> {
    let (mut answers, mut last) = (Vec::new(), Value::Null);
    for (verb, manager, path, body) in cases() {
        let (method, content_type) = match verb {
            "get" => (Method::GET, "json"),
            "create" => (Method::POST, "json"),
            "update" => (Method::PUT, "json"),
            "delete" => (Method::DELETE, "json"),
            "apply" => (Method::PATCH, "apply-patch+yaml"),
            "merge" => (Method::PATCH, "merge-patch+json"),
            _ => (Method::PATCH, "json-patch+json"),
        };
        let separator = if path.contains('?') { '&' } else { '?' };
        let request = Request::builder()
            .method(method)
            .uri(format!("/apis/kit.knockon.dev/v1/namespaces/default/things{path}{separator}fieldManager={manager}"))
            .header("content-type", format!("application/{content_type}"));
        let text = body.as_null().map_or(body.to_string(), |()| String::new());
        let text = text.replace("\"last\"", &last.to_string());
        let response = client
            .send(request.body(text.into_bytes().into()).unwrap())
            .await
            .unwrap();
        let code = response.status().as_u16();
        let bytes = response.into_body().collect_bytes().await.unwrap();
        let json: Value = serde_json::from_slice(&bytes).unwrap();
        let metadata = &json["metadata"];
        let mut answer = json!({"request": format!("{verb} {path} {body}"), "code": code, "reason": json["reason"]});
        if let Some(items) = json["items"].as_array() {
            answer["items"] = items.len().into();
        } else if json["kind"] == "Thing" {
            let entries = metadata["managedFields"].as_array().into_iter().flatten();
            let mut owners: Vec<_> = entries
                .flat_map(|it| leaves(it["manager"].as_str().unwrap(), &it["fieldsV1"]))
                .collect();
            owners.retain(|it| !it.ends_with("f:spec"));
            owners.sort();
            let version = std::mem::replace(&mut last, metadata["resourceVersion"].clone());
            let is_final = metadata["deletionTimestamp"].is_string() && verb == "merge";
            answer["object"] = json!({
                "spec": json["spec"], "status": json["status"], "labels": metadata["labels"],
                "generation": metadata["generation"], "terminating": metadata["deletionTimestamp"].is_string(),
                "changed": (!path.contains("dryRun")).then_some(version != last),
                "owners": (!is_final).then_some(owners),
            });
        }
        answers.push(answer);
    }
    answers
}

#[tokio::test(flavor = "multi_thread")]
async fn the_tutorials_operator_works_in_a_sandbox_whose_answers_the_kit_shares() {
    let zone = ScratchDir::new().unwrap();
    let dns = || Dns::in_directory(zone.path());
    let sandbox = Sandbox::start(vec![operator(dns())]).await.unwrap();
    let (client, post) = (sandbox.client(), PostParams::default());
    let (apps, maps) = (
        Api::<App>::default_namespaced(client.clone()),
        Api::<ConfigMap>::default_namespaced(client.clone()),
    );
    let deployments = Api::<Deployment>::default_namespaced(client.clone());
    let metadata = json!({"name": "shop"});
    maps.create(&post, &from_value(json!({"metadata": metadata})).unwrap())
        .await
        .unwrap();
    let app = json!({"metadata": metadata, "spec": {"image": "web:1", "configMapName": "shop"}});
    apps.create(&post, &from_value(app).unwrap()).await.unwrap();
    sandbox.wait_until_idle().await.unwrap();
    assert!(zone.path().join("shop.default").exists());

    let edit = async |patch: Value| {
        maps.patch("shop", &PatchParams::default(), &Patch::Merge(patch))
            .await
            .unwrap();
        sandbox.wait_until_idle().await.unwrap();
        let applies = [("verb", "APPLY"), ("resource", "deployments")];
        let applies = Metrics::read(&client)
            .await
            .sum("apiserver_request_total", &applies);
        (
            deployments.get("shop").await.unwrap().metadata.generation,
            applies,
        )
    };
    assert_eq!(
        edit(json!({"metadata": {"labels": {"a": "b"}}})).await,
        (Some(1), 1)
    );
    assert_eq!(
        edit(json!({"data": {"COLOR": "green"}})).await,
        (Some(2), 2)
    );

    apps.delete("shop", &DeleteParams::default()).await.unwrap();
    sandbox.wait_until_idle().await.unwrap();
    assert!(apps.get_opt("shop").await.unwrap().is_none());
    assert!(!zone.path().join("shop.default").exists());

    // No Service may have this name.
    let app =
        json!({"metadata": {"name": "a.b"}, "spec": {"image": "web:1", "configMapName": "shop"}});
    apps.create(&post, &from_value(app).unwrap()).await.unwrap();
    let failure = sandbox.wait_until_idle().await.unwrap_err().to_string();
    assert!(
        failure.starts_with("default/a.b fails: cannot apply Service"),
        "{failure}"
    );

    let things = StandIn::new(
        "kit.knockon.dev",
        "v1",
        "Thing",
        "things",
        Scope::Namespaced,
    );
    crd::install_missing(&client, &[things.crd()])
        .await
        .unwrap();
    let in_memory = answers(&TestCluster::new(operator(dns())).client()).await;
    let pairs = answers(&client).await.into_iter().zip(in_memory);
    let differences: Vec<_> = pairs
        .filter(|(real, kit)| real != kit)
        .map(|(real, kit)| format!("real: {real}\nkit:  {kit}"))
        .collect();
    assert!(differences.is_empty(), "{}", differences.join("\n\n"));
}
