//! An operator that records all that it does. Its replicas are this test binary, started again.
//!
//! ```text
//! ConfigMap ──same name──▶ Mirror ──owns──▶ Copy, made with generateName
//! ```
//!
//! The Copy's spec and the Mirror's status get the ConfigMap's value and the operator's revision.

use std::{
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
    time::Duration,
};

use clap::Parser;
use k8s_openapi::api::{core::v1::ConfigMap, rbac::v1::PolicyRule};
use knockon_local::Manifests;
use knockon_sandbox::{
    Signal,
    crd::{Scope, StandIn},
};
use knockon_sdk::{Error, Input, Kind, ManifestOptions, Operator, Options, Result, Run};
use kube::{ResourceExt, api::DynamicObject};
use serde_json::json;

use super::journal::{Note, Pen};
use crate::{faults::checks::Read, support::isolated};

pub const NAME: &str = "recorder";
pub const API_VERSION: &str = "chaos.knockon.dev/v1";
/// A Mirror of this name kills every process that runs it.
pub const FATAL: &str = "fatal";

const GROUP: &str = "chaos.knockon.dev";
/// Between a run's reads and its writes: long enough for the next edit to arrive.
const THINKING_MILLIS: std::ops::Range<u64> = 40..160;

#[derive(Parser)]
struct Flags {
    #[arg(long)]
    journal: PathBuf,
    #[arg(long)]
    release: u32,
    #[command(flatten)]
    options: Options,
}

#[derive(Parser)]
struct ManifestFlags {
    #[command(flatten)]
    options: ManifestOptions,
}

/// Starts a replica. The flags of `knockon run` may be added.
pub fn command(journal: &Path, revision: u32) -> Command {
    let mut command = isolated(&std::env::current_exe().unwrap());
    command.args(["faults::chaos::recorder::replica", "--exact", "--ignored"]);
    // The harness takes the rest for names of tests, which match none.
    command.args(["--nocapture", "--", "--release", &revision.to_string()]);
    command.arg("--journal").arg(journal);
    command
}

#[tokio::test]
#[ignore = "not a test, but the program that the chaos tests start"]
async fn replica() {
    let flags = Flags::try_parse_from(std::env::args().skip_while(|it| it != "--"));
    let flags = flags.unwrap_or_else(|error| panic!("only a chaos test can start this: {error}"));
    let operators = vec![operator(flags.journal, flags.release)];
    knockon_sdk::serve(operators, &flags.options).await.unwrap();
}

pub fn manifests(revision: u32) -> Manifests {
    let flags = ManifestFlags::parse_from([NAME, "--namespace", "knockon"]);
    let yaml = knockon_sdk::manifests(&[operator(PathBuf::new(), revision)], &flags.options);
    Manifests::new(serde_saphyr::from_str_multiple(&yaml.unwrap()).unwrap()).unwrap()
}

/// What a Mirror's Copy and status should hold.
pub fn wanted(revision: u32, value: Option<&str>) -> String {
    format!("{} at revision {revision}", value.unwrap_or("nothing"))
}

pub fn value_of(source: &ConfigMap) -> Option<&str> {
    Some(source.data.as_ref()?.get("value")?)
}

fn mirrors() -> Kind {
    Kind::namespaced(API_VERSION, "Mirror", "mirrors")
}

fn copies() -> Kind {
    Kind::namespaced(API_VERSION, "Copy", "copies")
}

fn operator(journal: PathBuf, revision: u32) -> Operator {
    // With no subresource the status is set by `patch`, which returns the version written.
    let crd = |kind, plural| {
        let stand_in = StandIn::new(GROUP, "v1", kind, plural, Scope::Namespaced);
        stand_in.without_status().crd()
    };
    Operator::named(NAME, &revision.to_string(), Input::of(mirrors()))
        .crd(crd("Mirror", "mirrors"))
        .crd(crd("Copy", "copies"))
        .reads(Input::<ConfigMap>::all())
        .manages(Input::of(copies()))
        .allow(PolicyRule {
            api_groups: Some(vec![GROUP.into()]),
            resources: Some(vec!["mirrors".into()]),
            verbs: vec!["patch".into()],
            ..PolicyRule::default()
        })
        .reconcile(move |mirror, run| {
            let pen = Arc::new(Pen::start(&journal, run.name()));
            reconcile(mirror, run, revision, pen)
        })
}

async fn reconcile(mirror: DynamicObject, run: Run, revision: u32, pen: Arc<Pen>) -> Result {
    if run.name() == FATAL {
        nix::sys::signal::raise(Signal::SIGKILL)?;
    }
    let source = run.get(run.name()).await?;
    let value = wanted(revision, source.as_ref().and_then(value_of));
    let children = run.objects(&copies()).referrers().await?;
    for (what, version) in [
        ("child", children.iter().map(version).max().unwrap_or(0)),
        ("status", version(&mirror)),
    ] {
        let what = what.into();
        pen.note(&Note::Read(Read { what, version }));
    }
    let is_right = |object: &DynamicObject, part: &str| object.data[part]["value"] == value;
    if !is_right(&mirror, "status") {
        tokio::time::sleep(Duration::from_millis(fastrand::u64(THINKING_MILLIS))).await;
    }

    if children.is_empty() {
        let metadata = json!({"generateName": format!("{}-", run.name())});
        let child = json!({"metadata": metadata, "spec": {"value": value}});
        let (copies, mut child) = (run.objects(&copies()), serde_json::from_value(child)?);
        run.own(&mut child);
        write(&pen, "child", async move { copies.create(&child).await }).await?;
    }
    for child in children.into_iter().filter(|it| !is_right(it, "spec")) {
        let (copies, patch) = (run.objects(&copies()), json!({"spec": {"value": value}}));
        write(
            &pen,
            "child",
            async move { copies.patch(&child, patch).await },
        )
        .await?;
    }
    if !is_right(&mirror, "status") {
        let (mirrors, patch) = (run.objects(&mirrors()), json!({"status": {"value": value}}));
        write(&pen, "status", async move {
            mirrors.patch(&mirror, patch).await
        })
        .await?;
    }
    Ok(())
}

/// Writes in a task that outlives an abandoned run, so that the journal learns whether it was sent.
async fn write(
    pen: &Arc<Pen>,
    what: &str,
    request: impl Future<Output = Result<DynamicObject, Error>> + Send + 'static,
) -> Result {
    let (pen, what) = (pen.clone(), what.to_owned());
    let task = tokio::spawn(async move {
        pen.note(&Note::Writing(what));
        let result = request.await;
        pen.note(&match &result {
            Ok(written) => Note::Answered(version(written)),
            Err(Error::Conflict { .. }) => Note::Answered(0),
            Err(Error::Ended) => Note::Withheld,
            Err(_) => Note::Unanswered,
        });
        result
    });
    task.await??;
    Ok(())
}

fn version(object: &DynamicObject) -> u64 {
    object.resource_version().unwrap().parse().unwrap()
}
