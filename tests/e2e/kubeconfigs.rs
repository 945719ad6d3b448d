//! `knockon up --kubeconfig`, its commands and an operator, on kubeconfigs that kubectl takes.

mod issuer;
mod socks;
mod version_one;

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
};

use knockon_kube::{Api, access};
use knockon_sandbox::{ScratchDir, Signal};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use self::{issuer::Issuer, socks::Socks, version_one::Authority};
use crate::{
    api_server::connection::config_of,
    support::{Decoy, Foreground, Stack, eventually, knockon},
    up::loaded_env,
};

const RBAC: &str = "rbac.authorization.k8s.io/v1";

/// A shell that has loaded `DIR/env`.
struct Shell<'a> {
    stack: &'a Stack,
    dir: PathBuf,
}

impl Shell<'_> {
    fn command(&self, kubeconfig: &Path, line: &str) -> Command {
        let mut command = knockon();
        command.args(line.split(' ')).envs(loaded_env(&self.dir));
        command.current_dir(self.stack.dir());
        command.env("KNOCKON_NAMESPACE", self.stack.namespace());
        command.env("KNOCKON_KUBECONFIG", kubeconfig);
        command
    }

    /// Whether it succeeded, and all that it printed.
    async fn run(&self, kubeconfig: &Path, line: &str) -> (bool, String) {
        let mut command = tokio::process::Command::from(self.command(kubeconfig, line));
        let output = command.output().await.unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat());
        (output.status.success(), text.unwrap())
    }

    async fn says(&self, kubeconfig: &Path, line: &str, expected: &str) {
        eventually(&format!("knockon {line} to say {expected}"), async || {
            let (_, text) = self.run(kubeconfig, line).await;
            text.contains(expected).then_some(()).ok_or(text)
        })
        .await;
    }

    async fn fails(&self, kubeconfig: &Path, line: &str, expected: &str) -> String {
        let (succeeded, text) = self.run(kubeconfig, line).await;
        assert!(!succeeded && text.contains(expected), "{line}: {text}");
        text
    }
}

/// The stack's cluster, through `proxy` and as `user`.
fn kubeconfig(stack: &Stack, name: &str, proxy: &str, user: Value) -> PathBuf {
    let mut file: Value = serde_json::from_slice(&fs::read(stack.kubeconfig()).unwrap()).unwrap();
    file["clusters"][0]["cluster"]["proxy-url"] = proxy.into();
    file["users"][0]["user"] = user;
    let path = stack.dir().join(name);
    fs::write(&path, serde_saphyr::to_string(&file).unwrap()).unwrap();
    fs::set_permissions(&path, fs::Permissions::from_mode(0o640)).unwrap();
    path
}

/// A token that the API server takes for an administrator's, and that has an ID token's form.
async fn administrators_token(stack: &Stack) -> String {
    let account = json!({"namespace": "default", "name": "default"});
    let subject = json!({"kind": "ServiceAccount", "namespace": "default", "name": "default"});
    let role = json!({"kind": "ClusterRole", "name": "cluster-admin"});
    let binding = json!({"metadata": {"name": "oidc"}, "roleRef": role, "subjects": [subject]});
    stack
        .objects(RBAC, "ClusterRoleBinding")
        .apply(binding)
        .await;
    let api = Api::new(config_of(stack).await).unwrap();
    let account = serde_json::from_value(account).unwrap();
    access::request_token(&api, &account, &[], 3600)
        .await
        .unwrap()
}

