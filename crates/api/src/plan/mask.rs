//! Objects without their secret values, in the manner of `kubectl diff`.
//!
//! A mask tells only whether a value is the same as in another state of the object. No digest is
//! used, since that would let a short value be guessed.

use std::collections::BTreeSet;

use serde_json::{Value, json};

const SAME: &str = "***";
const BEFORE: &str = "*** (before)";
const AFTER: &str = "*** (after)";

/// What a run reads in place of a changed value. It is JSON, as some types of Secret require.
const STAND_IN: &str = r#"{"knockon":"stand-in"}"#;

/// Which values to mask.
#[derive(Clone, Copy)]
pub enum Secret<'a> {
    /// All but the metadata, and the annotations too.
    Everything,
    /// The texts in those places for which this holds, and those that they replace or give way to.
    Texts(&'a dyn Fn(&str) -> bool),
}

impl Secret<'_> {
    /// The two states of a change, each masked against the other.
    pub fn mask_change(self, [before, after]: [Option<&Value>; 2]) -> [Option<Value>; 2] {
        let akin = self.counterparts(&[before, after]);
        [(before, after, BEFORE), (after, before, AFTER)].map(|(object, other, changed)| {
            let masked = self.mask_as(object?, other, changed, &akin);
            masked.or_else(|| object.cloned())
        })
    }

    /// The result of a change masked against the stored object; `None` if it holds nothing secret.
    pub fn mask(self, [stored, before, after]: [Option<&Value>; 3]) -> Option<Value> {
        let akin = self.counterparts(&[stored, before, after]);
        self.mask_as(after?, stored, AFTER, &akin)
    }

    /// The texts that stand where another state has a secret one, such as an outdated copy.
    fn counterparts<'v>(self, states: &[Option<&'v Value>]) -> BTreeSet<&'v str> {
        let mut found = BTreeSet::new();
        let Self::Texts(is_secret) = self else {
            return found;
        };
        for (place, one) in states.iter().flatten().enumerate() {
            for other in states.iter().flatten().skip(place + 1) {
                visit_differences(one, other, &mut |texts| {
                    if texts.into_iter().any(is_secret) {
                        found.extend(texts.into_iter().filter(|it| !it.is_empty()));
                    }
                });
            }
        }
        found
    }

    fn mask_as(
        self,
        object: &Value,
        other: Option<&Value>,
        changed: &str,
        akin: &BTreeSet<&str>,
    ) -> Option<Value> {
        let mut masked = object.clone();
        visit(&mut masked, other, &mut |value, other| {
            let is_secret = match self {
                Self::Everything => true,
                Self::Texts(is_secret) => value
                    .as_str()
                    .is_some_and(|it| akin.contains(it) || is_secret(it)),
            };
            if is_secret {
                *value = json!(if value == other { SAME } else { changed });
            }
        });
        if matches!(self, Self::Texts(_)) && masked == *object {
            return None;
        }
        // It names the items of a list by their values.
        if let Some(metadata) = masked.get_mut("metadata").and_then(Value::as_object_mut) {
            metadata.remove("managedFields");
        }
        Some(masked)
    }
}

/// Puts the stored values back, and a stand-in for each that has changed.
pub fn unmask(mut object: Value, stored: Option<&Value>) -> Value {
    let is_secret = is_secret(&object);
    let encoded = json!(k8s_openapi::ByteString(STAND_IN.into()));
    visit(&mut object, stored, &mut |value, stored| {
        *value = match (value.as_str(), stored) {
            (Some(SAME), Value::Null) | (Some(AFTER), _) if is_secret => encoded.clone(),
            (Some(SAME | AFTER), Value::Null) | (Some(AFTER), Value::String(_)) => json!(STAND_IN),
            // A text in place of a number would not parse.
            (Some(SAME | AFTER), stored) => stored.clone(),
            _ => return,
        };
    });
    let owners = stored.and_then(|it| it["metadata"].get("managedFields"));
    if let (Some(Value::Object(metadata)), Some(owners)) = (object.get_mut("metadata"), owners) {
        metadata.insert("managedFields".into(), owners.clone());
    }
    object
}

/// Whether [`unmask`] would need a stand-in for this JSON.
pub fn has_stand_ins(masked: &[u8]) -> bool {
    std::str::from_utf8(masked).is_ok_and(|json| json.contains(AFTER))
}

/// Whether this is a Secret with a mask in place of every value.
pub fn is_masked_secret(object: &Value) -> bool {
    if !is_secret(object) {
        return false;
    }
    let mut is_masked = true;
    visit(&mut object.clone(), None, &mut |value, _| {
        is_masked &= matches!(value.as_str(), Some(SAME | AFTER));
    });
    is_masked
}

fn is_secret(object: &Value) -> bool {
    object["apiVersion"] == "v1" && object["kind"] == "Secret"
}

type Visitor<'a> = dyn FnMut(&mut Value, &Value) + 'a;

