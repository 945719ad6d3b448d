//! Kubernetes Events about the primary.

use std::time::Duration;

use k8s_openapi::{
    api::core::v1::{Event, EventSource, ObjectReference},
    apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time},
    jiff::Timestamp,
};

use crate::{Kind, Run};

const MAX_MESSAGE_LENGTH: usize = 1024;
const PATIENCE: Duration = Duration::from_secs(5);

/// The type of an Event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    /// Things are going as they should.
    Normal,
    /// Someone may need to look.
    Warning,
}

impl Run {
    /// Records an Event about the primary; a singleton has none. An Event is a write, so emit one
    /// when something happens and not in every run. Failure is logged and fails nothing.
    pub async fn event(&self, severity: Severity, reason: &str, message: &str) {
        let primaries = self.shared.operator.declaration.primary.as_ref();
        if let (Some(primary), Some(primaries)) = (self.shared.primary.get(), primaries) {
            let cluster = &primaries.type_key.cluster;
            self.event_about(primary, cluster, severity, reason, message)
                .await;
        }
    }

    pub(crate) async fn event_about(
        &self,
        object: &ObjectReference,
        cluster: &str,
        severity: Severity,
        reason: &str,
        message: &str,
    ) {
        let message = self.shared.secrets.redact(message.to_owned());
        let operator = &self.shared.operator.manager;
        let now = Time(Timestamp::now());
        let event = Event {
            metadata: ObjectMeta {
                // Not every primary's name is valid as an Event's.
                generate_name: Some(format!("{operator}-")),
                namespace: Some(object.namespace.clone().unwrap_or("default".into())),
                ..Default::default()
            },
            involved_object: object.clone(),
            type_: Some(format!("{severity:?}")),
            reason: Some(reason.to_owned()),
            message: Some(message[..message.floor_char_boundary(MAX_MESSAGE_LENGTH)].to_owned()),
            source: Some(EventSource {
                component: Some(operator.clone()),
                host: None,
            }),
            count: Some(1),
            first_timestamp: Some(now.clone()),
            last_timestamp: Some(now),
            ..Default::default()
        };
        let events = self.at_home().objects(&Kind::of().on_cluster(cluster));
        let error = match tokio::time::timeout(PATIENCE, events.create(&event)).await {
            Ok(Ok(_)) => return,
            Ok(Err(error)) => error.to_string(),
            Err(elapsed) => elapsed.to_string(),
        };
        tracing::warn!(reason, error, "an Event was not recorded");
    }
}
