//! One test's host, under the rights that its manifests give it.

use std::{path::PathBuf, process::Command};

use knockon_local::Manifests;
use serde_json::{Value, json};

use super::{operator::Operator, sample};
use crate::support::{Replica, Stack, eventually, knockon};

pub const DECLARATIONS: (&str, &str) = ("knockon.dev/v1alpha1", "OperatorInputs");

pub async fn shared_stack() -> Stack {
    Stack::shared("operator-host", async |stack| {
        stack.install_crds(sample::crds()).await;
    })
    .await
}

/// The directory of this test's operators.
pub fn operators_of(stack: &Stack) -> PathBuf {
    stack.dir().join(format!("operators-{}", stack.namespace()))
}

/// An operator with a name of this test's own.
pub fn operator(stack: &Stack, name: &str, inputs: &Value, outputs: &Value) -> Operator {
    let name = format!("{name}-{}", stack.namespace());
    Operator::new(&operators_of(stack), &name, inputs, outputs)
}

/// `knockon <verb> operator-host`, for all of this test's operators, with the periodic run off.
pub fn command(stack: &Stack, verb: &str, flags: &[&str]) -> Command {
    let mut command = knockon();
    command
        .args([verb, "operator-host", "--hosted-operator"])
        .arg(operators_of(stack));
    command
        .env("KNOCKON_HOSTED_PERIOD", "0")
        .env("KNOCKON_HOSTED_TIMEOUT", "100s")
        .args(flags);
    command
}

/// Hosts share a cluster, so each gets an account and roles of its own.
pub fn service_of(stack: &Stack) -> String {
    format!("host-{}", stack.namespace())
}

/// Installs the RBAC alone: the declarations are the host's to keep.
pub async fn grant(stack: &Stack, flags: &[&str], cluster: &Stack) {
    let printed = Manifests::printed_by(command(stack, "manifests", flags))
        .await
        .unwrap();
    let access = json!(printed.access()).to_string();
    let access = access.replace(
        "knockon-operator-host",
        &format!("knockon-{}", service_of(stack)),
    );
    cluster
        .install(&Manifests::new(serde_json::from_str(&access).unwrap()).unwrap())
        .await;
}

pub async fn launch(stack: &Stack, mut command: Command) -> Replica {
    command.env("TMPDIR", stack.dir());
    stack.start_service(&service_of(stack), command).await
}

pub async fn start(stack: &Stack, flags: &[&str]) -> Replica {
    grant(stack, flags, stack).await;
    launch(stack, command(stack, "run", flags)).await
}

/// Waits until `runs` runs of the operator have finished, and returns their outcomes.
pub async fn outcomes(host: &Replica, operator: &Operator, runs: usize) -> Vec<String> {
    eventually(&format!("{runs} finished runs"), async || {
        let own = host
            .runs()
            .into_iter()
            .filter(|run| run.operator == operator.declaration());
        Some(own.map(|run| run.outcome).collect::<Vec<_>>()).filter(|all| all.len() >= runs)
    })
    .await
}

/// Waits until the annotation about the last run contains `text`, and returns it.
pub async fn announced(stack: &Stack, declaration: &str, text: &str) -> String {
    eventually(&format!("{declaration} to say {text:?}"), async || {
        let found = stack
            .objects(DECLARATIONS.0, DECLARATIONS.1)
            .find(declaration)
            .await;
        let note =
            found.unwrap_or_default()["metadata"]["annotations"]["knockon.dev/last-run"].take();
        let note = note.as_str().unwrap_or_default().to_owned();
        if note.contains(text) {
            Ok(note)
        } else {
            Err(note)
        }
    })
    .await
}

pub fn config_map(name: &str, data: &Value) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data})
}
