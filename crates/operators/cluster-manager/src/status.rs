//! From what a pass found to the ClusterManager's status.

use k8s_openapi::{api::apps::v1::Deployment, apimachinery::pkg::apis::meta::v1::Condition};
use knockon_sdk::conditions;
use kube::ResourceExt;

use crate::{
    api::{ClusterManager, ClusterManagerStatus, Generation, Related},
    component::Component,
    crds,
    hub::Hub,
};

/// Well within what a condition may hold.
const MAX_MESSAGE_BYTES: usize = 8192;

/// Where a pass failed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    Crds,
    HubResources,
    ServiceAccounts,
    Deployments,
    Webhooks,
}

/// What a pass did and saw.
#[derive(Default)]
pub struct StatusInputs {
    pub failures: Vec<(Step, String)>,
    pub applied: Vec<Related>,
    /// The Deployments as they were after applying them, if the pass came that far.
    pub deployments: Option<Vec<Deployment>>,
    /// How many files were left aside, because a later operator installed their CRD.
    pub newer_crds: usize,
}

/// The Deployments that the two `Degraded` conditions are about.
pub const WATCHED: [Component; 3] = [
    Component::RegistrationController,
    Component::RegistrationWebhook,
    Component::PlacementController,
];

struct ConditionValue {
    holds: bool,
    reason: String,
    message: String,
}

fn condition_value(
    holds: bool,
    reason: impl Into<String>,
    message: impl Into<String>,
) -> ConditionValue {
    ConditionValue {
        holds,
        reason: reason.into(),
        message: message.into(),
    }
}

/// `live` holds those of the [`WATCHED`] Deployments that exist.
pub fn after(
    manager: &ClusterManager,
    hub: &Hub,
    findings: &StatusInputs,
    live: &[Deployment],
) -> ClusterManagerStatus {
    let generation = manager.metadata.generation;
    let mut status = manager.status.clone().unwrap_or_default();
    status.observed_generation = generation.unwrap_or_default();

    let mut set = |type_,
                   ConditionValue {
                       holds,
                       reason,
                       message,
                   },
                   generation| {
        let condition = conditions::new(type_, holds, &reason, message);
        conditions::set(
            &mut status.conditions,
            Condition {
                observed_generation: generation,
                ..condition
            },
        );
    };
    if let Some(deployments) = &findings.deployments {
        set("Progressing", progressing(deployments), None);
    }
    set("ValidFeatureGates", valid_gates(hub), None);
    set("Applied", applied(findings), None);
    let (registration, placement) = WATCHED.split_at(2);
    set(
        "HubRegistrationDegraded",
        degraded(hub, "Registration", registration, live),
        generation,
    );
    set(
        "HubPlacementDegraded",
        degraded(hub, "Placement", placement, live),
        generation,
    );

    if findings.failures.is_empty() {
        let generations = findings
            .deployments
            .iter()
            .flatten()
            .map(|deployment| Generation {
                deployment: Related::to(deployment),
                last_generation: deployment.metadata.generation.unwrap_or_default(),
            });
        replace_set(&mut status.generations, generations.collect());
        replace_set(&mut status.related_resources, findings.applied.clone());
    }
    status
}

/// Order carries no meaning, so another order is no reason to write.
fn replace_set<T: Ord + Clone>(stored: &mut Vec<T>, mut wanted: Vec<T>) {
    let mut sorted = stored.clone();
    sorted.sort();
    wanted.sort();
    wanted.dedup();
    if sorted != wanted {
        *stored = wanted;
    }
}

pub fn is_rolling(deployment: &Deployment) -> bool {
    let status = deployment.status.clone().unwrap_or_default();
    deployment.metadata.generation != status.observed_generation
        || replicas(deployment) != status.ready_replicas.unwrap_or(0)
}

fn replicas(deployment: &Deployment) -> i32 {
    deployment
        .spec
        .as_ref()
        .and_then(|spec| spec.replicas)
        .unwrap_or(1)
}

fn progressing(deployments: &[Deployment]) -> ConditionValue {
    let rolling = deployments
        .iter()
        .filter(|deployment| is_rolling(deployment));
    let names: Vec<_> = rolling.map(ResourceExt::name_any).collect();
    if names.is_empty() {
        condition_value(false, "ClusterManagerUpToDate", "Every Deployment is ready")
    } else {
        condition_value(
            true,
            "ClusterManagerDeploymentRolling",
            format!("Waiting for {}", names.join(", ")),
        )
    }
}

