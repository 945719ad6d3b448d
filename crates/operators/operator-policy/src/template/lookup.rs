//! The reads that templates ask for, and their answers.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use gotmpl::Value;
use kube::core::{GroupVersionKind, Selector};
use serde_json::Value as Json;

use super::{MAX_LOOKUPS, Stop, selector};
use crate::names;

/// One object, or without a name a list.
#[derive(Clone, Debug, PartialEq)]
pub struct Lookup {
    pub kind: GroupVersionKind,
    /// Empty for a cluster-scoped kind, and for a list over all namespaces.
    pub namespace: String,
    pub name: Option<String>,
    pub selector: Selector,
}

impl Lookup {
    /// Checks every part, since each can end up in the path of a request.
    pub(super) fn new(
        [api_version, kind, namespace, name]: [&str; 4],
        selectors: &[&str],
    ) -> Result<Self, String> {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        if !(group.is_empty() || names::is_subdomain(group)) || !names::is_label(version) {
            return Err(format!("{api_version:?} is not an API version"));
        }
        if !names::is_label(&kind.to_ascii_lowercase()) {
            return Err(format!("{kind:?} is not a kind"));
        }
        if !namespace.is_empty() && !names::is_label(namespace) {
            return Err(format!("{namespace:?} is not a namespace name"));
        }
        if matches!(name, "." | "..") || name.contains(['/', '%', '?', '#']) || name.len() > 253 {
            return Err(format!("{name:?} is not an object name"));
        }
        Ok(Self {
            kind: GroupVersionKind::gvk(group, version, kind),
            namespace: namespace.to_owned(),
            name: (!name.is_empty()).then(|| name.to_owned()),
            selector: selector::parse(&selectors.join(","))?,
        })
    }

    pub(super) fn is_secret(&self) -> bool {
        self.kind.group.is_empty() && self.kind.kind == "Secret"
    }
}

impl fmt::Display for Lookup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.name {
            Some(name) => write!(f, "the {} {name}", self.kind.kind)?,
            None => write!(f, "the {} list", self.kind.kind)?,
        }
        if !self.namespace.is_empty() {
            write!(f, " in the namespace {}", self.namespace)?;
        }
        Ok(())
    }
}

/// What each lookup so far found, or why it is not allowed.
#[derive(Clone, Default)]
pub struct Answers(Vec<(Lookup, Result<Value, String>)>);

impl Answers {
    /// `found` holds at most one object if the lookup has a name.
    pub fn add(&mut self, lookup: Lookup, found: Result<Vec<Json>, String>) {
        let value = found.map(|mut objects| match lookup.name {
            Some(_) => objects.pop().map_or(Value::Map(Arc::default()), convert),
            None => convert(Json::from_iter([("items", objects)])),
        });
        self.0.push((lookup, value));
    }

    /// An object that is missing is an empty map.
    pub(super) fn get(&self, lookup: &Lookup) -> Result<Value, Stop> {
        match self.0.iter().find(|(asked, _)| asked == lookup) {
            Some((_, Ok(value))) => Ok(value.clone()),
            Some((_, Err(cause))) => Err(Stop::Failed(format!("{lookup} cannot be read: {cause}"))),
            None if self.0.len() < MAX_LOOKUPS => Err(Stop::Needs(Box::new(lookup.clone()))),
            None => Err(Stop::Failed(format!(
                "the policy makes more than {MAX_LOOKUPS} lookups"
            ))),
        }
    }
}

fn convert(json: Json) -> Value {
    match json {
        Json::Null => Value::Nil,
        Json::Bool(value) => Value::Bool(value),
        Json::Number(number) => {
            let float = || number.as_f64().map_or(Value::Nil, Value::Float);
            number.as_i64().map_or_else(float, Value::Int)
        }
        Json::String(text) => Value::String(text.into()),
        Json::Array(items) => Value::List(items.into_iter().map(convert).collect()),
        Json::Object(fields) => {
            let fields = fields
                .into_iter()
                .map(|(key, value)| (key.into(), convert(value)));
            Value::Map(Arc::new(fields.collect::<BTreeMap<_, _>>()))
        }
    }
}
