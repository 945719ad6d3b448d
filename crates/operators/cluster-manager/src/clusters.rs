//! The operators behind `--manage-cluster-access`. One reconciles each ManagedCluster. The roles
//! that they share have an operator of their own, so that no cluster's run reads the others.

mod objects;

use std::{sync::Arc, time::Duration};

use k8s_openapi::{
    api::{
        core::v1::Namespace,
        rbac::v1::{ClusterRole, ClusterRoleBinding, RoleBinding},
    },
    apimachinery::pkg::apis::meta::v1::Condition,
    jiff::{SignedDuration, Timestamp},
};
use knockon_sdk::{
    Cleanup, Error, Expression, Input, Kind, Operator, Result, Run, Selector, Typed, conditions,
};
use kube::{ResourceExt, api::DynamicObject};
use objects::{Access, REGISTRATION, WORK, WORK_FINALIZER};
use serde::Deserialize;
use serde_json::json;

use crate::{
    api::{ClusterManager, Mode},
    enforce::{IDLE_POLL_INTERVAL, enforce},
    labels::{self, Labels},
    settings::{Settings, VERSION},
};

const FINALIZER: &str = "cluster.open-cluster-management.io/api-resource-cleanup";
const ACCEPTED: &str = "HubAcceptedManagedCluster";

/// The least time between two writes that put back a label which someone keeps overwriting.
const MIN_REWRITE_INTERVAL: Duration = Duration::from_secs(5);

fn managed_clusters() -> Kind {
    Kind::cluster_scoped(
        "cluster.open-cluster-management.io/v1",
        "ManagedCluster",
        "managedclusters",
    )
}

fn manifest_works() -> Kind {
    Kind::namespaced(
        "work.open-cluster-management.io/v1",
        "ManifestWork",
        "manifestworks",
    )
}

pub fn operators(settings: &Settings) -> [Operator; 2] {
    let labelled = || Expression::Exists(labels::CLUSTER_NAME.into());
    let (for_clusters, for_roles) = (Arc::new(settings.clone()), Arc::new(settings.clone()));
    let per_cluster = Operator::named(
        "cluster-manager-access",
        VERSION,
        Input::of(managed_clusters()),
    )
    .settings(&settings.enable_sync_labels)
    .previewable()
    .reads(Input::<ClusterManager>::all())
    .reads(
        Input::of(manifest_works())
            .metadata_only()
            .wake_on_generation(),
    )
    .manages(Input::<Namespace>::all().labels(labelled()))
    .manages(Input::<ClusterRole>::all().labels(labelled()))
    .manages(Input::<ClusterRoleBinding>::all().labels(labelled()))
    .manages(Input::<RoleBinding>::all().labels(labelled()))
    .cleanup(FINALIZER, async |_, run| Ok(remove(&run).await?))
    .cleanup_only_if(is_accepted)
    .after_deletion(async |run| {
        if remove(&run).await? == Cleanup::Waiting {
            run.requeue_after(MIN_REWRITE_INTERVAL);
        }
        Ok(())
    })
    .reconcile(move |cluster, run| reconcile(cluster, run, for_clusters.clone()));
    let shared = Operator::singleton("cluster-manager-shared-roles", VERSION)
        .settings(&settings.enable_sync_labels)
        .previewable()
        .reads(Input::<ClusterManager>::all())
        .reads(
            Input::of(managed_clusters())
                .metadata_only()
                .wake_on_generation(),
        )
        .manages(Input::<ClusterRole>::all().names([REGISTRATION, WORK].map(objects::role_name)))
        .reconcile(move |run| shared_roles(run, for_roles.clone()));
    [per_cluster, shared]
}

fn is_accepted(cluster: &DynamicObject) -> bool {
    cluster.data["spec"]["hubAcceptsClient"] == true
}

