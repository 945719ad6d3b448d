//! The benchmark's two operators on Knockon, and two more for the measurements that have no peer.

use std::{process::ExitCode, sync::Arc, time::Duration};

use k8s_openapi::api::{
    apps::v1::Deployment,
    core::v1::{ConfigMap, Pod, Secret},
};
use knockon_bench::{
    App, AppStatus, COMMON_LABEL, FAN_OUT, FAN_OUT_TRIGGER, INSTANCE_LABEL, OPERATOR, Rollout,
    SITES, SYNTHETIC, UNREAD_NAMESPACE,
    journal::{Held, Writer},
    setting,
};
use knockon_sdk::{Expression, Input, Kind, Operator, Result, Run, Selector, Typed};
use serde_json::json;

const VERSION: &str = "1";

fn main() -> std::io::Result<ExitCode> {
    let journal = Arc::new(Writer::open()?);
    let operator = match OPERATOR.as_str() {
        FAN_OUT => {
            let millis = setting("BENCH_WORK_MILLIS").parse().unwrap_or(0);
            let primaries = Input::<ConfigMap>::all().labels(Selector::from_iter([COMMON_LABEL]));
            Operator::named(FAN_OUT, VERSION, primaries)
                .reads(Input::<ConfigMap>::all().namespaces([UNREAD_NAMESPACE]))
                .reconcile(move |_, run| read_trigger(run, millis, journal.clone()))
        }
        SYNTHETIC => Operator::named(SYNTHETIC, VERSION, Input::of(synthetic::<App>()))
            .reads(Input::of(synthetic::<ConfigMap>()))
            .reads(Input::of(synthetic::<Secret>()))
            .reconcile(move |app, run| read_synthetic(app, run, journal.clone())),
        name if name.starts_with(SITES) => Operator::named(name, VERSION, Input::<App>::all())
            .manages(Input::<Deployment>::all())
            .reads(Input::<Pod>::all())
            .reconcile(reconcile_site),
        name => Operator::named(name, VERSION, Input::<App>::all())
            .reads(Input::<ConfigMap>::all())
            .reads(Input::<Secret>::all())
            .reconcile(move |app, run| reconcile(app, run, journal.clone())),
    };
    Ok(knockon_sdk::main(vec![operator]))
}

async fn reconcile(app: App, run: Run, journal: Arc<Writer>) -> Result {
    let config_map = run.get::<ConfigMap>(&app.spec.config_map).await?;
    let config_map = Held::now(&config_map.ok_or("no ConfigMap")?);
    let secret = run.get::<Secret>(&app.spec.secret).await?;
    let secret = Held::now(&secret.ok_or("no Secret")?);
    let status = journal.record(run.name(), config_map, secret)?;
    work(app.spec.work_millis).await;
    Ok(run.set_status(&app, status).await?)
}

async fn reconcile_site(app: App, run: Run) -> Result {
    let deployment = run.get::<Deployment>(run.name()).await?;
    let deployment = deployment.ok_or("no Deployment")?;
    if deployment.spec.as_ref().and_then(|it| it.replicas) != app.spec.replicas {
        let scaled = json!({"spec": {"replicas": app.spec.replicas}});
        run.patch(&deployment, scaled).await?;
    }
    let selector =
        Selector::from_iter([Expression::Equal(INSTANCE_LABEL.into(), run.name().into())]);
    let pods = run.list::<Pod>(&selector).await?.into_iter();
    let containers = pods.filter_map(|pod| pod.status?.container_statuses);
    let available = deployment.status.and_then(|it| it.available_replicas);
    let status = AppStatus {
        rollout: Some(Rollout {
            available_replicas: available.unwrap_or_default(),
            restarts: containers.flatten().map(|it| it.restart_count).sum(),
        }),
        ..AppStatus::default()
    };
    Ok(run.set_status(&app, status).await?)
}

async fn read_trigger(run: Run, millis: u64, journal: Arc<Writer>) -> Result {
    let unread = run.namespace(UNREAD_NAMESPACE);
    let trigger = unread.get::<ConfigMap>(FAN_OUT_TRIGGER).await?;
    let trigger = Held::now(&trigger.ok_or("no trigger")?);
    journal.record(run.name(), trigger.clone(), trigger)?;
    work(millis).await;
    Ok(())
}

/// Leaves receipts like those of [`reconcile`], with no request to the API server.
async fn read_synthetic(app: App, run: Run, journal: Arc<Writer>) -> Result {
    let config_maps = run.objects(&synthetic::<ConfigMap>());
    let config_map = if app.spec.by_selector {
        let mut selector = Selector::from_iter([COMMON_LABEL]);
        selector.extend([Expression::Equal(INSTANCE_LABEL.into(), run.name().into())]);
        config_maps.list(&selector).await?.pop()
    } else {
        config_maps.get(&app.spec.config_map).await?
    };
    let config_map = Held::now(&config_map.ok_or("no ConfigMap")?);
    let secrets = run.objects(&synthetic::<Secret>());
    secrets
        .get_metadata(&app.spec.secret)
        .await?
        .ok_or("no Secret")?;
    journal.record(run.name(), config_map.clone(), config_map)?;
    Ok(())
}

fn synthetic<K: Typed>() -> Kind<K> {
    Kind::of().on_cluster(SYNTHETIC)
}

async fn work(millis: u64) {
    // A sleep of no length still lasts until the timer's next tick.
    if millis > 0 {
        tokio::time::sleep(Duration::from_millis(millis)).await;
    }
}
