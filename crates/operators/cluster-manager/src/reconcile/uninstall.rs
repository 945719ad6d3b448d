//! Removing a hub: its CRDs while it still runs, then everything else.

use std::{sync::Arc, time::Duration};

use k8s_openapi::api::{
    admissionregistration::v1::{MutatingWebhookConfiguration, ValidatingWebhookConfiguration},
    core::v1::{Namespace, Secret},
};
use knockon_sdk::{Cleanup, Error, Result, Run, Typed, conditions};
use serde_json::json;

use super::{
    remote::Remote,
    shared::{Configuration, crd_kind, retire, rival},
};
use crate::{
    api::ClusterManager,
    crds,
    hosted::HUB_KUBECONFIG,
    hub::Hub,
    objects::{self, Planned, WORK_DRIVER_SECRET, access, policies, services, webhooks},
};

/// Nothing announces the end of a CRD on another cluster.
const REMOTE_POLL_INTERVAL: Duration = Duration::from_secs(2);

pub async fn run(
    manager: ClusterManager,
    run: Run,
    configuration: Arc<Configuration>,
) -> Result<Cleanup> {
    let hub = Hub::new(&manager, &configuration.settings);
    let local = run.namespace(&hub.namespace);
    if rival(&local, &hub).await?.is_some() {
        return Ok(Cleanup::Done);
    }
    if !hub.is_hosted() {
        return Ok(clear_hub(&local, &hub).await?);
    }
    // A namespace that happens to have the name of a hub that never was is someone else's.
    if !has_hub_to_clear(&local, &manager, &hub).await? {
        return Ok(Cleanup::Done);
    }
    let remote = Remote::connect(&local, &hub).await?;
    if clear_hub(&remote.run.polled(REMOTE_POLL_INTERVAL), &hub).await? == Cleanup::Waiting {
        return Ok(Cleanup::Waiting);
    }
    // This comes last, because it takes the hub's kubeconfig with it.
    local.of::<Namespace>().delete_named(&hub.namespace).await?;
    Ok(Cleanup::Done)
}

/// False if there never was a way to the hub, or if that way is going with the local namespace.
async fn has_hub_to_clear(
    local: &Run,
    manager: &ClusterManager,
    hub: &Hub<'_>,
) -> Result<bool, Error> {
    if local
        .of::<Secret>()
        .get_metadata(HUB_KUBECONFIG)
        .await?
        .is_some()
    {
        return Ok(true);
    }
    let status = manager.status.as_ref();
    let installed =
        status.is_some_and(|status| conditions::find(&status.conditions, "Progressing").is_some());
    let namespace = local.of::<Namespace>().get_metadata(&hub.namespace).await?;
    Ok(installed && namespace.is_some_and(|namespace| namespace.deletion_timestamp.is_none()))
}

async fn clear_hub(run: &Run, hub: &Hub<'_>) -> Result<Cleanup, Error> {
    if hub.settings.skip_remove_crds {
        release_crds(run).await?;
    } else if delete_crds(run).await? == Cleanup::Waiting {
        return Ok(Cleanup::Waiting);
    }
    for name in [&hub.settings.image_pull_secret_name, WORK_DRIVER_SECRET] {
        retire(run, hub, objects::secret_copy(hub, name, None).object()).await?;
    }
    run.of::<Namespace>().delete_named(&hub.namespace).await?;
    retire_all(run, hub, access::bindings(hub)).await?;
    retire_all(run, hub, access::roles(hub)).await?;
    retire_all(run, hub, access::service_accounts(hub)).await?;
    retire_all(run, hub, services::for_hosted_webhooks(hub)).await?;
    retire_all(run, hub, services::for_pods(hub)).await?;
    retire_all(run, hub, policies::all(hub)).await?;
    for admission in &webhooks::VALIDATING {
        run.of::<ValidatingWebhookConfiguration>()
            .delete_named(admission.name)
            .await?;
    }
    run.of::<MutatingWebhookConfiguration>()
        .delete_named(webhooks::MUTATING.name)
        .await?;
    Ok(Cleanup::Done)
}

async fn retire_all<K: Typed>(
    run: &Run,
    hub: &Hub<'_>,
    planned: Vec<Planned<K>>,
) -> Result<(), Error> {
    for object in &planned {
        retire(run, hub, object.object()).await?;
    }
    Ok(())
}

async fn delete_crds(run: &Run) -> Result<Cleanup, Error> {
    for name in crds::ORDERED {
        if delete_crd(run, name).await? {
            return Ok(Cleanup::Waiting);
        }
    }
    let mut progress = Cleanup::Done;
    for name in crds::UNORDERED {
        if delete_crd(run, name).await? {
            progress = Cleanup::Waiting;
        }
    }
    Ok(progress)
}

/// Returns whether there is a deletion to wait for. A CRD that someone else installed stays.
async fn delete_crd(run: &Run, name: &str) -> Result<bool, Error> {
    let objects = run.objects(&crd_kind());
    match objects.get(name).await? {
        Some(crd) if crds::was_installed_by_an_operator(&crd) => {
            objects.delete(&crd).await.map(|()| true)
        }
        _ => Ok(false),
    }
}

/// Without their version, the CRDs that stay can be taken by any later operator.
async fn release_crds(run: &Run) -> Result<(), Error> {
    let objects = run.objects(&crd_kind());
    for name in crds::ORDERED {
        if let Some(crd) = objects.get(name).await?.filter(crds::has_own_version) {
            objects
                .patch(
                    &crd,
                    json!({"metadata": {"annotations": {crds::VERSION_ANNOTATION: null}}}),
                )
                .await?;
        }
    }
    Ok(())
}