/// Visits each value that can be secret, with the one at the same place in `other`.
fn visit(object: &mut Value, other: Option<&Value>, visitor: &mut Visitor<'_>) {
    let (other, is_secret) = (other.unwrap_or(&Value::Null), is_secret(object));
    for (field, value) in object.as_object_mut().into_iter().flatten() {
        match field.as_str() {
            "apiVersion" | "kind" => {}
            "type" | "immutable" if is_secret => {}
            "metadata" => {
                if let Some(annotations) = value.get_mut("annotations") {
                    visit_leaves(annotations, &other[field]["annotations"], visitor);
                }
            }
            _ => visit_leaves(value, &other[field], visitor),
        }
    }
}

fn visit_leaves(value: &mut Value, other: &Value, visitor: &mut Visitor<'_>) {
    match value {
        Value::Null => {}
        Value::Object(fields) => {
            for (name, value) in fields {
                visit_leaves(value, &other[name], visitor);
            }
        }
        Value::Array(items) => {
            for (place, item) in items.iter_mut().enumerate() {
                visit_leaves(item, &other[place], visitor);
            }
        }
        leaf => visitor(leaf, other),
    }
}

/// Visits the texts that differ at the same place. An item of a list is known by its name, if it has
/// one that both lists know, since an insertion moves it.
fn visit_differences<'v>(one: &'v Value, other: &'v Value, visitor: &mut dyn FnMut([&'v str; 2])) {
    match (one, other) {
        (Value::String(one), Value::String(other)) if one != other => visitor([one, other]),
        (Value::Object(fields), _) => {
            for (name, value) in fields {
                visit_differences(value, &other[name], visitor);
            }
        }
        (Value::Array(items), Value::Array(others)) if items != others => {
            for (place, item) in items.iter().enumerate() {
                let named = |name| others.iter().find(|it| it.get("name") == Some(name));
                let namesake = item.get("name").and_then(named);
                visit_differences(item, namesake.unwrap_or(&other[place]), visitor);
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn secret(data: &Value) -> Value {
        let metadata = json!({"name": "db", "annotations": {"copy": data.to_string()}});
        json!({"apiVersion": "v1", "kind": "Secret", "type": "Opaque", "metadata": metadata, "data": data})
    }

    #[test]
    fn a_secret_shows_which_keys_change_and_no_value() {
        let old = secret(&json!({"kept": "hunter1", "changed": "hunter2", "gone": "hunter3"}));
        let new = secret(&json!({"kept": "hunter1", "changed": "hunter4", "new": "hunter5"}));
        let shown = json!(Secret::Everything.mask_change([Some(&old), Some(&new)]));
        assert!(!shown.to_string().contains("hunter"), "{shown}");
        let before = json!({"kept": SAME, "changed": BEFORE, "gone": BEFORE});
        let after = json!({"kept": SAME, "changed": AFTER, "new": AFTER});
        assert_eq!([&shown[0]["data"], &shown[1]["data"]], [&before, &after]);

        assert!(is_masked_secret(&shown[1]) && !is_masked_secret(&new));

        let seen = unmask(shown[1].clone(), Some(&old));
        assert_eq!(
            (&seen["data"]["kept"], &seen["type"]),
            (&old["data"]["kept"], &old["type"])
        );
        assert_eq!(seen["data"]["changed"], seen["data"]["new"]);
        assert_ne!(seen["data"]["changed"], old["data"]["changed"]);
    }

    #[test]
    fn a_copy_of_a_value_is_masked_in_any_object() {
        let secret = Secret::Texts(&|text| text.contains("hunter2"));
        let object = json!({"spec": {"args": ["-v", "--password=hunter2"], "replicas": 1}});
        let masked = json!({"spec": {"args": ["-v", SAME], "replicas": 1}});
        assert_eq!(secret.mask([Some(&object); 3]), Some(masked.clone()));
        assert_eq!(unmask(masked, Some(&object)), object);
        assert_eq!(
            secret.mask([None, None, Some(&json!({"spec": "plain"}))]),
            None
        );
    }

    #[test]
    fn what_replaces_a_value_or_gives_way_to_one_is_masked_too() {
        let secret = Secret::Texts(&|text| text == "hunter2");
        let token = |value| json!({"name": "TOKEN", "value": value});
        let plain = json!({"name": "LEVEL", "value": "debug"});
        let old = json!({"spec": {"env": [token("outdated")]}});
        let new = json!({"spec": {"env": [plain, token("hunter2")]}});
        let shown = json!(secret.mask_change([Some(&old), Some(&new)]));
        assert_eq!(shown[0]["spec"]["env"], json!([token(BEFORE)]));
        assert_eq!(shown[1]["spec"]["env"], json!([plain, token(AFTER)]));

        let masked = json!({"spec": {"env": [token(AFTER)]}});
        let [_, shown] = secret.mask_change([Some(&new), Some(&old)]);
        assert_eq!(shown.as_ref(), Some(&masked));
        assert_eq!(secret.mask([None, Some(&new), Some(&old)]), Some(masked));
    }
}
