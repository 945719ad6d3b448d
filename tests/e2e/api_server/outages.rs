//! A watch that does not work says so, and heals.

use std::process::Command;

use knockon_core::{Checkpoint, Record, SyncState, TypeKey};
use knockon_kube::{Api, ApiError, Call, discovery};
use knockon_sandbox::{Port, Process, ScratchDir, Signal, programs};
use prost::Message;

use super::{
    connection::config_of,
    gadgets::{lists, start_example},
};
use crate::{
    pipeline::targets::Example,
    support::{Stack, eventually},
};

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
async fn keepalives_notice_a_hang(stack: &Stack, example: &Example<'_>) {
    stack.expect_faults();
    let nats = async_nats::jetstream::new(stack.nats_client("indexer").await);
    let (api, any_type) = (
        Api::new(config_of(stack).await).unwrap(),
        TypeKey::declarations(),
    );
    assert!(discovery::is_served(&api, &any_type).await.unwrap());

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
async fn a_restart_lists_nothing_where_events_have_their_own_etcd_and_a_hang_is_noticed() {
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
    let example = start_example(&stack, &["--watch-silence", "1h"]).await;

    let (before, audit) = (lists(&stack), stack.audit());
    stack.replica("watcher-0").restart().await;
    assert_eq!(example.ran().await, [""; 0]);
    assert_eq!(lists(&stack), before);
    let requests = audit.requests("watcher");
    assert!(requests.iter().all(|it| it.resource != "events"));
    stack.healing().assert_none();

    keepalives_notice_a_hang(&stack, &example).await;
}