/// The labels of the ClusterManager whose hub this cluster is.
async fn synced_labels(run: &Run, settings: &Settings) -> Result<Labels, Error> {
    if !settings.enable_sync_labels {
        return Ok(Labels::new());
    }
    let managers = run.list::<ClusterManager>(&Selector::default()).await?;
    let local = managers
        .iter()
        .filter(|manager| manager.spec.deploy_option.mode == Mode::Default);
    let oldest = local.min_by_key(|manager| manager.creation_timestamp());
    Ok(oldest
        .map(|manager| labels::synced(manager, settings))
        .unwrap_or_default())
}

async fn shared_roles(run: Run, settings: Arc<Settings>) -> Result {
    let clusters = run
        .objects(&managed_clusters())
        .list_metadata(&Selector::default())
        .await?;
    for role in objects::shared_roles(&synced_labels(&run, &settings).await?) {
        if clusters.is_empty() {
            run.of::<ClusterRole>()
                .delete_named(&role.name_any())
                .await?;
        } else {
            keep(&run, role).await?;
        }
    }
    Ok(())
}

async fn reconcile(cluster: DynamicObject, run: Run, settings: Arc<Settings>) -> Result {
    let mut status = cluster.data["status"]
        .as_object()
        .cloned()
        .unwrap_or_default();
    let stored = status.get("conditions").map(Vec::<Condition>::deserialize);
    let mut stored = stored.transpose()?.unwrap_or_default();
    let was_accepted = cluster.finalizers().iter().any(|held| held == FINALIZER)
        || conditions::is_true(&stored, ACCEPTED);
    if !is_accepted(&cluster) && !was_accepted {
        return Ok(());
    }

    let synced = synced_labels(&run, &settings).await?;
    let access = Access {
        cluster: run.name(),
        synced: &synced,
    };
    let condition =
        |holds, reason, message: &str| conditions::new(ACCEPTED, holds, reason, message);
    let (condition, result) = if access.collides() {
        (
            condition(
                false,
                "Error",
                "This name is taken by a role that all clusters share",
            ),
            Ok(()),
        )
    } else if is_accepted(&cluster) {
        match accept(&run, &access).await {
            Ok(()) => (
                condition(
                    true,
                    "HubClusterAdminAccepted",
                    "Accepted by hub cluster admin",
                ),
                Ok(()),
            ),
            Err(conflict @ Error::Conflict { .. }) => return Err(conflict.into()),
            Err(error) => (condition(false, "Error", &error.to_string()), Err(error)),
        }
    } else if deny(&run, &access).await? == Cleanup::Done {
        (
            condition(
                false,
                "HubClusterAdminDenied",
                "Denied by hub cluster admin",
            ),
            Ok(()),
        )
    } else {
        return Ok(());
    };
    conditions::set(&mut stored, condition);
    status.insert("conditions".into(), json!(stored));
    run.objects(&managed_clusters())
        .set_status(&cluster, status)
        .await?;
    Ok(result?)
}

/// Tries every object, and returns the first error.
async fn accept(run: &Run, access: &Access<'_>) -> Result<(), Error> {
    let results = [
        keep(run, access.namespace()).await,
        keep(run, access.role(true)).await,
        keep(run, access.role_binding()).await,
        keep(run, access.shared_binding(REGISTRATION)).await,
        match release_work_binding(run, access).await {
            Ok(Cleanup::Done) => keep(run, access.shared_binding(WORK)).await,
            waiting => waiting.map(drop),
        },
    ];
    results.into_iter().collect()
}

async fn deny(run: &Run, access: &Access<'_>) -> Result<Cleanup, Error> {
    keep(run, access.role(false)).await?;
    keep(run, access.role_binding()).await?;
    let progress = unbind(run, access).await?;
    if run
        .of::<Namespace>()
        .get_metadata(access.cluster)
        .await?
        .is_some()
    {
        keep(run, access.namespace()).await?;
    }
    if progress == Cleanup::Waiting {
        keep_if_terminating(run, access.shared_binding(WORK)).await?;
    }
    Ok(progress)
}

