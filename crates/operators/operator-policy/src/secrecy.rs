//! Keeps what templates took from Secrets out of everything that a policy publishes.

use std::collections::BTreeSet;
use std::ops::Bound::Included;

use serde_json::Value;

use crate::names;

const HIDDEN: &str = "[redacted]";

/// The fields of a policy whose templates read a Secret, and what they rendered to.
#[derive(Clone, Default)]
pub struct Secrets {
    fields: Vec<String>,
    /// A value sorts after those that it starts with.
    values: BTreeSet<String>,
}

impl Secrets {
    pub fn add(&mut self, field: &str, rendered: &Value) {
        self.fields.push(field.to_owned());
        self.add_strings(rendered);
        self.values.remove("");
    }

    fn add_strings(&mut self, value: &Value) {
        match value {
            Value::String(text) => {
                // A message that puts a value in quotes also escapes it.
                let quoted = Value::from(text.trim()).to_string();
                let escaped = quoted
                    .strip_prefix('"')
                    .and_then(|rest| rest.strip_suffix('"'));
                self.values
                    .extend(escaped.into_iter().chain([text.trim()]).map(str::to_owned));
            }
            Value::Array(items) => items.iter().for_each(|item| self.add_strings(item)),
            Value::Object(fields) => fields.values().for_each(|item| self.add_strings(item)),
            _ => {}
        }
    }

    pub fn is_empty(&self) -> bool {
        self.fields.is_empty()
    }

    /// The field at or above `path` that came from a Secret.
    pub fn field_holding(&self, path: &str) -> Option<&str> {
        self.fields
            .iter()
            .map(String::as_str)
            .find(|field| names::is_within(path, field))
    }

    pub fn holds(&self, text: &str) -> bool {
        self.values.contains(text)
    }

    pub fn redact(&self, text: &str) -> String {
        let mut clean = String::new();
        let mut rest = text;
        // One pass, so that a short value is never found inside an earlier replacement.
        while let Some(next) = rest.chars().next() {
            // The longest, so that hiding a part never leaves the rest of a value behind.
            if let Some(after) = self
                .values
                .range::<str, _>((Included(&rest[..next.len_utf8()]), Included(rest)))
                .rev()
                .find_map(|value| rest.strip_prefix(value))
            {
                clean.push_str(HIDDEN);
                rest = after;
            } else {
                clean.push(next);
                rest = &rest[next.len_utf8()..];
            }
        }
        clean
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_string_of_a_secret_field_is_hidden() {
        let mut secrets = Secrets::default();
        secrets.add("spec.a", &json!(["red", {"key": "red-fox\n"}, ""]));
        assert_eq!(secrets.redact("é red-fox, red"), "é [redacted], [redacted]");
        assert_eq!(secrets.field_holding("spec.a[1].key"), Some("spec.a"));
        assert_eq!(secrets.field_holding("spec.ab"), None);

        secrets.add("spec.b", &json!("a\"b\nc"));
        assert_eq!(
            secrets.redact(&json!(["a\"b\nc"]).to_string()),
            r#"["[redacted]"]"#
        );
    }
}
