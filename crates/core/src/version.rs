//! Resource versions.

use std::fmt;

use serde::{Serialize, Serializer};

/// A Kubernetes resource version. An indexer holds several for each primary, and nearly all are
/// numbers, which take no allocation here.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Version(Form);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Form {
    Number(u64),
    /// Never the usual spelling of a number.
    Text(Box<str>),
}

impl Version {
    /// Orders the versions of one type. A version that is not a number, as an aggregated API may
    /// issue, is 0 and so never waited for.
    pub fn position(&self) -> u64 {
        match &self.0 {
            Form::Number(number) => *number,
            Form::Text(text) => text.parse().unwrap_or(0),
        }
    }

    /// Whether there is none, or it is unknown.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Lends it out as the API server spelt it.
    pub fn with_text<T>(&self, borrow: impl FnOnce(&str) -> T) -> T {
        match &self.0 {
            Form::Number(number) => borrow(itoa::Buffer::new().format(*number)),
            Form::Text(text) => borrow(text),
        }
    }
}

impl Default for Version {
    fn default() -> Self {
        Self(Form::Text(Box::default()))
    }
}

impl From<u64> for Version {
    fn from(number: u64) -> Self {
        Self(Form::Number(number))
    }
}

impl From<&str> for Version {
    fn from(text: &str) -> Self {
        let number = text.parse().map(Form::Number).map(Self).ok();
        let number = number.filter(|it| it.with_text(|usual| usual == text));
        number.unwrap_or_else(|| Self(Form::Text(text.into())))
    }
}

impl From<String> for Version {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl From<&Version> for String {
    fn from(version: &Version) -> Self {
        version.with_text(str::to_owned)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.with_text(|text| f.pad(text))
    }
}

impl Serialize for Version {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.with_text(|text| serializer.serialize_str(text))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_keeps_its_spelling() {
        let texts = ["", "0", "7", "007", "+7", "a7", "18446744073709551616"];
        let versions = texts.map(Version::from);
        assert_eq!(versions.each_ref().map(String::from), texts);
        let positions = versions.each_ref().map(Version::position);
        assert_eq!(positions, [0, 0, 7, 7, 7, 0, 0]);
        assert_eq!(versions.iter().filter(|it| **it == 7.into()).count(), 1);
        assert_eq!(versions.iter().filter(|it| it.is_empty()).count(), 1);
        assert_eq!(serde_json::json!(versions), serde_json::json!(texts));
    }
}
