//! Whether a server-side apply would change anything, judged without sending it.
//!
//! The manager's entry in `managedFields` says which fields it applied last and how each list and
//! map merges. An apply is idle if it names exactly those fields, with their live values. Any doubt
//! counts as a difference, which costs no more than the request.

use knockon_core::Digest;
use serde_json::{Map, Value};

use super::normalized::Place;

type Fields = Map<String, Value>;

pub(super) fn is_applied(wanted: &Value, live: &Value, manager: &str) -> bool {
    // An apply of no fields leaves no entry.
    let nothing = Fields::new();
    let owned = owned_by(manager, live).and_then(Value::as_object);
    let [api_version, kind] =
        ["apiVersion", "kind"].map(|it| wanted[it].as_str().unwrap_or_default());
    let kind = format!("{api_version}/{kind}");
    same_fields(
        &claimable(wanted),
        live,
        owned.unwrap_or(&nothing),
        &Place::root(&kind),
    )
}

/// Identifies an apply by its manifest, the object's UID, and the fields that the manager owns with
/// their values. `None` if it owns none.
pub(super) fn fingerprint(wanted: &Value, live: &Value, manager: &str) -> Option<Digest> {
    let owned = owned_by(manager, live)?;
    let start = Digest::of(wanted.to_string())
        .text(live["metadata"]["uid"].as_str()?)
        .text(&owned.to_string());
    Some(add_values(start, live, owned))
}

fn add_values(digest: Digest, live: &Value, owned: &Value) -> Digest {
    let parts: Vec<_> = owned.as_object().into_iter().flat_map(children).collect();
    match live {
        Value::Object(_) if !parts.is_empty() => {
            parts.iter().fold(digest, |digest, (key, owned)| {
                add_values(digest, &live[key.get(2..).unwrap_or_default()], owned)
            })
        }
        Value::Array(items) if !parts.is_empty() => items.iter().fold(digest, |digest, item| {
            let part = parts.iter().find(|(key, _)| is(item, &identity(key)));
            part.map_or(digest, |(key, owned)| {
                add_values(digest.text(key), item, owned)
            })
        }),
        whole => digest.text(&whole.to_string()),
    }
}

fn owned_by<'a>(manager: &str, live: &'a Value) -> Option<&'a Value> {
    let mut entries = live["metadata"]["managedFields"].as_array()?.iter();
    entries
        .find(|entry| is_apply_by(entry, manager))?
        .get("fieldsV1")
}

pub(super) fn is_apply_by(entry: &Value, manager: &str) -> bool {
    entry["manager"] == manager && entry["operation"] == "Apply" && entry["subresource"].is_null()
}

/// Leaves out the fields that identify an object, which no manager owns.
fn claimable(wanted: &Value) -> Fields {
    let mut fields = wanted.as_object().cloned().unwrap_or_default();
    fields.retain(|key, _| key != "apiVersion" && key != "kind");
    if let Some(Value::Object(mut metadata)) = fields.remove("metadata") {
        metadata.retain(|key, _| key != "name" && key != "namespace");
        if !metadata.is_empty() {
            fields.insert("metadata".into(), metadata.into());
        }
    }
    fields
}

/// The owned children of a value: `.` stands for the value itself.
fn children(owned: &Fields) -> impl Iterator<Item = (&String, &Value)> {
    owned.iter().filter(|(key, _)| *key != ".")
}

fn same(wanted: &Value, live: &Value, owned: &Value, place: &Place<'_>) -> bool {
    let Some(owned) = owned.as_object() else {
        return false;
    };
    match wanted {
        // A scalar, or something replaced whole. Go types drop an empty value but keep its owner.
        _ if children(owned).next().is_none() => {
            place.stores_as(wanted, live) || (live.is_null() && is_empty(wanted))
        }
        Value::Object(fields) => same_fields(fields, live, owned, place),
        Value::Array(items) => same_items(items, live, owned, place),
        _ => false,
    }
}

fn same_fields(wanted: &Fields, live: &Value, owned: &Fields, place: &Place<'_>) -> bool {
    let is_wanted = |key: &str| {
        key.strip_prefix("f:")
            .is_some_and(|key| wanted.contains_key(key))
    };
    children(owned).all(|(key, _)| is_wanted(key))
        && wanted
            .iter()
            .all(|(key, value)| match owned.get(&format!("f:{key}")) {
                // A custom resource can hold a null where an apply has emptied a map.
                Some(_) if value.is_object() && live.get(key).is_some_and(Value::is_null) => false,
                Some(owned) => same(value, &live[key], owned, &place.child(key)),
                // Nobody owns an empty list that merges.
                None => value.as_array().is_some_and(Vec::is_empty) && is_empty(&live[key]),
            })
}

