//! Keeps what templates took from Secrets out of everything that a policy publishes.

use knockon_sdk::Redactor;
use serde_json::Value;

use crate::names;

/// The fields of a policy whose templates read a Secret, and what they rendered to.
#[derive(Clone, Default)]
pub struct Secrets {
    fields: Vec<String>,
    values: Redactor,
}

impl Secrets {
    pub fn add(&mut self, field: &str, rendered: &Value) {
        self.fields.push(field.to_owned());
        self.add_strings(rendered);
    }

    fn add_strings(&mut self, value: &Value) {
        match value {
            Value::String(text) => self.values.add(text),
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
        self.values.redact(text)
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
