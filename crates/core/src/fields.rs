//! JSON objects whose values stay text, so that they are scanned once and never built.

use std::{
    borrow::{Borrow, Cow},
    collections::BTreeMap,
    fmt,
};

use serde::{
    Deserialize, Deserializer, Serialize,
    de::{MapAccess, Visitor},
};
use serde_json::value::RawValue;

/// The fields of a JSON object.
pub type Fields<'a> = BTreeMap<FieldName<'a>, &'a RawValue>;

/// It is copied only if it has an escape.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(transparent)]
pub struct FieldName<'a>(#[serde(borrow)] Cow<'a, str>);

impl FieldName<'_> {
    /// The name.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl AsRef<str> for FieldName<'_> {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for FieldName<'_> {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl<'a> From<&'a str> for FieldName<'a> {
    fn from(name: &'a str) -> Self {
        Self(name.into())
    }
}

/// The JSON object with these fields.
pub fn join(fields: &Fields<'_>) -> serde_json::Result<Vec<u8>> {
    // Four marks go around each name.
    let length = |(name, value): (&FieldName<'_>, &&RawValue)| name.0.len() + value.get().len() + 4;
    let mut json = Vec::with_capacity(fields.iter().map(length).sum::<usize>() + 2);
    serde_json::to_writer(&mut json, fields)?;
    Ok(json)
}

/// The fields of a Kubernetes object, and those of its `metadata`.
#[derive(Default)]
pub struct Split<'a> {
    pub(crate) metadata: Option<Fields<'a>>,
    pub(crate) fields: Fields<'a>,
}

impl<'de: 'a, 'a> Deserialize<'de> for Split<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de: 'a, 'a> Visitor<'de> for Split<'a> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(name) = map.next_key::<FieldName<'a>>()? {
            if name.as_str() == "metadata" {
                self.metadata = map.next_value()?;
            } else {
                self.fields.insert(name, map.next_value()?);
            }
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_keep_their_spelling_and_names_lose_their_escapes() {
        let json = r#"{"b": 1.0, "\u006detadata": {"name": "n"}, "a\"": [ ]}"#;
        let split: Split<'_> = serde_json::from_str(json).unwrap();
        assert_eq!(join(&split.fields).unwrap(), br#"{"a\"":[ ],"b":1.0}"#);
        assert_eq!(split.metadata.unwrap()["name"].get(), r#""n""#);
    }
}
