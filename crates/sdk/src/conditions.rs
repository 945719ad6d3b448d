//! Status conditions, by the Kubernetes conventions.

use k8s_openapi::{
    apimachinery::pkg::apis::meta::v1::{Condition, Time},
    jiff::Timestamp,
};
use kube::Resource;

/// A condition that holds or does not, as of now.
pub fn new(type_: &str, holds: bool, reason: &str, message: impl Into<String>) -> Condition {
    Condition {
        type_: type_.to_owned(),
        status: if holds { "True" } else { "False" }.to_owned(),
        reason: reason.to_owned(),
        message: message.into(),
        last_transition_time: Time(Timestamp::now()),
        observed_generation: None,
    }
}

/// A condition of which the operator cannot tell whether it holds.
pub fn unknown(type_: &str, reason: &str, message: impl Into<String>) -> Condition {
    Condition {
        status: "Unknown".to_owned(),
        ..new(type_, false, reason, message)
    }
}

/// Like [`set`], with the generation of `object` as the condition's `observedGeneration`.
///
/// ```
/// use k8s_openapi::api::apps::v1::Deployment;
/// use knockon_sdk::conditions;
///
/// let (mut web, mut list) = (Deployment::default(), Vec::new());
/// web.metadata.generation = Some(1);
/// conditions::set_for(&mut list, &web, conditions::unknown("Ready", "Probing", ""));
/// assert!(conditions::find_current(&list, &web, "Ready").is_some());
///
/// web.metadata.generation = Some(2);
/// assert!(conditions::find_current(&list, &web, "Ready").is_none());
/// ```
pub fn set_for(conditions: &mut Vec<Condition>, object: &impl Resource, mut condition: Condition) {
    condition.observed_generation = object.meta().generation;
    set(conditions, condition);
}

/// The condition of a type, if it was set for the present generation of `object`.
pub fn find_current<'a>(
    conditions: &'a [Condition],
    object: &impl Resource,
    type_: &str,
) -> Option<&'a Condition> {
    find(conditions, type_).filter(|it| it.observed_generation == object.meta().generation)
}

/// Adds a condition or replaces the one of its type. The transition time moves only with the
/// status, so setting what is already there changes nothing.
///
/// ```
/// use knockon_sdk::conditions;
///
/// let mut list = Vec::new();
/// conditions::set(&mut list, conditions::new("Ready", false, "Starting", "No pod is ready"));
/// conditions::set(&mut list, conditions::new("Ready", true, "Running", ""));
/// assert_eq!(list.len(), 1);
/// assert!(conditions::is_true(&list, "Ready"));
/// ```
pub fn set(conditions: &mut Vec<Condition>, mut condition: Condition) {
    match conditions.iter_mut().find(|it| it.type_ == condition.type_) {
        Some(existing) => {
            if existing.status == condition.status {
                condition.last_transition_time = existing.last_transition_time.clone();
            }
            *existing = condition;
        }
        None => conditions.push(condition),
    }
}

/// The condition of a type.
pub fn find<'a>(conditions: &'a [Condition], type_: &str) -> Option<&'a Condition> {
    conditions.iter().find(|condition| condition.type_ == type_)
}

/// Whether the condition of a type is present and true.
pub fn is_true(conditions: &[Condition], type_: &str) -> bool {
    find(conditions, type_).is_some_and(|condition| condition.status == "True")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_transition_time_moves_only_with_the_status() {
        let long_ago = Time(Timestamp::UNIX_EPOCH);
        let mut conditions = vec![Condition {
            last_transition_time: long_ago.clone(),
            ..new("Ready", false, "Starting", "")
        }];
        set(&mut conditions, new("Ready", false, "Waiting", ""));
        assert_eq!(conditions[0].reason, "Waiting");
        assert_eq!(conditions[0].last_transition_time, long_ago);

        set(&mut conditions, new("Ready", true, "Done", ""));
        assert!(is_true(&conditions, "Ready"));
        assert_ne!(conditions[0].last_transition_time, long_ago);
        assert_eq!(conditions.len(), 1);
    }
}
