//! Declarations that come, change and go while the system runs.

use k8s_openapi::api::core::v1::ConfigMap;
use knockon_sandbox::crd::{Scope, StandIn};
use knockon_sdk::{Input, Kind, Operator, Selector};
use serde_json::{Value, json};

use super::{
    scripted::{Notes, Script, config_map, launch},
    targets::{Example, shared_stack},
};
use crate::support::{Objects, Stack, account_of, eventually_eq};

fn declarations(stack: &Stack) -> Objects {
    stack.objects("knockon.dev/v1alpha1", "OperatorInputs")
}

/// An operator that notes which ConfigMaps labelled `counted` it can see in `namespaces`.
fn counter(name: &'static str, namespaces: &[&str], notes: &Notes) -> Operator {
    let notes = notes.clone();
    Operator::singleton(name, "1")
        .reads(Input::<ConfigMap>::all().namespaces(namespaces.iter().copied()))
        .reconcile(move |run| {
            let notes = notes.clone();
            async move {
                let counted = Selector::from_iter([("counted", "yes")]);
                notes.add(format!(
                    "{name} sees {}",
                    run.list::<ConfigMap>(&counted).await?.len()
                ));
                Ok(())
            }
        })
}

#[tokio::test]
async fn operators_share_one_watch_as_declarations_come_widen_and_go() {
    let stack = Stack::start().await;
    let (notes, maps) = (Notes::default(), stack.objects("v1", "ConfigMap"));
    let add_map = async |namespace: &str, name: &str| {
        let map = json!({"metadata": {"name": name, "labels": {"counted": "yes"}}});
        maps.in_namespace(namespace).create(map).await;
    };
    for namespace in ["red", "blue"] {
        stack.create_namespace(namespace).await;
        add_map(namespace, "first").await;
    }
    let watches = async || stack.metrics().await.watches("configmaps");
    let before = watches().await;

    for name in ["one", "two", "three"] {
        launch(&stack, name, counter(name, &["red"], &notes), &[]).await;
        notes.wait_for(&format!("{name} sees 1")).await;
    }
    add_map("red", "second").await;
    for name in ["one", "two", "three"] {
        notes.wait_for(&format!("{name} sees 2")).await;
    }
    assert_eq!(watches().await, before + 1);

    notes.take();
    stack.allow_reading("one", "wider", "", "configmaps").await;
    let wider = json!([{"version": "v1", "resource": "configmaps", "namespaces": ["red", "blue"]}]);
    declarations(&stack)
        .patch("one", json!({"spec": {"inputs": wider}}))
        .await;
    notes.wait_for("one sees 3").await;
    eventually_eq("watches after the relist", before + 1, watches).await;

    declarations(&stack).delete("two").await;
    add_map("red", "third").await;
    notes.wait_for("one sees 4").await;
    notes.wait_for("three sees 3").await;
    for name in ["one", "three"] {
        declarations(&stack).delete(name).await;
    }
    eventually_eq("watches with no declaration", before, watches).await;
    assert_eq!(
        notes.count("one sees 2") + notes.count("three sees 2"),
        0,
        "a needless run"
    );

    let nats = async_nats::jetstream::new(stack.nats_client("indexer").await);
    let leftovers = async || {
        let state = nats.get_stream("knockon_STATE").await.unwrap();
        let subjects = state.info_with_subjects("knockon.>").await.unwrap();
        let subjects: Vec<_> = futures::TryStreamExt::try_collect(subjects).await.unwrap();
        let is_leftover =
            |subject: &String| subject.contains("configmaps.object") || subject.contains(".run.");
        subjects
            .iter()
            .filter(|(subject, _)| is_leftover(subject))
            .count()
    };
    eventually_eq("objects and receipts", 0, leftovers).await;
}

#[tokio::test]
async fn a_crd_is_followed_as_it_is_installed_removed_and_installed_again() {
    let stack = shared_stack().await;
    let script = Script::new(&stack).await;
    let kind = || Kind::namespaced("late.knockon.dev/v1", "Gadget", "gadgets");
    let declaration = script
        .declaration()
        .reads(Input::<kube::core::DynamicObject>::of(kind()));
    script
        .start_as(declaration, &[], move |_, run| async move {
            let gadgets = run.objects(&kind());
            Ok(format!(
                "{} {}",
                gadgets.is_served().await?,
                gadgets.get("g").await?.is_some()
            ))
        })
        .await;
    let state_becomes = async |state: &str| {
        let pointer = "/status/inputs/1/state";
        let declaration = declarations(&stack)
            .wait_for(script.name(), pointer, json!(state))
            .await;
        assert_eq!(declaration["status"]["inputs"][1]["resource"], "gadgets");
    };
    script.widget("a", json!({})).await;
    script.expect(&["a false false"]).await;

    let crd = StandIn::new(
        "late.knockon.dev",
        "v1",
        "Gadget",
        "gadgets",
        Scope::Namespaced,
    )
    .crd();
    let crds = stack.objects("apiextensions.k8s.io/v1", "CustomResourceDefinition");
    for _ in 0..2 {
        state_becomes("NotServed").await;
        stack.install_crds([crd.clone()]).await;
        script.expect(&["a true false"]).await;
        state_becomes("Synced").await;
        let gadgets = stack.objects("late.knockon.dev/v1", "Gadget");
        gadgets.create(json!({"metadata": {"name": "g"}})).await;
        script.expect(&["a true true"]).await;

        crds.delete("gadgets.late.knockon.dev").await;
        crds.wait_until_gone("gadgets.late.knockon.dev").await;
        script.notes.wait_for("a false false").await;
        script.notes.take();
    }
}

