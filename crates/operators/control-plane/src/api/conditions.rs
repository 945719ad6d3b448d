//! Conditions as OpenStack's operators write them, with a severity.

use std::cmp::Reverse;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::problem::Problem;

pub(crate) const READY: &str = "Ready";
pub(crate) const INIT: &str = "Init";
pub(crate) const REQUESTED: &str = "Requested";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Condition {
    #[serde(rename = "type")]
    pub type_: String,
    pub status: String,
    pub reason: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub severity: String,
    pub message: String,
    pub last_transition_time: Option<Time>,
}

/// How far one piece of work has come.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum State {
    NotStarted,
    Waiting,
    Error(String),
    /// A child's own account of why it is not ready.
    Mirror(Condition),
    Done,
}

impl From<&Problem> for State {
    fn from(problem: &Problem) -> Self {
        match problem {
            Problem::Conflict(_) => Self::Waiting,
            problem => Self::Error(problem.to_string()),
        }
    }
}

impl State {
    pub fn done_if(done: bool) -> Self {
        if done { Self::Done } else { Self::Waiting }
    }

    /// Folds this state into `total`, which keeps the first error, else waits, else is done.
    pub fn add_to(self, total: &mut Option<Self>) {
        match (&total, &self) {
            (Some(Self::Error(_)), _) | (Some(_), Self::Done) => {}
            _ => *total = Some(self),
        }
    }

    /// The condition that reports this state of `subject`.
    pub fn condition(self, type_: &str, subject: &str) -> Condition {
        let (status, reason, severity, message) = match self {
            Self::NotStarted => ("Unknown", INIT, "", format!("{subject} not started")),
            Self::Waiting => ("False", REQUESTED, "Info", format!("{subject} in progress")),
            Self::Error(cause) => (
                "False",
                "Error",
                "Warning",
                format!("{subject} error: {cause}"),
            ),
            Self::Done => ("True", READY, "", format!("{subject} completed")),
            Self::Mirror(child) => {
                return Condition {
                    type_: type_.into(),
                    ..child
                };
            }
        };
        Condition {
            type_: type_.into(),
            status: status.into(),
            reason: reason.into(),
            severity: severity.into(),
            message,
            last_transition_time: None,
        }
    }
}

impl Condition {
    pub fn is_true(&self) -> bool {
        self.status == "True"
    }

    /// Whether it reports a failure, and not just work in progress.
    pub fn is_error(&self) -> bool {
        self.status == "False"
            && (self.reason == "Error" || matches!(self.severity.as_str(), "Error" | "Warning"))
    }

    pub fn saying(self, message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            ..self
        }
    }

    /// Smaller is more urgent; among equals, the latest transition comes first.
    pub fn rank(&self) -> (u8, Reverse<Option<Timestamp>>) {
        let urgency = match (self.status.as_str(), self.severity.as_str()) {
            ("False", "Error") => 0,
            ("False", "Warning") => 1,
            ("False", _) => 2,
            _ => 3,
        };
        (
            urgency,
            Reverse(self.last_transition_time.as_ref().map(|time| time.0)),
        )
    }

    /// Keeps the earlier transition time if nothing else differs.
    fn stamped(mut self, before: &[Condition], now: Timestamp) -> Self {
        let earlier = find(before, &self.type_);
        self.last_transition_time =
            earlier.and_then(|earlier| earlier.last_transition_time.clone());
        if earlier != Some(&self) || self.last_transition_time.is_none() {
            // Whole seconds are all that is stored, and ranks must come out the same when reread.
            self.last_transition_time =
                Some(Time(Timestamp::from_second(now.as_second()).unwrap_or(now)));
        }
        self
    }
}

pub(crate) fn find<'c>(conditions: &'c [Condition], type_: &str) -> Option<&'c Condition> {
    conditions.iter().find(|condition| condition.type_ == type_)
}

pub(crate) fn is_true(conditions: &[Condition], type_: &str) -> bool {
    find(conditions, type_).is_some_and(Condition::is_true)
}

/// The list for a status: `Ready`, which is `ready` or sums up the rest, then the rest by type.
pub(crate) fn assemble(
    rest: Vec<Condition>,
    ready: Option<Condition>,
    before: &[Condition],
    now: Timestamp,
) -> Vec<Condition> {
    let mut all: Vec<_> = rest
        .into_iter()
        .map(|condition| condition.stamped(before, now))
        .collect();
    all.sort_by(|a, b| a.type_.cmp(&b.type_));
    let ready = ready.unwrap_or_else(|| summary(&all));
    all.insert(0, ready.stamped(before, now));
    all
}

fn summary(conditions: &[Condition]) -> Condition {
    let failing = conditions
        .iter()
        .filter(|condition| condition.status == "False");
    match failing.min_by_key(|condition| condition.rank()) {
        Some(worst) => Condition {
            type_: READY.into(),
            ..worst.clone()
        },
        None if conditions.iter().all(Condition::is_true) => {
            State::Done.condition(READY, "").saying("Setup complete")
        }
        None => State::NotStarted
            .condition(READY, "")
            .saying("Setup started"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn list(states: [State; 2], before: &[Condition], second: i64) -> Vec<Condition> {
        let [b, a] = states;
        assemble(
            vec![b.condition("B", "b"), a.condition("A", "a")],
            None,
            before,
            at(second),
        )
    }

    #[test]
    fn ready_comes_first_and_copies_the_most_urgent_false_condition() {
        let all = list([State::Error("broken".into()), State::Waiting], &[], 1);
        let types: Vec<_> = all
            .iter()
            .map(|condition| condition.type_.as_str())
            .collect();
        assert_eq!(types, ["Ready", "A", "B"]);
        assert_eq!(
            (&*all[0].severity, &*all[0].message),
            ("Warning", "b error: broken")
        );
        assert_eq!(
            list([State::Done, State::NotStarted], &[], 1)[0].message,
            "Setup started"
        );
        assert_eq!(
            list([State::Done, State::Done], &[], 1)[0].message,
            "Setup complete"
        );
    }

    #[test]
    fn a_tie_goes_to_the_latest_transition_then_the_smallest_type() {
        assert_eq!(
            list([State::Waiting, State::Waiting], &[], 1)[0].message,
            "a in progress"
        );
        let before = list([State::Done, State::Waiting], &[], 1);
        assert_eq!(
            list([State::Waiting, State::Waiting], &before, 2)[0].message,
            "b in progress"
        );
    }

    #[test]
    fn the_transition_time_moves_only_with_the_content() {
        let before = list([State::Error("one".into()), State::Done], &[], 1);
        assert_eq!(
            list([State::Error("one".into()), State::Done], &before, 2),
            before
        );
        let after = list([State::Error("two".into()), State::Done], &before, 2);
        assert_eq!(after[1].last_transition_time, Some(Time(at(1))));
        assert_eq!(after[2].last_transition_time, Some(Time(at(2))));
    }
}
