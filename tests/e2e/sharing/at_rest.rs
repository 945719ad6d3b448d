//! What the services leave undone while nothing changes, and that they still notice when it does.

use async_nats::jetstream::{self, consumer::pull, stream::Stream};
use axum::response::IntoResponse;
use knockon_core::Record;
use knockon_kube::{Api, access::has_webhook_authorizer};
use knockon_proto::v1;
use knockon_sandbox::{Port, ScratchDir};
use prost::Message;
use serde_json::json;

use super::start;
use crate::{
    pipeline::targets::Example,
    support::{
        Stack, eventually,
        gateway::{Fault, Gateway},
    },
};

const CHECKPOINT: &str = "knockon.type.*.*.*.configs.checkpoint";
const HEARTBEAT: &str = "knockon.type._heartbeat.*.*.*.checkpoint";

/// Waits until a new heartbeat repeats the last checkpoint of the Configs, and returns that.
async fn repeated_checkpoint(state: &Stream) -> u64 {
    let before = state.get_info().await.unwrap().state.last_sequence;
    eventually("a heartbeat for the Configs", async || {
        let checkpoint = state
            .get_last_raw_message_by_subject(CHECKPOINT)
            .await
            .ok()?;
        let message = state
            .get_last_raw_message_by_subject(HEARTBEAT)
            .await
            .ok()?;
        let record = v1::Record::decode(message.payload).unwrap();
        let Ok(Record::Heartbeat(heartbeat)) = record.try_into() else {
            panic!("{HEARTBEAT} holds no heartbeat");
        };
        let is_repeated = heartbeat
            .checkpoints
            .iter()
            .any(|it| it.1 == checkpoint.sequence);
        (is_repeated && message.sequence > before).then_some(checkpoint.sequence)
    })
    .await
}

async fn becomes(stack: &Stack, reason: &str) {
    let declarations = stack.objects("knockon.dev/v1alpha1", "OperatorInputs");
    let pointer = "/status/conditions/0/reason";
    declarations
        .wait_for("example", pointer, json!(reason))
        .await;
}

#[tokio::test]
async fn heartbeats_and_unchanged_roles_stand_in_for_checkpoints_and_reviews() {
    let stack = Stack::bare().await;
    stack.expect_faults();
    let gateway = Gateway::start(&stack).await;
    let reviewing = |interval| [gateway.flags(), [interval, "--trust-rbac=false"]].concat();
    start(&stack, &reviewing("--access-review-interval=1h"), &[]).await;
    let example = Example::given(&stack, &["a"], &[("s", &["a"])]).await;
    let nats = jetstream::new(stack.nats_client("indexer").await);
    let state = nats.get_stream("knockon_STATE").await.unwrap();

    a_reader_from_an_earlier_release_gets_checkpoints(&state).await;
    a_lost_checkpoint_is_written_again(&stack, &state, &example).await;
    a_new_watcher_resumes_before_its_reviews(&stack, &state, &gateway, &example).await;

    stack.replica("watcher-0").stop().await;
    declare_many_rights(&stack).await;
    stack
        .start_watcher(&reviewing("--access-review-interval=2s"))
        .await;
    reviews_stop_until_a_webhook_comes_or_a_binding_goes(&stack, &gateway).await;
}

#[tokio::test]
async fn an_authorization_webhook_is_noticed() {
    let dir = ScratchDir::new().unwrap();
    // It comes after RBAC, so nothing that the cluster needs is ever asked there.
    let port = Port::reserve(dir.path(), "authorizer").unwrap();
    let config = json!({
        "clusters": [{"name": "a", "cluster": {"server": format!("https://{}", port.address())}}],
        "users": [{"name": "a", "user": {}}],
        "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
        "current-context": "a",
    });
    let file = dir.path().join("authorizer.json");
    std::fs::write(&file, config.to_string()).unwrap();
    let file = format!("--authorization-webhook-config-file={}", file.display());
    let stack = Box::pin(Stack::bare_with(&["--authorization-mode=Webhook", &file])).await;
    let api = Api::from_client(stack.client().clone());
    assert!(has_webhook_authorizer(&api).await.unwrap());
}

