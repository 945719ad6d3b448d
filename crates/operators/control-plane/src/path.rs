//! Paths into templates, whose types belong to the service operators.

use std::fmt;

use serde_json::{Map, Value};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Step {
    Key(String),
    /// `*`: every key of a map.
    EveryKey,
    /// `[]`: every item of a list.
    EveryItem,
}

/// A place in a JSON document, or a pattern of places, such as `cellTemplates.*.messagingBus`.
///
/// Only the catalogue's text is parsed. A user's key enters through [`Path::key`] or
/// [`Path::with_key`], so a dot or a star in it stays text.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Path(Vec<Step>);

impl From<&str> for Path {
    fn from(text: &str) -> Self {
        let mut steps = Vec::new();
        for word in text.split('.').filter(|word| !word.is_empty()) {
            match word.strip_suffix("[]") {
                Some(list) => steps.extend([Step::Key(list.into()), Step::EveryItem]),
                None if word == "*" => steps.push(Step::EveryKey),
                None => steps.push(Step::Key(word.into())),
            }
        }
        Self(steps)
    }
}

impl From<&Path> for Path {
    fn from(path: &Path) -> Self {
        path.clone()
    }
}

impl Path {
    pub fn steps(&self) -> &[Step] {
        &self.0
    }

    pub fn join(&self, tail: impl Into<Path>) -> Self {
        Self([self.0.clone(), tail.into().0].concat())
    }

    pub fn key(&self, key: &str) -> Self {
        self.join(Self(vec![Step::Key(key.into())]))
    }

    /// This pattern with `key`, if there is one, in place of its star.
    pub fn with_key(&self, key: Option<&str>) -> Self {
        let fill = |step: &Step| match (step, key) {
            (Step::EveryKey, Some(key)) => Step::Key(key.into()),
            _ => step.clone(),
        };
        Self(self.0.iter().map(fill).collect())
    }

    /// The map that this pattern's star ranges over.
    pub fn starred_map(&self) -> Option<Self> {
        let star = self.0.iter().position(|step| *step == Step::EveryKey)?;
        Some(Self(self.0[..star].to_vec()))
    }

    /// The enclosing object and the name of the field.
    pub fn split(&self) -> Option<(Self, &str)> {
        match self.0.split_last()? {
            (Step::Key(field), parent) => Some((Self(parent.to_vec()), field)),
            _ => None,
        }
    }

    /// The stored value. Null counts as absent.
    pub fn get<'v>(&self, root: &'v Value) -> Option<&'v Value> {
        let descend = |value: &'v Value, step: &Step| match step {
            Step::Key(key) => value.get(key),
            _ => None,
        };
        let value = self.0.iter().try_fold(root, descend)?;
        (!value.is_null()).then_some(value)
    }

    /// The stored string, unless it is empty.
    pub fn text<'v>(&self, root: &'v Value) -> Option<&'v str> {
        self.get(root)?.as_str().filter(|text| !text.is_empty())
    }

    /// Stores a value, creating empty parents as needed.
    pub fn set(&self, root: &mut Value, value: impl Into<Value>) {
        self.set_with(root, value.into(), |_| None);
    }

    /// Stores a value, starting each missing parent from `seed`.
    ///
    /// A parent that is not an object is the user's mistake. It is left in place, so that the
    /// API server refuses it by name.
    pub fn set_with(
        &self,
        root: &mut Value,
        value: Value,
        seed: impl Fn(&[Step]) -> Option<Value>,
    ) {
        let mut place = root;
        for (depth, step) in self.0.iter().enumerate() {
            if place.is_null() {
                *place = seed(&self.0[..depth]).unwrap_or_else(|| Map::new().into());
            }
            let (Step::Key(key), Value::Object(object)) = (step, place) else {
                return;
            };
            place = object.entry(key).or_insert(Value::Null);
        }
        *place = value;
    }

    pub fn remove(&self, root: &mut Value) {
        if let Some((parent, field)) = self.split() {
            parent.each(root, &mut |object| {
                object.as_object_mut().map(|object| object.remove(field));
            });
        }
    }

    /// Visits every stored value that this pattern matches.
    pub fn each(&self, root: &mut Value, visit: &mut dyn FnMut(&mut Value)) {
        each(&self.0, root, visit);
    }

    /// Every stored value that this pattern matches, with its place below `origin`.
    pub fn places<'v>(&self, root: &'v Value, origin: &str) -> Vec<(String, &'v Value)> {
        let mut found = vec![(origin.to_owned(), root)];
        for step in &self.0 {
            let mut below = Vec::new();
            for (place, value) in found {
                match (step, value) {
                    (Step::Key(key), _) => {
                        below.extend(value.get(key).map(|it| (format!("{place}.{key}"), it)));
                    }
                    (Step::EveryKey, Value::Object(map)) => {
                        below.extend(map.iter().map(|(key, it)| (format!("{place}.{key}"), it)));
                    }
                    (Step::EveryItem, Value::Array(items)) => {
                        let items = items.iter().enumerate();
                        below.extend(items.map(|(index, it)| (format!("{place}[{index}]"), it)));
                    }
                    _ => {}
                }
            }
            found = below;
        }
        found
    }

    /// Whether this pattern covers the place `steps`.
    pub fn matches(&self, steps: &[Step]) -> bool {
        let covers =
            |(pattern, step): (&Step, &Step)| *pattern == Step::EveryKey || pattern == step;
        self.0.len() == steps.len() && self.0.iter().zip(steps).all(covers)
    }
}

fn each(steps: &[Step], value: &mut Value, visit: &mut dyn FnMut(&mut Value)) {
    match (steps, value) {
        ([], value) => visit(value),
        ([Step::Key(key), rest @ ..], Value::Object(object)) => {
            if let Some(value) = object.get_mut(key) {
                each(rest, value, visit);
            }
        }
        ([Step::EveryKey, rest @ ..], Value::Object(object)) => {
            object
                .values_mut()
                .for_each(|value| each(rest, value, visit));
        }
        ([Step::EveryItem, rest @ ..], Value::Array(items)) => {
            for item in items {
                each(rest, item, visit);
            }
        }
        _ => {}
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, step) in self.0.iter().enumerate() {
            let dot = if index == 0 { "" } else { "." };
            match step {
                Step::Key(key) => write!(f, "{dot}{key}")?,
                Step::EveryKey => write!(f, "{dot}*")?,
                Step::EveryItem => f.write_str("[]")?,
            }
        }
        Ok(())
    }
}

/// Lays `over` on `base`, object by object. An empty string in `over` counts as unset.
pub(crate) fn overlay(base: &mut Value, over: &Value) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) => {
            for (key, value) in over.iter().filter(|(_, value)| *value != "") {
                overlay(base.entry(key).or_insert(Value::Null), value);
            }
        }
        (base, over) => *base = over.clone(),
    }
}

/// Drops null fields at every depth, as the API server does where a schema describes them.
pub(crate) fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(object) => {
            object.retain(|_, value| !value.is_null());
            object.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_users_key_stays_text() {
        let mut value = json!({"apis": {"a": {}}});
        for key in ["x.y", "*"] {
            Path::from("apis.*.on")
                .with_key(Some(key))
                .set(&mut value, true);
        }
        assert_eq!(
            value,
            json!({"apis": {"a": {}, "x.y": {"on": true}, "*": {"on": true}}})
        );
    }

    #[test]
    fn a_parent_of_the_wrong_type_is_not_overwritten() {
        let mut value = json!({"api": "oops"});
        Path::from("api.tls.secretName").set(&mut value, "x");
        assert_eq!(value, json!({"api": "oops"}));
    }
}
