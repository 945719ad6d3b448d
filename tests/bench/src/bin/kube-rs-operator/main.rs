//! The benchmark's operator on kube-rs.

mod lease;
mod readers;

use std::{path::Path, sync::Arc, time::Duration};

use anyhow::{Context as _, Result};
use futures::{StreamExt, TryStreamExt};
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use knockon_bench::{
    App,
    journal::{Held, Writer},
    setting,
};
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{Patch, PatchParams},
    core::PartialObjectMeta,
};
use kube_runtime::{
    Controller, PredicateConfig, WatchStreamExt,
    controller::{self, Action},
    predicates,
    reflector::{self, ObjectRef, Store},
    watcher::{self, Event},
};
use serde_json::json;
use tokio::sync::SetOnce;

use crate::readers::Readers;

const CONCURRENCY: u16 = 8;
const RETRY: Duration = Duration::from_millis(250);

struct Context {
    client: Client,
    config_maps: Store<ConfigMap>,
    secrets_listed: SetOnce<()>,
    /// A standby fills its caches before it is elected.
    elected: SetOnce<()>,
    journal: Writer,
}

/// One thread is the fastest and smallest for so little work per event.
#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let client = knockon_sandbox::connect_sandbox(Path::new(&setting("BENCH_KUBECONFIG"))).await?;
    let ((apps, app_writer), (config_maps, config_map_writer)) =
        (reflector::store(), reflector::store());
    let context = Arc::new(Context {
        client: client.clone(),
        config_maps,
        secrets_listed: SetOnce::new(),
        elected: SetOnce::new(),
        journal: Writer::open()?,
    });
    let by_config_map = Readers::new(|app| &app.spec.config_map);
    let by_secret = Readers::new(|app| &app.spec.secret);

    let indexes = [by_config_map.clone(), by_secret.clone()];
    let app_changes = watch::<App>(&client)
        .reflect(app_writer)
        .inspect_ok(move |event| indexes.iter().for_each(|index| index.follow(event)))
        .applied_objects()
        .predicate_filter(predicates::generation, PredicateConfig::default());
    let config_map_changes = watch::<ConfigMap>(&client).reflect(config_map_writer);
    // A reconcile gets the Secret from the API server, so not even its metadata is kept.
    let secret_changes = watch::<PartialObjectMeta<Secret>>(&client).inspect_ok({
        let context = context.clone();
        move |event| {
            if matches!(event, Event::InitDone) {
                let _ = context.secrets_listed.set(());
            }
        }
    });

    let controller = Controller::for_stream(app_changes, apps)
        .reconcile_on(by_config_map.woken_by(config_map_changes))
        .reconcile_on(by_secret.woken_by(secret_changes))
        .with_config(controller::Config::default().concurrency(CONCURRENCY))
        .shutdown_on_signal()
        .run(
            |app, context| async move { reconcile(&app, &context).await.map_err(Failure) },
            |_, _, _| Action::requeue(RETRY),
            context.clone(),
        )
        .for_each(async |result| {
            if let Err(error) = result {
                eprintln!("{error:?}");
            }
        });
    let leadership = async {
        if setting("BENCH_LEADER_ELECTION") == "true" {
            return lease::hold(client, &context.elected).await;
        }
        context.elected.set(())?;
        std::future::pending().await
    };
    tokio::select! {
        () = controller => Ok(()),
        lost = leadership => lost,
    }
}

fn watch<K>(client: &Client) -> impl futures::Stream<Item = watcher::Result<Event<K>>> + use<K>
where
    K: Resource<DynamicType = ()> + Clone + std::fmt::Debug + Send + 'static,
    K: serde::de::DeserializeOwned,
{
    watcher::watcher(Api::<K>::all(client.clone()), watcher::Config::default())
        .default_backoff()
        .modify(|object| object.meta_mut().managed_fields = None)
}

#[derive(Debug, thiserror::Error)]
#[error(transparent)]
struct Failure(anyhow::Error);

async fn reconcile(app: &App, context: &Context) -> Result<Action> {
    context.elected.wait().await;
    context.secrets_listed.wait().await;
    context.config_maps.wait_until_ready().await?;
    let (name, namespace) = (app.name_any(), app.namespace().unwrap_or_default());

    let key = ObjectRef::new(&app.spec.config_map).within(&namespace);
    let config_map = Held::now(&*context.config_maps.get(&key).context("no ConfigMap")?);
    let secrets = Api::<Secret>::namespaced(context.client.clone(), &namespace);
    let secret = Held::now(&secrets.get(&app.spec.secret).await?);
    let status = context.journal.record(&name, config_map, secret)?;
    if app.spec.work_millis > 0 {
        tokio::time::sleep(Duration::from_millis(app.spec.work_millis)).await;
    }
    if status != app.status {
        let patch = Patch::Merge(json!({"status": status}));
        Api::<App>::namespaced(context.client.clone(), &namespace)
            .patch_status(&name, &PatchParams::default(), &patch)
            .await?;
    }
    Ok(Action::await_change())
}
