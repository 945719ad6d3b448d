//! `knockon pause` and `resume`. The indexer that takes the request is not the one that serves runs.

use knockon_sdk::{Cleanup, Input, Operator};
use serde_json::{Value, json};

use super::{User, stack};
use crate::{
    pipeline::{
        scripted::{Script, launch, read_value, widget_kind},
        targets::Example,
    },
    support::{Objects, Stack, eventually},
};

const GROUP: &str = "example.knockon.dev";

fn declarations(stack: &Stack) -> Objects {
    stack.objects("knockon.dev/v1alpha1", "OperatorInputs")
}

#[tokio::test]
async fn a_paused_primary_is_left_alone_and_misses_nothing() {
    let stack = stack().await;
    let admin = User::admin(&stack);
    let example = Example::given(&stack, &["a", "b"], &[]).await;
    admin.until_idle("target/a").await;
    let untouched = example.targets.get("a").await;
    for (line, said) in [
        (
            "pause target/a --reason=first",
            "target/a paused (example)\n",
        ),
        ("resume target/a", "target/a resumed (example)\n"),
        (
            "resume target/a",
            "target/a had no pause of its own (example)\n",
        ),
        (
            "pause targets a --reason=backup",
            "target/a paused (example)\n",
        ),
    ] {
        assert_eq!(admin.run(line).await, said);
    }
    assert_eq!(example.ran().await, [""; 0]);
    assert_eq!(example.targets.get("a").await, untouched);

    example.point("x", &["a", "b"]).await;
    example.expect("b", "x").await;
    assert_eq!(
        admin.run("trigger target/a").await,
        "target/a triggered (example); it runs once it is resumed\n"
    );
    assert_eq!(example.ran().await, ["b"]);
    let next = "Next run: as soon as it is resumed (config/x created by e2e)";
    let why = ["Paused: by admin ", " ago: backup\n", next];
    admin.until("why target/a", &why).await;
    let row = ["target/a NS example admin ", " backup\n"];
    admin.until("status example", &row).await;
    assert_eq!(
        admin.json("status example").await["operators"][0]["backlog"],
        0
    );
    admin
        .until("impact config/x", &["(once it is resumed)"])
        .await;

    admin.run("resume target/a").await;
    example.expect("a", "x").await;
    assert_eq!(example.ran().await, ["a"]);

    let long = format!("pause target/a --reason={}", "x".repeat(257));
    for (line, error) in [
        (&*long, "one line of at most 256 bytes"),
        (
            "pause target/a --reason=a\nb",
            "one line of at most 256 bytes",
        ),
        ("pause target/none", "does not exist"),
        ("pause config/x", "no operator reconciles configs"),
        ("pause targets", "there is no operator \"targets\""),
        (
            "pause target/a --operator=other",
            "no operator \"other\" reconciles",
        ),
    ] {
        let refusal = admin.attempt(line).await.unwrap_err();
        assert!(refusal.contains(error), "{line}: {refusal}");
    }
}

#[tokio::test]
async fn pausing_takes_its_own_role_and_the_right_to_update() {
    let stack = stack().await;
    let (admin, tenant) = (User::admin(&stack), User::named(&stack, "tenant"));
    Example::given(&stack, &["a"], &[]).await;
    admin.until_idle("target/a").await;
    let refusal = tenant.attempt("pause target/a").await.unwrap_err();
    assert!(refusal.contains("knockonpauses"), "{refusal}");

    let name = tenant.name.as_deref().unwrap();
    let binding = json!({
        "metadata": {"name": name},
        "roleRef": {"kind": "ClusterRole", "name": "knockon-pause"},
        "subjects": [{"kind": "User", "name": name}],
    });
    let bindings = stack.objects("rbac.authorization.k8s.io/v1", "ClusterRoleBinding");
    bindings.apply(binding).await;
    eventually("the refusal of the update", async || {
        let refusal = tenant.attempt("pause target/a").await.unwrap_err();
        refusal.contains("may not update targets")
    })
    .await;
    tenant.allow("update", GROUP, "targets").await;
    tenant
        .allow("update", "knockon.dev", "operatorinputs")
        .await;
    for whole in ["pause example", "resume operatorinputs/example"] {
        let refusal = tenant.attempt(whole).await.unwrap_err();
        assert!(
            refusal.contains("may not update operatorinputs"),
            "{refusal}"
        );
    }
    tenant.run("pause target/a --reason=mine").await;
    let again = admin.run("pause target/a --reason=forged").await;
    let kept = "target/a is paused already (example); by tenant-NS ";
    assert!(
        again.starts_with(kept) && again.ends_with(": mine\n"),
        "{again}"
    );

    // Someone who sees the operator, but may not list this primary, does not learn of its pause.
    let (elsewhere, neighbour) = (super::stack().await, User::named(&stack, "neighbour"));
    Example::given(&elsewhere, &["b"], &[]).await;
    let neighbour = User {
        stack: &elsewhere,
        ..neighbour
    };
    neighbour.allow("list", GROUP, "targets").await;
    let seen = neighbour.until("status example -A", &["example"]).await;
    assert!(!seen.contains("PAUSED"), "{seen}");
}

