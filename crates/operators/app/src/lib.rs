//! The operator of `docs/tutorial.md`. An App owns a Deployment, a Service and a generated password,
//! rolls when its ConfigMap changes, and has a DNS record outside the cluster.

mod api;
mod children;
mod dns;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use k8s_openapi::{
    api::{
        apps::v1::Deployment,
        core::v1::{ConfigMap, Secret, Service},
    },
    apimachinery::pkg::apis::meta::v1::Condition,
};
use knockon_sdk::{Cleanup, Input, Operator, Result, Run, Typed, conditions};
use kube::CustomResourceExt;

pub use crate::{
    api::{App, AppSpec, AppStatus},
    dns::Dns,
};

/// The operator, which keeps its records in `dns`.
pub fn operator(dns: Dns) -> Operator {
    Operator::named("app", env!("CARGO_PKG_VERSION"), Input::<App>::all())
        .crd(App::crd())
        .reads(Input::<ConfigMap>::all())
        .manages(Input::<Secret>::all())
        .manages(Input::<Service>::all())
        .manages(Input::<Deployment>::all())
        .with_state::<Dns>(dns)
        .cleanup("tutorial.knockon.dev/dns", cleanup)
        .reconcile(reconcile)
}

async fn reconcile(app: App, run: Run, dns: Arc<Dns>) -> Result {
    let Some(config) = run.get::<ConfigMap>(&app.spec.config_map_name).await? else {
        let message = format!("The ConfigMap {} does not exist", app.spec.config_map_name);
        return set_ready(
            &app,
            &run,
            conditions::new("Ready", false, "NoConfig", message),
        )
        .await;
    };
    if run.of::<Secret>().get_metadata(run.name()).await?.is_none() {
        apply_owned(&run, children::password(run.name())?).await?;
    }
    apply_owned(&run, children::service(run.name())?).await?;
    let deployment = apply_owned(&run, children::deployment(&app, &config)?).await?;
    dns.publish(run.primary_namespace().unwrap_or_default(), run.name())
        .await?;
    set_ready(&app, &run, children::readiness(&deployment)).await
}

async fn cleanup(_: App, run: Run, dns: Arc<Dns>) -> Result<Cleanup> {
    dns.withdraw(run.primary_namespace().unwrap_or_default(), run.name())
        .await?;
    Ok(Cleanup::Done)
}

async fn apply_owned<K: Typed>(run: &Run, mut child: K) -> Result<K> {
    run.own(&mut child);
    Ok(run.apply(&child).await?)
}

async fn set_ready(app: &App, run: &Run, ready: Condition) -> Result {
    let mut status = app.status.clone().unwrap_or_default();
    conditions::set_for(&mut status.conditions, app, ready);
    Ok(run.set_status(app, status).await?)
}
