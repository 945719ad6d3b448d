//! A watch that does not work says so, and heals.

use std::process::Command;

use knockon_core::{Checkpoint, Record, SyncState, TypeKey};
use knockon_kube::{Api, ApiError, Call};
use knockon_sandbox::{Port, Process, ScratchDir, Signal, programs};
use knockon_sdk::Input;
use prost::Message;
use serde_json::{Value, json};

use super::{
    connection::config_of,
    gadgets::{Gadgets, input_becomes, lists},
};
use crate::{
    pipeline::targets::Example,
    support::{Stack, eventually},
};

/// Starts the platform and the example operator on a bare system.
async fn start_example<'a>(stack: &'a Stack, watcher_flags: &[&str]) -> Example<'a> {
    stack.install_operator("platform", &[]).await;
    stack.start_watcher(watcher_flags).await;
    stack.start_indexer(&[]).await.ready().await;
    stack.run_operator("example", &[]).await;
    Example::given(stack, &["a"], &[("s", &["a"])]).await
}

#[tokio::test]
async fn a_conversion_webhook_that_is_down_fails_the_type_until_it_is_mended() {
    let stack = Stack::start().await;
    let gadgets = Gadgets::install(&stack).await;
    let script = gadgets.read_by(&stack, Input::of(gadgets.kind())).await;
    let closed = Port::reserve(stack.dir(), "no-webhook").unwrap();

    let webhook = json!({
        "clientConfig": {"url": format!("https://{}", closed.address())},
        "conversionReviewVersions": ["v1"],
    });
    let convert = |to: Value| gadgets.redefine(move |crd| crd["conversion"] = to);
    convert(json!({"strategy": "Webhook", "webhook": webhook})).await;
    let cause = "conversion webhook";
    input_becomes(&stack, script.name(), "gadgets", "Failing", cause).await;

    convert(json!({"strategy": "None", "webhook": null})).await;
    input_becomes(&stack, script.name(), "gadgets", "Synced", "").await;
    script.expect(&[]).await;
}

/// No status can be written while the API server hangs.
async fn checkpoint_of_configs(nats: &async_nats::jetstream::Context) -> Checkpoint {
    let state = nats.get_stream("knockon_STATE").await.unwrap();
    let subject = "knockon.type.*.*.*.configs.checkpoint";
    let last = state.get_last_raw_message_by_subject(subject).await;
    let record = knockon_proto::v1::Record::decode(last.unwrap().payload).unwrap();
    match record.try_into() {
        Ok(Record::Checkpoint(_, checkpoint)) => checkpoint,
        _ => panic!("{subject} holds no checkpoint"),
    }
}

/// The kernel still acknowledges every packet for a stopped process, as a proxy's would.
#[tokio::test]
async fn keepalives_notice_an_api_server_that_hangs() {
    let stack = Stack::bare().await;
    stack.expect_faults();
    let example = start_example(&stack, &["--watch-silence", "1h"]).await;
    let nats = async_nats::jetstream::new(stack.nats_client("indexer").await);
    let (api, any_type) = (
        Api::new(config_of(&stack).await).unwrap(),
        TypeKey::declarations(),
    );
    assert!(api.discover(&any_type).await.unwrap());

    let [_, api_server, _] = stack.cluster().processes();
    api_server.signal(Signal::SIGSTOP);
    let failing = eventually("Configs to fail", async || {
        Some(checkpoint_of_configs(&nats).await).filter(|it| it.state == SyncState::Failing)
    });
    let call = Call::collection(&any_type, "");
    let (checkpoint, request) = tokio::join!(failing, api.send(call));
    api_server.signal(Signal::SIGCONT);
    assert!(checkpoint.message.starts_with("cannot "), "{checkpoint:?}");
    // Waiting out the request's own deadline would have made it `Silent`.
    assert!(
        matches!(request, Err(ApiError::Transport(_))),
        "{request:?}"
    );

    example.point("r", &["a"]).await;
    example.expect("a", "r").await;
}

#[tokio::test]
async fn a_restart_lists_nothing_where_events_have_an_etcd_of_their_own() {
    let (dir, [etcd]) = (
        ScratchDir::new().unwrap(),
        programs(["etcd"]).await.unwrap(),
    );
    let ports = ["clients", "peers"].map(|it| Port::reserve(dir.path(), it).unwrap());
    let [clients, peers] = ports
        .each_ref()
        .map(|it| format!("http://{}", it.address()));
    let mut command = Command::new(etcd);
    command.current_dir(dir.path());
    command.args([
        "--listen-peer-urls",
        &peers,
        "--listen-client-urls",
        &clients,
    ]);
    command.args(["--advertise-client-urls", &clients]);
    let _etcd = Process::start(dir.path(), "etcd-events", command).unwrap();
    let stack = Stack::bare_with(&[&format!("--etcd-servers-overrides=/events#{clients}")]).await;
    let example = start_example(&stack, &[]).await;

    let (before, audit) = (lists(&stack), stack.audit());
    stack.replica("watcher-0").restart().await;
    assert_eq!(example.ran().await, [""; 0]);
    assert_eq!(lists(&stack), before);
    let requests = audit.requests("watcher");
    assert!(requests.iter().all(|it| it.resource != "events"));
}
