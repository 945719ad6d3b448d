//! The webhooks under `knockon up`.

use std::path::Path;

use knockon_sandbox::Signal;
use serde_json::json;

use super::{
    deployment::OPERATOR,
    plane::{NAME, PLANE, objects, try_create},
};
use crate::support::{Foreground, Stack, eventually, knockon};

fn signal(dir: &Path, replica: &str, signal: Signal) {
    let pid = std::fs::read_to_string(dir.join("pids").join(replica)).unwrap();
    nix::sys::signal::kill(
        nix::unistd::Pid::from_raw(pid.trim().parse().unwrap()),
        signal,
    )
    .unwrap();
}

#[tokio::test]
async fn admission_works_from_ready_on_outlasts_a_replica_and_ends_with_up() {
    let stack = Stack::bare().await;
    let dir = stack.dir().join("up");
    let mut command = knockon();
    command.args([
        "up",
        "--operators",
        OPERATOR,
        "--replicas",
        "control-plane=2",
    ]);
    command
        .arg("--dir")
        .arg(&dir)
        .arg("--kubeconfig")
        .arg(stack.kubeconfig());
    let up = Foreground::start(command).await;
    up.line("ready").await;

    let (planes, invalid) = (objects(&stack, PLANE), json!({"keystone": {}}));
    let is_refused = async || {
        try_create(&planes, NAME, &invalid)
            .await
            .is_err_and(|status| status.code == 422)
    };
    assert!(is_refused().await);
    for replica in ["control-plane-0", "control-plane-1"] {
        signal(&dir, replica, Signal::SIGKILL);
        eventually("admission", async || is_refused().await).await;
    }

    assert!(up.end_with(Signal::SIGTERM).await.success());
    eventually("the webhooks to be gone", async || {
        try_create(&planes, NAME, &invalid).await.is_ok()
    })
    .await;
}
