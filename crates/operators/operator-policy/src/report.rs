//! Gathers an evaluation's findings into the policy's status and its compliance messages.

pub mod event;
pub mod refusal;
#[cfg(test)]
mod tests;

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, MicroTime, Time};
use k8s_openapi::jiff::{SignedDuration, Timestamp};

use crate::api::{Compliance, HistoryEvent, OperatorPolicy, OperatorPolicyStatus, RelatedObject};
use crate::finding::{Entry, Finding, NO_NAME, topic};
use crate::secrets::Secrets;

const MAX_MESSAGE_BYTES: usize = 4096;
// The API server refuses a status with a condition past these.
const MAX_CONDITION_MESSAGE_BYTES: usize = 32768;
const MAX_REASON_BYTES: usize = 1024;

/// A compliance message, for the history and an Event.
#[derive(Debug, PartialEq)]
pub struct Message {
    pub compliance: Compliance,
    pub text: String,
    pub time: Timestamp,
}

pub struct Report {
    pub status: OperatorPolicyStatus,
    pub secrets: Secrets,
    /// The conditions that decide compliance, in the order of the message, and their good status.
    deciding: Vec<(&'static str, &'static str)>,
    /// The policy is invalid in a way that makes its other findings beside the point.
    rejected: bool,
    /// Something changed since the last message.
    has_news: bool,
    history_limit: usize,
    now: Timestamp,
}

impl Report {
    pub fn new(policy: &OperatorPolicy, history_limit: usize, now: Timestamp) -> Self {
        let mut status = policy.status.clone().unwrap_or_default();
        let has_news =
            policy.wants_event() || status.observed_generation != policy.metadata.generation;
        status.observed_generation = policy.metadata.generation;
        status.history.truncate(history_limit);
        let deciding = deciding(policy);
        Self {
            status,
            secrets: Secrets::default(),
            deciding,
            rejected: false,
            has_news,
            history_limit,
            now,
        }
    }

    pub fn holds(&self, topic: &str) -> bool {
        self.status
            .condition(topic)
            .is_some_and(|condition| condition.status == "True")
    }

    /// Whether the condition says that its object was created or updated less than `period` ago.
    pub fn was_written_within(&self, topic: &str, period: Duration) -> bool {
        self.status.condition(topic).is_some_and(|condition| {
            let age = self.now.duration_since(condition.last_transition_time.0);
            ["Created", "Updated"]
                .iter()
                .any(|end| condition.reason.ends_with(end))
                && age.unsigned_abs() < period
        })
    }

    pub fn set_operator_key(&mut self, key: String) {
        self.has_news |= self.status.resolved_subscription_label != key;
        self.status.resolved_subscription_label = key;
    }

    /// Returns whether that changed the status.
    pub fn record(&mut self, finding: Finding) -> bool {
        let Finding {
            topic,
            holds,
            reason,
            message,
            entries,
        } = finding;
        let mut changed =
            self.set_condition(&topic, holds, &reason, &self.secrets.redact(&message));
        changed |= self.set_entries(entries);
        if topic == topic::CATALOG_UNHEALTHY
            && self.status.condition(topic::CATALOG_UNKNOWN).is_some()
        {
            self.status
                .conditions
                .retain(|condition| condition.type_ != topic::CATALOG_UNKNOWN);
            changed = true;
        }
        self.has_news |= changed;
        changed
    }

    pub fn record_all(&mut self, findings: impl IntoIterator<Item = Finding>) {
        for finding in findings {
            self.record(finding);
        }
    }

    /// Records a validation failure, which then makes up the whole compliance message.
    pub fn reject(&mut self, finding: Finding) {
        self.rejected = true;
        self.record(finding);
    }

    /// Records a violation that is about to be repaired, and returns a message if it is new.
    pub fn announce(&mut self, mut violation: Finding) -> Option<Message> {
        // After a refused repair the message also gives the cause, and is no news when tried again.
        let known = self.status.condition(&violation.topic).filter(|known| {
            known.reason == violation.reason
                && known
                    .message
                    .starts_with(&violation.clone().unenforceable("").message)
        });
        if let Some(known) = known {
            violation.message.clone_from(&known.message);
        }
        self.record(violation).then(|| self.message())
    }

    /// Makes up for a message that was not delivered.
    pub fn repeat_message(&mut self) {
        self.has_news = true;
    }

    /// Ends the evaluation, with a message if anything changed since the last one.
    pub fn finish(&mut self) -> Option<Message> {
        self.conclude();
        self.has_news.then(|| self.message())
    }

    fn message(&mut self) -> Message {
        let (compliance, text) = self.conclude();
        self.has_news = false;
        // Consumers order messages by time, so no two of one evaluation share a microsecond.
        let time = self.now;
        self.now = time
            .checked_add(SignedDuration::from_micros(1))
            .unwrap_or(time);
        let history = &mut self.status.history;
        if history.first().is_none_or(|newest| newest.message != text) {
            history.insert(
                0,
                HistoryEvent {
                    last_timestamp: Some(MicroTime(time)),
                    message: text.clone(),
                },
            );
            history.truncate(self.history_limit);
        }
        Message {
            compliance,
            text,
            time,
        }
    }