async fn remove(run: &Run) -> Result<Cleanup, Error> {
    let access = Access {
        cluster: run.name(),
        synced: &Labels::new(),
    };
    if access.collides() {
        return Ok(Cleanup::Done);
    }
    let name = objects::role_name(access.cluster);
    run.of::<ClusterRoleBinding>().delete_named(&name).await?;
    run.of::<ClusterRole>().delete_named(&name).await?;
    unbind(run, &access).await
}

async fn unbind(run: &Run, access: &Access<'_>) -> Result<Cleanup, Error> {
    let bindings = run.namespace(access.cluster).of::<RoleBinding>();
    bindings
        .delete_named(&access.shared_binding(REGISTRATION).name_any())
        .await?;
    if bindings
        .delete_named(&access.shared_binding(WORK).name_any())
        .await?
    {
        return release_work_binding(run, access).await;
    }
    Ok(Cleanup::Done)
}

/// If the work binding is being deleted, lets it go once the cluster has no ManifestWork, and
/// returns `Waiting`: its end brings another run.
async fn release_work_binding(run: &Run, access: &Access<'_>) -> Result<Cleanup, Error> {
    let run = run.namespace(access.cluster);
    let binding = run
        .get::<RoleBinding>(&access.shared_binding(WORK).name_any())
        .await?;
    let Some(binding) = binding.filter(|binding| binding.metadata.deletion_timestamp.is_some())
    else {
        return Ok(Cleanup::Done);
    };
    // The watch of ManifestWorks may lag behind that of the cluster, and this cannot be undone.
    if has_no_work(&run).await? && has_no_work(&run.polled(IDLE_POLL_INTERVAL)).await? {
        run.remove_finalizer(&binding, WORK_FINALIZER).await?;
    }
    Ok(Cleanup::Waiting)
}

async fn has_no_work(run: &Run) -> Result<bool, Error> {
    let works = run
        .objects(&manifest_works())
        .list_metadata(&Selector::default())
        .await?;
    Ok(works.is_empty())
}

/// Keeps the labels current on a binding that its finalizer holds.
async fn keep_if_terminating(run: &Run, wanted: RoleBinding) -> Result<(), Error> {
    let bindings = run
        .namespace(&wanted.namespace().unwrap_or_default())
        .of::<RoleBinding>();
    match bindings.get(&wanted.name_any()).await? {
        Some(live)
            if live.metadata.deletion_timestamp.is_some()
                && live.finalizers().iter().any(|held| held == WORK_FINALIZER) =>
        {
            keep(run, wanted).await
        }
        _ => Ok(()),
    }
}

/// Enforces `wanted`, but leaves a label that was overwritten just after the operator wrote it for
/// later. A registration controller restores its old labels until it restarts.
async fn keep<K: Typed>(run: &Run, mut wanted: K) -> Result<(), Error> {
    let objects = run
        .namespace(&wanted.namespace().unwrap_or_default())
        .of::<K>();
    if let Some(live) = objects.get(&wanted.name_any()).await?
        && let Some(ours) = objects.applied_fields(&live)
        && let (Some(written), Some(fields)) = (&ours.time, &ours.fields_v1)
        && Timestamp::now().duration_since(written.0)
            < SignedDuration::try_from(MIN_REWRITE_INTERVAL).unwrap_or_default()
    {
        wanted.labels_mut().retain(|key, value| {
            let contested = live.labels().get(key).is_some_and(|theirs| theirs != value)
                && fields.0["f:metadata"]["f:labels"][format!("f:{key}")].is_null()
                && key != labels::CLUSTER_NAME;
            if contested {
                run.requeue_after(MIN_REWRITE_INTERVAL);
            }
            !contested
        });
    }
    enforce(run, &wanted).await.map(drop)
}
