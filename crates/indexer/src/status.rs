//! The status of an `OperatorInputs`.

use k8s_openapi::{
    apimachinery::pkg::apis::meta::v1::{Condition, Time},
    jiff::Timestamp,
};
use knockon_index::{Readiness, Report};
use knockon_model::{
    Body, TypeKey,
    resource::{InputState, OperatorInputsStatus},
};
use serde::Deserialize;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Stored {
    status: OperatorInputsStatus,
}

/// The status that the object should have, unless it has that already.
pub(crate) fn update(report: &Report, now: Timestamp) -> Option<OperatorInputsStatus> {
    let stored = (report.object.body.json().ok())
        .and_then(|json| serde_json::from_slice::<Stored>(&json).ok())
        .unwrap_or_default()
        .status;
    // A status that cannot be read back must at least come out the same each time.
    let now = if matches!(report.object.body, Body::Full(_)) {
        now
    } else {
        Timestamp::UNIX_EPOCH
    };
    let (ready, reason, message) = explain(report);
    let status = if ready { "True" } else { "False" };
    let generation = i64::try_from(report.object.generation).unwrap_or(i64::MAX);
    let unchanged = stored.conditions.iter().find(|old| old.status == status);
    let wanted = OperatorInputsStatus {
        observed_generation: generation,
        conditions: vec![Condition {
            type_: "Ready".into(),
            status: status.into(),
            reason: reason.into(),
            message,
            observed_generation: Some(generation),
            last_transition_time: unchanged
                .map_or(Time(now), |old| old.last_transition_time.clone()),
        }],
        inputs: report.inputs.clone(),
    };
    (wanted != stored).then_some(wanted)
}

/// The status, reason and message of the Ready condition.
pub(crate) fn explain(report: &Report) -> (bool, &'static str, String) {
    match &report.readiness {
        Readiness::Ready => {
            // A mistyped resource looks just like one whose CRD is still to come.
            let unserved = report
                .inputs
                .iter()
                .filter(|input| input.state == InputState::NotServed);
            let unserved: Vec<_> = unserved.map(|input| input.resource.as_str()).collect();
            let message = if unserved.is_empty() {
                "Runs can start".into()
            } else {
                format!(
                    "Runs can start. Not served, and so empty: {}",
                    unserved.join(", ")
                )
            };
            (true, "Synced", message)
        }
        Readiness::Invalid(fault) => (false, "Invalid", fault.clone()),
        Readiness::PrimaryNotServed(type_key) => (
            false,
            "PrimaryNotServed",
            format!("The API server does not serve {type_key}"),
        ),
        Readiness::Waiting(types) => {
            let any = |state| report.inputs.iter().any(|input| input.state == state);
            let reason = if any(InputState::Forbidden) {
                "Forbidden"
            } else if any(InputState::Failing) {
                "Failing"
            } else {
                "Syncing"
            };
            (false, reason, format!("Waiting for {}", list(types)))
        }
    }
}

pub(crate) fn list(types: &[TypeKey]) -> String {
    let names: Vec<_> = types.iter().map(ToString::to_string).collect();
    names.join(", ")
}
