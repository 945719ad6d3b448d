//! `knockon status`, `why`, `impact`, `graph`, `watch` and `trigger`, through a real aggregator.

mod history;
mod impact;
mod pause;
mod rights;
mod runs;
mod status;
mod triggers;
mod trouble;
mod usage;

use std::{process::Command, sync::OnceLock};

use knockon_local::{explain_api_answers, register_explain_api};
use knockon_sandbox::Port;
use serde_json::{Value, json};

use crate::support::{Stack, eventually, knockon};

/// Of the indexer that explains: gRPC, and the API.
static PORTS: OnceLock<[Port; 2]> = OnceLock::new();

/// The example operator, and an indexer that explains. Reconcilers call another, as they may in a
/// cluster.
async fn stack() -> Stack {
    Stack::shared("explain", async |stack| {
        start_explaining(stack, PORTS.get_or_init(|| reserve_ports(stack))).await;
        stack.run_operator("example", &[]).await;
    })
    .await
}

pub fn reserve_ports(stack: &Stack) -> [Port; 2] {
    ["indexer-1-grpc", "indexer-1-api"].map(|name| Port::reserve(stack.dir(), name).unwrap())
}

/// Starts a second indexer, and registers it as the explain API.
pub async fn start_explaining(stack: &Stack, [grpc, api]: &[Port; 2]) {
    let mut indexer = knockon();
    indexer.args(["indexer", "--grpc-address", &grpc.address().to_string()]);
    indexer.args(["--api-address", &api.address().to_string()]);
    let indexer = stack.start_service("indexer", indexer).await;
    indexer.ready().await;
    register(stack, api).await;
}

/// Starts the example operator on a bare stack, with one indexer that explains at the port returned.
async fn start_on(stack: &Stack, watcher_flags: &[&str]) -> Port {
    let api = Port::reserve(stack.dir(), "indexer-0-api").unwrap();
    stack.install_operator("platform", &[]).await;
    stack.start_watcher(watcher_flags).await;
    let flags = ["--api-address", &api.address().to_string()];
    stack.start_indexer(&flags).await.ready().await;
    stack.run_operator("example", &[]).await;
    register(stack, &api).await;
    api
}

async fn register(stack: &Stack, api: &Port) {
    let (client, ca_file) = (stack.client(), stack.identities().ca_file());
    let mut platform = knockon();
    platform.args(["manifests", "platform"]);
    let registered = register_explain_api(&client, platform, &ca_file, api).await;
    registered.unwrap();
    eventually("the API", async || explain_api_answers(&client).await).await;
}

/// Someone at a terminal, in the test's namespace.
pub struct User<'a> {
    pub stack: &'a Stack,
    /// `None` for the administrator.
    pub name: Option<String>,
}

impl<'a> User<'a> {
    pub fn admin(stack: &'a Stack) -> Self {
        Self { stack, name: None }
    }

    /// One with no rights yet.
    pub fn named(stack: &'a Stack, name: &str) -> Self {
        let name = Some(format!("{name}-{}", stack.namespace()));
        Self { stack, name }
    }

    /// Gives a right in the test's namespace, and waits until it holds.
    pub async fn allow(&self, verb: &str, group: &str, resource: &str) {
        let user = self.name.as_deref().unwrap();
        let (role, kind) = (
            format!("{user}-{verb}-{resource}"),
            format!("{resource}.{group}"),
        );
        let rbac = "rbac.authorization.k8s.io/v1";
        let rules = json!([{"verbs": [verb], "apiGroups": [group], "resources": [resource]}]);
        self.stack
            .objects(rbac, "Role")
            .apply(json!({"metadata": {"name": role}, "rules": rules}))
            .await;
        self.stack
            .objects(rbac, "RoleBinding")
            .apply(json!({
                "metadata": {"name": role},
                "roleRef": {"kind": "Role", "name": role},
                "subjects": [{"kind": "User", "name": user}],
            }))
            .await;
        let attributes = json!({"verb": verb, "group": group, "resource": resource, "namespace": self.stack.namespace()});
        let review =
            json!({"metadata": {}, "spec": {"user": user, "resourceAttributes": attributes}});
        let reviews = self
            .stack
            .objects("authorization.k8s.io/v1", "SubjectAccessReview");
        eventually(&format!("the right to {verb} {kind}"), async || {
            reviews.create(review.clone()).await["status"]["allowed"] == true
        })
        .await;
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = knockon();
        command.args(line.split(' '));
        command.env("KUBECONFIG", self.stack.kubeconfig());
        if !line.contains(" -n ") {
            command.args(["-n", self.stack.namespace()]);
        }
        command.args(self.name.iter().flat_map(|name| ["--as", name]));
        command
    }

    /// The output or else the error, with the test's namespace as `NS`.
    pub async fn attempt(&self, line: &str) -> Result<String, String> {
        let mut command = tokio::process::Command::from(self.command(line));
        let output = command.output().await.unwrap();
        let text = |bytes| {
            String::from_utf8(bytes)
                .unwrap()
                .replace(self.stack.namespace(), "NS")
        };
        if output.status.success() {
            Ok(text(output.stdout))
        } else {
            Err(text(output.stderr))
        }
    }

    async fn run(&self, line: &str) -> String {
        let output = self.attempt(line).await;
        output.unwrap_or_else(|error| panic!("knockon {line}: {error}"))
    }

    async fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.run(&format!("{line} -o json")).await).unwrap()
    }

    /// Repeats a command until its output has all the `parts`, however it pads its columns.
    async fn until(&self, line: &str, parts: &[&str]) -> String {
        eventually(&format!("knockon {line} to say {parts:?}"), async || {
            let output = self.attempt(line).await?;
            let is_complete = parts.iter().all(|part| unpadded(&output).contains(part));
            if is_complete { Ok(output) } else { Err(output) }
        })
        .await
    }

    /// Waits until a primary has run for all that the explaining indexer has seen.
    async fn until_idle(&self, primary: &str) {
        eventually(&format!("{primary} to be idle"), async || {
            let output = self.attempt(&format!("why {primary} -o json")).await?;
            let why: Value = serde_json::from_str(&output).unwrap();
            let mut explanations = why["explanations"].as_array().unwrap().iter();
            explanations
                .all(|it| it["state"]["kind"] == "Idle")
                .then_some(())
                .ok_or(output)
        })
        .await;
    }
}

fn unpadded(text: &str) -> String {
    let words = text.split(' ').filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join(" ")
}

async fn put_secret(stack: &Stack, name: &str, key: &str) {
    let secret = json!({"metadata": {"name": name}, "stringData": {key: "hunter2"}});
    stack.objects("v1", "Secret").apply(secret).await;
}
