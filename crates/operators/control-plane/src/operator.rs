//! The two operators: what they read and write, and their reconcile functions.

mod live;
mod structures;
mod webhooks;

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use knockon_sdk::rbac::rule;
use knockon_sdk::{Cleanup, Operator, Result, Run, Severity};
use kube::ResourceExt;
use kube::api::DynamicObject;
use serde_json::json;

use self::live::LiveCluster;
use crate::api::{plane, version as version_api};
use crate::cluster::decide;
use crate::environment::Environment;
use crate::kinds::{self, PLANE, VERSION};
use crate::sdk_kinds::{input, sdk_kind};
use crate::{crds, engine, version};

pub(crate) fn declare(environment: Environment) -> Result<Vec<Operator>> {
    let environment = Arc::new(environment);
    Ok(vec![
        plane_operator(&environment)?,
        version_operator(&environment)?,
    ])
}

/// Lets `function` be a callback that owns its share of the environment.
fn sharing<A, F: Future>(
    environment: &Arc<Environment>,
    function: fn(Arc<Environment>, A) -> F,
) -> impl Fn(A) -> F + use<A, F> {
    let environment = environment.clone();
    move |argument| function(environment.clone(), argument)
}

fn plane_operator(environment: &Arc<Environment>) -> Result<Operator> {
    let mut builder = Operator::named("control-plane", env!("CARGO_PKG_VERSION"), input(PLANE))
        .settings(&environment.release)
        .previewable()
        .crd(crds::plane(&environment.catalogue)?)
        .reads(input(kinds::SERVICE))
        .reads(
            input(crate::builtin::CRD)
                .metadata_only()
                .wake_on_generation(),
        )
        .reads(input(kinds::IMAGE_CONFIG).names(["cluster"]))
        .reads(input(kinds::TOPOLOGY).wake_on_generation())
        .reads(input(kinds::NODE_SET).wake_on_generation())
        .manages(input(kinds::BACKUP_CONFIG).wake_on_generation())
        .manages(input(kinds::ROUTE).sensitive())
        // OpenShift asks for this before a Route may have a host or a certificate of its own.
        .allow(rule(
            "route.openshift.io",
            "routes/custom-host",
            &["create", "update"],
        ));
    let managed = [
        VERSION,
        kinds::CERTIFICATE,
        kinds::ISSUER,
        kinds::CREDENTIAL,
        kinds::DATA_PLANE_SERVICE,
        kinds::CONFIG_MAP,
        kinds::SECRET,
    ];
    for kind in environment.catalogue.kinds().chain(managed) {
        builder = builder.manages(input(kind));
    }
    let reconcile = sharing(environment, reconcile_plane);
    Ok(builder
        .mutate(sharing(environment, webhooks::mutate_plane))
        .validate(sharing(environment, webhooks::validate_plane))
        .cleanup(plane::FINALIZER, release_version)
        .reconcile(move |plane, run| reconcile((plane, run))))
}

fn version_operator(environment: &Arc<Environment>) -> Result<Operator> {
    let reconcile = sharing(environment, reconcile_version);
    Ok(Operator::named(
        "control-plane-version",
        env!("CARGO_PKG_VERSION"),
        input(VERSION),
    )
    .settings(&environment.release)
    .previewable()
    .crd(crds::version(&environment.catalogue)?)
    .reads(input(PLANE))
    .reads(input(kinds::NODE_SET))
    .reads(input(kinds::DEPLOYMENT))
    .reads(input(kinds::DATA_PLANE_SERVICE).wake_on_generation())
    .mutate(sharing(environment, webhooks::mutate_version))
    .validate(sharing(environment, webhooks::validate_version))
    .reconcile(move |version, run| reconcile((version, run))))
}

async fn reconcile_plane(
    environment: Arc<Environment>,
    (plane, run): (DynamicObject, Run),
) -> Result {
    let (cluster, now) = (LiveCluster::new(&run), Timestamp::now());
    let outcome = engine::pass(&cluster, &environment, &plane, now).await?;
    if let Some(expires) = outcome.expires {
        run.requeue_after(now.duration_until(expires).unsigned_abs() + Duration::from_secs(1));
    }
    run.objects(&sdk_kind(PLANE))
        .set_status(&plane, outcome.status)
        .await?;
    if let Some(warning) = outcome.warning {
        run.event(Severity::Warning, &warning.reason, &warning.message)
            .await;
    }
    // The status has reported it. Failing the run has the request tried again.
    cluster
        .into_first_failure()
        .map_or(Ok(()), |problem| Err(problem.into()))
}

/// Garbage collection removes the rest.
async fn release_version(plane: DynamicObject, run: Run) -> Result<Cleanup> {
    let versions = run.objects(&sdk_kind(VERSION));
    if let Some(version) = versions.get(&plane.name_any()).await? {
        versions
            .remove_finalizer(&version, version_api::FINALIZER)
            .await?;
    }
    Ok(Cleanup::Done)
}

async fn reconcile_version(
    environment: Arc<Environment>,
    (stored, run): (DynamicObject, Run),
) -> Result {
    let now = Timestamp::now();
    let outcome = decide(&LiveCluster::new(&run), |observed| {
        version::pass(&environment, &stored, observed, now)
    })
    .await?;
    let versions = run.objects(&sdk_kind(VERSION));
    if !outcome.is_held {
        return Ok(versions
            .remove_finalizer(&stored, version_api::FINALIZER)
            .await?);
    }
    versions
        .add_finalizer(&stored, version_api::FINALIZER)
        .await?;
    // Before the status, so that a crash in between cannot leave the waiver for the next update.
    if outcome.has_arrived
        && stored
            .annotations()
            .contains_key(version_api::SKIP_IMAGE_CHECK)
    {
        versions
            .patch(
                &stored,
                json!({"metadata": {"annotations": {version_api::SKIP_IMAGE_CHECK: null}}}),
            )
            .await?;
    }
    Ok(versions.set_status(&stored, outcome.status).await?)
}
