//! A second operator, in a process of its own. Each labelled ConfigMap tells it what to do.

use std::process::Command;

use clap::Parser;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use knockon_kube::rbac::rule;
use knockon_local::Manifests;
use knockon_sdk::{Input, Kind, ManifestOptions, Operator, Options, Result, Run};
use kube::core::Selector;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::support::{Stack, isolated};

const CHILD: &str = "RELAY_PROCESS";

/// What `relay` does for a primary.
#[derive(Serialize, Deserialize)]
#[serde(tag = "order")]
pub enum Order {
    /// Gives a Target a value, by way of a Config.
    Configure { target: String, value: String },
    /// Keeps a Target's status as `example` does not want it.
    Overwrite { target: String },
    /// Fails with an error that quotes a Secret.
    Leak { secret: String },
}

impl Order {
    pub async fn give(self, stack: &Stack, name: &str) -> Value {
        let map = json!({"metadata": {"name": name, "labels": {"relay": "yes"}}, "data": self});
        stack.objects("v1", "ConfigMap").apply(map).await
    }
}

#[derive(Parser)]
struct Flags<Options: clap::Args> {
    #[command(flatten)]
    options: Options,
}

fn kinds() -> [Kind; 2] {
    let kind = |name, plural| Kind::namespaced("example.knockon.dev/v1", name, plural);
    [kind("Config", "configs"), kind("Target", "targets")]
}

fn operator() -> Operator {
    let [configs, targets] = kinds();
    let orders = Input::<ConfigMap>::all().labels(Selector::from_iter([("relay", "yes")]));
    Operator::named("relay", "1", orders)
        .manages(Input::of(configs))
        .manages(Input::of(targets))
        .reads(Input::<Secret>::all())
        .allow(rule("example.knockon.dev", "targets/status", &["patch"]))
        .reconcile(reconcile)
}

async fn reconcile(map: ConfigMap, run: Run) -> Result {
    let [configs, targets] = kinds().map(|kind| run.objects(&kind));
    tracing::info!("obeying");
    tracing::info_span!("plan")
        .in_scope(|| tracing::info!(traceparent = run.traceparent(), "planning"));
    match serde_json::from_value(json!(map.data))? {
        Order::Configure { target, value } => {
            let spec = json!({"targetNames": [target], "value": value});
            let config = json!({"metadata": {"name": run.name()}, "spec": spec});
            configs.apply(&serde_json::from_value(config)?).await?;
        }
        Order::Overwrite { target } => {
            if let Some(target) = targets.get(&target).await? {
                targets
                    .set_status(&target, json!({"value": "mine"}))
                    .await?;
            }
        }
        Order::Leak { secret } => {
            let data = run.get::<Secret>(&secret).await?.and_then(|it| it.data);
            let password = &data.unwrap_or_default()["password"].0;
            return Err(format!("cannot log in with {}", str::from_utf8(password)?).into());
        }
    }
    Ok(())
}

pub fn manifests() -> Manifests {
    let flags = Flags::<ManifestOptions>::parse_from(["relay", "--namespace", "knockon"]);
    let yaml = knockon_sdk::manifests(&[operator()], &flags.options).unwrap();
    Manifests::new(serde_saphyr::from_str_multiple(&yaml).unwrap()).unwrap()
}

/// The `knockon` binary has no `relay`, so the test binary starts itself again as [`ENTRY`].
pub fn command() -> Command {
    let mut command = isolated(&std::env::current_exe().unwrap());
    command
        .env(CHILD, "1")
        .args(["--exact", ENTRY, "--nocapture", "--"]);
    command
}

/// The test that begins with [`serve_if_asked`].
const ENTRY: &str = "telemetry::traces::a_change_is_traced_through_every_process";

/// Returns whether this process was the operator.
pub async fn serve_if_asked() -> bool {
    if std::env::var_os(CHILD).is_none() {
        return false;
    }
    let flags = Flags::<Options>::parse_from(std::env::args().skip_while(|it| it != "--"));
    knockon_sdk::serve(vec![operator()], &flags.options)
        .await
        .unwrap();
    true
}
