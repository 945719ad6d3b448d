//! Kubernetes Events about the primary.

mod correlator;

use std::time::{Duration, Instant};

use k8s_openapi::{
    api::core::v1::{Event, EventSource, ObjectReference},
    apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time},
    jiff::Timestamp,
};
use knockon_core::{ObjectName, TypeKey};
use serde_json::json;

pub(crate) use self::correlator::Correlator;
use crate::{Error, Kind, RawWrite, Run, Verb};

const MAX_MESSAGE_LENGTH: usize = 1024;
const PATIENCE: Duration = Duration::from_secs(5);

/// The type of an Event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Severity {
    /// Things are going as they should.
    Normal,
    /// Someone may need to look.
    Warning,
}

impl Run {
    /// Records an Event about the primary; a singleton has none. An Event is a write, so emit one
    /// when something happens and not in every run. Failure is logged and fails nothing.
    ///
    /// As in client-go, a repeat raises the count of the earlier Event, and from the tenth message
    /// for one reason they share an Event. A primary gets 25 writes of each severity at once, and
    /// then one in five minutes.
    pub async fn event(&self, severity: Severity, reason: &str, message: &str) {
        let primaries = self.shared.operator.declaration.primary.as_ref();
        if let (Some(primary), Some(primaries)) = (self.shared.primary.get(), primaries) {
            let cluster = &primaries.type_key.cluster;
            self.event_about(primary, cluster, severity, reason, message)
                .await;
        }
    }

    /// Records that the run has failed.
    pub(crate) async fn failure_event(&self, error: &str) {
        if let Some(primaries) = &self.shared.operator.declaration.primary {
            let message = self.publishable(error, &primaries.type_key, &self.shared.name);
            self.event(Severity::Warning, "ReconcileFailed", &message)
                .await;
        }
    }

    /// An error's text, or where to find it. Redaction misses a value that was cut up or encoded, and
    /// more people may read Events than Secrets. `knockon why` checks its caller's rights.
    pub(crate) fn publishable(&self, error: &str, of: &TypeKey, name: &ObjectName) -> String {
        if !self.shared.secrets.has_values() {
            return error.to_owned();
        }
        let part = |prefix, text: &str| match text {
            "" => String::new(),
            text => format!("{prefix}{text}"),
        };
        format!(
            "The run read a Secret, so its error is not shown here. See: knockon why {}{}{}/{}{}",
            of.resource,
            part(".", &of.group),
            part("@", &of.cluster),
            name.name,
            part(" -n ", &name.namespace),
        )
    }

    pub(crate) async fn event_about(
        &self,
        object: &ObjectReference,
        cluster: &str,
        severity: Severity,
        reason: &str,
        message: &str,
    ) {
        let mut message = self.shared.secrets.redact(message);
        let (operator, now) = (&self.shared.operator, Timestamp::now());
        let about = (object.uid.clone().unwrap_or_default(), severity);
        let series = operator
            .events
            .lock()
            .observe(about, reason, &message, (Instant::now(), now));
        let Some(series) = series else {
            return;
        };
        if series.is_combined() {
            message.insert_str(0, "(combined from similar events): ");
        }
        message.truncate(message.floor_char_boundary(MAX_MESSAGE_LENGTH));
        let event = Event {
            metadata: ObjectMeta {
                // Not every primary's name is valid as an Event's.
                name: Some(format!("{}-{:016x}", operator.manager, series.id)),
                namespace: object.namespace.clone(),
                ..Default::default()
            },
            involved_object: object.clone(),
            type_: Some(format!("{severity:?}")),
            reason: Some(reason.to_owned()),
            message: Some(message),
            source: Some(EventSource {
                component: Some(operator.manager.clone()),
                host: None,
            }),
            count: Some(series.count),
            first_timestamp: Some(Time(series.began)),
            last_timestamp: Some(Time(now)),
            ..Default::default()
        };
        let error = match tokio::time::timeout(PATIENCE, self.write_event(&event, cluster)).await {
            Ok(Ok(())) => return,
            Ok(Err(error)) => error.to_string(),
            Err(elapsed) => elapsed.to_string(),
        };
        tracing::warn!(reason, error, "an Event was not recorded");
    }

    async fn write_event(&self, event: &Event, cluster: &str) -> Result<(), Error> {
        let name = event.metadata.name.as_deref().unwrap_or_default();
        let namespace = event.metadata.namespace.as_deref().unwrap_or("default");
        let kind = Kind::<Event>::of().on_cluster(cluster);
        let events = self.at_home().namespace(namespace).objects(&kind);
        if event.count > Some(1) {
            let patch = json!({"count": event.count, "message": event.message, "lastTimestamp": event.last_timestamp});
            match events
                .send(RawWrite::new(Verb::MergePatch, name, patch))
                .await
            {
                // It has expired, or was never written.
                Err(error) if error.code() == Some(404) => {}
                patched => return patched,
            }
        }
        events
            .send(RawWrite::new(Verb::Create, name, json!(event)))
            .await
    }
}
