//! Whether a live spec has the fields that a policy sets, and the patch that gives it them.

use knockon_sdk::quantity;
use serde_json::Value;

use crate::api::Fields;
use crate::names;

/// The merge patch that gives `live` every wanted field. It is empty if they match.
pub fn patch(wanted: &Fields, live: &Fields) -> Fields {
    wanted
        .iter()
        .filter_map(|(key, new)| {
            let old = live.get(key).unwrap_or(&Value::Null);
            let differs = canonical("", key, old) != canonical("", key, new);
            differs.then(|| (key.clone(), replacement(old, new)))
        })
        .collect()
}

/// Drops the fields that have an empty value, which a policy does not care about.
pub fn without_unset(mut fields: Fields) -> Fields {
    fields.retain(|key, value| value.is_boolean() || canonical("", key, value).is_some());
    fields
}

/// Lays `later` over `earlier`, at every depth of their mappings.
pub fn merge(earlier: &mut Value, later: Value) {
    match (earlier, later) {
        (Value::Object(earlier), Value::Object(later)) => {
            for (key, value) in later {
                merge(earlier.entry(key).or_insert(Value::Null), value);
            }
        }
        (earlier, later) => *earlier = later,
    }
}

/// One spelling for all that mean the same, or nothing for an empty value.
fn canonical(parent: &str, key: &str, value: &Value) -> Option<Value> {
    // In these maps a key counts even with an empty value, as node roles do.
    if matches!(parent, "nodeSelector" | "matchLabels" | "annotations") && value.is_string() {
        return Some(value.clone());
    }
    if names::is_quantity_field(parent, key) {
        let text = value
            .as_str()
            .map_or_else(|| value.to_string(), str::to_owned);
        if let Some(nanos) = quantity::parse(&text) {
            return Some(nanos.to_string().into());
        }
    }
    match value {
        Value::Null | Value::Bool(false) => None,
        Value::String(text) if text.is_empty() => None,
        Value::Array(items) => {
            let mut items: Vec<_> = items
                .iter()
                .map(|item| canonical(key, "", item).unwrap_or_default())
                .collect();
            items.sort_by_cached_key(Value::to_string);
            (!items.is_empty()).then_some(items.into())
        }
        Value::Object(fields) => {
            let mut fields: Fields = fields
                .iter()
                .filter_map(|(name, value)| Some((name.clone(), canonical(key, name, value)?)))
                .collect();
            fields.sort_keys();
            (!fields.is_empty()).then_some(fields.into())
        }
        other => Some(other.clone()),
    }
}

/// A merge patch that leaves nothing of `old`.
fn replacement(old: &Value, new: &Value) -> Value {
    let (Value::Object(old), Value::Object(new)) = (old, new) else {
        return new.clone();
    };
    let removed = old.keys().filter(|key| !new.contains_key(*key));
    let set = new.iter().map(|(key, value)| {
        (
            key.clone(),
            replacement(old.get(key).unwrap_or(&Value::Null), value),
        )
    });
    Value::Object(
        removed
            .map(|key| (key.clone(), Value::Null))
            .chain(set)
            .collect(),
    )
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::from;

    fn diff(wanted: Value, live: Value) -> Value {
        patch(&without_unset(from(wanted)), &from(live)).into()
    }

    #[test]
    fn fields_that_the_policy_omits_or_leaves_empty_are_ignored() {
        let wanted =
            json!({"channel": "a", "startingCSV": "", "config": {"env": [], "resources": {}}});
        let live = json!({"channel": "b", "startingCSV": "v1", "config": {"env": [{"name": "A"}]}, "source": "s"});
        assert_eq!(diff(wanted, live), json!({"channel": "a"}));
    }

    #[test]
    fn order_spelling_and_empty_values_make_no_difference() {
        let wanted = json!({"staticProvidedAPIs": false, "config": {
            "env": [{"name": "A", "value": ""}, {"name": "B", "value": "1"}],
            "resources": {"limits": {"cpu": 1, "memory": "1Gi"}}}});
        let live = json!({"config": {
            "env": [{"value": "1", "name": "B"}, {"name": "A"}], "volumes": [],
            "resources": {"limits": {"cpu": "1000m", "memory": "1024Mi"}}}});
        assert_eq!(diff(wanted, live), json!({}));
    }

    #[test]
    fn only_quantities_compare_by_value() {
        let config = |value| json!({"config": {"env": [{"name": "A", "value": value}]}});
        assert_eq!(diff(config("1k"), config("1000")), config("1k"));
    }

    #[test]
    fn a_structured_field_is_replaced_as_a_whole() {
        let wanted = json!({"selector": {"matchLabels": {"a": "1"}}});
        let live =
            json!({"selector": {"matchLabels": {"a": "1", "b": "2"}, "matchExpressions": [{}]}});
        assert_eq!(
            diff(wanted, live),
            json!({"selector": {"matchLabels": {"a": "1", "b": null}, "matchExpressions": null}})
        );
    }

    #[test]
    fn a_node_role_and_an_explicit_false_are_enforced() {
        let role = json!({"config": {"nodeSelector": {"node-role.kubernetes.io/infra": ""}}});
        assert_eq!(diff(role.clone(), json!({})), role);
        let off = json!({"staticProvidedAPIs": false});
        assert_eq!(diff(off.clone(), json!({"staticProvidedAPIs": true})), off);
    }
}