#[tokio::test]
async fn a_whole_operator_stays_paused_under_a_new_declaration_and_is_in_no_trouble() {
    let stack = stack().await;
    let (admin, script) = (User::admin(&stack), Script::new(&stack).await);
    let name = script.name();
    script
        .start(async |_, run| read_value(&run, "s").await)
        .await;
    script.widget("w", json!({})).await;
    script.expect(&["w absent"]).await;
    admin.until_idle("widget/w").await;
    let said = admin.run(&format!("pause {name} --reason=upgrade")).await;
    assert!(said.starts_with("operator NS paused"), "{said}");

    script.map("s", "edited").await;
    script.widget("new", json!({})).await;
    let spec = declarations(&stack).get(name).await["spec"].take();
    let mut revised = spec.clone();
    revised["revision"] = "2".into();
    declarations(&stack)
        .apply(json!({"metadata": {"name": name}, "spec": revised}))
        .await;
    eventually("the new generation to be healthy", async || {
        let healthy = declarations(&stack).get(name).await["status"]["conditions"][1].take();
        let is_so = healthy["observedGeneration"] == 2 && healthy["reason"] == "Paused";
        is_so.then_some(()).ok_or(healthy.to_string())
    })
    .await;
    let why = [
        "Paused: with the whole operator, by admin ",
        "as soon as it is resumed",
    ];
    admin.until("why widget/new", &why).await;
    admin
        .until(
            &format!("status {name}"),
            &["widgets Paused ", "all NS admin "],
        )
        .await;
    let page = stack.replica("indexer-0").probe("/metrics").await.unwrap();
    for (metric, value) in [("operator_paused", 1), ("due_primaries", 0)] {
        let series = format!("knockon_indexer_{metric}{{operator=\"{name}\"}} {value}");
        assert!(page.contains(&series), "no {series} in {page}");
    }
    let said = admin.run("resume widget/w").await;
    assert!(
        said.contains("the whole operator is paused by admin"),
        "{said}"
    );
    assert_eq!(script.notes.take(), [""; 0]);

    declarations(&stack)
        .apply(json!({"metadata": {"name": name}, "spec": spec}))
        .await;
    admin.run(&format!("resume operatorinputs/{name}")).await;
    script.expect(&["w edited", "new edited"]).await;
}

#[tokio::test]
async fn each_operator_of_a_primary_is_paused_and_its_cleanup_waits() {
    let stack = stack().await;
    let (admin, script) = (User::admin(&stack), Script::new(&stack).await);
    let cleaning = script
        .declaration()
        .cleanup("test.knockon.dev/ours", async |_, _| Ok(Cleanup::Done));
    script
        .start_as(cleaning, &[], async |_, _| Ok(String::new()))
        .await;
    let other = format!("other-{}", script.name());
    let widgets = Input::of(widget_kind()).namespaces([stack.namespace()]);
    let operator = Operator::named(&other, "1", widgets).reconcile(async |_, _| Ok(()));
    launch(&stack, &other, operator, &[]).await;
    script.widget("w", json!({})).await;
    script.notes.wait_for("w ").await;
    admin.until("why widget/w", &["Operator: other-NS"]).await;
    admin.until_idle("widget/w").await;

    let said = admin.run("pause widget/w").await;
    assert!(
        said.contains("paused (NS)") && said.contains("paused (other-NS)"),
        "{said}"
    );
    script.widgets.delete("w").await;
    let held = [
        "Terminating: held by test.knockon.dev/ours",
        "as soon as it is resumed",
    ];
    admin.until("why widget/w", &held).await;
    let one = format!("resume widget/w --operator={}", script.name());
    assert!(admin.run(&one).await.starts_with("widget/w resumed (NS)"));
    script.widgets.wait_until_gone("w").await;
    eventually("the other pause to go with its primary", async || {
        declarations(&stack).get(&other).await["status"]["pauses"] == Value::Null
    })
    .await;
}
