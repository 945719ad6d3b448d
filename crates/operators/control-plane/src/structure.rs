//! A kind's schema as its installed CRD gives it, as far as it decides what the API server stores.

use std::collections::BTreeMap;

use kube::api::DynamicObject;
use serde_json::Value;

use crate::kinds::Kind;

/// The fields of one value, and their defaults. The default structure accepts anything.
#[derive(Debug, Default)]
pub(crate) struct StructuralSchema {
    fields: BTreeMap<String, StructuralSchema>,
    /// That of a map's values or of a list's items.
    members: Option<Box<StructuralSchema>>,
    /// It is an object that holds nothing but `fields` and `members`.
    is_closed: bool,
    default: Option<Value>,
}

impl StructuralSchema {
    /// That of the `spec` of `kind`.
    pub fn of_spec(kind: Kind, crd: &DynamicObject) -> Self {
        let version = kind.resource().version;
        let mut versions = crd.data["spec"]["versions"]
            .as_array()
            .into_iter()
            .flatten();
        versions
            .find(|served| served["name"] == version)
            .map(|served| Self::new(&served["schema"]["openAPIV3Schema"]["properties"]["spec"]))
            .unwrap_or_default()
    }

    fn new(schema: &Value) -> Self {
        let fields = schema["properties"].as_object().into_iter().flatten();
        let members = [&schema["additionalProperties"], &schema["items"]];
        let openings = [
            "additionalProperties",
            "x-kubernetes-embedded-resource",
            "x-kubernetes-preserve-unknown-fields",
        ];
        Self {
            fields: fields
                .map(|(name, inner)| (name.clone(), Self::new(inner)))
                .collect(),
            members: members
                .into_iter()
                .find(|inner| inner.is_object())
                .map(|inner| Box::new(Self::new(inner))),
            is_closed: schema["type"] == "object" && openings.iter().all(|key| schema[key] != true),
            default: schema.get("default").cloned(),
        }
    }

    fn at(&self, key: &str) -> Option<&Self> {
        self.fields.get(key).or(self.members.as_deref())
    }

    /// Drops the fields that the schema does not know, and adds their places to `dropped`. The
    /// API server drops them from an update, but refuses an apply for them.
    pub fn prune(&self, value: &mut Value, place: &str, dropped: &mut Vec<String>) {
        match (value, &self.members) {
            (Value::Object(object), _) => object.retain(|key, inner| {
                let place = format!("{place}.{key}");
                match self.at(key) {
                    Some(known) => known.prune(inner, &place, dropped),
                    None if self.is_closed => {
                        dropped.push(place);
                        return false;
                    }
                    None => {}
                }
                true
            }),
            (Value::Array(items), Some(members)) => {
                for (index, item) in items.iter_mut().enumerate() {
                    members.prune(item, &format!("{place}[{index}]"), dropped);
                }
            }
            _ => {}
        }
    }

    /// Fills in the defaults inside lists and empty objects. Those are applied whole, so without
    /// their defaults they would never equal what is stored, and be sent in every pass.
    pub fn settle(&self, value: &mut Value) {
        match value {
            Value::Object(object) if !object.is_empty() => {
                for (key, inner) in object {
                    if let Some(known) = self.at(key) {
                        known.settle(inner);
                    }
                }
            }
            whole => self.fill(whole),
        }
    }

    /// Fills in every default, as the API server does.
    pub fn fill(&self, value: &mut Value) {
        match (value, &self.members) {
            (Value::Object(object), _) => {
                for (name, field) in &self.fields {
                    if let Some(default) = &field.default {
                        object.entry(name).or_insert_with(|| default.clone());
                    }
                }
                for (key, inner) in object {
                    if let Some(known) = self.at(key) {
                        known.fill(inner);
                    }
                }
            }
            (Value::Array(items), Some(members)) => {
                for item in items {
                    members.fill(item);
                }
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn structure() -> StructuralSchema {
        let item = json!({"type": "object", "properties": {"name": {"type": "string"}, "size": {"default": 1}}});
        StructuralSchema::new(&json!({"type": "object", "properties": {
            "one": item,
            "map": {"type": "object", "additionalProperties": item},
            "list": {"type": "array", "items": item},
            "open": {"type": "object", "x-kubernetes-preserve-unknown-fields": true, "properties": {"one": item}},
            "text": {"type": "string"},
        }}))
    }

    #[test]
    fn only_what_a_closed_object_does_not_know_is_dropped() {
        let (odd, clean) = (json!({"name": "a", "odd": 1}), json!({"name": "a"}));
        let with = |item: &Value| json!({"map": {"k": item}, "list": [item], "open": {"any": odd, "one": item}, "text": odd});
        let (mut value, mut dropped) = (with(&odd), Vec::new());
        structure().prune(&mut value, "spec", &mut dropped);
        assert_eq!(value, with(&clean));
        dropped.sort();
        assert_eq!(
            dropped,
            ["spec.list[0].odd", "spec.map.k.odd", "spec.open.one.odd"]
        );
    }

    #[test]
    fn defaults_are_left_to_the_server_except_in_what_is_applied_whole() {
        let mut value = json!({"one": {"name": "a"}, "map": {"k": {}}, "list": [{"name": "a"}]});
        structure().settle(&mut value);
        assert_eq!(
            value,
            json!({"one": {"name": "a"}, "map": {"k": {"size": 1}}, "list": [{"name": "a", "size": 1}]})
        );
    }
}
