//! Checking a draft against the rules of its catalogue entry.

use knockon_sdk::admission::Violation;
use serde_json::Value;

use super::schedule;
use crate::catalogue::{ChildDraft, Constraint, Rule};
use crate::path::Path;

fn rules<'d>(draft: &'d ChildDraft) -> impl Iterator<Item = &'d Rule> {
    let all = draft.child.rules.iter();
    all.filter(move |rule| (rule.applies)(draft))
}

/// What is wrong with a draft in itself.
pub(super) fn broken(draft: &ChildDraft) -> Vec<Violation> {
    let origin = draft.field("").to_string();
    let mut found = Vec::new();
    for rule in rules(draft) {
        for (place, value) in rule.path.places(&draft.spec, &origin) {
            check(rule.constraint, &place, value, &mut found);
        }
    }
    found
}

/// The changes from the spec `before` that the service would not survive.
pub(crate) fn harmful_changes(draft: &ChildDraft, before: &Value) -> Vec<Violation> {
    let mut found = Vec::new();
    let is_on_change =
        |rule: &&Rule| matches!(rule.constraint, Constraint::Fixed | Constraint::NoDecrease);
    for rule in rules(draft).filter(is_on_change) {
        for key in draft.keys_for(&rule.path) {
            let path = rule.path.with_key(key.as_deref());
            let is_new_entry = rule
                .path
                .starred_map()
                .zip(key)
                .is_some_and(|(map, key)| map.key(&key).get(before).is_none());
            let old = draft.child.schema.effective(before, &path);
            let (Some(old), Some(new), false) = (old, draft.get(&path), is_new_entry) else {
                continue;
            };
            let message = match (rule.constraint, old.as_i64(), new.as_i64()) {
                (Constraint::Fixed, ..) if old != new && *old != "" => {
                    format!("must stay {old}, because the service cannot follow a change")
                }
                (Constraint::NoDecrease, Some(old), Some(new)) if new < old => {
                    format!("must be at least {old}, because scaling in would lose data")
                }
                _ => continue,
            };
            found.push(Violation::invalid(draft.field(path), message));
        }
    }
    found
}

/// A value of the wrong type is left to the child's CRD, which refuses it by name.
fn check(constraint: Constraint, place: &str, value: &Value, found: &mut Vec<Violation>) {
    let mut refuse = |field: &str, message: String| {
        let dot = if field.is_empty() { "" } else { "." };
        found.push(Violation::invalid(format!("{place}{dot}{field}"), message));
    };
    match (constraint, value) {
        (Constraint::OneOf(choices), Value::String(text)) if !choices.contains(&text.as_str()) => {
            refuse("", format!("must be one of {}", choices.join(", ")));
        }
        (Constraint::NotEmpty, Value::String(text)) if text.is_empty() => {
            refuse("", "must not be empty".into());
        }
        (Constraint::Having(field), Value::Object(_)) if is_empty(Path::from(field).get(value)) => {
            refuse(field, "is required".into());
        }
        (Constraint::Files(known), Value::Object(files)) => {
            for file in files.keys() {
                if !known.iter().any(|pattern| matches(pattern, file)) {
                    refuse(file, format!("must be one of {}", known.join(", ")));
                }
            }
        }
        (Constraint::Schedule, Value::String(text)) => {
            if let Err(fault) = schedule::check(text) {
                refuse("", format!("must be a schedule such as 0 0 * * *: {fault}"));
            }
        }
        (Constraint::Url, Value::String(text))
            if !text.is_empty() && url::Url::parse(text).is_err() =>
        {
            refuse("", "must be a URL with a scheme, such as https://".into());
        }
        // The schema has the bounds of a probe's other fields.
        (Constraint::Probe, Value::Object(probe))
            if value["type"] == "Exec" && is_empty(probe.get("command")) =>
        {
            refuse("command", "is required in a probe of type Exec".into());
        }
        _ => {}
    }
}

fn is_empty(value: Option<&Value>) -> bool {
    value.is_none_or(|value| *value == "" || value.as_array().is_some_and(Vec::is_empty))
}

fn matches(pattern: &str, file: &str) -> bool {
    match pattern.split_once('*') {
        Some((start, end)) => file
            .strip_prefix(start)
            .is_some_and(|rest| rest.ends_with(end) && !rest.contains('/')),
        None => pattern == file,
    }
}
