//! What is past a stated limit is refused, with the limit in the answer.

use knockon_proto::v1::{self, query::Question};
use serde_json::json;
use tonic::Code;

use super::{
    shared_stack,
    tenant::{Tenant, declarations, reader},
};

#[tokio::test]
async fn a_message_past_the_limit_ends_only_its_run() {
    let stack = shared_stack().await;
    let tenant = reader(&stack, "tenant").await;
    let client = tenant.client().await;
    let mut run = client.run(&tenant.name).await;
    let name = v1::ObjectName {
        namespace: stack.namespace().into(),
        name: "x".repeat(16 << 20),
    };
    run.ask("configmaps", Question::Get(name));
    let refusal = run.receive().await.unwrap_err();
    assert_eq!(refusal.code(), Code::OutOfRange, "{refusal}");
    assert!(refusal.message().contains("16777216 bytes"), "{refusal}");
    client.get_operator(&tenant.name).await.unwrap();
}

#[tokio::test]
async fn a_declaration_past_the_limits_is_invalid() {
    let stack = shared_stack().await;
    let tenant = Tenant::new(&stack, "tenant").await;
    let namespaces: Vec<_> = (0..1025).map(|n| format!("n{n}")).collect();
    let inputs = [
        (
            json!(vec![
                json!({"version": "v1", "resource": "configmaps"});
                257
            ]),
            "at most 256",
        ),
        (
            json!([{"version": "v1", "resource": "configmaps", "namespaces": namespaces}]),
            "at most 1024",
        ),
    ];
    for (inputs, limit) in inputs {
        let mut declaration = tenant.declaration(&tenant.account, "configmaps", &[]);
        declaration["spec"]["inputs"] = inputs;
        declarations(&stack).apply(declaration).await;
        tenant.becomes("Invalid").await;
        let ready = declarations(&stack)
            .wait_for_condition(&tenant.name, "Ready", "False")
            .await;
        assert!(
            ready["message"].as_str().unwrap().contains(limit),
            "{ready}"
        );
    }
}