async fn a_reader_from_an_earlier_release_gets_checkpoints(state: &Stream) {
    let mut last = repeated_checkpoint(state).await;
    let config = pull::Config {
        durable_name: Some("earlier".into()),
        ..Default::default()
    };
    state.create_consumer(config).await.unwrap();
    // More than a bookmark would explain.
    for _ in 0..3 {
        last = eventually("another checkpoint", async || {
            let checkpoint = state
                .get_last_raw_message_by_subject(CHECKPOINT)
                .await
                .ok()?;
            Some(checkpoint.sequence).filter(|it| *it > last)
        })
        .await;
    }
    let heartbeat = state.get_last_raw_message_by_subject(HEARTBEAT).await;
    assert!(heartbeat.unwrap().sequence < last, "heartbeats go on");
    state.delete_consumer("earlier").await.unwrap();
}

async fn a_lost_checkpoint_is_written_again(stack: &Stack, state: &Stream, example: &Example<'_>) {
    let lost = repeated_checkpoint(state).await;
    assert!(state.delete_message(lost).await.unwrap());
    stack.replica("indexer-0").restart().await;
    assert!(repeated_checkpoint(state).await > lost);
    assert_eq!(example.ran().await, [""; 0]);
}

async fn a_new_watcher_resumes_before_its_reviews(
    stack: &Stack,
    state: &Stream,
    gateway: &Gateway,
    example: &Example<'_>,
) {
    repeated_checkpoint(state).await;
    let watcher = stack.replica("watcher-0");
    watcher.stop().await;
    gateway.inject(|uri| uri.path().ends_with("reviews"), Fault::Hold);
    example.point("s", &[]).await;
    watcher.start();
    example.expect("a", "default").await;
    gateway.wait_for_hit().await;
    gateway.heal();
}

/// A watcher with few rights to review does not look at roles.
async fn declare_many_rights(stack: &Stack) {
    let declarations = stack.objects("knockon.dev/v1alpha1", "OperatorInputs");
    let mut spec = declarations.get("example").await["spec"].take();
    for number in 0..16 {
        let name = format!("copy-{number}");
        spec["primary"]["namespaces"] = json!([name]);
        declarations
            .create(json!({"metadata": {"name": name}, "spec": spec}))
            .await;
    }
}

async fn reviews_stop_until_a_webhook_comes_or_a_binding_goes(stack: &Stack, gateway: &Gateway) {
    no_right_is_reviewed(gateway).await;
    gateway.intercept(|request| {
        let status = match request.uri().path().rsplit('/').next()? {
            "selfsubjectrulesreviews" => json!({"incomplete": true}),
            "subjectaccessreviews" => json!({"allowed": false, "denied": true}),
            _ => return None,
        };
        Some(axum::Json(json!({"spec": {}, "status": status})).into_response())
    });
    becomes(stack, "Forbidden").await;

    no_right_is_reviewed(gateway).await;
    becomes(stack, "Synced").await;
    let bindings = stack.objects("rbac.authorization.k8s.io/v1", "ClusterRoleBinding");
    bindings.delete("knockon-example").await;
    becomes(stack, "Forbidden").await;
}

async fn no_right_is_reviewed(gateway: &Gateway) {
    let (requests, mut asked) = tokio::sync::mpsc::unbounded_channel();
    gateway.intercept(move |request| {
        let _ = requests.send(request.uri().path().to_owned());
        None
    });
    let mut lists_in_a_row = 0;
    eventually("two intervals without a review", async || {
        while let Ok(path) = asked.try_recv() {
            lists_in_a_row += usize::from(path.ends_with("/roles"));
            lists_in_a_row *= usize::from(!path.ends_with("accessreviews"));
        }
        lists_in_a_row > 4
    })
    .await;
}
