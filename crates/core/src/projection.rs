//! From the API server's JSON to an [`Object`].
//!
//! Only `metadata` is ever parsed into types. The rest passes through as text, so no object is too
//! odd or too deeply nested to be published.

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
};

use serde::{
    Deserialize,
    de::{Error as _, IgnoredAny, value::MapDeserializer},
};
use serde_json::{
    Value,
    value::{RawValue, to_raw_value},
};

use crate::{
    Body, FieldName, Fields, Object, ObjectName, Relations, Split, Version, View, compress,
    compress_json, join,
};

const SEARCH_DEPTH: usize = 32;
const MANAGERS_NAMED: usize = 4;

/// How much of an object's JSON goes on the bus.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Detail {
    /// `metadata`, without `managedFields`.
    Metadata,
    /// Everything but `managedFields`.
    Full,
    /// Everything.
    WithManagedFields,
}

/// One object's JSON, reduced to what a [`View`] allows.
pub struct Projection<'a> {
    view: &'a View,
    fields: Fields<'a>,
    metadata: Fields<'a>,
    managed_fields: Option<&'a RawValue>,
    facts: Object,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata<'a> {
    #[serde(borrow)]
    namespace: FieldName<'a>,
    name: FieldName<'a>,
    uid: FieldName<'a>,
    resource_version: FieldName<'a>,
    generation: u64,
    deletion_timestamp: Option<IgnoredAny>,
    labels: Option<BTreeMap<FieldName<'a>, FieldName<'a>>>,
    finalizers: Option<Vec<String>>,
    owner_references: Option<Vec<Owner>>,
}

#[derive(Deserialize)]
struct Owner {
    uid: String,
}

#[derive(Deserialize)]
struct ManagedFields {
    manager: Option<String>,
    /// In UTC and whole seconds, so it sorts as text.
    time: Option<String>,
}

impl<'a> Projection<'a> {
    /// Reads one object. It fails only if the JSON has no valid `metadata`.
    pub fn new(view: &'a View, json: &'a [u8]) -> serde_json::Result<Self> {
        Self::of(view, serde_json::from_slice(json)?)
    }

    /// Like [`new`](Self::new), for an object that was read as part of something else.
    pub fn of(
        view: &'a View,
        Split {
            metadata,
            mut fields,
        }: Split<'a>,
    ) -> serde_json::Result<Self> {
        let mut metadata = metadata.ok_or_else(|| serde_json::Error::missing_field("metadata"))?;
        let managed_fields = metadata.get("managedFields").copied();
        if view.sensitive || view.detail != Detail::WithManagedFields {
            metadata.remove("managedFields");
        }
        if view.sensitive {
            // `kubectl apply` keeps a copy of the whole object in an annotation.
            metadata.remove("annotations");
            fields.clear();
        }
        // Lists omit these from built-in objects and watches do not; readers know the type anyway.
        fields.remove("apiVersion");
        fields.remove("kind");
        let members = metadata.iter().map(|(name, raw)| (name.as_str(), *raw));
        let mut projection = Self {
            facts: Metadata::deserialize(MapDeserializer::<_, serde_json::Error>::new(members))?
                .into(),
            view,
            fields,
            metadata,
            managed_fields,
        };
        projection.find_links();
        Ok(projection)
    }

    /// The object without a body.
    pub fn facts(&self) -> &Object {
        &self.facts
    }

    /// The field managers that wrote last: several, if they did so within one second.
    pub fn latest_managers(&self) -> Vec<String> {
        let json = self.managed_fields.map_or("[]", RawValue::get);
        let entries: Vec<ManagedFields> = serde_json::from_str(json).unwrap_or_default();
        let latest = entries.iter().filter_map(|entry| entry.time.clone()).max();
        let mut managers: Vec<_> = entries
            .into_iter()
            .filter(|entry| entry.time == latest)
            .filter_map(|entry| entry.manager)
            .collect();
        managers.sort();
        managers.dedup();
        managers.truncate(MANAGERS_NAMED);
        managers
    }

    /// The object with as much of its body as the view wants and `fits` accepts.
    pub fn into_object(mut self, fits: impl Fn(&Object) -> bool) -> io::Result<Object> {
        let mut object = std::mem::take(&mut self.facts);
        object.headless = !self.view.holds_declarations;
        if !self.view.sensitive && self.view.detail != Detail::Metadata {
            object.body = Body::Full(self.body(&object, &self.fields)?);
            if fits(&object) {
                return Ok(object);
            }
        }
        object.body = Body::Metadata(self.body(&object, &Fields::new())?);
        if fits(&object) {
            return Ok(object);
        }
        object.body = Body::Absent;
        Ok(if fits(&object) {
            object
        } else {
            object.into_opaque()
        })
    }

    fn body(&self, object: &Object, fields: &Fields<'_>) -> io::Result<Box<[u8]>> {
        if object.headless {
            return compress_json(&object.tail(self.metadata.clone(), fields)?);
        }
        // Declarations say what is sensitive or paused, so every release in a roll must read them.
        let (mut fields, metadata) = (fields.clone(), to_raw_value(&self.metadata)?);
        fields.insert("metadata".into(), &metadata);
        compress(&join(&fields)?)
    }

    fn find_links(&mut self) {
        if self.view.rules.is_empty() {
            return;
        }
        let mut value = searchable_fields(&self.fields, SEARCH_DEPTH);
        value["metadata"] = searchable_fields(&self.metadata, SEARCH_DEPTH - 1);
        let (rules, namespace) = (self.view.rules.values(), &self.facts.name.namespace);
        let links: BTreeSet<_> = rules.flat_map(|it| it.links(&value, namespace)).collect();
        let relations = std::mem::take(&mut self.facts.relations);
        self.facts.relations = relations.with_links(links.into_iter().collect());
    }
}

