//! The operator of ClusterManagers: what it declares, and what installing and removing share.

mod install;
mod remote;
mod uninstall;

use std::sync::Arc;

use k8s_openapi::api::{
    admissionregistration::v1::{MutatingWebhookConfiguration, ValidatingWebhookConfiguration},
    apps::v1::Deployment,
    core::v1::{ConfigMap, Namespace, Node, Secret, Service, ServiceAccount},
    networking::v1::NetworkPolicy,
    rbac::v1::{ClusterRole, ClusterRoleBinding},
};
use knockon_sdk::{Error, Expression, Input, Kind, Operator, Run, Selector, Typed, rbac::Rule};
use kube::ResourceExt;

use crate::{
    Settings, VERSION,
    api::{self, ClusterManager, Mode, Related},
    certificates,
    component::Component,
    crds::{self, Definitions},
    hosted,
    hub::{self, Hub},
    labels,
    objects::{WORK_DRIVER_SECRET, policies, rules, webhooks},
    tls,
};

const FINALIZER: &str = "operator.open-cluster-management.io/cluster-manager-cleanup";

struct Configuration {
    settings: Settings,
    files: Definitions,
}

pub fn operator(settings: &Settings, files: Definitions) -> Operator {
    let operator_namespace = [&settings.operator_namespace];
    let copied = [&settings.image_pull_secret_name, WORK_DRIVER_SECRET];
    // Names that hold the ClusterManager's, and namespaces in Hosted mode, are not known yet.
    let labelled = || Expression::Exists(labels::CREATED_BY.into());

    // The revision depends on what the CRD files say, and not on where they lie.
    let portable = Settings {
        hub_crds: None,
        ..settings.clone()
    };

    let mut builder = Operator::named("cluster-manager", VERSION, Input::<ClusterManager>::all())
        .settings(&(portable, &files))
        .crd(api::crd())
        .reads(
            Input::<ConfigMap>::all()
                .namespaces(operator_namespace)
                .names([tls::PROFILE]),
        )
        .reads(Input::<Secret>::all().names([hosted::HUB_KUBECONFIG]))
        .manages(Input::<Secret>::all().names(copied).names(own_secrets()))
        .manages(Input::<ConfigMap>::all().names([certificates::BUNDLE]))
        .manages(Input::of(crd_kind()).names(crds::all()))
        .manages(Input::<Namespace>::all().names([hub::NAMESPACE]))
        .manages(Input::<Namespace>::all().labels(labelled()))
        .manages(Input::<ClusterRole>::all().labels(labelled()))
        .manages(Input::<ClusterRoleBinding>::all().labels(labelled()))
        .manages(
            Input::<ServiceAccount>::all().names(Component::ALL.map(Component::service_account)),
        )
        .manages(Input::<Service>::all().labels(labelled()))
        .manages(Input::<NetworkPolicy>::all().names(policies::NAMES))
        .manages(Input::<Deployment>::all().labels(labelled()))
        .manages(
            Input::<ValidatingWebhookConfiguration>::all()
                .names(webhooks::VALIDATING.map(|it| it.name)),
        )
        .manages(Input::<MutatingWebhookConfiguration>::all().names([webhooks::MUTATING.name]))
        // The hub's roles grant more than the operator itself uses.
        .allow(Rule::new(rules::RBAC, "clusterroles", "escalate bind").into());
    if settings.deployment_replicas <= 0 {
        let selector = settings.control_plane_node_label_selector.clone();
        builder = builder.reads(Input::<Node>::all().labels(selector).metadata_only());
    }

    let for_install = Arc::new(Configuration {
        settings: settings.clone(),
        files,
    });
    let for_uninstall = for_install.clone();
    builder
        .cleanup(FINALIZER, move |manager, run| {
            uninstall::run(manager, run, for_uninstall.clone())
        })
        .reconcile(move |manager, run| install::run(manager, run, for_install.clone()))
}

fn own_secrets() -> impl Iterator<Item = String> {
    let kubeconfigs = Component::ALL
        .into_iter()
        .filter_map(Component::kubeconfig_secret);
    let serving = certificates::SERVERS.map(Component::serving_secret);
    kubeconfigs
        .chain(serving)
        .chain([certificates::SIGNER.into()])
}

fn crd_kind() -> Kind {
    Kind::cluster_scoped(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        "customresourcedefinitions",
    )
}

/// The other ClusterManager that this cluster's one hub belongs to, if there is such: the one
/// that the hub's namespace names, or else the oldest.
async fn rival(run: &Run, hub: &Hub<'_>) -> Result<Option<String>, Error> {
    if hub.is_hosted() {
        return Ok(None);
    }
    let managers = run.list::<ClusterManager>(&Selector::default()).await?;
    let namespace = run
        .get::<Namespace>(hub::NAMESPACE)
        .await?
        .unwrap_or_default();
    let named = namespace.labels().get(labels::CREATED_BY);
    let holder = managers
        .iter()
        .filter(|manager| manager.spec.deploy_option.mode == Mode::Default)
        .min_by_key(|manager| {
            (
                manager.metadata.name.as_ref() != named,
                manager.creation_timestamp(),
            )
        });
    Ok(holder
        .map(ResourceExt::name_any)
        .filter(|holder| *holder != hub.name))
}

/// Deletes the object of this name if it is the hub's, and not just a namesake.
async fn retire<K: Typed>(run: &Run, hub: &Hub<'_>, object: &K) -> Result<(), Error> {
    let objects = run.namespace(&hub.namespace).of::<K>();
    let Some(live) = objects.get_metadata(&object.name_any()).await? else {
        return Ok(());
    };
    let labelled = live.labels.unwrap_or_default().get(labels::CREATED_BY) == Some(&hub.name);
    if labelled || hub.related.contains(&Related::to(object)) {
        objects.delete_named(&object.name_any()).await?;
    }
    Ok(())
}
