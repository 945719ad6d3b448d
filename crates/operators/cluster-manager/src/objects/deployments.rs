//! The Deployment around each component's programs.

use k8s_openapi::{
    api::{
        apps::v1::{Deployment, DeploymentSpec, DeploymentStrategy, RollingUpdateDeployment},
        core::v1::{
            LocalObjectReference, PodSpec, PodTemplateSpec, ResourceRequirements, Toleration,
        },
    },
    apimachinery::pkg::{
        api::resource::Quantity, apis::meta::v1::LabelSelector, util::intstr::IntOrString,
    },
};
use kube::api::ObjectMeta;

use super::{Planned, non_empty, pods, programs};
use crate::{api::ResourceClass, component::Component, hub::Hub, labels};

/// What the Deployments take from objects other than the ClusterManager.
pub struct DeploymentInputs {
    pub replicas: i32,
    pub has_pull_secret: bool,
    pub tls_arguments: Vec<String>,
}

pub fn of(hub: &Hub, component: Component, inputs: &DeploymentInputs) -> Planned<Deployment> {
    let (name, app) = (hub.deployment_name(component), hub.app(component));
    let labelled = |app| Some(labels::with(&hub.labels(), labels::APP, app));
    let mut pod = pod(hub, component, inputs);
    let mut strategy = None;
    if Component::WEBHOOKS.contains(&component) && hub.bind(component).host_network {
        pod.host_network = Some(true);
        pod.dns_policy = Some("ClusterFirstWithHostNet".into());
        strategy = Some(without_surge(inputs.replicas));
    }
    let deployment = Deployment {
        metadata: ObjectMeta {
            labels: labelled(&name),
            ..hub.namespaced(&name)
        },
        spec: Some(DeploymentSpec {
            replicas: Some(inputs.replicas),
            selector: LabelSelector {
                match_labels: Some(labels::app(&app)),
                match_expressions: None,
            },
            strategy,
            template: PodTemplateSpec {
                metadata: Some(ObjectMeta {
                    labels: labelled(&app),
                    ..ObjectMeta::default()
                }),
                spec: Some(pod),
            },
            ..DeploymentSpec::default()
        }),
        status: None,
    };
    Planned::when(hub.runs(component), deployment)
}

fn pod(hub: &Hub, component: Component, inputs: &DeploymentInputs) -> PodSpec {
    let placement = &hub.spec.node_placement;
    let pull_secret = LocalObjectReference {
        name: hub.settings.image_pull_secret_name.clone(),
    };
    let mut pod = PodSpec {
        affinity: Some(pods::spread(&hub.app(component))),
        image_pull_secrets: inputs.has_pull_secret.then(|| vec![pull_secret]),
        node_selector: non_empty(placement.node_selector.clone()),
        tolerations: non_empty(placement.tolerations.iter().map(as_stored).collect()),
        service_account_name: (!hub.is_hosted()).then(|| component.service_account()),
        ..PodSpec::default()
    };
    let volumes = pod.volumes.get_or_insert_default();
    for program in programs::of(hub, component) {
        let mut program = program.args(&inputs.tls_arguments);
        program.container.resources = resources(hub);
        program.volumes.retain(|volume| !volumes.contains(volume));
        volumes.extend(program.volumes);
        pod.containers.push(program.container);
    }
    pod
}

fn as_stored(toleration: &Toleration) -> Toleration {
    let stored = |text: &Option<String>| text.clone().and_then(non_empty);
    Toleration {
        key: stored(&toleration.key),
        operator: stored(&toleration.operator),
        value: stored(&toleration.value),
        effect: stored(&toleration.effect),
        toleration_seconds: toleration.toleration_seconds,
    }
}

fn resources(hub: &Hub) -> Option<ResourceRequirements> {
    let requirement = &hub.spec.resource_requirement;
    let given = requirement.resource_requirements.clone();
    let request = |(name, amount): (&str, &str)| (name.to_owned(), Quantity(amount.into()));
    match requirement.r#type {
        ResourceClass::Default => Some(ResourceRequirements {
            requests: Some([("cpu", "2m"), ("memory", "16Mi")].map(request).into()),
            ..ResourceRequirements::default()
        }),
        ResourceClass::BestEffort => None,
        ResourceClass::ResourceRequirement => non_empty(ResourceRequirements {
            claims: given.claims.and_then(non_empty),
            limits: given.limits.and_then(non_empty),
            requests: given.requests.and_then(non_empty),
        }),
    }
}

/// On the host's network a new pod needs the port that an old one holds.
fn without_surge(replicas: i32) -> DeploymentStrategy {
    let unavailable = if replicas < 4 {
        IntOrString::Int(1)
    } else {
        IntOrString::String("25%".into())
    };
    DeploymentStrategy {
        type_: Some("RollingUpdate".into()),
        rolling_update: Some(RollingUpdateDeployment {
            max_surge: Some(IntOrString::Int(0)),
            max_unavailable: Some(unavailable),
        }),
    }
}
