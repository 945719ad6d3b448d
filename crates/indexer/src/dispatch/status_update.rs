//! What the status of an `OperatorInputs` should be. No I/O.

use std::sync::Arc;

use http::Method;
use k8s_openapi::{
    apimachinery::pkg::apis::meta::v1::{Condition, ObjectMeta, Time},
    jiff::Timestamp,
};
use knockon_api::OperatorInputsStatus;
use knockon_core::{Body, Coverage, Object, TypeKey, Version, spec::InputState};
use knockon_index::{Index, Readiness, Report, Trouble, Troubles};
use knockon_kube::Call;
use serde::Deserialize;
use serde_json::json;

const READY: &str = "Ready";
const HEALTHY: &str = "Healthy";

/// An `OperatorInputs` as it is, and the status that it should have.
pub(crate) struct StatusUpdate {
    pub name: Arc<str>,
    pub version: Version,
    pub coverage: Coverage,
    stored: OperatorInputsStatus,
    pub wanted: OperatorInputsStatus,
    now: Timestamp,
}

impl StatusUpdate {
    /// From the index's copy.
    pub fn of(object: &Object, now: Timestamp) -> Self {
        let stored: OperatorInputsStatus = object.status();
        Self {
            name: object.name.name.clone(),
            version: object.version.clone(),
            coverage: object.into(),
            wanted: stored.clone(),
            stored,
            // A status that cannot be read back must at least come out the same each time.
            now: match object.body {
                Body::Full(_) => now,
                _ => Timestamp::UNIX_EPOCH,
            },
        }
    }

    /// From the API server's.
    pub fn parse(json: &[u8], now: Timestamp) -> Option<Self> {
        #[derive(Deserialize)]
        struct Listed {
            metadata: ObjectMeta,
            #[serde(default)]
            status: OperatorInputsStatus,
        }

        let Listed { metadata, status } = serde_json::from_slice(json).ok()?;
        Some(Self {
            name: metadata.name?.into(),
            version: Version::from(metadata.resource_version?),
            coverage: Coverage {
                uid: metadata.uid?.into(),
                generation: metadata.generation?.try_into().ok()?,
            },
            wanted: status.clone(),
            stored: status,
            now,
        })
    }

    /// A merge patch that sets the wanted status, unless the object has changed. It names the pauses
    /// only if they change.
    pub fn call(&self) -> Call {
        let mut status = json!(self.wanted);
        if self.wanted.pauses != self.stored.pauses {
            status["pauses"] = json!(Some(&self.wanted.pauses).filter(|it| !it.is_empty()));
        } else if let Some(fields) = status.as_object_mut() {
            fields.remove("pauses");
        }
        let patch = json!({"metadata": {"resourceVersion": self.version}, "status": status});
        Call::collection(&TypeKey::declarations(), "")
            .segment(&self.name)
            .segment("status")
            .parameter("fieldManager", "knockon-indexer")
            .with_body(Method::PATCH, "application/merge-patch+json", &patch)
    }

    pub fn differs(&self) -> bool {
        self.wanted != self.stored
    }

    /// The Healthy condition, if it has another reason than the stored one.
    pub fn new_health(&self) -> Option<&Condition> {
        let wanted = find(&self.wanted, HEALTHY)?;
        let stored = find(&self.stored, HEALTHY);
        stored
            .is_none_or(|it| it.reason != wanted.reason)
            .then_some(wanted)
    }

    pub fn set_readiness(&mut self, report: Report) {
        let ready = report.readiness == Readiness::Ready;
        self.set(READY, ready, report.reason(), report.message());
        self.wanted.inputs = report.inputs;
    }

    /// A `young` index has not been there for long enough to see the troubles that take time to
    /// show, and leaves those to the other indexers.
    pub fn set_health(&mut self, index: &Index, troubles: &Troubles, young: bool) {
        use Trouble::{Backlog, Fight, NoReplica, OtherRevision};

        let gravest = troubles.keys().next().copied();
        let stored = find(&self.stored, HEALTHY);
        let may_overlook = [NoReplica, OtherRevision, Backlog, Fight]
            .iter()
            .any(|slow| {
                stored.is_some_and(|it| it.reason == slow.reason())
                    && gravest.is_none_or(|gravest| *slow < gravest)
            });
        if young && may_overlook {
            return;
        }
        // Without counts, or each primary that fails or recovers would cost a write.
        let messages: Vec<_> = troubles
            .keys()
            .map(|it| index.explain().describe(&self.name, *it))
            .collect();
        let pause = self.wanted.pauses.iter().find(|it| it.is_of_operator());
        let unready = find(&self.wanted, READY).filter(|it| it.status != "True");
        let (reason, message) = match (gravest, pause, unready) {
            (Some(gravest), ..) => (gravest.reason(), messages.join(". ")),
            (None, Some(pause), _) => {
                let message = format!("No run starts, because {} has paused it", pause.by);
                ("Paused".into(), message)
            }
            // No change is missed while the primary type is not served, but nothing works either.
            (None, None, Some(it)) => (it.reason.clone(), it.message.clone()),
            (None, None, None) => ("Working".into(), "Nothing is wrong".into()),
        };
        self.set(HEALTHY, gravest.is_none(), reason, message);
    }

    /// For a declaration of which the index can say nothing.
    pub fn set_stale(&mut self, cause: &str) {
        let message = format!("{}: {cause}", Trouble::Stale.meaning());
        for condition in [READY, HEALTHY] {
            self.set(condition, false, Trouble::Stale.reason(), message.clone());
        }
        for input in &mut self.wanted.inputs {
            (input.state, input.message) = (InputState::Stale, cause.to_owned());
        }
    }

    fn set(&mut self, type_: &str, holds: bool, reason: String, message: String) {
        let status = if holds { "True" } else { "False" };
        let generation = i64::try_from(self.coverage.generation).unwrap_or(i64::MAX);
        let unchanged = find(&self.stored, type_).filter(|old| old.status == status);
        let condition = Condition {
            type_: type_.into(),
            status: status.into(),
            reason,
            message,
            observed_generation: Some(generation),
            last_transition_time: unchanged
                .map_or(Time(self.now), |old| old.last_transition_time.clone()),
        };
        self.wanted.observed_generation = generation;
        let conditions = &mut self.wanted.conditions;
        match conditions.iter_mut().find(|it| it.type_ == type_) {
            Some(old) => *old = condition,
            None => conditions.push(condition),
        }
    }
}

fn find<'a>(status: &'a OperatorInputsStatus, type_: &str) -> Option<&'a Condition> {
    status.conditions.iter().find(|it| it.type_ == type_)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn health(readiness: Readiness) -> (String, String) {
        let object = Arc::<Object>::default();
        let mut update = StatusUpdate::of(&object, Timestamp::UNIX_EPOCH);
        update.set_readiness(Report {
            object,
            readiness,
            inputs: Vec::new(),
        });
        update.set_health(&Index::default(), &Troubles::new(), false);
        let health = update.new_health().unwrap();
        assert_eq!(health.status, "True");
        (health.reason.clone(), health.message.clone())
    }

    #[test]
    fn an_operator_whose_primary_type_is_missing_is_not_said_to_work() {
        assert_eq!(health(Readiness::Ready).0, "Working");
        let missing = Readiness::PrimaryNotServed(TypeKey::local("g", "v1", "things"));
        let (reason, message) = health(missing);
        assert_eq!(reason, "PrimaryNotServed");
        assert_eq!(message, "The API server does not serve things.v1.g");
    }
}