#[tokio::test]
async fn an_invalid_declaration_names_its_field_and_disturbs_nobody() {
    let stack = shared_stack().await;
    let example = Example::given(&stack, &["a", "b"], &[]).await;
    let declare = async |input: Value| {
        let spec = json!({"serviceAccount": account_of("example"), "inputs": [input]});
        let declaration = json!({"metadata": {"name": "invalid"}, "spec": spec});
        let generation =
            declarations(&stack).apply(declaration).await["metadata"]["generation"].take();
        let pointer = "/status/observedGeneration";
        declarations(&stack)
            .wait_for("invalid", pointer, generation)
            .await["status"]["conditions"][0]
            .take()
    };
    let configs = json!({"group": "example.knockon.dev", "version": "v1", "resource": "configs"});
    let faults = [
        (
            "references",
            json!([{"name": "spec.targetNames["}]),
            "references[0].name",
        ),
        (
            "labelSelector",
            json!({"matchLabels": {"a": "b c"}}),
            "labelSelector",
        ),
        ("resource", json!("Config"), "resource"),
    ];
    for (key, value, field) in faults {
        let mut input = configs.clone();
        input[key] = value;
        let ready = declare(input).await;
        assert_eq!([&ready["status"], &ready["reason"]], ["False", "Invalid"]);
        let message = ready["message"].as_str().unwrap();
        assert!(
            message.starts_with(&format!("spec.inputs[0].{field}: ")),
            "{message}"
        );
    }

    example.point("s", &["a"]).await;
    example.expect("a", "s").await;
    assert_eq!(example.ran().await, ["a"]);

    declare(configs).await;
    declarations(&stack)
        .wait_for_condition("invalid", "Ready", "True")
        .await;
}

#[tokio::test]
async fn a_type_that_cannot_be_listed_says_why_and_holds_up_only_its_operator() {
    let stack = shared_stack().await;
    let input =
        json!({"group": "authentication.k8s.io", "version": "v1", "resource": "tokenreviews"});
    for service in ["watcher", "unlistable"] {
        let role = format!("{service}-lists-reviews");
        stack
            .allow_reading(service, &role, "authentication.k8s.io", "tokenreviews")
            .await;
    }
    let spec = json!({"serviceAccount": account_of("unlistable"), "inputs": [input]});
    declarations(&stack)
        .apply(json!({"metadata": {"name": "unlistable"}, "spec": spec}))
        .await;
    let pointer = "/status/conditions/0/reason";
    let failing = declarations(&stack)
        .wait_for("unlistable", pointer, json!("Failing"))
        .await;
    let message = failing["status"]["inputs"][0]["message"].as_str().unwrap();
    assert!(
        message.starts_with("cannot list") && message.ends_with("(405)"),
        "{message}"
    );
    Example::given(&stack, &["a"], &[("s", &["a"])]).await;
    declarations(&stack).delete("unlistable").await;
}

#[tokio::test]
async fn a_query_outside_the_declaration_names_the_input_to_add() {
    let stack = shared_stack().await;
    let script = Script::new(&stack).await;
    script
        .start(async |widget, run| {
            let elsewhere = run.namespace("default");
            if widget.data["spec"]["polled"] == true {
                let polled = run.polled(std::time::Duration::from_hours(1));
                return Ok(format!("{}", polled.get::<ConfigMap>("m").await?.is_some()));
            }
            Ok(format!(
                "{}",
                elsewhere.get::<ConfigMap>("m").await?.is_some()
            ))
        })
        .await;
    script.widget("a", json!({})).await;
    let error = script.failure_of("a").await;
    let input = r#"{group: "", version: v1, resource: configmaps, namespaces: ["default"]}"#;
    assert!(
        error.ends_with(&format!("add the input {input}")),
        "{error}"
    );

    script.maps.create(json!(config_map("m", "1"))).await;
    script.widget("a", json!({"polled": true})).await;
    script.expect(&["a true"]).await;
    script.map("m", "2").await;
    script.expect(&[]).await;
}