    fn conclude(&mut self) -> (Compliance, String) {
        let status = &self.status;
        let is_good = |(topic, good): &(&str, &str)| {
            status
                .condition(topic)
                .is_some_and(|found| found.status == *good)
        };
        let compliance = Compliance::of(self.deciding.iter().all(is_good));
        let parts: Vec<_> = self
            .deciding
            .iter()
            .filter(|(topic, _)| !self.rejected || *topic == topic::VALID)
            .filter(|check| check.0 != topic::MINOR_CHANNEL || !is_good(check))
            .filter_map(|(topic, _)| Some(status.condition(topic)?.message.as_str()))
            .collect();
        let word = compliance.as_str();
        let text = truncated(&format!("{word}; {}", parts.join(", ")), MAX_MESSAGE_BYTES);
        self.has_news |=
            self.set_condition(topic::OVERALL, Some(compliance.is_compliant()), word, &text);
        self.status.compliant = word.into();
        (compliance, text)
    }

    fn set_condition(
        &mut self,
        topic: &str,
        holds: Option<bool>,
        reason: &str,
        message: &str,
    ) -> bool {
        let new = Condition {
            type_: topic.into(),
            status: holds
                .map_or("Unknown", |holds| if holds { "True" } else { "False" })
                .into(),
            reason: if is_valid_reason(reason) {
                reason
            } else {
                "Unknown"
            }
            .into(),
            message: truncated(message, MAX_CONDITION_MESSAGE_BYTES),
            last_transition_time: Time(self.now),
            observed_generation: None,
        };
        let old = self.status.condition(topic);
        if old.is_some_and(|old| {
            (&old.status, &old.reason, &old.message) == (&new.status, &new.reason, &new.message)
        }) {
            return false;
        }
        let conditions = &mut self.status.conditions;
        conditions.retain(|condition| condition.type_ != topic);
        conditions.push(new);
        conditions.sort_by(|a, b| a.type_.cmp(&b.type_));
        true
    }

    fn set_entries(&mut self, entries: Vec<Entry>) -> bool {
        let Some(kind) = entries.first().map(|entry| entry.0.object.kind.clone()) else {
            return false;
        };
        let old = &self.status.related_objects;
        let others = old
            .iter()
            .filter(|entry| entry.object.kind != kind)
            .cloned();
        let mut new: Vec<_> = others
            .chain(entries.into_iter().map(|entry| self.publishable(entry)))
            .collect();
        new.sort_by(|a, b| {
            (&a.object.kind, &a.object.metadata.name)
                .cmp(&(&b.object.kind, &b.object.metadata.name))
        });
        let changed = new != *old;
        self.status.related_objects = new;
        changed
    }

    fn publishable(&self, Entry(mut entry): Entry) -> RelatedObject {
        let name = &mut entry.object.metadata.name;
        if self.secrets.holds(name) {
            entry.reason = self.secrets.redact(&entry.reason);
            NO_NAME.clone_into(name);
        }
        if let Some(properties) = &mut entry.properties {
            let same_object = self
                .status
                .related_objects
                .iter()
                .filter(|old| old.object == entry.object);
            let earlier = same_object
                .filter_map(|old| old.properties.as_ref())
                .find(|old| old.uid == properties.uid);
            properties.created_by_policy = properties
                .created_by_policy
                .or(earlier.and_then(|old| old.created_by_policy));
        }
        entry
    }
}

fn deciding(policy: &OperatorPolicy) -> Vec<(&'static str, &'static str)> {
    use topic::{CRD, CSV, DEPLOYMENT, GROUP, INSTALL_PLAN, SUBSCRIPTION, VALID};
    let always = [
        VALID,
        GROUP,
        SUBSCRIPTION,
        INSTALL_PLAN,
        CSV,
        CRD,
        DEPLOYMENT,
    ];
    let counts = policy.spec.compliance_config;
    let on_request = [
        (topic::NO_DEPRECATIONS, counts.deprecations_present),
        (topic::MINOR_CHANNEL, counts.minor_channel_upgrade_available),
    ];
    let requested = on_request
        .into_iter()
        .filter(|(_, counts)| policy.is_musthave() && !counts.is_compliant());
    always
        .into_iter()
        .map(|topic| (topic, "True"))
        .chain([(topic::CATALOG_UNHEALTHY, "False")])
        .chain(requested.map(|(topic, _)| (topic, "True")))
        .collect()
}

/// Some reasons are OLM's, whose schema is looser than that of a condition.
fn is_valid_reason(reason: &str) -> bool {
    reason.len() <= MAX_REASON_BYTES
        && reason.starts_with(|c: char| c.is_ascii_alphabetic())
        && !reason.ends_with([',', ':'])
        && reason
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | ',' | ':'))
}

fn truncated(text: &str, limit: usize) -> String {
    const MARK: &str = "...[truncated]";
    if text.len() <= limit {
        return text.into();
    }
    format!(
        "{}{MARK}",
        &text[..text.floor_char_boundary(limit - MARK.len())]
    )
}
