//! Kubernetes Events about the primary.

use std::time::{Duration, Instant};

use k8s_openapi::{
    api::core::v1::{Event, EventSource, ObjectReference},
    apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time},
    jiff::Timestamp,
};
use knockon_core::{ObjectName, TypeKey};
use serde_json::json;

use super::raw::{self, RawWrite, Verb};
use crate::{context::Context, correlator::Severity, error::Error, kind::Kind, scope::Scope};

const MAX_MESSAGE_LENGTH: usize = 1024;
const WRITE_TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) async fn event(run: &Context, severity: Severity, reason: &str, message: &str) {
    let primaries = run.state.operator.declaration.primary.as_ref();
    if let (Some(primary), Some(primaries)) = (run.state.primary.get(), primaries) {
        let cluster = &primaries.type_key.cluster;
        event_about(run, primary, cluster, severity, reason, message).await;
    }
}

/// Records that the run has failed.
pub(crate) async fn failure_event(run: &Context, error: &str) {
    if let Some(primaries) = &run.state.operator.declaration.primary {
        let message = publishable(run, error, &primaries.type_key, &run.state.name);
        event(run, Severity::Warning, "ReconcileFailed", &message).await;
    }
}

/// The error's text or, if the run read a Secret, a pointer to `knockon why`, which checks its
/// caller's rights. Redaction can miss a value, and more people may read Events than Secrets.
pub(crate) fn publishable(run: &Context, error: &str, of: &TypeKey, name: &ObjectName) -> String {
    if !run.state.secrets.has_values() {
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
    run: &Context,
    object: &ObjectReference,
    cluster: &str,
    severity: Severity,
    reason: &str,
    message: &str,
) {
    if run.preview().is_some() {
        return;
    }
    let mut message = run.state.secrets.redact(message);
    let (operator, now) = (&run.state.operator, Timestamp::now());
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
    let error = match tokio::time::timeout(WRITE_TIMEOUT, write_event(run, &event, cluster)).await {
        Ok(Ok(())) => return,
        Ok(Err(error)) => error.to_string(),
        Err(elapsed) => elapsed.to_string(),
    };
    tracing::warn!(reason, error, "an Event was not recorded");
}

async fn write_event(run: &Context, event: &Event, cluster: &str) -> Result<(), Error> {
    let name = event.metadata.name.as_deref().unwrap_or_default();
    let namespace = event.metadata.namespace.as_deref().unwrap_or("default");
    let kind = Kind::<Event>::of().on_cluster(cluster);
    let events = Scope::new(run.local().namespace(namespace), &kind);
    if event.count > Some(1) {
        let patch = json!({"count": event.count, "message": event.message, "lastTimestamp": event.last_timestamp});
        match raw::send(&events, RawWrite::new(Verb::MergePatch, name, patch)).await {
            // It has expired, or was never written.
            Err(error) if error.code() == Some(404) => {}
            patched => return patched,
        }
    }
    raw::send(&events, RawWrite::new(Verb::Create, name, json!(event))).await
}
