//! An operator reads only what its own ServiceAccount may list and watch.

use knockon_kube::rbac;
use serde_json::json;
use tonic::Code;

use super::{
    shared_stack,
    tenant::{Tenant, declarations, reader},
};
use crate::support::{eventually, eventually_eq};

#[tokio::test]
async fn an_input_is_watched_and_served_only_while_it_is_allowed() {
    // No other test declares this type.
    const RESOURCE: &str = "limitranges";
    let stack = shared_stack().await;
    let (here, audit) = (stack.namespace(), stack.audit());
    let range = json!({"metadata": {"name": "private"}});
    stack.objects("v1", "LimitRange").apply(range).await;
    let tenant = Tenant::new(&stack, "tenant").await;
    let client = tenant.client().await;

    tenant.allow(RESOURCE, "default").await;
    tenant.declare(RESOURCE, &[here]).await;
    let message = tenant.becomes("Forbidden").await;
    let account = &tenant.account;
    assert!(
        message.starts_with(&format!("the ServiceAccount {account} may not list"))
            && message.ends_with(&format!("in the namespace {here}")),
        "{message}"
    );
    let answer = client.get_operator(&tenant.name).await.unwrap();
    assert!(answer.waiting_for.ends_with(&message), "{answer:?}");
    assert!(client.begin(&tenant.name).await.unwrap().is_none());
    let mut requests = audit.requests("watcher");
    requests.retain(|request| request.resource == RESOURCE);
    assert_eq!(requests, []);
    let watches = async || stack.metrics().await.watches(RESOURCE);
    let before = watches().await;

    tenant.allow(RESOURCE, here).await;
    tenant.becomes("Synced").await;
    let mut run = client.run(&tenant.name).await;
    let found = run.list(RESOURCE, here).await.unwrap();
    assert_eq!(found, [format!("{here}/private")]);
    eventually_eq("watches", before + 1, watches).await;

    tenant.revoke(here).await;
    tenant.becomes("Forbidden").await;
    assert_eq!(run.list(RESOURCE, here).await.unwrap(), [""; 0]);
    eventually_eq("watches", before, watches).await;
}

#[tokio::test]
async fn what_the_index_holds_for_one_operator_is_not_handed_to_another() {
    let (stack, elsewhere) = (shared_stack().await, shared_stack().await);
    let (here, there) = (stack.namespace(), elsewhere.namespace());
    let (tenant, owner) = (
        reader(&stack, "tenant").await,
        reader(&elsewhere, "owner").await,
    );
    let private = |mut found: Vec<String>| {
        found.retain(|it| it.ends_with("/private"));
        found
    };
    let mut run = tenant.client().await.run(&tenant.name).await;
    let everywhere = run.list("configmaps", "").await.unwrap();
    assert_eq!(private(everywhere), [format!("{here}/private")]);
    assert_eq!(run.list("configmaps", there).await.unwrap(), [""; 0]);

    // A run that is open while the declaration widens gains nothing, before the verdict or after.
    for namespaces in [&[here, there][..], &[]] {
        tenant.declare("configmaps", namespaces).await;
        assert_eq!(run.list("configmaps", there).await.unwrap(), [""; 0]);
        tenant.becomes("Forbidden").await;
        assert_eq!(run.list("configmaps", there).await.unwrap(), [""; 0]);
    }

    let mut run = owner.client().await.run(&owner.name).await;
    let found = run.list("configmaps", there).await.unwrap();
    assert_eq!(private(found), [format!("{there}/private")]);
}

#[tokio::test]
async fn the_right_to_list_is_not_enough_without_the_right_to_watch() {
    let stack = shared_stack().await;
    let tenant = reader(&stack, "tenant").await;
    let rules = vec![rbac::rule("", "configmaps", &["get", "list"])];
    let [role, _] = rbac::grant(&tenant.account, stack.namespace(), &tenant.name, rules);
    stack.apply(role).await;
    let message = tenant.becomes("Forbidden").await;
    assert!(message.contains("may not watch"), "{message}");
}

#[tokio::test]
async fn declaring_in_anothers_name_reads_nothing_through_their_account() {
    let stack = shared_stack().await;
    let here = stack.namespace();
    let owner = reader(&stack, "owner").await;
    let author = Tenant::new(&stack, "author").await;
    let client = author.client().await;

    let borrowed = author.declaration(&owner.account, "configmaps", &[here]);
    declarations(&stack).apply(borrowed).await;
    author.becomes("Synced").await;
    let refusal = client.begin(&author.name).await.err().unwrap();
    assert_eq!(refusal.code(), Code::PermissionDenied, "{refusal}");

    // Nor does the verdict on the owner's account outlive a change to the author's.
    author.declare("configmaps", &[here]).await;
    eventually("the change of account", async || {
        let begun = client.begin(&author.name).await;
        begun.map(|run| assert!(run.is_none(), "a run started"))
    })
    .await;
    author.becomes("Forbidden").await;
    assert!(client.begin(&author.name).await.unwrap().is_none());
}

#[tokio::test]
async fn a_run_stops_reading_once_its_declaration_is_anothers() {
    let stack = shared_stack().await;
    let (author, owner) = (
        reader(&stack, "author").await,
        reader(&stack, "owner").await,
    );
    let mut run = author.client().await.run(&author.name).await;
    let handed_over = author.declaration(&owner.account, "configmaps", &[stack.namespace()]);
    declarations(&stack).apply(handed_over).await;
    author.becomes("Synced").await;
    let refusal = run.list("configmaps", "").await.unwrap_err();
    assert_eq!(refusal.code(), Code::PermissionDenied, "{refusal}");
}
