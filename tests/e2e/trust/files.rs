//! Credentials in files as people save them.

use serde_json::json;

use super::shared_stack;
use crate::support::{Replica, Stack, eventually, knockon};

const NATS_CA: &str = "KNOCKON_NATS_CA_FILE";

/// Starts the example operator on copies of its credential files, each passed through `edit`.
async fn start_with_copies(stack: &Stack, edit: impl Fn(&str, String) -> String) -> Replica {
    let mut command = knockon();
    command.args(["run", "example"]);
    for (variable, mut value) in stack.environment_of("example").await {
        if variable.ends_with("_FILE") {
            let copy = stack
                .dir()
                .join(format!("{}-{variable}", stack.next_name("example")));
            let content = edit(variable, std::fs::read_to_string(&value).unwrap());
            std::fs::write(&copy, content).unwrap();
            value = copy.display().to_string();
        }
        command.env(variable, value);
    }
    stack.launch("example", command)
}

#[tokio::test]
async fn files_from_a_windows_editor_work_and_wrong_ones_are_named() {
    let stack = shared_stack().await;
    stack.install_operator("example", &[]).await;
    let windows = |variable: &str, text: String| {
        let mark = if variable == NATS_CA { "" } else { "\u{feff}" };
        format!("{mark}{}\r\n", text.replace('\n', "\r\n"))
    };
    let replica = start_with_copies(&stack, windows).await;
    let targets = stack.objects("example.knockon.dev/v1", "Target");
    targets.create(json!({"metadata": {"name": "a"}})).await;
    targets
        .wait_for("a", "/status/value", json!("default"))
        .await;
    replica.stop().await;

    let authority = std::fs::read_to_string(stack.identities().ca_file()).unwrap();
    let faults = [
        (
            "KNOCKON_TOKEN_FILE",
            "wrong",
            "not a current ServiceAccount token",
        ),
        (
            "KNOCKON_INDEXER_CA_FILE",
            "wrong",
            "no valid PEM certificate",
        ),
        (NATS_CA, "wrong", "no valid PEM certificate"),
        (NATS_CA, &format!("\u{feff}{authority}"), "byte-order mark"),
        (
            "KNOCKON_NATS_WORK_PASSWORD_FILE",
            "wrong",
            "authorization violation",
        ),
    ];
    for (spoilt, content, cause) in faults {
        let spoil = |variable: &str, text| {
            if variable == spoilt {
                content.into()
            } else {
                text
            }
        };
        let replica = start_with_copies(&stack, spoil).await;
        eventually(cause, async || match replica.probe("/readyz").await {
            Err(reason) if reason.contains(cause) => Ok(()),
            other => Err(format!("{other:?}")),
        })
        .await;
        replica.stop().await;
    }
}
