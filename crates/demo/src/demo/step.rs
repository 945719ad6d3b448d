//! What the tour's steps are made of.

use std::{fmt::Display, path::PathBuf, time::Duration};

use anyhow::{Context, Result};
use futures::future::LocalBoxFuture;
use knockon_local::terminal::{note, say};
use knockon_runtime::Retry;
use kube::{
    Api, Client,
    api::{DynamicObject, Patch, PatchParams},
    core::GroupVersion,
    discovery::{self, ApiCapabilities, ApiResource, Scope},
};
use serde_json::Value;
use tokio::{
    process::Command,
    time::{Instant, sleep, timeout},
};

/// The field manager of the tour's own writes.
pub(super) const MANAGER: &str = "knockon-demo";
const MIN_POLL_INTERVAL: Duration = Duration::from_millis(5);
const STEP_TIMEOUT: Duration = Duration::from_mins(2);

/// One part of the tour.
pub(super) struct Step {
    pub(super) title: &'static str,
    /// The operator that it shows.
    pub(super) operator: &'static str,
    /// Environment for that operator.
    pub(super) settings: &'static [(&'static str, &'static str)],
    pub(super) run: fn(&DemoCluster) -> LocalBoxFuture<'_, Result<()>>,
    /// Shell commands for afterwards.
    pub(super) things_to_try: &'static [&'static str],
}

/// The sandbox, as the steps reach it.
pub(super) struct DemoCluster {
    client: Client,
    kubeconfig: PathBuf,
}

impl DemoCluster {
    pub(super) fn new(client: Client, kubeconfig: PathBuf) -> Self {
        Self { client, kubeconfig }
    }

    /// This binary as the administrator would run it, with none of the user's settings but colour.
    pub(super) fn knockon(&self, args: &[&str]) -> Result<Command> {
        let mut command = Command::new(std::env::current_exe()?);
        for (name, _) in std::env::vars_os() {
            let upper = name.to_string_lossy().to_uppercase();
            if upper.starts_with("KNOCKON_") || upper == "HTTPS_PROXY" {
                command.env_remove(name);
            }
        }
        command
            .args(args)
            .env("KNOCKON_KUBECONFIG", &self.kubeconfig);
        command.kill_on_drop(true);
        Ok(command)
    }

    pub(super) fn client(&self) -> Client {
        self.client.clone()
    }

    /// The objects of a kind; if it is namespaced, those in `default`.
    pub(super) async fn objects(
        &self,
        api_version: &str,
        kind: &str,
    ) -> Result<Api<DynamicObject>> {
        let (resource, capabilities) = self.discover(api_version, kind).await?;
        Ok(match capabilities.scope {
            Scope::Namespaced => Api::namespaced_with(self.client(), "default", &resource),
            Scope::Cluster => Api::all_with(self.client(), &resource),
        })
    }

    /// The objects of a kind in every namespace, for listing.
    pub(super) async fn objects_everywhere(
        &self,
        api_version: &str,
        kind: &str,
    ) -> Result<Api<DynamicObject>> {
        let (resource, _) = self.discover(api_version, kind).await?;
        Ok(Api::all_with(self.client(), &resource))
    }

    async fn discover(
        &self,
        api_version: &str,
        kind: &str,
    ) -> Result<(ApiResource, ApiCapabilities)> {
        let kind = api_version.parse::<GroupVersion>()?.with_kind(kind);
        Ok(discovery::pinned_kind(&self.client, &kind).await?)
    }
}

/// Creates or updates a whole object.
pub(super) async fn apply(objects: &Api<DynamicObject>, object: Value) -> Result<()> {
    let name = object["metadata"]["name"]
        .as_str()
        .context("an object needs a name")?;
    objects
        .patch(
            name,
            &PatchParams::apply(MANAGER).force(),
            &Patch::Apply(&object),
        )
        .await?;
    Ok(())
}

/// Repeats `look` until it finds something.
pub(super) async fn until<T>(mut look: impl AsyncFnMut() -> Result<Option<T>>) -> Result<T> {
    let started = Instant::now();
    loop {
        if let Some(found) = look().await? {
            return Ok(found);
        }
        // Keeps the error of a timing near 5%, without competing with what is being timed.
        sleep(MIN_POLL_INTERVAL.max(started.elapsed() / 20)).await;
    }
}

/// Waits until an object has all the conditions `wanted`, each given as type and status.
pub(super) async fn until_conditions(
    objects: &Api<DynamicObject>,
    name: &str,
    wanted: &[(&str, &str)],
) -> Result<()> {
    until(async || {
        let object = objects.get(name).await?;
        let conditions = object.data["status"]["conditions"].as_array();
        let holds = |(type_, status): &(&str, &str)| {
            let mut all = conditions.into_iter().flatten();
            all.any(|condition| condition["type"] == *type_ && condition["status"] == *status)
        };
        Ok(wanted.iter().all(holds).then_some(()))
    })
    .await
}

/// Does `work`, again if it fails: a cluster on a busy machine drops a request now and then.
pub(super) async fn retry<T>(action: &str, work: impl AsyncFn() -> Result<T>) -> Result<T> {
    let attempts = async {
        let mut retry = Retry::default();
        loop {
            match work().await {
                Ok(done) => return done,
                Err(error) => note(format_args!("Trying again ({action}): {error:#}")),
            }
            retry.pause().await;
        }
    };
    let done = timeout(STEP_TIMEOUT, attempts).await;
    done.with_context(|| format!("{action}: its effect never came"))
}

/// Prints `action`, the effect that `work` saw, and the time that it took.
pub(super) async fn show<Effect: Display>(
    action: &str,
    work: impl AsyncFn() -> Result<Effect>,
) -> Result<()> {
    let started = Instant::now();
    let effect = retry(action, work).await?;
    let elapsed = started.elapsed().as_millis();
    say(format_args!(
        "  {action:<38} -> {effect:<44} {elapsed:>5} ms"
    ));
    Ok(())
}
