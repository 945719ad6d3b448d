//! The sample on one cluster. Its `counter` rises by one in each run.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{
    host::{self, announced, config_map, operators_of, outcomes},
    operator::{Call, Operator, entry},
    sample::{CONDITION, CONFIG, LABEL, OPERATOR, STALE, Sample},
};
use crate::support::{Objects, Replica, Stack, eventually};

/// The sample after its first run.
struct Scenario {
    stack: Stack,
    sample: Sample,
    operator: Operator,
    host: Replica,
    config_maps: Objects,
}

impl Scenario {
    async fn start() -> Self {
        let stack = host::shared_stack().await;
        let sample = Sample::new(&format!("-{}", stack.namespace()));
        sample.prepare(&stack).await;
        let scenario = Self {
            operator: sample.operator(&operators_of(&stack)),
            host: host::start(&stack, &[]).await,
            config_maps: sample.config_maps(&stack),
            stack,
            sample,
        };
        scenario.play(&scenario.operator.next_call().await, 1).await;
        outcomes(&scenario.host, &scenario.operator, 1).await;
        scenario
    }

    async fn play(&self, call: &Call, counter: u32) {
        self.sample.play(call);
        self.config_maps
            .wait_for("foo", "/data/counter", json!(counter.to_string()))
            .await;
    }

    /// Asserts that there is exactly one more run, which leaves this counter.
    async fn runs_once(&self, counter: u32) {
        self.play(&self.operator.next_call().await, counter).await;
        self.operator.stays_idle().await;
    }

    fn secrets(&self, namespace: &str) -> Objects {
        self.stack.objects("v1", "Secret").in_namespace(namespace)
    }

    async fn condition_types(&self) -> Vec<Value> {
        let object = self
            .stack
            .objects(OPERATOR, "Authentication")
            .get(&self.sample.name)
            .await;
        let conditions = object["status"]["conditions"].as_array().unwrap();
        conditions.iter().map(|it| it["type"].clone()).collect()
    }
}

fn secret(name: &str, value: &str, labels: &Value) -> Value {
    json!({"metadata": {"name": name, "labels": labels}, "stringData": {"key": value}})
}

#[tokio::test]
async fn scenario_02_first_run() {
    let scenario = Scenario::start().await;
    let (stack, sample) = (&scenario.stack, &scenario.sample);
    scenario.operator.stays_idle().await;
    stack.objects(CONFIG, "Ingress").get(&sample.name).await;
    let events = stack.objects("v1", "Event").in_namespace(&sample.eventing);
    assert_eq!(events.list("").await.len(), 1);
    assert_eq!(scenario.condition_types().await, [CONDITION]);
    let declaration = scenario.operator.declaration();
    let note = announced(stack, &declaration, "RunSucceeded").await;
    assert!(note.contains("sample-operator-Demo Succeeded"), "{note}");

    scenario.host.restart().await;
    scenario.operator.stays_idle().await;
}

#[tokio::test]
async fn scenario_03_exact_input() {
    let scenario = Scenario::start().await;
    let (proxies, name) = (
        scenario.stack.objects(CONFIG, "Proxy"),
        &scenario.sample.name,
    );
    proxies
        .create(json!({"metadata": {"name": name}, "spec": {}}))
        .await;
    scenario.runs_once(2).await;
    proxies.patch(name, json!({"spec": {"noProxy": "a"}})).await;
    scenario.runs_once(3).await;
    proxies.delete(name).await;
    scenario.play(&scenario.operator.next_call().await, 4).await;
    scenario
        .config_maps
        .create(config_map("undeclared", &json!({})))
        .await;
    scenario.operator.stays_idle().await;
    // Every run but the first tried to create the Ingress again.
    assert_eq!(
        outcomes(&scenario.host, &scenario.operator, 4).await,
        ["succeeded"; 4]
    );
}

#[tokio::test]
async fn scenario_04_foreign_write_to_an_output() {
    let scenario = Scenario::start().await;
    scenario
        .config_maps
        .patch("foo", json!({"data": {"counter": "100"}}))
        .await;
    scenario.runs_once(101).await;
    scenario.config_maps.delete("foo").await;
    scenario.runs_once(1).await;
}