/// Parses a value, or as many levels of it as are searched if it is too deep for the parser.
fn searchable(raw: &RawValue, levels: usize) -> Value {
    let (json, deeper) = (raw.get(), |raw| searchable(raw, levels - 1));
    match serde_json::from_str(json) {
        Ok(value) => value,
        Err(_) if levels == 0 => Value::Null,
        Err(_) => match serde_json::from_str::<Fields<'_>>(json) {
            Ok(fields) => searchable_fields(&fields, levels - 1),
            Err(_) => serde_json::from_str::<Vec<&RawValue>>(json)
                .into_iter()
                .flatten()
                .map(deeper)
                .collect(),
        },
    }
}

fn searchable_fields(fields: &Fields<'_>, levels: usize) -> Value {
    let fields = fields.iter();
    fields
        .map(|(name, raw)| (name.as_str(), searchable(raw, levels)))
        .collect()
}

impl From<Metadata<'_>> for Object {
    fn from(metadata: Metadata<'_>) -> Self {
        let owners = metadata.owner_references.into_iter().flatten();
        Self {
            name: ObjectName::new(metadata.namespace.as_str(), metadata.name.as_str()),
            uid: metadata.uid.as_str().into(),
            version: Version::from(metadata.resource_version.as_str()),
            generation: metadata.generation,
            terminating: metadata.deletion_timestamp.is_some(),
            labels: metadata.labels.into_iter().flatten().collect(),
            relations: Relations::new(
                metadata.finalizers.unwrap_or_default().into(),
                owners.map(|owner| owner.uid).collect(),
                Box::default(),
            ),
            ..Self::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::declaration::tests::view_of;

    fn sample() -> String {
        json!({
            "apiVersion": "v1",
            "kind": "Thing",
            "metadata": {
                "name": "s", "uid": "u", "resourceVersion": "7", "labels": {"a": "b"},
                "annotations": {"copy": "hunter2"}, "managedFields": [{"manager": "m"}],
            },
            "data": {"password": "hunter2"},
        })
        .to_string()
    }

    fn project(input: Value, json: &str, fits: impl Fn(&Object) -> bool) -> Object {
        let view = view_of(input);
        let projection = Projection::new(&view, json.as_bytes()).unwrap();
        projection.into_object(fits).unwrap()
    }

    fn body(object: &Object) -> Value {
        serde_json::from_slice(&object.json().unwrap()).unwrap()
    }

    #[test]
    fn a_secret_keeps_neither_values_nor_annotations() {
        let input = json!({"version": "v1", "resource": "secrets", "managedFields": true});
        let expected =
            json!({"name": "s", "uid": "u", "resourceVersion": "7", "labels": {"a": "b"}});
        let object = project(input, &sample(), |_| true);
        assert_eq!(body(&object), json!({"metadata": expected}));
    }

    #[test]
    fn only_a_declaration_opens_without_the_dictionary_and_its_head() {
        let opens = |group, version, resource| {
            let input = json!({"group": group, "version": version, "resource": resource});
            let object = project(input, &sample(), |_| true);
            let json = zstd::bulk::decompress(object.body.compressed(), 1000);
            json.is_ok_and(|it| serde_json::from_slice::<Value>(&it).is_ok())
        };
        assert!(opens("knockon.dev", "v1alpha1", "operatorinputs") && !opens("g", "v1", "things"));
    }

    #[test]
    fn managed_fields_are_kept_only_on_request() {
        for wanted in [false, true] {
            let input = json!({"version": "v1", "resource": "things", "managedFields": wanted});
            let body = body(&project(input, &sample(), |_| true));
            assert_eq!(body["metadata"].get("managedFields").is_some(), wanted);
            assert_eq!(body["data"]["password"], "hunter2");
        }
    }

    #[test]
    fn the_latest_managers_are_known_even_of_a_secret() {
        let entry = |manager, second| json!({"manager": manager, "time": format!("2026-01-01T00:00:0{second}Z")});
        let entries = [entry("b", 2), entry("old", 1), entry("a", 2), entry("b", 2)];
        let json = json!({"metadata": {"managedFields": entries}}).to_string();
        let view = view_of(json!({"version": "v1", "resource": "secrets"}));
        let projection = Projection::new(&view, json.as_bytes()).unwrap();
        assert_eq!(projection.latest_managers(), ["a", "b"]);
    }

    #[test]
    fn an_object_sheds_its_body_then_its_metadata_then_its_labels_to_fit() {
        let input = || json!({"version": "v1", "resource": "things"});
        let object = project(input(), &sample(), |o| !matches!(o.body, Body::Full(_)));
        assert!(matches!(object.body, Body::Metadata(_)));
        let object = project(input(), &sample(), |o| o.body == Body::Absent);
        assert_eq!((object.opaque, object.labels.iter().count()), (false, 1));
        let object = project(input(), &sample(), |o| o.labels.get("a").is_none());
        assert!(object.opaque && object.uid.is("u"));
    }

    #[test]
    fn an_object_too_deep_to_parse_still_has_its_links() {
        let nested = format!("{}{}", "[".repeat(5000), "]".repeat(5000));
        let json =
            format!(r#"{{"metadata": {{"name": "deep"}}, "spec": {{"a": "b", "x": {nested}}}}}"#);
        let input =
            json!({"version": "v1", "resource": "things", "references": [{"name": "$.spec.a"}]});
        let object = project(input, &json, |_| true);
        let targets: Vec<_> = object
            .relations
            .links()
            .iter()
            .map(|link| &*link.target.name)
            .collect();
        assert_eq!((object.opaque, targets), (false, vec!["b"]));
    }
}
