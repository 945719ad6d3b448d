//! `knockon trigger` for many primaries at once.

use serde_json::json;

use super::{User, stack};
use crate::{pipeline::targets::Example, support::Stack};

const GROUP: &str = "example.knockon.dev";

/// The idle Targets `a`, `b` and `c`. The first two have the label `batch`, whose value is the
/// test's namespace.
async fn labelled(stack: &Stack) -> Example<'_> {
    let example = Example::given(stack, &["a", "b", "c"], &[]).await;
    for name in ["a", "b"] {
        let metadata = json!({"name": name, "labels": {"batch": stack.namespace()}});
        example.targets.apply(json!({"metadata": metadata})).await;
    }
    example.ran().await;
    // The indexer that explains has the labels once it has a later run.
    let admin = User::admin(stack);
    admin.until_idle("target/c").await;
    admin.run("trigger target/c").await;
    admin
        .until("why target/c", &["Cause: triggered by admin"])
        .await;
    example.ran().await;
    example
}

async fn expect_runs(example: &Example<'_>, targets: &[&str]) {
    for target in targets {
        example.wait_for_run(target).await;
    }
    assert_eq!(example.ran().await, targets);
}

#[tokio::test]
async fn a_selector_or_all_runs_each_matching_primary_once() {
    let stack = stack().await;
    let (admin, example) = (User::admin(&stack), labelled(&stack).await);
    assert_eq!(
        admin.run("trigger targets -l batch").await,
        "target/a triggered (example)\ntarget/b triggered (example)\n"
    );
    expect_runs(&example, &["a", "b"]).await;

    assert_eq!(
        admin.run("trigger targets -l batch=none").await,
        "No primary matches.\n"
    );
    let elsewhere = admin.run("trigger targets --all -n kube-public").await;
    assert_eq!(elsewhere, "No primary matches.\n");
    let everywhere = format!(
        "trigger targets -l batch={} -n kube-public -A",
        stack.namespace()
    );
    assert_eq!(admin.run(&everywhere).await.lines().count(), 2);
    expect_runs(&example, &["a", "b"]).await;

    admin.run("trigger targets --all").await;
    expect_runs(&example, &["a", "b", "c"]).await;
}

#[tokio::test]
async fn triggering_many_needs_the_rights_to_update_and_list_them_all() {
    let stack = stack().await;
    let tenant = User::named(&stack, "tenant");
    let example = Example::given(&stack, &["a", "b"], &[]).await;
    User::admin(&stack).until_idle("target/b").await;
    for verb in ["update", "list"] {
        let refusal = tenant.attempt("trigger targets --all").await.unwrap_err();
        let expected = format!("may not {verb} targets.{GROUP} in the namespace \"NS\"");
        assert!(refusal.contains(&expected), "{refusal}");
        tenant.allow(verb, GROUP, "targets").await;
    }
    let refusal = tenant
        .attempt("trigger targets --all -A")
        .await
        .unwrap_err();
    assert!(refusal.contains("may not update"), "{refusal}");
    assert_eq!(example.ran().await, [""; 0]);

    tenant.run("trigger targets --all").await;
    expect_runs(&example, &["a", "b"]).await;
}
