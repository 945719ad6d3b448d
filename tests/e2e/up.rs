//! `knockon up`.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use knockon_sandbox::{
    ScratchDir, Signal, connect_sandbox,
    crd::{Scope, StandIn},
};
use nix::{sys::signal::kill, unistd::Pid};
use serde_json::json;

use crate::support::{Decoy, Foreground, Healing, Objects, SmallDisk, Stack, eventually, knockon};

const EXAMPLE: &str = "example.knockon.dev/v1";

fn up(dir: &Path, flags: &[&str]) -> Command {
    let mut command = knockon();
    command.args(["up", "--dir"]).arg(dir).args(flags);
    command
}

async fn ready(command: Command) -> Foreground {
    let up = Foreground::start(command).await;
    up.line("ready").await;
    up
}

/// Asserts that the command fails, saying `cause`.
async fn refused(command: Command, cause: &str) {
    let up = Foreground::start(command).await;
    assert!(!up.exit_status().await.success());
    assert!(up.output().contains(cause), "expected {cause:?}");
}

fn names_in(dir: PathBuf) -> Vec<String> {
    let entries = fs::read_dir(dir).unwrap();
    let mut names: Vec<_> = entries
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect();
    names.sort();
    names
}

fn pid_of(dir: &Path, name: &str) -> u32 {
    fs::read_to_string(dir.join("pids").join(name))
        .unwrap()
        .trim()
        .parse()
        .unwrap()
}

