//! JSON merge patches (RFC 7386), in which null and absence are the same.

use serde_json::{Map, Value};

/// The smallest patch that turns `from` into `to`; `None` if they are equal.
pub fn between(from: Value, to: Value) -> Option<Value> {
    difference(without_nulls(from), without_nulls(to))
}

fn difference(from: Value, to: Value) -> Option<Value> {
    match (from, to) {
        (Value::Object(mut from), Value::Object(to)) => {
            let mut patch = Map::new();
            for (key, new) in to {
                let old = from.remove(&key).unwrap_or_default();
                patch.extend(difference(old, new).map(|change| (key, change)));
            }
            patch.extend(from.into_iter().map(|(key, _)| (key, Value::Null)));
            (!patch.is_empty()).then_some(patch.into())
        }
        (from, to) => (from != to).then_some(to),
    }
}

/// What `patch` makes of `target`.
pub fn apply(target: Value, patch: Value) -> Value {
    let Value::Object(changes) = patch else {
        return patch;
    };
    let mut fields = match target {
        Value::Object(fields) => fields,
        _ => Map::new(),
    };
    for (key, change) in changes {
        let old = fields.remove(&key).unwrap_or_default();
        if !change.is_null() {
            fields.insert(key, apply(old, change));
        }
    }
    fields.into()
}

/// Whether applying `patch` would alter `target`.
pub fn changes(target: &Value, patch: &Value) -> bool {
    match patch {
        Value::Object(fields) if target.is_object() => fields
            .iter()
            .any(|(key, patch)| changes(&target[key], patch)),
        _ => target != patch,
    }
}

/// Makes a patch of an object apply only to one version of it; `None` if it is no such patch.
pub fn conditional(mut patch: Value, version: &str) -> Option<Value> {
    let metadata = patch
        .as_object_mut()?
        .entry("metadata")
        .or_insert(Map::new().into());
    metadata
        .as_object_mut()?
        .insert("resourceVersion".into(), version.into());
    Some(patch)
}

/// Drops the fields that are null, which is how many Rust types write `None`.
pub fn without_nulls(value: Value) -> Value {
    match value {
        Value::Object(fields) => fields
            .into_iter()
            .filter(|(_, value)| !value.is_null())
            .map(|(key, value)| (key, without_nulls(value)))
            .collect(),
        Value::Array(items) => items.into_iter().map(without_nulls).collect(),
        scalar => scalar,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_patch_holds_only_the_differences() {
        let from = json!({"same": 1, "gone": 2, "deep": {"a": 1, "b": 2}, "list": [1, 2]});
        let to = json!({"same": 1, "new": {}, "deep": {"a": 1, "b": 3}, "list": [1], "none": null});
        let patch = json!({"gone": null, "new": {}, "deep": {"b": 3}, "list": [1]});
        assert_eq!(between(from, to), Some(patch));
        assert_eq!(between(json!({"a": null}), json!({"b": null})), None);
    }

    #[test]
    fn a_patch_that_is_already_true_changes_nothing() {
        let target = json!({"spec": {"approved": true, "names": ["a"]}});
        assert!(!changes(
            &target,
            &json!({"spec": {"approved": true, "absent": null}})
        ));
        assert!(changes(&target, &json!({"spec": {"approved": null}})));
        assert!(changes(&target, &json!({"spec": {"names": []}})));
        assert!(changes(&target, &json!({"status": {}})));
    }
}
