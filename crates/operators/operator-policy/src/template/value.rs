//! The values of a template, with Go's rules for truth, equality and printing.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use k8s_openapi::jiff::Zoned;
use serde_json::Value as Json;

use super::budget::{Budget, ITEM_BYTES};
use super::error::Result;
use super::time_layout::format_time;
use super::version::Version;

pub type Entries = BTreeMap<Rc<str>, Value>;
/// Shared and mutable, as a Go map is: `set` changes it for every variable that holds it.
pub type Dict = Rc<RefCell<Entries>>;

#[derive(Clone)]
pub enum Value {
    /// Null, or a key that is missing.
    Nil,
    /// What `.` starts as. A policy's templates get no data.
    NoData,
    Bool(bool),
    Int(i64),
    /// A month, a weekday or a duration, which compares as a number and prints as text.
    Named(i64, Rc<str>),
    Float(f64),
    Text(Rc<str>),
    List(Rc<[Value]>),
    Dict(Dict),
    Time(Rc<Zoned>),
    Version(Rc<Version>),
}

impl Value {
    pub fn is_true(&self) -> bool {
        match self {
            Self::Nil => false,
            Self::Bool(value) => *value,
            Self::Float(number) => *number != 0.0,
            other => other.as_int() != Some(0) && other.len() != Some(0),
        }
    }

    pub fn is_container(&self) -> bool {
        matches!(self, Self::List(_) | Self::Dict(_))
    }

    pub fn as_int(&self) -> Option<i64> {
        match self {
            Self::Int(number) | Self::Named(number, _) => Some(*number),
            _ => None,
        }
    }

    pub fn len(&self) -> Option<usize> {
        match self {
            Self::Text(text) => Some(text.len()),
            Self::List(items) => Some(items.len()),
            Self::Dict(dict) => Some(dict.borrow().len()),
            _ => None,
        }
    }

    /// Its size without that of the values in it.
    pub fn own_bytes(&self) -> usize {
        self.len().unwrap_or(0) * if self.is_container() { ITEM_BYTES } else { 1 }
    }

    /// Go's names for its kind and its type.
    pub fn kind_and_type(&self) -> (&'static str, &'static str) {
        match self {
            Self::Nil => ("invalid", "<nil>"),
            Self::NoData => ("struct", "struct {}"),
            Self::Bool(_) => ("bool", "bool"),
            Self::Int(_) | Self::Named(..) => ("int", "int"),
            Self::Float(_) => ("float64", "float64"),
            Self::Text(_) => ("string", "string"),
            Self::List(_) => ("slice", "[]interface {}"),
            Self::Dict(_) => ("map", "map[string]interface {}"),
            Self::Time(_) => ("struct", "time.Time"),
            Self::Version(_) => ("ptr", "*semver.Version"),
        }
    }

