//! The input forms and the settings that the sample does not use.

use knockon_sandbox::Signal;
use serde_json::json;

use super::{
    host::{self, config_map, outcomes},
    operator::{Request, entry},
};
use crate::support::{eventually, read_yaml};

#[tokio::test]
async fn generated_names_select_their_own_objects_alone() {
    let stack = host::shared_stack().await;
    let (own, secrets) = (stack.namespace(), stack.objects("v1", "Secret"));
    let (read, written) = (
        entry("v1/secrets", own, "read-"),
        entry("v1/configmaps", own, "made-"),
    );
    let inputs = json!({"generatedNameResources": [read], "exactResources": [entry("v1/namespaces", "", own)]});
    let outputs = json!({"managementResources": {"generatedNameResources": [written]}});
    let operator = host::operator(&stack, "generating", &inputs, &outputs);
    let host = host::start(&stack, &[]).await;

    let call = operator.next_call().await;
    let namespace = read_yaml(&call.input().join(format!("namespaces/{own}/{own}.yaml")));
    assert_eq!(namespace[0]["kind"], "Namespace");
    let body =
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"generateName": "made-"}});
    call.write(Request::new("Management", "Create", &written, body).generated());
    call.succeed();
    assert_eq!(outcomes(&host, &operator, 1).await, ["succeeded"]);
    stack.apply(config_map("made-by-name", &json!({}))).await;
    secrets
        .create(json!({"metadata": {"generateName": "read-not-"}}))
        .await;
    operator.stays_idle().await;

    let secret = secrets
        .create(json!({"metadata": {"generateName": "read-"}, "data": {"a": "MQ=="}}))
        .await;
    let call = operator.next_call().await;
    assert_eq!(call.list(&read), [secret]);
    let made = call.list(&written);
    assert_eq!(
        (made.len(), &made[0]["metadata"]["generateName"]),
        (1, &json!("made-"))
    );
    call.succeed();
}

#[tokio::test]
async fn the_period_the_controllers_and_discovery_are_settings() {
    let stack = host::shared_stack().await;
    let operator = host::operator(&stack, "tuned", &json!({}), &json!({}));
    let name = operator.path.file_name().unwrap().to_str().unwrap();
    let controllers = format!("--hosted-controllers={name}=*,-Demo");
    let host = host::start(
        &stack,
        &[
            "--hosted-period=200ms",
            "--hosted-discovery",
            name,
            &controllers,
        ],
    )
    .await;

    let first = operator.next_call().await;
    assert_eq!(first.flag("--controllers"), Some("*,-Demo"));
    for (file, resource) in [("api", "configmaps"), ("apis", "operatorinputs")] {
        let document = read_yaml(
            &first
                .input()
                .join(format!("aggregated-discovery-{file}.yaml")),
        );
        assert_eq!(document[0]["kind"], "APIGroupDiscoveryList");
        assert!(
            document[0]
                .to_string()
                .contains(&format!(r#""resource":"{resource}""#))
        );
    }
    first.succeed();
    let second = operator.next_call().await;
    assert_ne!(first.flag("--now"), second.flag("--now"));
    // Told to stop first, it starts no third run.
    host.process().signal(Signal::SIGTERM);
    eventually("the host to stop", async || {
        host.logs().iter().any(|line| line["message"] == "stopping")
    })
    .await;
    second.succeed();
    assert_eq!(outcomes(&host, &operator, 2).await, ["succeeded"; 2]);
}
