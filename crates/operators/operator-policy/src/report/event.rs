//! The compliance Event, in the exact form that Open Cluster Management's policy framework reads.

use k8s_openapi::api::core::v1::{Event, EventSource, ObjectReference};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::core::ObjectMeta;
use kube::{Resource, ResourceExt};

use super::Message;
use crate::api::OperatorPolicy;

const CONTROLLER: &str = "configuration-policy-controller";

/// The Event for the policy's parent, if it has one.
pub fn compliance_event(
    policy: &OperatorPolicy,
    message: &Message,
    instance: &str,
) -> Option<Event> {
    let parent = policy.owner_references().first()?;
    let namespace = policy.namespace()?;
    let type_ = if message.compliance.is_compliant() {
        "Normal"
    } else {
        "Warning"
    };
    Some(Event {
        metadata: ObjectMeta {
            name: Some(format!(
                "{}.{:x}",
                parent.name,
                message.time.as_nanosecond()
            )),
            namespace: Some(namespace.clone()),
            ..ObjectMeta::default()
        },
        involved_object: ObjectReference {
            api_version: Some(parent.api_version.clone()),
            kind: Some(parent.kind.clone()),
            name: Some(parent.name.clone()),
            namespace: Some(namespace.clone()),
            uid: Some(parent.uid.clone()),
            ..ObjectReference::default()
        },
        related: Some(policy.object_ref(&())),
        reason: Some(format!("policy: {namespace}/{}", policy.name_any())),
        message: Some(message.text.clone()),
        type_: Some(type_.into()),
        action: Some("ComplianceStateUpdate".into()),
        count: Some(1),
        source: Some(EventSource {
            component: Some(CONTROLLER.into()),
            host: Some(instance.into()),
        }),
        reporting_component: Some(CONTROLLER.into()),
        reporting_instance: Some(instance.into()),
        first_timestamp: Some(Time(message.time)),
        last_timestamp: Some(Time(message.time)),
        ..Event::default()
    })
}