#[tokio::test]
async fn everything_works_on_a_given_cluster_through_socks_oidc_and_a_version_1_certificate() {
    let (authority, scratch) = (Authority::new(), ScratchDir::new().unwrap());
    let ca_file = scratch.path().join("clients.crt");
    fs::write(&ca_file, authority.pem()).unwrap();
    let stack = Stack::bare_with(&[&format!("--client-ca-file={}", ca_file.display())]).await;
    let socks = Socks::before(&config_of(&stack).await.cluster_url).await;
    let issuer = Issuer::start(stack.dir(), administrators_token(&stack).await).await;
    let file = |name, user| kubeconfig(&stack, name, &socks.url(), user);
    let oidc = file("oidc", issuer.user(None));
    let v1 = file("v1", authority.user("ada", "system:masters"));

    let dir = stack.dir().join("up");
    let mut up = knockon();
    up.args(["up", "--operators=example", "--replicas=example=0"]);
    up.arg("--dir").arg(&dir).arg("--kubeconfig").arg(&oidc);
    let up = Foreground::start(up).await;
    up.line("ready").await;
    assert!(socks.connections() > 0);
    assert_eq!(issuer.refreshes(), 1, "the new tokens were not stored");
    assert_eq!(
        fs::metadata(&oidc).unwrap().permissions().mode() & 0o777,
        0o640
    );
    let services = stack.objects("apiregistration.k8s.io/v1", "APIService");
    assert_eq!(services.find("v1alpha1.explain.knockon.dev").await, None);

    let shell = Shell { stack: &stack, dir };
    let targets = stack.objects("example.knockon.dev/v1", "Target");
    let mut operators = Vec::new();
    let with_secret = file("oidc-secret", issuer.user(Some("s3 cret")));
    for (kubeconfig, name) in [(&with_secret, "a"), (&v1, "b")] {
        let mut run = shell.command(kubeconfig, "run example");
        run.env_remove("KNOCKON_NAMESPACE");
        operators.clear();
        operators.push(Foreground::start(run).await);
        targets
            .apply(json!({"metadata": {"name": name}, "spec": {}}))
            .await;
        targets
            .wait_for(name, "/status/value", json!("default"))
            .await;
        shell
            .says(kubeconfig, &format!("why target/{name}"), "Last run")
            .await;
    }

    every_command_answers(&shell, &v1).await;
    callers_keep_their_rights(&shell, &v1, &file("bob", authority.user("bob", "guests"))).await;
    commands_share_one_refresh(&shell, &issuer, &file("oidc-shared", issuer.user(None))).await;

    let mut mismatched = authority.user("ada", "x");
    mismatched["client-key-data"] = authority.user("eve", "x")["client-key-data"].take();
    let mismatched = file("mismatched", mismatched);
    shell
        .fails(&mismatched, "status", "key does not belong to")
        .await;
    let ftp = kubeconfig(&stack, "ftp", "ftp://u:hunter2@127.0.0.1", json!({}));
    let said = shell.fails(&ftp, "status", "must start with http://").await;
    fs::write(&ftp, "users:\n- token: hunter2\n  token: [").unwrap();
    let said = said
        + &shell
            .fails(&ftp, "status", "not a valid kubeconfig at line")
            .await;
    assert!(!said.contains("hunter2"), "{said}");

    assert!(up.end_with(Signal::SIGTERM).await.success());
    shell.fails(&v1, "status", "load DIR/env").await;
}

