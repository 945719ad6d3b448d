//! `knockon demo`.

use std::process::Command;

use knockon_sandbox::{ScratchDir, Signal};

use crate::support::{Decoy, Foreground, Healing, eventually, isolated, knockon};

fn demo(temp: &ScratchDir) -> Command {
    let mut command = knockon();
    command
        .arg("demo")
        .current_dir(temp.path())
        .env("TMPDIR", temp.path());
    command
}

fn assert_empty(temp: &ScratchDir) {
    let left: Vec<_> = temp.path().read_dir().unwrap().collect();
    assert!(left.is_empty(), "{left:?}");
}

/// The tour tries a failed step again, for the sake of a user who kills something meanwhile.
fn assert_no_step_failed(output: &str) {
    assert!(!output.contains("Trying again"), "{output}");
}

#[tokio::test]
async fn the_tour_runs_on_its_own_cluster_and_can_end_by_itself() {
    let (temp, decoy) = (ScratchDir::new().unwrap(), Decoy::default());
    let mut command = demo(&temp);
    command
        .arg("--exit")
        .env("OTEL_EXPORTER_OTLP_ENDPOINT", decoy.url())
        .env("KUBECONFIG", decoy.kubeconfig())
        .env("KNOCKON_KUBECONFIG", decoy.kubeconfig());
    let demo = Foreground::start(command).await;

    let moved = demo.line("  edit the Config to name b").await;
    assert!(
        moved.contains(r#"a is "default", b is "hello""#) && moved.ends_with(" ms"),
        "{moved}"
    );
    let mut counts = Vec::new();
    for action in [
        "accept a ManagedCluster",
        "create a ClusterManager",
        "label the",
        "remove the label",
    ] {
        let line = demo.line(&format!("  {action}")).await;
        let (_, effect) = line.split_once("-> ").unwrap();
        counts.push(effect.split(' ').next().unwrap().parse::<usize>().unwrap());
    }
    let [access, hub, labelled, left] = counts.try_into().unwrap();
    assert!(access > 0 && hub > 0 && labelled >= access + hub);
    assert_eq!(left, 0);
    let refused = demo.line("  enable Cyborg without Placement").await;
    assert!(
        refused.contains("refused at spec.cyborg.enabled"),
        "{refused}"
    );
    let exposed = demo.line("  its operator creates two Services").await;
    assert!(
        exposed.contains("Ready at https://cyborg-public"),
        "{exposed}"
    );
    assert!(demo.exit_status().await.success());
    let output = demo.output();
    assert_no_step_failed(&output);
    let (_, plan) = output.split_once("$ knockon plan").unwrap();
    let (plan, _) = plan.split_once("  enable Cyborg with Placement").unwrap();
    assert!(plan.contains("--- /dev/null\n+++ cyborg/cyborg"), "{plan}");
    let (_, ending) = output.split_once("$ knockon why target/b").unwrap();
    for expected in [
        "secret/db updated by knockon-demo",
        "$ knockon impact",
        "target/a ",
    ] {
        assert!(ending.contains(expected), "{ending}");
    }
    decoy.assert_untouched();
    assert_empty(&temp);
}

#[tokio::test]
async fn it_stays_up_with_suggestions_that_work() {
    let (temp, home) = (ScratchDir::new().unwrap(), ScratchDir::new().unwrap());
    let demo = Foreground::start(demo(&temp)).await;
    // On a busy machine the whole tour outlasts the timeout of one wait.
    for start in [
        "Started",
        "A policy approves",
        "Knockon says why",
        "Press Ctrl-C",
    ] {
        demo.line(start).await;
    }

    let output = demo.output();
    assert_no_step_failed(&output);
    let (_, suggestions) = output.split_once("Things to try").unwrap();
    let starting = |words: &'static [&str]| {
        let lines = suggestions.lines().map(str::trim);
        lines.filter(move |line| words.iter().any(|word| line.starts_with(word)))
    };
    let exports = starting(&["export "]).collect::<Vec<_>>().join("\n");
    assert!(exports.starts_with("export KUBECONFIG="), "{suggestions}");
    let commands: Vec<_> = starting(&["kubectl ", "knockon "]).collect();
    assert!(commands.len() > 5, "{suggestions}");
    for command in commands {
        let tried = isolated("/bin/sh".as_ref())
            .env("KUBECACHEDIR", home.path())
            .args(["-ec", &format!("{exports}\n{command}")])
            .output()
            .unwrap();
        assert!(tried.status.success(), "{command}: {tried:?}");
    }
    let started = demo.line("Starting a sandbox").await;
    Healing::in_dir(started.split_once(" in ").unwrap().1.as_ref()).assert_none();

    assert!(demo.end_with(Signal::SIGINT).await.success());
    assert_empty(&temp);
}

#[tokio::test]
async fn killed_while_starting_it_leaves_no_process_or_file() {
    let temp = ScratchDir::new().unwrap();
    let demo = Foreground::start(demo(&temp)).await;
    eventually("the API server to be launched", async || {
        temp.path()
            .read_dir()
            .unwrap()
            .flatten()
            .any(|dir| dir.path().join("pids/kube-apiserver-0").exists())
    })
    .await;

    demo.end_with(Signal::SIGKILL).await;
    assert_empty(&temp);
}