    /// What a message calls it. No message quotes a value, which may come from a Secret.
    pub fn noun(&self) -> &'static str {
        match self {
            Self::Nil => "a missing value",
            Self::NoData => "the empty data context",
            Self::Bool(_) => "a boolean",
            Self::Int(_) | Self::Named(..) => "a whole number",
            Self::Float(_) => "a floating-point number",
            Self::Text(_) => "a string",
            Self::List(_) => "a list",
            Self::Dict(_) => "a dict",
            Self::Time(_) => "a time",
            Self::Version(_) => "a version",
        }
    }

    /// As Go's `%v` prints it.
    pub fn print(&self, budget: &Budget) -> Result<String> {
        self.print_at(0, budget)
    }

    fn print_at(&self, depth: usize, budget: &Budget) -> Result<String> {
        let depth = budget.descend(depth)?;
        let text = match self {
            Self::Nil => "<nil>".into(),
            Self::NoData => "{}".into(),
            Self::Bool(value) => value.to_string(),
            Self::Int(number) => number.to_string(),
            Self::Float(number) => print_float(*number),
            Self::Text(text) | Self::Named(_, text) => text.to_string(),
            Self::Time(time) => format_time("2006-01-02 15:04:05.999999999 -0700 MST", time)?,
            Self::Version(version) => version.to_string(),
            Self::List(items) => {
                let items = items.iter().map(|item| item.print_at(depth, budget));
                format!("[{}]", items.collect::<Result<Vec<_>>>()?.join(" "))
            }
            Self::Dict(dict) => {
                let mut entries = Vec::new();
                for (key, value) in dict.borrow().iter() {
                    budget.spend(key.len())?;
                    entries.push(format!("{key}:{}", value.print_at(depth, budget)?));
                }
                format!("map[{}]", entries.join(" "))
            }
        };
        budget.spend(text.len())?;
        Ok(text)
    }

    pub fn equals(&self, other: &Self, budget: &Budget) -> Result<bool> {
        match (self, other) {
            (Self::Text(a), Self::Text(b)) => Ok(a == b),
            _ if self.kind_and_type() != other.kind_and_type() => Ok(false),
            _ => Ok(self.to_json(budget)? == other.to_json(budget)?),
        }
    }

    pub fn to_json(&self, budget: &Budget) -> Result<Json> {
        self.to_json_at(0, budget)
    }

    fn to_json_at(&self, depth: usize, budget: &Budget) -> Result<Json> {
        let depth = budget.descend(depth)?;
        budget.spend(self.own_bytes() + depth)?;
        Ok(match self {
            Self::Nil => Json::Null,
            Self::NoData => serde_json::json!({}),
            Self::Bool(value) => (*value).into(),
            Self::Int(number) | Self::Named(number, _) => (*number).into(),
            // Go writes a whole float without a fraction.
            Self::Float(number) => number
                .to_string()
                .parse()
                .map_err(|_| "JSON cannot hold a number that is not finite")?,
            Self::Text(text) => (**text).into(),
            Self::Time(time) => format_time("2006-01-02T15:04:05.999999999Z07:00", time)?.into(),
            Self::Version(version) => version.to_string().into(),
            Self::List(items) => items
                .iter()
                .map(|item| item.to_json_at(depth, budget))
                .collect::<Result<_>>()?,
            Self::Dict(dict) => dict
                .borrow()
                .iter()
                .map(|(key, value)| {
                    budget.spend(key.len())?;
                    Ok((key.to_string(), value.to_json_at(depth, budget)?))
                })
                .collect::<Result<_>>()?,
        })
    }

    /// Kubernetes and YAML keep whole numbers whole, while Go's JSON reads them as floats.
    pub fn from_json(json: &Json, keep_whole: bool) -> Self {
        let convert = |json| Self::from_json(json, keep_whole);
        match json {
            Json::Null => Self::Nil,
            Json::Bool(value) => Self::Bool(*value),
            Json::Number(number) => match number.as_i64() {
                Some(whole) if keep_whole => Self::Int(whole),
                _ => number.as_f64().map_or(Self::Nil, Self::Float),
            },
            Json::String(text) => text.as_str().into(),
            Json::Array(items) => Self::List(items.iter().map(convert).collect()),
            Json::Object(fields) => Self::dict(fields.iter().map(|(k, v)| (&**k, convert(v)))),
        }
    }

    pub fn dict<K: Into<Rc<str>>, V: Into<Self>>(
        entries: impl IntoIterator<Item = (K, V)>,
    ) -> Self {
        let entries = entries.into_iter().map(|(k, v)| (k.into(), v.into()));
        Self::Dict(Rc::new(RefCell::new(entries.collect())))
    }
}

fn print_float(number: f64) -> String {
    let scientific = format!("{number:e}");
    let parts = scientific.split_once('e');
    match parts.and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?))) {
        Some((_, -4..=5)) => number.to_string(),
        Some((digits, exponent)) => format!("{digits}e{exponent:+03}"),
        None if number.is_nan() => "NaN".into(),
        None => format!("{number:+}").replace('i', "I"),
    }
}

macro_rules! from {
    ($($type:ty => $variant:ident),*) => {$(
        impl From<$type> for Value {
            fn from(value: $type) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

from!(bool => Bool, i8 => Int, i16 => Int, i64 => Int, f64 => Float, &str => Text, String => Text);
from!(Rc<str> => Text, Vec<Value> => List, &[Value] => List, Zoned => Time, Version => Version);

/// Holds every list and dict that templates made or changed, so that they can be freed one by one.
/// Otherwise a dict that holds itself would leak, and a long chain would overflow the stack.
#[derive(Default)]
pub struct Heap(Vec<Value>);

impl Heap {
    pub fn keep(&mut self, value: &Value) {
        if value.is_container() {
            self.0.push(value.clone());
        }
    }
}

impl Drop for Heap {
    fn drop(&mut self) {
        for value in &self.0 {
            if let Value::Dict(dict) = value {
                dict.take();
            }
        }
        // Newest first, since a list holds only what is older.
        while self.0.pop().is_some() {}
    }
}

/// How a missing key prints.
pub const NO_VALUE: &str = "<no value>";