fn valid_gates(hub: &Hub) -> ConditionValue {
    let unknown = hub.gates.unknown();
    if unknown.is_empty() {
        condition_value(true, "FeatureGatesAllValid", "Every feature gate is known")
    } else {
        let message = format!("Unknown feature gates are ignored. {}", unknown.join("; "));
        condition_value(false, "InvalidFeatureGatesExisting", message)
    }
}

fn applied(findings: &StatusInputs) -> ConditionValue {
    let Some((step, _)) = findings.failures.last() else {
        let message = match findings.newer_crds {
            0 => "The hub's objects are applied".to_owned(),
            count => format!(
                "The hub's objects are applied, except the files of {count} CRDs whose annotation \
                 {} is above {}. Remove it from a CRD to have its file installed",
                crds::VERSION_ANNOTATION,
                crate::settings::VERSION
            ),
        };
        return condition_value(true, "ClusterManagerApplied", message);
    };
    let reason = match step {
        Step::Crds => "CRDApplyFailed",
        Step::HubResources => "HubResourceApplyFailed",
        Step::ServiceAccounts => "ServiceAccountSyncFailed",
        Step::Deployments => "RuntimeResourceApplyFailed",
        Step::Webhooks => "WebhookApplyFailed",
    };
    condition_value(false, reason, findings.failure_message())
}

impl StatusInputs {
    pub fn failure_message(&self) -> String {
        let messages: Vec<_> = self
            .failures
            .iter()
            .map(|(_, message)| message.as_str())
            .collect();
        let mut message = messages.join("; ");
        message.truncate(message.floor_char_boundary(MAX_MESSAGE_BYTES));
        message
    }
}

fn degraded(
    hub: &Hub,
    subject: &str,
    components: &[Component],
    live: &[Deployment],
) -> ConditionValue {
    for name in components
        .iter()
        .map(|&component| hub.deployment_name(component))
    {
        let Some(deployment) = live.iter().find(|live| live.name_any() == name) else {
            let message = format!("Deployment {name} does not exist");
            return condition_value(true, format!("Get{subject}DeploymentFailed"), message);
        };
        let available = deployment
            .status
            .as_ref()
            .and_then(|status| status.available_replicas);
        let (available, wanted) = (available.unwrap_or(0), replicas(deployment));
        if available < wanted {
            let message = format!("Deployment {name} has {available} of {wanted} pods available");
            return condition_value(true, format!("Unavailable{subject}Pod"), message);
        }
    }
    condition_value(
        false,
        format!("{subject}Functional"),
        "Every pod is available",
    )
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{Settings, api::ClusterManagerSpec};

    fn deployment(name: &str, available: i32) -> Deployment {
        serde_json::from_value(json!({
            "metadata": {"name": name, "generation": 2},
            "spec": {"replicas": 3},
            "status": {"observedGeneration": 2, "readyReplicas": available, "availableReplicas": available},
        }))
        .unwrap()
    }

    fn reasons(status: &ClusterManagerStatus) -> Vec<&str> {
        status
            .conditions
            .iter()
            .map(|condition| condition.reason.as_str())
            .collect()
    }

    #[test]
    fn a_failed_pass_keeps_the_lists_and_still_reports_health() {
        let settings = Settings::parse(&[]).unwrap();
        let mut manager = ClusterManager::new("hub", ClusterManagerSpec::default());
        let live = [
            deployment("hub-registration-controller", 3),
            deployment("hub-registration-webhook", 2),
        ];
        let good = StatusInputs {
            applied: live.iter().map(Related::to).collect(),
            deployments: Some(live.to_vec()),
            ..StatusInputs::default()
        };
        let before = after(&manager, &Hub::new(&manager, &settings), &good, &live);

        manager.status = Some(before.clone());
        manager.metadata.generation = Some(7);
        let failed = StatusInputs {
            failures: vec![(Step::Crds, "no".into())],
            ..StatusInputs::default()
        };
        let status = after(&manager, &Hub::new(&manager, &settings), &failed, &live);
        assert_eq!(
            reasons(&status),
            [
                "ClusterManagerDeploymentRolling",
                "FeatureGatesAllValid",
                "CRDApplyFailed",
                "UnavailableRegistrationPod",
                "GetPlacementDeploymentFailed"
            ]
        );
        assert_eq!(status.observed_generation, 7);
        assert_eq!(status.generations.len(), 2);
        assert_eq!(status.related_resources, before.related_resources);
    }
}