/// What a shell gets from loading `dir/env`.
pub fn loaded_env(dir: &Path) -> Vec<(String, String)> {
    let mut shell = Command::new("/bin/sh");
    shell
        .env_clear()
        .args(["-c", r#"set -a; . "$0"; /usr/bin/env"#])
        .arg(dir.join("env"));
    let printed = String::from_utf8(shell.output().unwrap().stdout).unwrap();
    let pairs = printed
        .lines()
        .filter(|line| line.starts_with('K'))
        .filter_map(|line| line.split_once('='));
    let mut pairs: Vec<_> = pairs
        .map(|(key, value)| (key.to_owned(), value.to_owned()))
        .collect();
    pairs.sort();
    pairs
}

async fn targets_of(dir: &Path) -> Objects {
    let client = connect_sandbox(&dir.join("kubeconfig")).await.unwrap();
    Objects::new(&client, EXAMPLE, "Target").in_namespace("default")
}

async fn assert_reconciles(targets: &Objects, name: &str) {
    targets
        .apply(json!({"metadata": {"name": name}, "spec": {}}))
        .await;
    targets
        .wait_for(name, "/status/value", json!("default"))
        .await;
}

#[tokio::test]
async fn a_sandbox_is_supervised_and_carries_on_from_its_directory() {
    let (scratch, decoy) = (ScratchDir::new().unwrap(), Decoy::default());
    let relative = Path::new("it's a, dir");
    let dir = scratch.path().canonicalize().unwrap().join(relative);
    let mut command = up(
        relative,
        &["--operators", "example", "--replicas", "example=2"],
    );
    command
        .current_dir(scratch.path())
        .env("KUBECONFIG", decoy.kubeconfig());
    let first = ready(command).await;

    let processes = [
        "etcd-0",
        "example-0",
        "example-1",
        "indexer-0",
        "kube-apiserver-0",
        "kube-controller-manager-0",
        "nats-0",
        "watcher-0",
    ];
    assert_eq!(names_in(dir.join("pids")), processes);
    assert_eq!(
        names_in(dir.join("logs")),
        processes.map(|name| format!("{name}.log"))
    );
    assert_eq!(names_in(dir.join("nats")), ["jetstream"]);
    let env = loaded_env(&dir);
    let keys: Vec<_> = env.iter().map(|(key, _)| key).collect();
    assert_eq!(
        keys,
        [
            "KNOCKON_INDEXER_CA_FILE",
            "KNOCKON_INDEXER_URL",
            "KNOCKON_KUBECONFIG",
            "KNOCKON_NATS_CA_FILE",
            "KNOCKON_NATS_PASSWORD_FILE",
            "KNOCKON_NATS_URL",
            "KNOCKON_NATS_USER",
            "KNOCKON_NATS_WORK_PASSWORD_FILE",
            "KNOCKON_NATS_WORK_USER",
            "KNOCKON_TLS_DIR",
            "KUBECONFIG"
        ]
    );
    assert_eq!(Path::new(&env[10].1), dir.join("kubeconfig"));
    assert_reconciles(&targets_of(&dir).await, "before").await;

    refused(up(&dir, &[]), "in use by another").await;

    let victims = ["example-0", "example-1", "indexer-0", "nats-0", "watcher-0"]
        .map(|name| (name, pid_of(&dir, name)));
    for (_, pid) in victims {
        assert!(first.children().contains(&pid));
        kill(Pid::from_raw(pid.cast_signed()), Signal::SIGKILL).unwrap();
    }
    for (name, pid) in victims {
        eventually(&format!("a new {name}"), async || pid_of(&dir, name) != pid).await;
    }
    assert_reconciles(&targets_of(&dir).await, "after-kills").await;

    first.end_with(Signal::SIGKILL).await;
    decoy.assert_untouched();

    let mut command = up(&dir, &["--operators", "example", "--replicas", "example=0"]);
    command.envs(env);
    let second = ready(command).await;
    assert!(!dir.join("pids/example-0").exists());
    let mut by_hand = knockon();
    by_hand.args(["run", "example"]).envs(loaded_env(&dir));
    let _by_hand = knockon_local::Service::start(scratch.path(), "by-hand", by_hand).unwrap();
    let targets = targets_of(&dir).await;
    assert_eq!(targets.get("before").await["status"]["value"], "default");
    assert_reconciles(&targets, "after-restart").await;

    assert!(second.end_with(Signal::SIGINT).await.success());
    assert!(names_in(dir.join("pids")).is_empty());
}

#[tokio::test]
async fn a_given_cluster_gets_missing_crds_only_and_services_get_the_environment() {
    let stack = Stack::bare().await;
    let theirs = StandIn::new(
        "example.knockon.dev",
        "v1",
        "Config",
        "configs",
        Scope::Namespaced,
    );
    stack.install_crds([theirs.crd()]).await;
    let crds = stack.objects("apiextensions.k8s.io/v1", "CustomResourceDefinition");
    let before = crds.get("configs.example.knockon.dev").await;

    let dir = stack.dir().join("up");
    let command = || {
        let mut command = up(
            &dir,
            &["--kubeconfig", stack.kubeconfig().to_str().unwrap()],
        );
        command
            .env("KNOCKON_REPLICAS", "indexer=2,watcher=1")
            .env("KNOCKON_LOG_FORMAT", "json")
            .env("KNOCKON_INSTALLATION", "mine");
        command
    };
    let first = ready(command()).await;

    assert_eq!(
        crds.get("configs.example.knockon.dev").await["spec"],
        before["spec"]
    );
    assert_eq!(
        crds.find("managedclusters.cluster.open-cluster-management.io")
            .await,
        None
    );
    let processes = names_in(dir.join("pids"));
    assert!(
        processes.contains(&"indexer-1".into()) && !processes.contains(&"etcd-0".into()),
        "{processes:?}"
    );
    assert!(loaded_env(&dir).contains(&("KNOCKON_INSTALLATION".into(), "mine".into())));
    let targets = stack.objects(EXAMPLE, "Target");
    assert_reconciles(&targets, "a").await;
    assert!(first.end_with(Signal::SIGTERM).await.success());
    let log = fs::read_to_string(dir.join("logs/example-0.log")).unwrap();
    assert!(log.contains(r#""message":"run finished""#), "{log}");

    // With the bus's store kept, only the new Target has anything to run for.
    let second = ready(command()).await;
    assert_reconciles(&targets, "b").await;
    Healing::in_dir(&dir).assert_none();
    assert!(second.end_with(Signal::SIGTERM).await.success());
    let later = fs::read_to_string(dir.join("logs/example-0.log"))
        .unwrap()
        .split_off(log.len());
    let ran = |name| later.contains(&format!(r#""{}/{name}""#, stack.namespace()));
    assert!(ran("b") && !ran("a"), "{later}");
}

#[tokio::test]
async fn nats_is_restarted_until_its_full_disk_has_room() {
    let scratch = ScratchDir::new().unwrap();
    let dir = scratch.path();
    fs::write(dir.join("knockon.lock"), "").unwrap();
    fs::create_dir(dir.join("nats")).unwrap();
    let disk = SmallDisk::under(&dir.join("nats")).await;
    let up = ready(up(dir, &["--operators", "example"])).await;

    disk.fill();
    let targets = targets_of(dir).await;
    let annotations = json!({"longer-than-a-page": "a".repeat(8192)});
    let target = json!({"metadata": {"name": "a", "annotations": annotations}});
    targets.apply(target).await;
    // The second report shows that a server which starts on a full disk still tries to write.
    eventually("two restarts", async || {
        up.output().matches("no space left on device").count() >= 2
    })
    .await;
    disk.free();
    assert_reconciles(&targets, "a").await;
}

#[tokio::test]
async fn bad_flags_are_refused_before_anything_starts() {
    let scratch = ScratchDir::new().unwrap();
    let dir = scratch.path().join("up");
    refused(
        up(&dir, &["--operators", "example,nope"]),
        "no operator \"nope\"",
    )
    .await;
    refused(up(&dir, &["--replicas", "indexer=two"]), "a whole number").await;
    refused(
        up(&dir, &["--replicas", "nats=3"]),
        "\"nats\" is not among the services",
    )
    .await;
    assert!(!dir.exists());

    let missing = scratch.path().join("missing.yaml");
    refused(
        up(&dir, &["--kubeconfig", missing.to_str().unwrap()]),
        "missing.yaml",
    )
    .await;
    assert!(!dir.join("logs").exists());
}