#[tokio::test]
async fn scenario_05_selector() {
    let scenario = Scenario::start().await;
    let (secrets, labels) = (
        scenario.secrets(&scenario.sample.labelled),
        json!({LABEL.0: LABEL.1}),
    );
    let in_input = |call: &Call| call.names(&entry("v1/secrets", &scenario.sample.labelled, ""));
    secrets.apply(secret("s", "1", &json!({}))).await;
    secrets.apply(secret("s", "1", &labels)).await;
    let call = scenario.operator.next_call().await;
    assert_eq!(in_input(&call), ["s"]);
    scenario.play(&call, 2).await;
    scenario.operator.stays_idle().await;

    secrets.apply(secret("s", "1", &json!({}))).await;
    let call = scenario.operator.next_call().await;
    assert_eq!(in_input(&call), [""; 0]);
    scenario.play(&call, 3).await;
    secrets.apply(secret("s", "2", &json!({}))).await;
    scenario
        .secrets(&scenario.sample.referenced)
        .apply(secret("s", "1", &labels))
        .await;
    scenario.operator.stays_idle().await;
}

#[tokio::test]
async fn scenario_06_reference() {
    let scenario = Scenario::start().await;
    let (secrets, none) = (scenario.secrets(&scenario.sample.referenced), json!({}));
    let route_to = async |secret: &str| {
        let route = |name: &str, secret: &str| json!({"name": name, "namespace": "openshift-authentication", "servingCertKeyPairSecret": {"name": secret}});
        let patch =
            json!({"spec": {"componentRoutes": [route("other", "a"), route("my-route", secret)]}});
        scenario
            .stack
            .objects(CONFIG, "Ingress")
            .patch(&scenario.sample.name, patch)
            .await;
    };
    route_to("a").await;
    scenario.runs_once(2).await;
    secrets.apply(secret("a", "1", &none)).await;
    let call = scenario.operator.next_call().await;
    let given = call.get(&entry("v1/secrets", &scenario.sample.referenced, "a"));
    assert_eq!(given.unwrap()["data"]["key"], "MQ==");
    scenario.play(&call, 3).await;

    route_to("b").await;
    scenario.play(&scenario.operator.next_call().await, 4).await;
    secrets.apply(secret("b", "1", &none)).await;
    scenario.play(&scenario.operator.next_call().await, 5).await;
    secrets.apply(secret("b", "2", &none)).await;
    scenario.play(&scenario.operator.next_call().await, 6).await;
    secrets.apply(secret("a", "2", &none)).await;
    scenario.operator.stays_idle().await;
}

#[tokio::test]
async fn scenario_07_partial_failure() {
    let scenario = Scenario::start().await;
    scenario
        .config_maps
        .create(config_map("fail-check", &json!({})))
        .await;
    let mut call = scenario.operator.next_call().await;
    for (counter, millis) in [(2, 250), (3, 500), (4, 1000), (5, 2000)] {
        let ended = Instant::now();
        scenario.play(&call, counter).await;
        call = scenario.operator.next_call().await;
        assert!(ended.elapsed() >= Duration::from_millis(millis));
    }
    let declaration = scenario.operator.declaration();
    announced(
        &scenario.stack,
        &declaration,
        "FailureGenerator Failed: fail the process",
    )
    .await;
    let described = scenario
        .stack
        .kubectl(&["describe", "operatorinputs", &declaration])
        .await;
    let (_, events) = described.split_once("Events:").unwrap();
    assert!(events.contains("fail the process"), "{described}");

    // This run has seen `fail-check`, and earns a backoff of 4 s that the deletion cuts short.
    scenario.config_maps.delete("fail-check").await;
    scenario.play(&call, 6).await;
    scenario.runs_once(7).await;
    let cause = eventually("the last run's cause", async || {
        let finished = scenario
            .host
            .logs()
            .into_iter()
            .filter(|line| line["message"] == "run finished");
        finished.map(|line| line["cause"].to_string()).nth(6)
    });
    assert!(cause.await.contains("changed"));
    announced(&scenario.stack, &declaration, "RunSucceeded").await;
}

#[tokio::test]
async fn scenario_08_status_patch() {
    let scenario = Scenario::start().await;
    let authentications = scenario.stack.objects(OPERATOR, "Authentication");
    let conditions =
        ["First", STALE, CONDITION].map(|type_| json!({"type": type_, "status": "False"}));
    authentications
        .patch_status(&scenario.sample.name, json!({"conditions": conditions}))
        .await;
    scenario.runs_once(2).await;
    assert_eq!(
        outcomes(&scenario.host, &scenario.operator, 2).await,
        ["succeeded"; 2]
    );
    assert_eq!(scenario.condition_types().await, ["First", CONDITION]);
}
