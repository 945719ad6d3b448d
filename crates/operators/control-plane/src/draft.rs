//! A child's spec on its way from the template.

use serde_json::{Map, Value};

use crate::api::Strings;
use crate::api::plane::Plane;
use crate::path::{Path, overlay};
use crate::schema::Schema;

/// What the catalogue's hooks read and edit.
pub(crate) struct Draft<'a> {
    pub schema: &'a Schema,
    pub plane: &'a Plane,
    pub name: String,
    pub spec: Value,
    pub annotations: Strings,
    /// The place of its template in the plane.
    pub origin: Path,
    pub service_defaults: &'a Strings,
}

impl<'a> Draft<'a> {
    /// The place in the plane of a path in the template.
    pub fn field(&self, path: impl Into<Path>) -> Path {
        self.origin.join(path)
    }

    /// The value in the draft, else the schema's default.
    pub fn get(&self, path: impl Into<Path>) -> Option<&Value> {
        self.schema.effective(&self.spec, &path.into())
    }

    pub fn text(&self, path: impl Into<Path>) -> Option<&str> {
        self.get(path)?.as_str().filter(|text| !text.is_empty())
    }

    pub fn number(&self, path: impl Into<Path>) -> Option<i64> {
        self.get(path)?.as_i64()
    }

    pub fn is_on(&self, path: impl Into<Path>) -> bool {
        self.get(path).is_some_and(|flag| *flag == true)
    }

    pub fn keys(&self, map: impl Into<Path>) -> Vec<String> {
        keys(self.get(map))
    }

    /// The keys that a pattern's star stands for. A path without a star has the one key `None`.
    pub fn keys_for(&self, pattern: &Path) -> Vec<Option<String>> {
        pattern.starred_map().map_or_else(
            || vec![None],
            |map| self.keys(map).into_iter().map(Some).collect(),
        )
    }

    pub fn set(&mut self, path: impl Into<Path>, value: impl Into<Value>) {
        self.schema.set(&mut self.spec, &path.into(), value.into());
    }

    pub fn set_if_absent(&mut self, path: impl Into<Path>, value: impl Into<Value>) {
        let path = path.into();
        if self.get(&path).is_none() {
            self.set(path, value);
        }
    }

    pub fn append(&mut self, list: impl Into<Path>, more: &[Value]) {
        let list = list.into();
        match self.get(&list) {
            _ if more.is_empty() => {}
            None => self.set(list, more),
            Some(Value::Array(own)) => self.set(list, [own, more].concat()),
            Some(_) => {}
        }
    }

    /// Carries over what the child in the cluster has at `path`, if anything.
    pub fn keep(&mut self, path: &Path, live_spec: Option<&Value>) {
        if let Some(value) = live_spec.and_then(|spec| path.text(spec)) {
            self.set(path, value);
        }
    }

    pub fn service_default(&self, name: &str) -> Option<&'a str> {
        self.service_defaults
            .get(name)
            .map(String::as_str)
            .filter(|value| !value.is_empty())
    }

    /// Sets an annotation to whether one of the release's service defaults is true.
    pub fn annotate_from_release(&mut self, annotation: &str, service_default: &str) {
        let is_true = self.service_default(service_default) == Some("true");
        self.annotations
            .insert(annotation.into(), is_true.to_string());
    }

    /// Gives a bus that names no cluster the inherited one, under its own other settings.
    pub fn inherit_bus(&mut self, path: impl Into<Path>, mut inherited: Value) {
        let path = path.into();
        if self.text(path.key("cluster")).is_none() {
            if let Some(own) = self.get(&path) {
                overlay(&mut inherited, own);
            }
            self.set(path, inherited);
        }
    }
}

pub(crate) fn keys(map: Option<&Value>) -> Vec<String> {
    map.and_then(Value::as_object)
        .into_iter()
        .flat_map(Map::keys)
        .cloned()
        .collect()
}
