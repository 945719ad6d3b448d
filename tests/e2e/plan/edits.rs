//! The command itself: its output, its exit codes, and edits that the API server cannot check alone.

use std::time::Duration;

use k8s_openapi::api::core::v1::ConfigMap;
use knockon_sandbox::crd::{Scope, StandIn};
use knockon_sdk::{Cleanup, Input, Kind, Operator};
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::json;

use super::{
    EXAMPLE, config, manifest, plan, secret, stack, target, truth::Truth, until_at_rest, widget,
    write_file,
};
use crate::{
    explain::User,
    pipeline::{
        scripted::{Script, config_map, launch},
        targets::Example,
    },
    support::eventually,
};

#[tokio::test]
async fn the_exit_code_is_that_of_kubectl_diff() {
    let stack = stack().await;
    let admin = User::admin(&stack);
    Example::given(&stack, &["a"], &[("greeting", &["a"])]).await;
    until_at_rest(&stack, "example", "").await;

    let same = plan(&admin, &[config("greeting", &["a"])], &[]).await;
    assert_eq!((same.code, &*same.stdout), (0, "No changes.\n"), "{same:?}");
    let changed = plan(&admin, &[config("hello", &["a"])], &[]).await;
    let expected = "\
# The edit
--- config/greeting -n NS
+++ config/greeting -n NS
@@ -6,4 +6,4 @@
 spec:
   targetNames:
   - a
-  value: greeting
+  value: hello

# target/a -n NS (example), woken by config/greeting -n NS
--- target/a -n NS
+++ target/a -n NS
@@ -5,4 +5,4 @@
   namespace: NS
 spec: {}
 status:
-  value: greeting
+  value: hello

0 to create, 2 to change, 0 to delete.
";
    changed.assert(1, &[&expected.replace("NS", stack.namespace())]);

    admin.attempt("pause target/a --reason test").await.unwrap();
    eventually("the pause", async || {
        let printed = plan(&admin, &[config("hello", &["a"])], &[]).await;
        printed.stdout.contains("because it is paused")
    })
    .await;
    admin.attempt("resume target/a").await.unwrap();

    let mut invalid = target("b", None);
    invalid["spec"]["secretName"] = json!(7);
    let unknown = manifest("example.com/v1", "Unheard", "x", json!({}));
    let mixed = [invalid, unknown, config("hello", &["a"])];
    let parts = [
        "target/b",
        "secretName",
        "Unheard",
        "+  value: hello",
        "leaves out 2 of 3",
    ];
    plan(&admin, &mixed, &[]).await.assert(2, &parts);
    let absent = plan(&admin, &[target("none", None)], &["--delete"]).await;
    absent.assert(2, &["\"none\" not found"]);
    let unserved = manifest("example.knockon.dev/v9", "Target", "a", json!({}));
    let unserved = plan(&admin, &[unserved], &[]).await;
    unserved.assert(2, &["targets is not served in version v9, only in v1"]);
}

#[tokio::test]
async fn an_edit_removes_what_kubectl_apply_removes() {
    let stack = stack().await;
    let kubectl = async |verb: &[&str], manifests: &[serde_json::Value]| {
        let file = write_file(&stack, manifests);
        let rest = ["-n", stack.namespace(), "-f", file.to_str().unwrap()];
        stack.kubectl(&[verb, &rest].concat()).await;
    };
    kubectl(&["create", "--save-config"], &[target("saved", Some("x"))]).await;
    kubectl(&["create"], &[target("created", Some("x"))]).await;
    let mut keys = secret(&json!({"pw": "1", "old": "2"}));
    keys["data"] = json!({"kept": "Mw==", "dropped": "NA=="});
    kubectl(&["apply"], &[target("patched", Some("x")), keys]).await;
    let patch = r#"{"spec": {"secretName": "y"}}"#;
    kubectl(
        &["patch", "--type=merge", "-p", patch],
        &[target("patched", None)],
    )
    .await;
    let targets = stack.objects(EXAMPLE, "Target");
    eventually("every status", async || {
        targets
            .list("")
            .await
            .iter()
            .all(|it| it["status"].is_object())
    })
    .await;

    let mut unknown = target("patched", None);
    unknown["spec"]["bad"] = json!(1);
    let refused = plan(&User::admin(&stack), &[unknown], &[]).await;
    refused.assert(2, &[": strict decoding error: unknown field \"spec.bad\""]);
    assert!(!refused.stderr.contains("apiVersion"), "{refused:?}");

    let truth = Truth {
        stack: &stack,
        operators: &["example"],
        kinds: vec![targets, stack.objects("v1", "Secret")],
        is_shared: true,
    };
    let mut nulled = target("created", None);
    nulled["spec"] = json!({"secretName": null});
    let mut keys = secret(&json!({"pw": "1"}));
    keys["data"] = json!({"kept": "Mw=="});
    let edit = [target("saved", None), target("patched", None), nulled, keys];
    let plan = truth.apply("dropped fields", &edit).await;
    assert_eq!(plan.edits.len(), 4, "{plan:#?}");
}

