//! `knockon plan` and the trial run. The indexer that plans is not the one that the replicas call.

mod bounds;
mod edits;
mod operators;
mod rights;
pub mod trial;
mod truth;

use std::{
    path::PathBuf,
    sync::{
        OnceLock,
        atomic::{AtomicUsize, Ordering},
    },
};

use knockon_api::plan::Plan;
use knockon_sandbox::Port;
use serde_json::{Value, json};

use crate::{
    explain::{User, reserve_ports, start_explaining},
    support::{Stack, eventually},
};

const EXAMPLE: &str = "example.knockon.dev/v1";

async fn stack() -> Stack {
    static PORTS: OnceLock<[Port; 2]> = OnceLock::new();
    Stack::shared("plan", async |stack| {
        let ports = reserve_ports(stack);
        start_explaining(stack, &ports).await;
        let _ = PORTS.set(ports);
        stack.run_operator("example", &[]).await;
    })
    .await
}

fn manifest(api_version: &str, kind: &str, name: &str, mut fields: Value) -> Value {
    let identity = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}});
    json_patch::merge(&mut fields, &identity);
    fields
}

fn target(name: &str, secret: Option<&str>) -> Value {
    let spec = secret.map_or(json!({}), |it| json!({"secretName": it}));
    manifest(EXAMPLE, "Target", name, json!({"spec": spec}))
}

fn config(value: &str, targets: &[&str]) -> Value {
    let spec = json!({"value": value, "targetNames": targets});
    manifest(EXAMPLE, "Config", "greeting", json!({"spec": spec}))
}

fn secret(data: &Value) -> Value {
    manifest("v1", "Secret", "db", json!({"stringData": data}))
}

fn widget(name: &str, spec: &Value) -> Value {
    manifest("test.knockon.dev/v1", "Widget", name, json!({"spec": spec}))
}

fn write_file(stack: &Stack, manifests: &[Value]) -> PathBuf {
    static FILES: AtomicUsize = AtomicUsize::new(0);
    let number = FILES.fetch_add(1, Ordering::Relaxed);
    let path = stack.dir().join(format!("edit-{number}.json"));
    let list = json!({"apiVersion": "v1", "kind": "List", "items": manifests});
    std::fs::write(&path, list.to_string()).unwrap();
    path
}

/// How a command ended.
#[derive(Debug)]
pub struct Printed {
    code: i32,
    stdout: String,
    stderr: String,
}

impl Printed {
    async fn by(command: std::process::Command) -> Self {
        let output = tokio::process::Command::from(command).output().await;
        let output = output.unwrap();
        Self {
            code: output.status.code().unwrap(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }

    #[track_caller]
    pub fn plan(&self) -> Plan {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("{self:#?}"))
    }

    #[track_caller]
    fn assert(&self, code: i32, parts: &[&str]) {
        let text = format!("{}{}", self.stdout, self.stderr);
        let has_all = parts.iter().all(|it| text.contains(it));
        assert!(
            self.code == code && has_all,
            "{} {parts:?}\n{text}",
            self.code
        );
    }

    fn is_busy(&self) -> bool {
        self.stderr.contains("plans already")
    }
}

async fn try_plan(user: &User<'_>, manifests: &[Value], flags: &[&str]) -> Printed {
    let mut command = user.command("plan");
    command.arg("-f").arg(write_file(user.stack, manifests));
    command.args(flags);
    Printed::by(command).await
}

/// Runs `knockon plan`, once other tests have left room for it.
async fn plan(user: &User<'_>, manifests: &[Value], flags: &[&str]) -> Printed {
    let attempt = async || Some(try_plan(user, manifests, flags).await).filter(|it| !it.is_busy());
    eventually("room for a plan", attempt).await
}

/// Waits until the planning indexer knows an operator as ready, with a replica and nothing to do in
/// the test's namespace or, with `-A`, anywhere.
async fn until_at_rest(stack: &Stack, operator: &str, scope: &str) {
    eventually(&format!("{operator} to rest"), async || {
        let line = format!("status {operator} -o json {scope}");
        let status = User::admin(stack).attempt(line.trim()).await?;
        let state = &serde_json::from_str::<Value>(&status).unwrap()["operators"][0];
        let is_idle = state["running"] == 0 && state["backlog"] == 0;
        let lacks_crd = state["declaration"]["reason"] == "PrimaryNotServed";
        let is_ready = (state["ready"] == true || lacks_crd) && state["replicas"] != 0;
        (is_idle && is_ready).then_some(()).ok_or(status)
    })
    .await;
}
