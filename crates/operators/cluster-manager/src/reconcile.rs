//! The operator of ClusterManagers, and what it declares.

mod install;
mod remote;
mod shared;
mod uninstall;

use std::sync::Arc;

use k8s_openapi::api::{
    admissionregistration::v1::{MutatingWebhookConfiguration, ValidatingWebhookConfiguration},
    apps::v1::Deployment,
    core::v1::{ConfigMap, Namespace, Node, Secret, Service, ServiceAccount},
    networking::v1::NetworkPolicy,
    rbac::v1::{ClusterRole, ClusterRoleBinding},
};
use knockon_sdk::{Expression, Input, Operator, rbac::Rule};

use self::shared::{Configuration, crd_kind};
use crate::{
    api::{self, ClusterManager},
    certificates,
    component::Component,
    crds::{self, Definitions},
    hosted, hub, labels,
    objects::{WORK_DRIVER_SECRET, policies, rules, webhooks},
    settings::{Settings, VERSION},
    tls,
};

const FINALIZER: &str = "operator.open-cluster-management.io/cluster-manager-cleanup";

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
        .previewable()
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
