//! What many declarations cost while nothing changes, and how soon a restarted watcher resumes them.

use std::{collections::HashSet, time::Duration};

use anyhow::{Context, Result, ensure};
use async_nats::jetstream;
use futures::{StreamExt, TryStreamExt, stream};
use knockon_sandbox::{
    crd::{self, Scope, StandIn},
    wait_for,
};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout};

use crate::{
    bench::Bench,
    figures::Figures,
    fleet::{Fleet, System},
    platform::{DECLARATIONS, Platform, account_of},
    usage,
};

const DECLARATIONS_PER_OPERATOR: usize = 10;
/// Each declaration has these two types to itself, as kinds and resources. The first is its primary.
const OWN_TYPES: [(&str, &str); 2] = [("Site", "sites"), ("Backup", "backups")];
const SHARED_TYPES: [(&str, &str); 10] = [
    ("", "services"),
    ("", "serviceaccounts"),
    ("", "persistentvolumeclaims"),
    ("apps", "daemonsets"),
    ("apps", "statefulsets"),
    ("batch", "cronjobs"),
    ("batch", "jobs"),
    ("networking.k8s.io", "ingresses"),
    ("networking.k8s.io", "networkpolicies"),
    ("policy", "poddisruptionbudgets"),
];
/// These are multiples of `--seconds`. By default, start-up has one round of access reviews to end
/// in, and the window spans two more, and one of the API server's bookmarks for each watch.
const WARM_UP: u32 = 5;
const WINDOW: u32 = 6;
const RESUME_TIMEOUT: Duration = Duration::from_mins(1);

pub async fn measure(bench: &Bench, figures: &mut Figures) -> Result<()> {
    let count = DECLARATIONS_PER_OPERATOR * bench.options.operators.get();
    bench.say(&format!("knockon: {count} declarations"));
    let names: Vec<_> = (0..count).map(|it| format!("idle{it}")).collect();
    let groups: Vec<_> = names.iter().map(|it| group_of(it)).collect();
    let crds = groups.iter().flat_map(|group| {
        OWN_TYPES
            .map(|(kind, plural)| StandIn::new(group, "v1", kind, plural, Scope::Cluster).crd())
    });
    crd::install_missing(&bench.api.0, &crds.collect::<Vec<_>>()).await?;
    let fleet = Fleet::start(bench, System::Knockon).await?;
    let platform = fleet.platform.as_ref().context("no platform")?;
    for name in &names {
        declare(bench, name).await?;
    }
    all_ready(bench).await.context(fleet.logs())?;
    let phase = Duration::from_secs(bench.options.seconds.get().try_into()?);
    sleep(phase * WARM_UP).await;

    bench.say("knockon: at rest");
    let nats = platform.connect_as("indexer").await?;
    let state = jetstream::new(nats.clone())
        .get_stream("knockon_STATE")
        .await?;
    let counts = async || {
        let writes = state.get_info().await?.state.last_sequence as f64;
        let (requests, messages) = (bench.api.requests().await?, platform.messages_sent().await?);
        anyhow::Ok([writes, requests, messages])
    };
    let (parts, window) = (fleet.parts(), phase * WINDOW);
    let (before, cpu) = (counts().await?, usage::cpu(&parts)?);
    sleep(window).await;
    let cpu = usage::cpu(&parts)?.since(&cpu, 100.0 / window.as_secs_f64());
    figures.add_parts(System::Knockon, "idle_cpu_percent", &cpu);
    let added = counts().await?.into_iter().zip(before);
    for (name, (now, before)) in ["state_writes", "api_requests", "nats_messages"]
        .iter()
        .zip(added)
    {
        let rate = (now - before) / window.as_secs_f64();
        figures.add(System::Knockon, &format!("idle_{name}_per_s"), rate);
    }
    // Doing nothing would be cheaper still.
    all_ready(bench).await?;

    let seconds = restart_watcher(bench, platform, &nats, &groups).await?;
    figures.add(System::Knockon, "idle_watcher_resumes_s", seconds);
    Ok(())
}

fn group_of(name: &str) -> String {
    format!("{name}.idle.knockon.dev")
}

/// Each has a ServiceAccount and a ClusterRole of its own.
async fn declare(bench: &Bench, name: &str) -> Result<()> {
    let (account, watcher, group) = (account_of(name), account_of("watcher"), group_of(name));
    let own = OWN_TYPES.map(|(_, plural)| (&*group, plural));
    let types = || own.into_iter().chain(SHARED_TYPES);
    let rules = types().map(|(group, resource)| {
        json!({"apiGroups": [group], "resources": [resource], "verbs": ["get", "list", "watch"]})
    });
    let api = &bench.api;
    api.create_account(&account.namespace, &account.name, rules.collect())
        .await?;
    api.bind(&account.name, &watcher.namespace, &watcher.name)
        .await?;
    let mut inputs = types()
        .map(|(group, resource)| json!({"group": group, "version": "v1", "resource": resource}));
    let primary = inputs.next();
    let declaration = json!({
        "apiVersion": "knockon.dev/v1alpha1",
        "kind": "OperatorInputs",
        "metadata": {"name": name},
        "spec": {"serviceAccount": account, "primary": primary, "inputs": inputs.collect::<Value>()},
    });
    api.create(&format!("{DECLARATIONS}/"), &declaration).await
}

async fn all_ready(bench: &Bench) -> Result<()> {
    wait_for("every declaration to be ready", || async {
        sleep(Duration::from_secs(1)).await;
        let all: Value = bench.api.get(DECLARATIONS).await?;
        for declaration in all["items"].as_array().context("no items")? {
            let conditions = declaration["status"]["conditions"].as_array();
            let ready = conditions
                .into_iter()
                .flatten()
                .find(|it| it["type"] == "Ready");
            ensure!(
                ready.is_some_and(|it| it["status"] == "True"),
                "one has {ready:?}"
            );
        }
        Ok(())
    })
    .await
}

/// The seconds from the new watcher's start until it has published one new primary of each
/// declaration, which was created while no watcher ran.
async fn restart_watcher(
    bench: &Bench,
    platform: &Platform,
    nats: &async_nats::Client,
    groups: &[String],
) -> Result<f64> {
    let (watcher, (kind, plural)) = (
        platform.watchers.first().context("no watcher")?,
        OWN_TYPES[0],
    );
    let mut deltas = nats
        .subscribe(format!("knockon.type.*.*.*.{plural}.object.>"))
        .await?;
    watcher.stop().await;
    let creates = stream::iter(groups).map(async |group| {
        let site =
            json!({"apiVersion": format!("{group}/v1"), "kind": kind, "metadata": {"name": "new"}});
        bench
            .api
            .create(&format!("/apis/{group}/v1/{plural}/"), &site)
            .await
    });
    creates
        .buffer_unordered(groups.len())
        .try_collect::<()>()
        .await?;
    watcher.start_again()?;
    let (started, mut seen) = (Instant::now(), HashSet::new());
    while seen.len() < groups.len() {
        let delta = timeout(RESUME_TIMEOUT, deltas.next()).await.ok().flatten();
        seen.insert(
            delta
                .context("the watcher does not resume")?
                .subject
                .to_string(),
        );
    }
    Ok(started.elapsed().as_secs_f64())
}
