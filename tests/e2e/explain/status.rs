//! `knockon status`.

use k8s_openapi::api::core::v1::ConfigMap;
use knockon_sdk::{Input, Operator};
use serde_json::json;

use super::{User, stack};
use crate::pipeline::scripted::{Script, config_map, launch, read_value, widget_kind};

#[tokio::test]
async fn it_counts_replicas_and_shows_errors_to_those_who_may_list_what_the_run_read() {
    let stack = stack().await;
    let (admin, tenant) = (User::admin(&stack), User::named(&stack, "tenant"));
    let script = Script::new(&stack).await;
    script
        .start(async |_, run| match &*read_value(&run, run.name()).await? {
            "absent" => Ok("fine".into()),
            value => Err(format!("cannot use {value}").into()),
        })
        .await;
    script.map("bad", "\u{1b}[2Jthis").await;
    for name in ["bad", "good"] {
        script.widget(name, json!({})).await;
    }
    let error = r"cannot use \u{1b}[2Jthis";
    let status = format!("status {}", script.name());
    let summary = "NS widgets Ready 1 2/2 2 0 0 1\n";
    admin
        .until(
            &status,
            &[summary, "configmaps NS Synced", "widget/bad NS NS", error],
        )
        .await;
    admin
        .until("why widget/bad", &["Last run: failed", error, "(retry)"])
        .await;

    tenant.allow("list", "test.knockon.dev", "widgets").await;
    for command in [&*status, "why widget/bad"] {
        let shown = tenant
            .until(command, &["(hidden: the run used objects"])
            .await;
        assert!(
            !shown.contains("cannot use") && !shown.contains("configmap"),
            "{shown}"
        );
    }
    tenant.allow("list", "", "configmaps").await;
    tenant.until(&status, &[error]).await;
}

#[tokio::test]
async fn a_fight_names_both_operators_and_the_object() {
    let stack = stack().await;
    let admin = User::admin(&stack);
    let script = Script::new(&stack).await;
    let here = [stack.namespace()];
    for colour in ["blue", "red"] {
        let name = format!("{colour}-{}", stack.namespace());
        let operator = Operator::named(&name, "1", Input::of(widget_kind()).namespaces(here))
            .manages(Input::<ConfigMap>::all().namespaces(here))
            .reconcile(move |_, run| async move {
                run.apply(&config_map("flag", colour)).await?;
                Ok(())
            });
        launch(&stack, &name, operator, &[]).await;
    }
    script.widget("w", json!({})).await;

    let parties = "blue-NS (widget/w) and red-NS (widget/w)";
    let row = format!("FOUGHT OVER NAMESPACE BY\nconfigmap/flag NS {parties}\n");
    admin.until("status", &[&row]).await;
    admin
        .until(
            "why widget/w",
            &[&format!("Fight: {parties} keep overwriting configmap/flag")],
        )
        .await;
}

#[tokio::test]
async fn it_says_what_holds_an_operator_up() {
    let stack = stack().await;
    let admin = User::admin(&stack);
    let name = stack.namespace();
    stack
        .objects("knockon.dev/v1alpha1", "OperatorInputs")
        .apply(json!({"metadata": {"name": name}, "spec": {
            "serviceAccount": {"namespace": name, "name": "nobody"},
            "inputs": [{"version": "v1", "resource": "pods"}],
        }}))
        .await;
    let input = "pods NS Forbidden the ServiceAccount NS/nobody may not list pods";
    admin
        .until("status", &["NS <none> Forbidden 0 0/1", input])
        .await;
    let primary = format!("operatorinputs/{name}");
    let waiting = "Next run: when the operator is ready. Waiting for pods.v1";
    admin.until(&format!("why {primary}"), &[waiting]).await;
    let refusal = admin
        .attempt(&format!("trigger {primary}"))
        .await
        .unwrap_err();
    assert!(refusal.contains("its operator is not ready"), "{refusal}");
}
