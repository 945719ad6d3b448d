//! The UIDs of objects.

use std::{fmt, sync::Arc};

use serde::{Serialize, Serializer};
use uuid::Uuid;

/// `metadata.uid`. Nearly all are UUIDs, which take no allocation here.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Uid(Form);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Form {
    Uuid(Uuid),
    /// Never the usual spelling of a UUID.
    Text(Arc<str>),
}

impl Uid {
    /// Lends it out as the API server spelt it.
    pub fn with_text<T>(&self, borrow: impl FnOnce(&str) -> T) -> T {
        match &self.0 {
            Form::Uuid(uuid) => borrow(uuid.hyphenated().encode_lower(&mut Uuid::encode_buffer())),
            Form::Text(text) => borrow(text),
        }
    }

    /// Whether it is spelt so.
    pub fn is(&self, text: &str) -> bool {
        self.with_text(|own| own == text)
    }
}

impl Default for Uid {
    fn default() -> Self {
        Self(Form::Text(Arc::default()))
    }
}

impl From<&str> for Uid {
    fn from(text: &str) -> Self {
        let uuid = Uuid::try_parse(text).map(Form::Uuid).map(Self).ok();
        uuid.filter(|it| it.is(text))
            .unwrap_or_else(|| Self(Form::Text(text.into())))
    }
}

impl From<String> for Uid {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl fmt::Display for Uid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.with_text(|text| f.pad(text))
    }
}

impl Serialize for Uid {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.with_text(|text| serializer.serialize_str(text))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_uid_keeps_its_spelling() {
        let usual = "0b7e1c52-93ad-4f60-8a1e-5d2c47f9e803";
        let texts = [
            usual,
            &usual.to_uppercase(),
            &usual.replace('-', ""),
            "a",
            "",
        ];
        let uids = texts.map(Uid::from);
        assert_eq!(uids.each_ref().map(Uid::to_string), texts);
        assert_eq!(serde_json::json!(uids), serde_json::json!(texts));
        assert!(matches!(uids[0].0, Form::Uuid(_)) && uids[4] == Uid::default());
    }
}