#[tokio::test]
async fn a_type_that_comes_with_the_edit_can_be_written() {
    let stack = stack().await;
    let (name, here) = (stack.namespace(), [stack.namespace()]);
    let kind =
        Kind::<kube::api::DynamicObject>::namespaced("plan.knockon.dev/v1", "Gizmo", "gizmos");
    let operator = Operator::named(name, "1", Input::of(kind.clone()).namespaces(here))
        .manages(Input::<ConfigMap>::all().namespaces(here))
        .previewable()
        .reconcile(move |gizmo, run| {
            let gizmos = run.objects(&kind);
            async move {
                // The second write is to an object that only the plan has.
                let map = run.apply(&config_map("made", "first")).await?;
                run.patch(&map, json!({"data": {"more": "second"}})).await?;
                Ok(gizmos.set_status(&gizmo, json!({"made": true})).await?)
            }
        });
    launch(&stack, name, operator, &[]).await;
    let admin = User::admin(&stack);
    eventually("a replica", async || {
        let status = admin.attempt(&format!("status {name} -o json")).await;
        status.is_ok_and(|it| it.contains(r#""replicas": 1"#))
    })
    .await;

    let crd = StandIn::new(
        "plan.knockon.dev",
        "v1",
        "Gizmo",
        "gizmos",
        Scope::Namespaced,
    )
    .crd();
    let gizmo = manifest("plan.knockon.dev/v1", "Gizmo", "g", json!({"spec": {}}));
    let parts = [
        "+  more: second\n+  value: first\n",
        "+  made: true\n",
        "not checked by the API server",
        "3 to create, 0 to change",
    ];
    plan(&admin, &[json!(crd), gizmo], &[])
        .await
        .assert(1, &parts);
    assert_eq!(stack.objects("v1", "ConfigMap").find("made").await, None);
}

#[tokio::test]
async fn a_deletion_is_followed_through_cleanup_and_collection_to_what_holds_it() {
    let stack = stack().await;
    let script = Script::new(&stack).await;
    let declaration = script.declaration().previewable();
    let declaration = declaration.cleanup("test.knockon.dev/cleanup", async |_, run| {
        let was_there = run.of::<ConfigMap>().delete_named("loose").await?;
        Ok(if was_there {
            Cleanup::Waiting
        } else {
            Cleanup::Done
        })
    });
    let reconcile = async |_, run: knockon_sdk::Run| {
        let [mut owned, mut held] = ["owned", "held"].map(|it| config_map(it, "1"));
        held.metadata.finalizers = Some(vec!["example.com/keep".into()]);
        run.own(&mut owned);
        run.own(&mut held);
        for map in [owned, held, config_map("loose", "1")] {
            run.apply(&map).await?;
        }
        Ok("ran".to_owned())
    };
    script.start_as(declaration, &[], reconcile).await;
    script.widget("w", json!({})).await;
    script.notes.wait_for("w ran").await;
    until_at_rest(&stack, script.name(), "").await;

    let printed = plan(
        &User::admin(&stack),
        &[widget("w", &json!({}))],
        &["--delete"],
    )
    .await;
    let parts = [
        "--- configmap/loose -n NS\n+++ /dev/null",
        "--- widget/w -n NS\n+++ /dev/null",
        "# Kubernetes would delete\n-configmap/held -n NS\n-configmap/owned -n NS\n",
        "configmap/held -n NS would stay, held by example.com/keep.",
        "0 to create, 0 to change, 4 to delete.",
    ];
    let parts = parts.map(|it| it.replace("NS", stack.namespace()));
    printed.assert(1, &parts.each_ref().map(String::as_str));
    assert!(script.maps.find("loose").await.is_some());
}

#[tokio::test]
async fn a_write_to_a_cluster_that_is_not_watched_is_a_dry_run_too() {
    let stack = stack().await;
    let script = Script::new(&stack).await;
    let file = Kubeconfig::read_from(stack.kubeconfig()).unwrap();
    let options = KubeConfigOptions::default();
    let config = kube::Config::from_custom_kubeconfig(file, &options).await;
    let mut config = config.unwrap();
    config.proxy_url = None;
    let shown = format!(
        "+++ configmap@{}/far",
        config.cluster_url.authority().unwrap()
    );
    let reconcile = move |_, run: knockon_sdk::Run| {
        let remote = run.remote(config.clone(), Duration::from_hours(1));
        async move {
            remote?.apply(&config_map("far", "1")).await?;
            Ok("ran".to_owned())
        }
    };
    script
        .start_as(script.declaration().previewable(), &[], reconcile)
        .await;
    until_at_rest(&stack, script.name(), "").await;
    let printed = plan(&User::admin(&stack), &[widget("w", &json!({}))], &[]).await;
    printed.assert(1, &[&shown]);
    assert_eq!(script.maps.find("far").await, None);
}
