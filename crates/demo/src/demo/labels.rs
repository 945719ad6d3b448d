//! A label on a ClusterManager spreads over its hub, and leaves it again.

use std::time::Duration;

use anyhow::Result;
use futures::future::try_join_all;
use k8s_openapi::api::apps::v1::Deployment;
use kube::{
    Api, ResourceExt,
    api::{DynamicObject, ListParams, Patch, PatchParams},
};
use serde_json::{Value, json};

use super::step::{DemoCluster, Step, apply, show, until, until_conditions};

const API_VERSION: &str = "operator.open-cluster-management.io/v1";
const NAME: &str = "cluster-manager";
const CLUSTER_API_VERSION: &str = "cluster.open-cluster-management.io/v1";
const CLUSTER: &str = "edge-1";
const HUB_NAMESPACE: &str = "open-cluster-management-hub";
/// Selects the hub's objects.
const OF_THE_HUB: &str = "open-cluster-management.io/created-by-clustermanager";
/// Selects the objects that give ManagedClusters their access.
const OF_A_CLUSTER: &str = "open-cluster-management.io/cluster-name";
const KINDS: [(&str, &str); 9] = [
    ("v1", "Namespace"),
    ("v1", "Service"),
    ("v1", "ServiceAccount"),
    ("rbac.authorization.k8s.io/v1", "ClusterRole"),
    ("rbac.authorization.k8s.io/v1", "ClusterRoleBinding"),
    ("rbac.authorization.k8s.io/v1", "RoleBinding"),
    ("apps/v1", "Deployment"),
    (
        "admissionregistration.k8s.io/v1",
        "MutatingWebhookConfiguration",
    ),
    (
        "admissionregistration.k8s.io/v1",
        "ValidatingWebhookConfiguration",
    ),
];

pub(super) const STEP: Step = Step {
    title: "A label spreads over an Open Cluster Management hub",
    operator: "cluster-manager",
    settings: &[
        ("KNOCKON_ENABLE_SYNC_LABELS", "true"),
        ("KNOCKON_MANAGE_CLUSTER_ACCESS", "true"),
    ],
    run: |cluster| Box::pin(run(cluster)),
    things_to_try: &[
        "kubectl label clustermanager cluster-manager team=green",
        "kubectl get deployments,services,clusterroles -A -l team=green",
    ],
};

async fn run(cluster: &DemoCluster) -> Result<()> {
    let managers = cluster.objects(API_VERSION, "ClusterManager").await?;
    let clusters = cluster
        .objects(CLUSTER_API_VERSION, "ManagedCluster")
        .await?;
    let mut kinds = Vec::new();
    for (api_version, kind) in KINDS {
        kinds.push(cluster.objects_everywhere(api_version, kind).await?);
    }
    tokio::spawn(play_deployment_controller(Api::namespaced(
        cluster.client(),
        HUB_NAMESPACE,
    )));

    // First, because the hub's webhooks guard ManagedClusters, and no pod will answer for them.
    show("accept a ManagedCluster", async || {
        apply(&clusters, accepted_cluster()).await?;
        until_conditions(&clusters, CLUSTER, &[("HubAcceptedManagedCluster", "True")]).await?;
        Ok(format!(
            "{} objects give it access",
            count(&kinds, OF_A_CLUSTER).await?
        ))
    })
    .await?;
    show("create a ClusterManager", async || {
        apply(&managers, manager(&json!({}))).await?;
        until_conditions(
            &managers,
            NAME,
            &[("Applied", "True"), ("Progressing", "False")],
        )
        .await?;
        Ok(format!(
            "{} objects make up the hub",
            count(&kinds, OF_THE_HUB).await?
        ))
    })
    .await?;
    show("label the ClusterManager team=blue", async || {
        apply(&managers, manager(&json!({"team": "blue"}))).await?;
        until_none_matches(&kinds, "team!=blue").await?;
        Ok(format!(
            "{} objects have the label",
            count(&kinds, "team=blue").await?
        ))
    })
    .await?;
    show("remove the label", async || {
        apply(&managers, manager(&json!({}))).await?;
        until_none_matches(&kinds, "team").await?;
        Ok(format!(
            "{} objects have the label",
            count(&kinds, "team").await?
        ))
    })
    .await
}

fn manager(labels: &Value) -> Value {
    json!({
        "apiVersion": API_VERSION,
        "kind": "ClusterManager",
        "metadata": {"name": NAME, "labels": labels},
        "spec": {},
    })
}

fn accepted_cluster() -> Value {
    json!({
        "apiVersion": CLUSTER_API_VERSION,
        "kind": "ManagedCluster",
        "metadata": {"name": CLUSTER},
        "spec": {"hubAcceptsClient": true},
    })
}

async fn count(kinds: &[Api<DynamicObject>], selector: &str) -> Result<usize> {
    let params = ListParams::default().labels(selector);
    let lists = try_join_all(kinds.iter().map(|kind| kind.list_metadata(&params))).await?;
    Ok(lists.iter().map(|list| list.items.len()).sum())
}

/// Waits until no object of the hub or of a cluster meets a label requirement.
async fn until_none_matches(kinds: &[Api<DynamicObject>], requirement: &str) -> Result<()> {
    for owner in [OF_A_CLUSTER, OF_THE_HUB] {
        let params = ListParams::default().labels(&format!("{owner},{requirement}"));
        for kind in kinds {
            until(async || {
                let matching = kind.list_metadata(&params).await?.items;
                Ok(matching.is_empty().then_some(()))
            })
            .await?;
        }
    }
    Ok(())
}

/// No pod can run in the sandbox, so the demo reports each Deployment as ready.
async fn play_deployment_controller(deployments: Api<Deployment>) {
    loop {
        // A failure, as while someone kills the API server, is tried again in the next round.
        let _ = report_ready(&deployments).await;
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
}

async fn report_ready(deployments: &Api<Deployment>) -> kube::Result<()> {
    for deployment in deployments.list(&ListParams::default()).await? {
        let generation = deployment.metadata.generation;
        if deployment
            .status
            .as_ref()
            .and_then(|status| status.observed_generation)
            == generation
        {
            continue;
        }
        let replicas = deployment.spec.as_ref().and_then(|spec| spec.replicas);
        let ready = json!({"status": {
            "observedGeneration": generation,
            "replicas": replicas,
            "updatedReplicas": replicas,
            "readyReplicas": replicas,
            "availableReplicas": replicas,
        }});
        deployments
            .patch_status(
                &deployment.name_any(),
                &PatchParams::default(),
                &Patch::Merge(ready),
            )
            .await?;
    }
    Ok(())
}