/// For a list that merges by key or by value. Other managers' items may lie among the wanted ones.
fn same_items(wanted: &[Value], live: &Value, owned: &Fields, place: &Place<'_>) -> bool {
    let mut unmatched: Vec<(Value, &Value)> = children(owned)
        .map(|(key, owned)| (identity(key), owned))
        .collect();
    let mut live = live.as_array().into_iter().flatten();
    let in_order = wanted.iter().all(|item| {
        let Some(index) = unmatched
            .iter()
            .position(|(identity, _)| is(item, identity))
        else {
            return false;
        };
        let (identity, owned) = unmatched.swap_remove(index);
        live.find(|live| is(live, &identity))
            .is_some_and(|live| same(item, live, owned, place))
    });
    in_order && unmatched.is_empty()
}

/// The key fields or the value by which `managedFields` names an item of a list.
pub(super) fn identity(key: &str) -> Value {
    let json = key.get(2..).unwrap_or_default();
    serde_json::from_str(json).unwrap_or_default()
}

/// An item may leave out a key field that has a default, such as a port's protocol.
pub(super) fn is(item: &Value, identity: &Value) -> bool {
    match identity {
        Value::Object(key) => key
            .iter()
            .all(|(name, value)| item.get(name).is_none_or(|it| it == value)),
        _ => item == identity,
    }
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(flag) => !flag,
        Value::Number(number) => number.as_i64() == Some(0),
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn wanted() -> Value {
        json!({
            "apiVersion": "v1", "kind": "Thing",
            "metadata": {"name": "a", "labels": {"ours": "1"}, "finalizers": ["ours"]},
            "spec": {
                "ports": [{"port": 1, "name": "one"}, {"port": 2}],
                "selector": {"app": "a"},
                "hostNetwork": false,
                "env": [],
            },
        })
    }

    fn live() -> Value {
        json!({
            "metadata": {
                "name": "a",
                "labels": {"ours": "1", "theirs": "2"},
                "finalizers": ["theirs", "ours"],
                "managedFields": [{"manager": "us", "operation": "Apply", "fieldsV1": {
                    "f:metadata": {"f:labels": {"f:ours": {}}, "f:finalizers": {"v:\"ours\"": {}}},
                    "f:spec": {
                        "f:ports": {
                            "k:{\"port\":1,\"protocol\":\"TCP\"}": {".": {}, "f:port": {}, "f:name": {}},
                            "k:{\"port\":2,\"protocol\":\"TCP\"}": {".": {}, "f:port": {}},
                        },
                        "f:selector": {},
                        "f:hostNetwork": {},
                    },
                }}],
            },
            "spec": {
                "ports": [
                    {"port": 1, "protocol": "TCP", "name": "one"},
                    {"port": 9, "protocol": "TCP"},
                    {"port": 2, "protocol": "TCP"},
                ],
                "selector": {"app": "a"},
                "type": "ClusterIP",
            },
        })
    }

    #[test]
    fn defaults_and_other_managers_fields_are_no_difference() {
        assert!(is_applied(&wanted(), &live(), "us"));
    }

    #[test]
    fn a_fingerprint_covers_the_manifest_the_uid_and_only_the_owned_values() {
        let mut live = live();
        live["metadata"]["uid"] = json!("u");
        let before = fingerprint(&wanted(), &live, "us").unwrap();
        assert_ne!(fingerprint(&json!({}), &live, "us"), Some(before));
        for (pointer, counts) in [
            ("/metadata/uid", true),
            ("/metadata/labels/ours", true),
            ("/spec/ports/0/name", true),
            ("/spec/selector/app", true),
            ("/metadata/labels/theirs", false),
            ("/spec/ports/1/protocol", false),
            ("/spec/type", false),
        ] {
            let mut live = live.clone();
            *live.pointer_mut(pointer).unwrap() = json!("other");
            assert_eq!(
                fingerprint(&wanted(), &live, "us") != Some(before),
                counts,
                "{pointer}"
            );
        }
    }

    #[test]
    fn equal_values_that_someone_else_owns_are_applied() {
        assert!(!is_applied(&wanted(), &live(), "newcomer"));
    }

    #[test]
    fn anything_added_changed_removed_or_reordered_is_a_difference() {
        let edits = [
            ("/metadata/labels", json!({"ours": "2"})),
            ("/metadata/labels", json!({"ours": "1", "theirs": "2"})),
            ("/metadata/labels", json!({})),
            ("/metadata/finalizers", json!([])),
            ("/spec/ports", json!([{"port": 1, "name": "one"}])),
            ("/spec/ports", json!([{"port": 1}, {"port": 2}])),
            (
                "/spec/ports",
                json!([{"port": 2}, {"port": 1, "name": "one"}]),
            ),
            ("/spec/ports/1", json!({"port": 2, "protocol": "UDP"})),
            ("/spec/selector", json!({})),
            ("/spec/selector", json!({"app": "a", "empty": ""})),
            ("/spec/hostNetwork", json!(true)),
            ("/spec/env", json!([{"name": "A"}])),
        ];
        for (pointer, value) in edits {
            let mut edited = wanted();
            *edited.pointer_mut(pointer).unwrap() = value.clone();
            assert!(!is_applied(&edited, &live(), "us"), "{pointer}: {value}");
        }
    }
}