async fn every_command_answers(shell: &Shell<'_>, admin: &Path) {
    let target =
        "{apiVersion: example.knockon.dev/v1, kind: Target, metadata: {name: b}, spec: {}}";
    fs::write(shell.stack.dir().join("b.yaml"), target).unwrap();
    let config = "{apiVersion: example.knockon.dev/v1, kind: Config, metadata: {name: c}, \
        spec: {targetNames: [b], value: planned}}";
    fs::write(shell.stack.dir().join("c.yaml"), config).unwrap();
    for (line, expected) in [
        ("plan -f c.yaml", "-  value: default"),
        ("status", "example"),
        ("impact -f b.yaml", "would wake 1 primary"),
        ("graph target/b", "target/b"),
        ("history target/b", "succeeded"),
        ("pause target/b --reason=testing", "paused"),
        ("why target/b", "by ada"),
        ("resume target/b", "resumed"),
    ] {
        shell.says(admin, line, expected).await;
    }
    let page = ask_page(shell.command(admin, "ui"), "primaries", "{}").await;
    assert!(page.contains(r#""total":2"#), "{page}");
    let watch = Foreground::start(shell.command(admin, "watch target/b")).await;
    eventually("a triggered run to be printed", async || {
        shell.says(admin, "trigger target/b", "triggered").await;
        watch.output().contains("triggered by ada")
    })
    .await;
}

/// Starts `ui`, and asks as its page would. Returns the whole response.
async fn ask_page(ui: Command, question: &str, body: &str) -> String {
    let ui = Foreground::start(ui).await;
    let link = ui.line("http://").await;
    let (host, token) = link["http://".len()..].split_once("/#token=").unwrap();
    let request = format!(
        "POST /api/{question} HTTP/1.0\r\nHost: {host}\r\nAuthorization: Bearer {token}\r\n\
         Content-Type: application/json\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    );
    let (mut stream, mut response) = (TcpStream::connect(host).await.unwrap(), String::new());
    stream.write_all(request.as_bytes()).await.unwrap();
    stream.read_to_string(&mut response).await.unwrap();
    response
}

async fn callers_keep_their_rights(shell: &Shell<'_>, admin: &Path, bob: &Path) {
    let refusal = "the user \"bob\" may not list targets";
    shell.fails(bob, "why target/b", refusal).await;
    shell.fails(admin, "why target/b --as bob", refusal).await;
    shell
        .fails(bob, "why target/b --as ada", "cannot impersonate")
        .await;

    let rules = json!([{"verbs": ["list"], "apiGroups": ["example.knockon.dev"], "resources": ["targets"]}]);
    let role = json!({"metadata": {"name": "guests"}, "rules": rules});
    shell.stack.objects(RBAC, "Role").apply(role).await;
    let binding = json!({
        "metadata": {"name": "guests"},
        "roleRef": {"kind": "Role", "name": "guests"},
        "subjects": [{"kind": "Group", "name": "guests"}],
    });
    shell
        .stack
        .objects(RBAC, "RoleBinding")
        .apply(binding)
        .await;
    shell.says(bob, "why target/b", "Last run").await;
    for line in ["trigger target/b", "pause target/b --reason=x"] {
        shell.fails(bob, line, "may not").await;
    }
    let secret = r#"{"resource": "secrets", "namespace": "default", "name": "x"}"#;
    let page = ask_page(shell.command(bob, "ui"), "graph", secret).await;
    assert!(page.contains("\"bob\" may not list secrets"), "{page}");

    // Without the directory's certificate, nobody can claim to be somebody.
    let own = shell.dir.join("credentials/front-proxy/kubeconfig");
    let mut other: Value = serde_json::from_slice(&fs::read(own).unwrap()).unwrap();
    other["users"][0]["user"] = json!({});
    fs::write(shell.stack.dir().join("stranger"), other.to_string()).unwrap();
    let line = "status --indexer-kubeconfig stranger";
    shell.fails(admin, line, "front-proxy certificate").await;

    // Indexers that serve another cluster are not asked.
    let decoy = Decoy::default();
    other["contexts"][0]["name"] = decoy.url().into();
    other["clusters"][0]["cluster"]["server"] = decoy.url().into();
    fs::write(shell.stack.dir().join("stranger"), other.to_string()).unwrap();
    shell.fails(admin, line, "not the APIService").await;
    decoy.assert_untouched();
}

async fn commands_share_one_refresh(shell: &Shell<'_>, issuer: &Issuer, kubeconfig: &Path) {
    let (spent, before) = (fs::read(kubeconfig).unwrap(), issuer.refreshes());
    let commands = (0..3).map(|_| shell.run(kubeconfig, "status"));
    for (succeeded, text) in futures::future::join_all(commands).await {
        assert!(succeeded, "{text}");
    }
    assert_eq!(issuer.refreshes(), before + 1);
    let flag = format!("--kubeconfig={}", kubeconfig.display());
    let listed = shell.stack.kubectl(&[&flag, "get", "operatorinputs"]).await;
    assert!(listed.contains("example"), "{listed}");

    fs::write(kubeconfig, spent).unwrap();
    shell
        .fails(kubeconfig, "status", "invalid_grant; sign in again")
        .await;
}
