//! The values at declared paths: references to primaries, and field indexes.

use std::borrow::Cow;

use serde_json::Value;
use serde_json_path::JsonPath;

use crate::{Digest, ObjectName, spec::Reference};

// The watcher evaluates every operator's paths, so none may cost much to parse or run.
const MAX_PATH_LENGTH: usize = 256;
const MAX_PARENTHESES: usize = 4;
const MAX_FILTERS: usize = 2;
/// Each union multiplies the results of the steps before it.
const MAX_COMMAS: usize = 2;

/// An object's mention of a primary, or one of its values in a field index.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Link {
    /// The [`Rule::id`] that found it.
    pub rule: Digest,
    /// The name found, in the namespace found or else the object's own. An indexed value is a name
    /// with no namespace.
    pub target: ObjectName,
}

impl Link {
    /// Whether it names this primary. A cluster-scoped primary is named from any namespace.
    pub fn names(&self, primary: &ObjectName) -> bool {
        self.target.name == primary.name
            && (primary.namespace.is_empty() || self.target.namespace == primary.namespace)
    }

    pub(crate) fn digest(&self) -> Digest {
        self.rule
            .text(&self.target.namespace)
            .text(&self.target.name)
    }
}

/// A compiled [`Reference`] or field index.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rule {
    id: Digest,
    each: JsonPath,
    name: JsonPath,
    namespace: Option<JsonPath>,
    reads_metadata_only: bool,
    is_index: bool,
}

impl Rule {
    /// Compiles the paths, or gives the field at fault and the reason.
    pub(crate) fn compile(reference: &Reference) -> Result<Self, (&'static str, String)> {
        let compile = |field, text: &str| parse_path(text).map_err(|reason| (field, reason));
        let each = reference.each.as_deref().unwrap_or("$");
        let namespace = reference.namespace.as_deref();
        let in_metadata = |path: &str| {
            let field = path.strip_prefix("$.metadata.");
            field.is_some_and(|it| {
                !it.starts_with("annotations") && !it.starts_with("managedFields")
            })
        };
        Ok(Self {
            id: Digest::of(each)
                .text(&reference.name)
                .text(namespace.unwrap_or_default()),
            each: compile("each", each)?,
            name: compile("name", &reference.name)?,
            namespace: namespace
                .map(|text| compile("namespace", text))
                .transpose()?,
            reads_metadata_only: in_metadata(each)
                || (each == "$"
                    && in_metadata(&reference.name)
                    && namespace.is_none_or(in_metadata)),
            is_index: false,
        })
    }

    /// Compiles the path of a field index, or gives the reason why it is invalid.
    pub(crate) fn compile_index(path: &str) -> Result<Self, String> {
        let reference = Reference {
            name: path.to_owned(),
            ..Reference::default()
        };
        Ok(Self {
            id: Self::index_id(path),
            is_index: true,
            ..Self::compile(&reference).map_err(|(_, reason)| reason)?
        })
    }

    /// The [`id`](Self::id) of the field index with this path.
    pub fn index_id(path: &str) -> Digest {
        Digest::of("index").text(path)
    }

    /// Equal for equal paths, so that operators share their links.
    pub fn id(&self) -> Digest {
        self.id
    }

    /// Whether it finds primaries, and is no field index.
    pub fn is_reference(&self) -> bool {
        !self.is_index
    }

    /// Whether it works on what is published of a sensitive type.
    pub fn reads_metadata_only(&self) -> bool {
        self.reads_metadata_only
    }

    /// Whether an object can name a primary of another namespace.
    pub(crate) fn crosses_namespaces(&self) -> bool {
        self.namespace.is_some()
    }

    /// The links in `object`. Only a non-empty string can name a primary. An index takes every
    /// string, number and boolean.
    pub(crate) fn links(&self, object: &Value, own_namespace: &str) -> Vec<Link> {
        if self.is_index {
            let values = self.name.query(object).into_iter().filter_map(scalar_text);
            let link = |value: Cow<'_, str>| Link {
                rule: self.id,
                target: ObjectName::new("", &value),
            };
            return values.map(link).collect();
        }
        let mut links = Vec::new();
        for item in self.each.query(object) {
            let found = self
                .namespace
                .as_ref()
                .and_then(|path| strings(path, item).next());
            links.extend(strings(&self.name, item).map(|name| Link {
                rule: self.id,
                target: ObjectName::new(found.unwrap_or(own_namespace), name),
            }));
        }
        links
    }
}

fn scalar_text(value: &Value) -> Option<Cow<'_, str>> {
    match value {
        Value::String(text) => Some(text.into()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string().into()),
        Value::Null | Value::Array(_) | Value::Object(_) => None,
    }
}

fn strings<'a>(path: &JsonPath, value: &'a Value) -> impl Iterator<Item = &'a str> + use<'a> {
    let found = path.query(value).into_iter();
    found
        .filter_map(Value::as_str)
        .filter(|text| !text.is_empty())
}

fn parse_path(text: &str) -> Result<JsonPath, String> {
    if text.len() > MAX_PATH_LENGTH {
        return Err(format!("a path may have at most {MAX_PATH_LENGTH} bytes"));
    }
    if text.contains("..") {
        return Err("the descendant operator `..` is not supported; spell out the path".into());
    }
    for (character, most) in [
        ('(', MAX_PARENTHESES),
        ('?', MAX_FILTERS),
        (',', MAX_COMMAS),
    ] {
        if text.matches(character).count() > most {
            return Err(format!(
                "a path may hold {character:?} at most {most} times"
            ));
        }
    }
    JsonPath::parse(text)
        .map_err(|error| format!("{text:?} is not a JSONPath like \"$.spec.names[*]\": {error}"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn targets(reference: Value, object: &Value) -> Vec<String> {
        let rule = Rule::compile(&serde_json::from_value(reference).unwrap()).unwrap();
        let links = rule.links(object, "own");
        links.iter().map(|link| link.target.to_string()).collect()
    }

    #[test]
    fn names_default_to_the_objects_own_namespace() {
        let object = json!({"names": ["a", 7, "", null, "b"]});
        let found = targets(json!({"name": "$.names[*]"}), &object);
        assert_eq!(found, ["own/a", "own/b"]);
    }

    #[test]
    fn each_item_keeps_its_own_namespace() {
        let object = json!({"refs": [{"name": "a"}, {"name": "b", "ns": "other"}]});
        let reference = json!({"each": "$.refs[*]", "name": "$.name", "namespace": "$.ns"});
        assert_eq!(targets(reference, &object), ["own/a", "other/b"]);
    }
}
